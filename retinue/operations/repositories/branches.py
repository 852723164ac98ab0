"""The branches that a request has delivered, read from the store alone."""

from retinue.adapters.store import Transaction
from retinue.domain.ticket import Ticket
from retinue.domain.work import Delivery


def deliveries(tx: Transaction, top: Ticket, besides: Ticket) -> tuple[Delivery, ...]:
    """The branches that a Ticket and its descendants have pushed, apart from one Ticket's."""
    return tuple(
        Delivery(repository=each.repository, branch=each.branch, url=each.pull.url if each.pull else None)
        for each in tx.tickets.family(top)
        if each.id != besides.id and each.repository and each.work and each.work.published
    )
