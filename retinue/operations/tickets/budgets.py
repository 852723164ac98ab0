"""Checking and charging the budgets: one for each tree of Tickets, one for the day, and a position's monthly one."""

import math
from datetime import datetime, time, timedelta

from retinue.adapters.store import Transaction
from retinue.domain.config.team import TRIAL
from retinue.domain.subjects import BudgetLimit
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.usage import (
    OverBudget,
    Spent,
    Usage,
    check_spending,
    day_account,
    month_account,
    tree_account,
    trial_account,
)
from retinue.operations.tickets.requests import open_request


def check(tx: Transaction, ticket: Ticket | None, position: str = "") -> None:
    """Raise `OverBudget` if a budget is used up. With no Ticket, as for an assessment, no tree's budget applies."""
    if ticket:
        tree, own = tree_account(ticket.root), ticket.mandate.budget
        check_spending(tree, tx.ledger.spent(tree), own.usd, own.tokens)
    if ticket and ticket.trial:
        # It has a budget of its own, so that it cannot use up the day's and halt real work.
        account = trial_account(ticket.trial.id)
        check_spending(account, tx.ledger.spent(account), ticket.trial.usd, math.inf)
        return
    day, daily = day_account(tx.now.date()), tx.org.team.policy.budget
    check_spending(day, tx.ledger.spent(day), daily.daily_usd, daily.daily_tokens, "day")
    if (found := tx.org.position(position)) and found.monthly_usd:
        month = month_account(position, tx.now.date())
        check_spending(month, tx.ledger.spent(month), found.monthly_usd, math.inf, "month", position)


def charge(tx: Transaction, ticket: Ticket | None, position: str, model: str, usage: Usage) -> None:
    lineage, id = [], ticket.id if ticket else None
    while id:
        lineage.append(id)
        id = tx.tickets.get(id).parent
    trial, today = ticket and ticket.trial, tx.now.date()
    tx.ledger.record(lineage, ticket.seat if ticket and trial else position, model, usage)
    if ticket and position == ticket.position:
        tx.ledger.note_model(ticket.id, model)
    tokens = usage.tokens if usage.weighed is None else usage.weighed
    shared = [trial_account(trial.id)] if trial else [day_account(today), month_account(position, today)]
    amount = Spent(tokens=tokens, usd=usage.usd)
    if ticket:
        tx.ledger.spend(tree_account(ticket.root), amount)
    for account in shared:
        tx.ledger.spend(account, amount, spread=True)


def charge_trial(tx: Transaction, trial: str, model: str, usage: Usage) -> None:
    """Charge a call that is of none of the Trial's Tickets."""
    tx.ledger.record([], TRIAL, model, usage)
    tx.ledger.spend(trial_account(trial), Spent(tokens=usage.tokens, usd=usage.usd))


def ask_for_more(tx: Transaction, ticket: Ticket, over: OverBudget, call: str | None = None) -> None:
    reason = tx.phrase(f"{over.scope} budget", detail=str(over), position=over.position)
    limit = BudgetLimit(account=over.account, scope=over.scope, position=over.position, reason=reason)
    # A new day or month brings a new budget, so those questions answer themselves then.
    today = tx.now.date()
    renewal = {"day": today + timedelta(days=1), "month": (today.replace(day=1) + timedelta(days=31)).replace(day=1)}
    deadline = datetime.combine(renewal[over.scope], time(), tx.now.tzinfo) if over.scope in renewal else None
    open_request(
        tx, ticket, limit, tx.org.owners, cards.text(reason), call=call, shared_key=over.account, expires_at=deadline
    )
