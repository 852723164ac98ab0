import pytest

from retinue.domain.usage import OverBudget, Usage
from retinue.operations.tickets import budgets
from tests.operations.conftest import POLICY


def test_cached_tokens_are_shown_in_full_and_count_by_their_weight(desk):
    desk.configure(policy=POLICY | {"budget": {"tokens": 1000, "dailyTokens": 1000}})
    ticket = desk.ticket(desk.hear("Do it"))
    desk.do(budgets.charge, ticket, ticket.position, "model", Usage(tokens=5000, weighed=900))
    desk.do(budgets.check, ticket)
    assert [cost.tokens for cost in desk.do(lambda tx: tx.ledger.daily(tx.now.date()))] == [5000]

    desk.do(budgets.charge, ticket, ticket.position, "model", Usage(tokens=100))
    with pytest.raises(OverBudget, match="1,000 / 1,000 tokens"):
        desk.do(budgets.check, ticket)
