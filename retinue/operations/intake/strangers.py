"""A stranger who addresses Retinue is told once whom to ask, and the owners get one card."""

from retinue.adapters.store import Transaction
from retinue.domain.chat import Trigger
from retinue.domain.request import CardText
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import Stranger
from retinue.domain.text import cards
from retinue.domain.values import clip
from retinue.operations.messages.outbox import direct_chats, respond
from retinue.operations.tickets.requests import new_request, send

MAX_OPEN_ADMISSIONS = 20


def request_admission(tx: Transaction, trigger: Trigger) -> None:
    """Tell a stranger whom to ask, and ask the owners whether to admit them."""
    if tx.requests.latest("admission", trigger.sender) or len(tx.requests.open_without_ticket()) >= MAX_OPEN_ADMISSIONS:
        return
    owners, address = tx.org.owners, trigger.address
    here = tuple(owner for owner in owners if owner.startswith(f"{address.channel}:"))
    body = (
        cards.text(tx.phrase("admission")),
        cards.code(clip(trigger.text, 300) or "…"),
    )
    card = CardText(heading=tx.phrase("card admission", subject=tx.voice.identified(trigger.sender)), body=body)
    request = new_request(tx, Stranger(identity=trigger.sender, trigger=trigger.id), owners, card, trigger.sender)
    respond(tx, trigger, tx.phrase("stranger", people=here))
    # A repository has no direct chats, so owners who are nowhere else are asked on the spot.
    only_here = trigger.repository and here and len(here) == len(direct_chats(owners))
    send(tx, request, WorkflowRef.thread(address.thread), [address] if only_here else direct_chats(owners))
