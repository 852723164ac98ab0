"""What work has cost, and when that is too much."""

from datetime import date
from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from retinue.domain.config.policy import Budget
from retinue.domain.values import Value

BudgetScope = Literal["tree", "day", "month"]
"""What a budget covers: a tree of Tickets, the whole installation for a day, or one position for a month."""


class Usage(Value):
    tokens: int = 0
    usd: float = 0
    weighed: SkipJsonSchema[int | None] = Field(None, exclude=True)
    """The tokens that one call takes from a budget, with cached ones weighted by price. None means all of them."""

    @property
    def unpriced(self) -> bool:
        """Whether the tokens were a model's with no known price. They were not free for all that."""
        return bool(self.tokens and not self.usd)


class Spent(Usage):
    """What has been charged to one budget since it was last renewed."""

    tickets: int = 0


class OverBudget(Exception):
    def __init__(self, account: str, detail: str, scope: BudgetScope = "tree", position: str | None = None) -> None:
        super().__init__(detail)
        self.account, self.scope, self.position = account, scope, position


def tree_account(root: str) -> str:
    return f"tree:{root}"


def trial_account(trial: str) -> str:
    return f"trial:{trial}"


def day_account(day: date) -> str:
    return f"day:{day}"


def month_account(position: str, day: date) -> str:
    return f"month:{day:%Y-%m}:{position}"


def check_spending(
    account: str, spent: Spent, usd: float, tokens: float, scope: BudgetScope = "tree", position: str | None = None
) -> None:
    if spent.usd >= usd:
        raise OverBudget(account, f"${spent.usd:.2f} / ${usd:.2f}", scope, position)
    if spent.tokens >= tokens:
        raise OverBudget(account, f"{spent.tokens:,} / {tokens:,} tokens", scope, position)


def check_tickets(account: str, spent: Spent, budget: Budget) -> None:
    if spent.tickets >= budget.tickets:
        raise OverBudget(account, f"{spent.tickets} / {budget.tickets} Tickets")
