"""A push and a stop are put in order in the store. No push begins after a stop, and a stop names each one before it."""

from collections.abc import Iterator

from retinue.adapters.store import Transaction
from retinue.domain.ticket import Ticket


def begin(tx: Transaction, ticket: Ticket, commit: str) -> bool:
    """Record that this commit is about to be pushed, unless the Ticket is being stopped."""
    if is_stopped(tx, ticket):
        return False
    if ticket.work:
        tx.tickets.amend(ticket.but(work=ticket.work.but(pushing=commit)))
    return True


def is_stopped(tx: Transaction, ticket: Ticket) -> bool:
    return bool(tx.inputs.unread(ticket.id, "stop"))


def before_the_stop(tx: Transaction, stopped: Ticket) -> Iterator[str]:
    """A sentence for each push of the Ticket or its descendants that no result has mentioned."""
    for ticket in tx.tickets.family(stopped):
        if not (work := ticket.work):
            continue
        if work.pushing not in (None, work.published):
            yield tx.phrase("pushing at the stop", branch=ticket.branch, commit=(work.pushing or "")[:10])
        elif work.published and (work.unreported or ticket.id != stopped.id):
            yield tx.phrase("pushed before the stop", branch=ticket.branch, commit=work.published[:10])
