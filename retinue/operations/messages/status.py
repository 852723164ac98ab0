"""A request's status message. It is the acknowledgement, edited, so it notifies nobody a second time."""

import hashlib
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.domain.chat import ROOM, Address, Block, Message
from retinue.domain.effect import Effect
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards, status
from retinue.domain.ticket import Ticket
from retinue.domain.values import clip
from retinue.operations.messages.outbox import post

STOP = "stop:"
"""What the Stop button's token starts with. The Ticket's id follows."""
MAX_PARTS = 12
EVENTS_READ = 100
ABANDONED = "abandoned"
"""Stored in place of a message's digest once the platform refuses to edit it, as when someone has deleted it."""


class Status(NamedTuple):
    blocks: tuple[Block, ...]
    phases: tuple[str, ...]
    """Where each part stands. A change here is news; one in the blocks alone is only detail."""
    working: bool
    """Whether the clock is running for it, as it does not while only people are waited for."""


def acknowledge(tx: Transaction, ticket: Ticket, trigger: str, address: Address, words: str, by: WorkflowRef) -> None:
    """Answer the message that opened or woke a Ticket, under a key by which the answer can be found again."""
    message = Message(blocks=(cards.text(words),))
    post(tx, by, address.outside_review_thread, message, ticket=ticket.id, key=_key(ticket, trigger))


def acknowledgement(tx: Transaction, root: Ticket) -> Effect | None:
    """The message that shows the status of a root's latest request."""
    return tx.effects.get(_key(root, root.replies.woken_by or root.mandate.trigger))


def cursors(channel: str) -> str:
    """The name under which a channel's edited messages are stored, each as its root's id and its key."""
    return f":status:{channel}"


def is_shown(tx: Transaction, root: Ticket, address: Address) -> bool:
    """Whether this conversation has a message that shows the root's status, on a channel that edits."""
    shown = acknowledgement(tx, root)
    if not (shown and shown.state == "sent" and shown.address and shown.address.thread == address.thread):
        return False
    return (
        address.channel != ROOM and tx.cursors.of(cursors(address.channel)).get(f"{root.id} {shown.key}") != ABANDONED
    )


def _key(ticket: Ticket, trigger: str) -> str:
    return f"e-{hashlib.sha256(f'{ticket.id} {trigger}'.encode()).hexdigest()[:16]}"


def of(tx: Transaction, root: Ticket, most: int = MAX_PARTS, *, discreet: bool = False) -> Status:
    """The status, with a line for each of `most` parts. A discreet one has no titles, and none of the agents' words."""
    parts = [each for each in tx.tickets.family(root) if not each.ended or each.changed_at >= root.round_began]
    events = [] if root.resting else tx.events.latest(root.root, EVENTS_READ, status.ACTIVITY_EVENTS)
    events = [event for event in events if not (discreet and event.kind == "progress")]
    # A wait is said nowhere else, so it is the last thing to be left out.
    parts.sort(key=lambda part: (part.id != root.id, part.ended, part.waiting_on in (None, "children")))
    lines, phases = [], []
    for part in parts[:most]:
        requests = [wait.request for wait in tx.waits.of(part.id) if wait.request.state == "open"]
        phases.append(phase := status.phase(part, requests))
        words = status.activity(tx.language, part, events) if phase == "doing work" else tx.phrase(phase)
        if requests:
            words = f"{words} {tx.phrase('waits for', ticket=part.id, people=requests[0].responders)}"
        title = "" if discreet else f" ({clip(part.title, 50)})"
        who = part.position if part.id == root.id else f"↳ {part.position}{title}"
        again = tx.phrase("attempt", number=part.attempt.retries + 1) if part.attempt.retries else ""
        lines.append(" · ".join(filter(None, [f"{who}: {words}", again])))
    if len(parts) > most:
        lines.append(tx.phrase("and more", count=len(parts) - most))
    working = any(not (part.resting or part.waiting_on) for part in parts)
    until = tx.now if working else max(part.changed_at for part in parts)
    lines.append(status.so_far(tx.language, until - root.round_began, tx.tickets.usage(root.id)))
    return Status((cards.text("\n".join(lines)),), tuple(phases), working)
