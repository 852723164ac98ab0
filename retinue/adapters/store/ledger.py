"""Costs: what each position spent on each model each day, and the running total of each budget."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from random import choice
from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, select

from retinue.adapters.store.locks import in_tree, shared
from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import accounts, costs, tickets
from retinue.domain.usage import Spent, Usage

SPREAD = 16

_spent = select(*map(func.sum, (accounts.c.tokens, accounts.c.usd, accounts.c.tickets))).where(
    accounts.c.name.in_(bindparam("names"))
)


class DailyCost(NamedTuple):
    day: date
    position: str
    model: str
    tokens: int
    usd: float


class Ledger(Rows):
    @shared
    def record(self, lineage: Sequence[str], position: str, model: str, usage: Usage) -> None:
        day = datetime.fromtimestamp(self.now, UTC).date().isoformat()
        self._add(costs, {"day": day, "position": position, "model": model}, **usage.model_dump())
        for id in lineage:
            self.locks.tree_of(id)
            self._increase(tickets, {"id": id}, tokens=usage.tokens, usd=usage.usd)

    @in_tree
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

    @shared
    def spend(self, account: str, amount: Spent, *, spread: bool = False) -> None:
        """Add to an account. `spread` is for one that all trees share, whose one row would have them take turns."""
        row = choice(_rows(account)) if spread and self.locks.side_by_side else account
        self._add(accounts, {"name": row}, **amount.model_dump())

    @shared
    def spent(self, account: str) -> Spent:
        tokens, usd, count = self.sql.execute(_spent, {"names": _rows(account)}).one()
        return Spent(tokens=tokens or 0, usd=usd or 0, tickets=count or 0)

    @shared
    def renew(self, account: str) -> None:
        self.sql.execute(delete(accounts).where(accounts.c.name.in_(_rows(account))))


def _rows(account: str) -> list[str]:
    return [account, *(f"{account} #{number}" for number in range(1, SPREAD))]
