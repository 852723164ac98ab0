"""What happened to a Ticket, as people are shown it."""

from retinue.adapters.store import Transaction
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import Event, EventKind
from retinue.domain.values import clip_middle


def log(tx: Transaction, ticket: Ticket, kind: EventKind, note: str = "", by: str | None = None) -> None:
    event = Event(ticket=ticket.id, at=tx.now, kind=kind, by=by or ticket.position, note=clip_middle(note, 10_000))
    tx.events.add(ticket.root, event)
