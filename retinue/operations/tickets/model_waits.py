"""Making a wait for the model visible: always on the timeline, and once to the requester if it is long."""

import math

from retinue.adapters.models import ModelWait
from retinue.adapters.store import Transaction
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import LONG_WAIT, WAIT
from retinue.domain.values import RETINUE
from retinue.operations.messages.outbox import say
from retinue.operations.messages.timeline import log


def show_wait(tx: Transaction, ticket: Ticket, wait: ModelWait) -> None:
    minutes = math.ceil(wait.left / 60)
    if wait.long and not _told(tx, ticket.root):
        # The cause may quote the provider, and the conversation may be public.
        say(tx, tx.tickets.get(ticket.root), cards.text(tx.phrase("model slow", ticket=ticket.root)), in_status=True)
    retry = "" if wait.pause is None else f"Trying again in {math.ceil(wait.pause)} s. "
    log(tx, ticket, LONG_WAIT if wait.long else WAIT, f"{retry}Waiting up to {minutes} more min. {wait.cause}", RETINUE)


def _told(tx: Transaction, root: str) -> bool:
    """Whether the requester has heard of a long wait since the root was opened or last woken.

    A slow model would otherwise cause a message for every step.
    """
    for event in reversed(tx.events.of_tree(root)):
        if event.kind == LONG_WAIT or (event.kind == "woken" and event.ticket == root):
            return event.kind == LONG_WAIT
    return False
