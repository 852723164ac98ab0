"""A Ticket as a line in a list. This is apart from `views`, so that listing Tickets loads none of Retinue's wording."""

from retinue.adapters.store import Transaction
from retinue.domain.report import Outcome
from retinue.domain.ticket import State, Ticket, WaitingOn
from retinue.domain.timeline import LONG_WAIT, WAIT, Event, EventKind
from retinue.domain.usage import Usage
from retinue.domain.values import Value

FROM_OUTSIDE: tuple[EventKind, ...] = ("message", "feedback", "policy changed", "undelivered", "stopping")


class TicketView(Value):
    id: str
    title: str
    state: State
    position: str
    parent: str | None
    attempt: int
    waiting_on: WaitingOn | None
    model_wait: str | None
    """Why it is waiting for the model, while it is."""
    outcome: Outcome | None
    result: str | None
    branch: str | None
    """The Ticket's branch, once it has been pushed."""
    pull_request: str | None
    usage: Usage
    """What the Ticket and its descendants have used."""


def tickets(tx: Transaction, limit: int, only_open: bool = False) -> list[TicketView]:
    return [_view(tx, ticket, usage) for ticket, usage in reversed(tx.tickets.with_usage(limit, only_open=only_open))]


def ticket_view(tx: Transaction, ticket: Ticket) -> TicketView:
    return _view(tx, ticket, tx.tickets.usage(ticket.id))


def _view(tx: Transaction, ticket: Ticket, usage: Usage) -> TicketView:
    stopped_pushing = ticket.ended and ticket.work and ticket.work.pushing
    branch = ticket.branch if ticket.work and (ticket.work.published or stopped_pushing) else None
    return TicketView(
        id=ticket.id,
        title=ticket.title,
        state=ticket.state,
        position=ticket.position,
        parent=ticket.parent,
        attempt=ticket.attempt.number,
        waiting_on=ticket.waiting_on,
        model_wait=wait.note if (wait := model_wait(tx, ticket)) else None,
        outcome=ticket.outcome,
        result=ticket.result,
        branch=branch,
        pull_request=ticket.pull.url if ticket.pull else None,
        usage=usage,
    )


def model_wait(tx: Transaction, ticket: Ticket) -> Event | None:
    """The wait for the model that the Ticket is in, if any. Whatever its work logs next shows that it is over."""
    if ticket.state not in ("running", "escalated") or ticket.waiting_on:
        return None
    latest = tx.browsing.timeline(ticket.root, [ticket.id], FROM_OUTSIDE, None, 1)
    return next((event for _, event in latest if event.kind in (WAIT, LONG_WAIT)), None)
