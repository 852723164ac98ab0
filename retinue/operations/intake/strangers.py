"""A stranger who addresses Retinue is told once whom to ask, and the owners get one card."""

from datetime import datetime, timedelta

from retinue.adapters.store import Transaction
from retinue.domain.chat import Message, Trigger
from retinue.domain.request import CardText
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import Stranger
from retinue.domain.text import cards
from retinue.domain.values import RETINUE, clip
from retinue.operations.messages.outbox import direct_chats, post, respond
from retinue.operations.tickets.requests import new_request, send

CARDS_AN_HOUR = 20
HOUR = timedelta(hours=1)


def request_admission(tx: Transaction, trigger: Trigger) -> None:
    """Tell a stranger whom to ask, and ask the owners whether to admit them.

    In a flood the owners get one notice in place of further cards, and find those Requests in their inbox. Only a
    denial is for good: after a Request has expired, or an admission was taken back, the next message asks again.
    """
    if (last := tx.requests.latest("admission", trigger.sender)) and (last.state == "open" or last.choice == "deny"):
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
    performer, chats = WorkflowRef.thread(address.thread), [address] if only_here else direct_chats(owners)
    count = _count(tx)
    send(tx, request, performer, chats if count <= CARDS_AN_HOUR else [])
    if count == CARDS_AN_HOUR + 1:
        words = tx.phrase("many strangers", count=CARDS_AN_HOUR, latest=tx.voice.identified(trigger.sender))
        for chat in chats:
            post(tx, performer, chat, Message(blocks=(cards.text(words),)))


def _count(tx: Transaction) -> int:
    """Count one more stranger, and return how many there have been in the hour that the first of them began."""
    began, _, count = (tx.cursors.get(RETINUE, "strangers") or "").partition(" ")
    if not began or tx.now - datetime.fromisoformat(began) > HOUR:
        began, count = tx.now.isoformat(), "0"
    tx.cursors.put(RETINUE, "strangers", f"{began} {int(count) + 1}")
    return int(count) + 1
