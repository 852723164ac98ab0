"""Costs over time, for the positions in a person's view."""

import math
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.domain.usage import Usage
from retinue.operations.organisation.costs import Cost, Grouping, grouped, spent

SERIES = 5


@dataclass(frozen=True)
class Spending:
    priced: bool
    """Whether any model has a price. If none has, the chart shows tokens."""
    total: Usage
    series: list[str]
    """The costliest positions. Each day has one amount more, for the rest."""
    days: dict[date, list[float]]
    positions: list[Cost]
    models: list[Cost]

    @cached_property
    def ceiling(self) -> float:
        """A round number for the top of the chart."""
        most = max(map(sum, self.days.values())) or 1
        power = 10.0 ** math.floor(math.log10(most))
        return max(next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= most), 0.04)


def spending(tx: Transaction, caller: Caller, days: int) -> Spending:
    dates, rows = spent(tx, caller, days)
    priced = any(row.usd for row in rows)

    def ranked(by: Grouping) -> list[Cost]:
        return sorted(grouped(rows, by), key=lambda cost: (cost.usd, cost.tokens), reverse=True)

    positions = ranked("position")
    series = [cost.key for cost in positions[:SERIES]]
    amounts = {day: [0.0] * (len(series) + 1) for day in dates}
    for row in (row for row in rows if row.day in amounts):
        amounts[row.day][series.index(row.position) if row.position in series else -1] += (
            row.usd if priced else row.tokens
        )
    total = Usage(tokens=sum(row.tokens for row in rows), usd=sum(row.usd for row in rows))
    return Spending(priced, total, series, amounts, positions, ranked("model"))
