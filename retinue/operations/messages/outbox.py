"""The outbox: a message is stored with the change that it reports, and delivered after the commit."""

from collections.abc import Iterable

from retinue.adapters.store import Transaction
from retinue.domain.artifact import Artifact
from retinue.domain.chat import Address, Block, Message, Trigger
from retinue.domain.effect import Effect
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.values import OPERATOR
from retinue.operations.ids import new_id


def post(
    tx: Transaction,
    performer: WorkflowRef,
    address: Address,
    message: Message,
    *,
    ticket: str | None = None,
    request: str | None = None,
    files: tuple[Artifact, ...] = (),
    upload: Artifact | None = None,
    replaces: str | None = None,
    key: str | None = None,
    in_status: bool = False,
    alarm: bool = False,
    secret: bool = False,
    despite_pause: bool = False,
) -> None:
    """Store a message for `performer` to send. The options are fields of `Effect`."""
    # A conversation may be public. Code stays exact, since it shows what is being approved.
    blocks = (
        b.but(text=b.text.replace(str(tx.home.path), "$RETINUE_HOME")) if b.kind == "text" else b
        for b in message.blocks
    )
    message = message.but(blocks=tuple(blocks), language=tx.language)
    tx.effects.add(
        Effect(
            key=key or new_id("e", 16),
            in_status=in_status,
            performer=performer,
            address=address,
            message=message,
            ticket=ticket,
            request=request,
            files=files,
            upload=upload,
            replaces=replaces,
            alarm=alarm,
            secret=secret,
            despite_pause=despite_pause,
            created_at=tx.now,
        )
    )
    tx.wakes.add(performer, "message_queued")


def say(
    tx: Transaction,
    ticket: Ticket,
    *blocks: Block,
    to: Iterable[Address] | None = None,
    in_status: bool = False,
) -> None:
    """Post a message for a Ticket, by default where its present work was asked for."""
    for address in filter(None, [ticket.chats.current]) if to is None else to:
        post(tx, WorkflowRef.ticket(ticket), address, Message(blocks=blocks), ticket=ticket.id, in_status=in_status)


def respond(tx: Transaction, trigger: Trigger, words: str) -> None:
    """Answer a message on behalf of its Thread."""
    message = Message(blocks=(cards.text(words),))
    post(tx, WorkflowRef.thread(trigger.address.thread), trigger.address, message)


def unheld(tx: Transaction, pending: list[Effect]) -> list[Effect]:
    """Those of the pending messages that no pause holds back."""
    return [effect for effect in pending if effect.despite_pause] if pending and tx.paused else pending


def direct_chats(identities: Iterable[str]) -> list[Address]:
    """The direct chats of these people. The operator has none, and reads the inbox and the timeline instead."""
    accounts = (identity.split(":", 1) for identity in identities if identity != OPERATOR)
    return [Address(channel=channel, peer=user, direct=True) for channel, user in accounts]
