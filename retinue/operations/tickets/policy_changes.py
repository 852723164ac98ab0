"""What a change of policy does to Tickets.

It stops no work: open Tickets are told of it, and ended ones or those in review must meet it to be woken.
"""

from retinue.adapters.store import Transaction
from retinue.domain.gate import lapse, still_listed
from retinue.domain.inputs import Input
from retinue.domain.org import Org
from retinue.domain.subjects import BudgetLimit
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE
from retinue.operations.messages.outbox import say
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.requests import settle


def lapsed(tx: Transaction, ticket: Ticket, org: Org | None = None) -> str | None:
    """Why the policy no longer grants this Ticket's Mandate. None if it still does."""
    trigger = tx.triggers.get(ticket.mandate.trigger)
    return lapse(org or tx.org, ticket.mandate, trigger) if trigger else None


def in_question(tx: Transaction, org: Org) -> list[Ticket]:
    """The open Tickets whose Mandate this policy may bear on. Most were asked for by someone who is still listed."""
    ids = (id for id, sender, rule in tx.tickets.admissions() if not still_listed(org, sender, rule))
    return list(tx.tickets.whole(ids))


def announce_change(tx: Transaction, before: Org) -> None:
    old_rules = {rule.id: rule.instruction for rule in before.team.policy.rules}
    edited = [rule for rule in tx.org.team.policy.rules if old_rules.get(rule.id) != rule.instruction]
    for ticket in in_question(tx, tx.org):
        changes = [
            f"the rule {rule.id} now reads: {rule.instruction}" for rule in edited if rule.id in ticket.mandate.rules
        ]
        if (reason := lapsed(tx, ticket)) and not lapsed(tx, ticket, before):
            changes.append(f"{reason}, so finish what you have begun and start nothing more")
            if ticket.pull:
                say(tx, ticket, cards.text(tx.phrase("lapsed", ticket=ticket.id)), to=ticket.places)
        if changes:
            text = f"The policy changed in version {tx.teams.version()}: {'; '.join(changes)}."
            tx.inputs.add(ticket.id, Input(kind="notice", sender=RETINUE, text=text))
            log(tx, ticket, "policy changed", text, by=RETINUE)


def withdraw_outdated_budget_requests(tx: Transaction, before: Org) -> None:
    """Withdraw the cards about budgets that have changed. Their Tickets meet the new limit at their next call."""
    for request in tx.requests.open("budget"):
        match request.subject:
            case BudgetLimit(scope="month", position=str(id)) if before.position(id) != tx.org.position(id):
                settle(tx, request, state="withdrawn")
            case BudgetLimit(scope="day") if before.team.policy.budget != tx.org.team.policy.budget:
                settle(tx, request, state="withdrawn")
