"""Deliver anyway: a person can have unchecked work delivered, and it is marked as unchecked."""

from contextlib import suppress

from retinue.adapters.store import Transaction
from retinue.domain.deciders import union
from retinue.domain.errors import Blocked
from retinue.domain.request import Request
from retinue.domain.ticket import Ticket
from retinue.domain.transitions import GaveUp, Paused, Waived
from retinue.domain.usage import tree_account
from retinue.domain.values import RETINUE
from retinue.operations.repositories.lookup import repository
from retinue.operations.tickets.lifecycle import move
from retinue.operations.tickets.requests import withdraw


def deliver_anyway(tx: Transaction, ticket: Ticket, request: Request) -> Ticket:
    by, evidence, setup = request.answered_by or RETINUE, ticket.evidence, ticket.setup
    withdraw(tx, ticket)
    if tx.tickets.working_children(ticket.id) or tx.inputs.unread(ticket.id, "receipt"):
        return move(tx, ticket, Paused("children"), by)
    if not (ticket.work and ticket.work.undelivered):
        return move(tx, ticket, GaveUp(tx.phrase("nothing to deliver", who=by)), by)
    if evidence.old_failures and ticket.repository:
        with suppress(Blocked):
            url = repository(tx, ticket.repository).url
            tx.repositories.remember(url, accepted=union(tx.repositories.of(url).accepted, evidence.old_failures))
    waived = setup.but(
        waived=setup.waived | {ticket.work.head: by}, accepted=union(setup.accepted, [evidence.test_edits])
    )
    # Notes are for a turn that will now not be taken, and unread they would call for one.
    tx.inputs.mark_read(tx.inputs.unread(ticket.id, "note"))
    ticket = ticket.but(setup=waived).with_report(claim="done", dropped_commit=None)
    return move(tx, ticket, Waived(ticket.report.summary or tx.phrase("unfinished")), by)


def earlier_deliver_answer(tx: Transaction, ticket: Ticket, account: str) -> Request | None:
    """The tree's budget Request, if an owner answered it with `deliver`.

    That answer holds for the rest of the tree, until someone writes again.
    """
    holds = account == tree_account(ticket.root) and not tx.inputs.unread(ticket.id, "message")
    request = tx.requests.latest("budget", account) if holds else None
    began = tx.tickets.get(ticket.root).round_began
    return request if request and request.choice == "deliver" and (request.settled_at or began) >= began else None
