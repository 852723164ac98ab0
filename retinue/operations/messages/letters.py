"""Delivering mail. A person's reaches their chat; an agent's waits for its next turn and starts none."""

from collections.abc import Sequence

from retinue.adapters.store import Transaction
from retinue.domain.chat import Message
from retinue.domain.config.policy import among
from retinue.domain.deciders import is_agent, people_at
from retinue.domain.letter import Letter, LetterKind
from retinue.domain.scope import Caller
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.operations.ids import new_id
from retinue.operations.messages.outbox import direct_chats, post


def send(
    tx: Transaction, sender: str, recipient: str, kind: LetterKind, body: str, refs: tuple[str, ...] = ()
) -> Letter:
    letter = Letter(id=new_id("m"), sender=sender, recipient=recipient, kind=kind, body=body, refs=refs, at=tx.now)
    chats = direct_chats(people_at(tx.org, recipient))
    tx.mail.add(letter, read=any(chat.channel in tx.home.settings().channels for chat in chats))
    heading = cards.title(tx.phrase("mail", kind=tx.phrase(f"mail {kind}"), sender=sender))
    message = Message(blocks=(heading, cards.text("\n".join([body, *letter.refs]))))
    for chat in chats:
        post(tx, WorkflowRef.thread(chat.thread), chat, message)
    return letter


def alert_superior(tx: Transaction, ticket: Ticket, what: str, notified: Sequence[str] = ()) -> None:
    """Mail the nearest superior about a failed or blocked Ticket, unless they are among those `notified`.

    It is sent at once, without waiting for a heartbeat.
    """
    lead = next(iter(tx.org.superiors(ticket.position)), None)
    if lead and lead != ticket.delegator and not any(among(who, notified) for who in people_at(tx.org, lead)):
        reader = Caller(tx.org, lead, lead, agent=is_agent(tx.org, lead))
        title = f" ({ticket.title})" if reader.reads(ticket.position, ticket.private_to) else ""
        send(tx, ticket.position, lead, "escalation", f"{ticket.id}{title}: {what}")
