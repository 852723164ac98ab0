"""Costs: what each position spent on each model each day, and the running total of each budget."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from sqlalchemy import Table, bindparam, func, select

from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import accounts, costs, tickets
from retinue.domain.usage import Spent, Usage

_account = select(accounts).filter_by(name=bindparam("name"))


class DailyCost(NamedTuple):
    day: date
    position: str
    model: str
    tokens: int
    usd: float


class Ledger(Rows):
    def record(self, lineage: Sequence[str], position: str, model: str, usage: Usage) -> None:
        day = datetime.fromtimestamp(self.now, UTC).date().isoformat()
        self._add(costs, {"day": day, "position": position, "model": model}, usage)
        for id in lineage:
            self._increase(tickets, {"id": id}, tokens=usage.tokens, usd=usage.usd)

    def note_model(self, ticket: str, model: str) -> None:
        self._set(tickets, {"id": ticket}, model=model)

    def daily(self, since: date) -> list[DailyCost]:
        """The costs of each position and model, by UTC day."""
        rows = self.sql.execute(select(costs).where(costs.c.day >= since.isoformat()))
        return [DailyCost(date.fromisoformat(day), *rest) for day, *rest in rows]

    def totals(self, since: date, *by: str) -> dict[tuple[str, ...], Usage]:
        keys = [costs.c[name] for name in by]
        query = select(func.sum(costs.c.tokens), func.sum(costs.c.usd), *keys).where(costs.c.day >= since.isoformat())
        return {
            tuple(key): Usage(tokens=tokens, usd=usd) for tokens, usd, *key in self.sql.execute(query.group_by(*keys))
        }

    def _add(self, table: Table, key: dict[str, str], amount: Usage) -> None:
        if not self._increase(table, key, **amount.model_dump()):
            self._insert(table, **key, **amount.model_dump())

    def spend(self, account: str, amount: Spent) -> None:
        self._add(accounts, {"name": account}, amount)

    def spent(self, account: str) -> Spent:
        row = self.sql.execute(_account, {"name": account}).first()
        return Spent(tokens=row.tokens, usd=row.usd, tickets=row.tickets) if row else Spent()

    def renew(self, account: str) -> None:
        self._delete(accounts, name=account)
