"""What has been spent. The room, the chat and the command line all total the same period."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Literal

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.adapters.store.ledger import DailyCost
from retinue.domain.scope import Caller
from retinue.domain.text import cards
from retinue.domain.usage import Usage
from retinue.domain.values import Value
from retinue.operations.acts import Act, Summarised

DAYS = 30
Grouping = Literal["position", "model", "week"]


class Cost(Value):
    key: str
    tokens: int
    usd: float

    def __str__(self) -> str:
        return f"{self.key}  {self.tokens:,} tokens" + (f"  ${self.usd:.4f}" if self.usd else "")


class Costs(Act):
    """What the positions in your view have spent."""

    name, only_reads = "team_costs", True

    by: Grouping = "position"
    days: int = Field(DAYS, ge=1, le=3660, description="UTC days, today included.")
    weeks: int | None = Field(None, ge=1, le=520, description="ISO weeks instead, this one included.")

    def run(self, tx: Transaction, caller: Caller) -> Summarised:
        days = (self.weeks - 1) * 7 + tx.now.isoweekday() if self.weeks else self.days
        dates, rows = spent(tx, caller, days)
        tokens, usd = sum(row.tokens for row in rows), sum(row.usd for row in rows)
        price = f"${usd:,.2f}" if usd >= 0.01 else cards.price(tx.language, Usage(tokens=tokens, usd=usd))
        total = tx.phrase("spent", first=dates[0], last=dates[-1], usd=price, tokens=f"{tokens:,}")
        return Summarised(grouped(rows, self.by), total)


def spent(tx: Transaction, caller: Caller, days: int) -> tuple[list[date], list[DailyCost]]:
    """The last days up to today, and their costs that are in the caller's view."""
    dates = [tx.now.date() - timedelta(days=back) for back in reversed(range(days))]
    return dates, [row for row in tx.ledger.daily(dates[0]) if caller.sees(row.position)]


def grouped(rows: Sequence[DailyCost], by: Grouping) -> list[Cost]:
    tokens, usd = Counter[str](), defaultdict[str, float](float)
    for row in rows:
        key = f"{row.day:%G-W%V}" if by == "week" else row.position if by == "position" else row.model
        tokens[key] += row.tokens
        usd[key] += row.usd
    return [Cost(key=key, tokens=tokens[key], usd=usd[key]) for key in sorted(tokens)]
