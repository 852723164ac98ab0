"""Delivering mail. A person's reaches their chat; an agent's waits for its next turn and starts none."""

from collections.abc import Sequence

from retinue.adapters.store import Transaction
from retinue.domain.board import Task
from retinue.domain.chat import Message
from retinue.domain.config.policy import among
from retinue.domain.deciders import is_agent, people_at
from retinue.domain.letter import Letter, LetterKind
from retinue.domain.scope import Caller
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.text.voice import Voice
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
    message = Message(blocks=(heading, cards.text("\n".join([body_for(tx.voice, letter), *letter.refs]))))
    for chat in chats:
        post(tx, WorkflowRef.thread(chat.thread), chat, message)
    return letter


def body_for(voice: Voice, letter: Letter) -> str:
    """What a person reads. Retinue writes a handover itself, in English, since an agent may be the one to read it."""
    return voice.say(letter.body) if letter.kind == "handover" else voice.kept(letter.body)


def task_line(voice: Voice, task: Task) -> str:
    title = voice.kept(task.title)
    due = task.deadline_at and voice.phrase("due", when=f"{task.deadline_at:%Y-%m-%d %H:%M %Z}")
    after = task.deps and voice.phrase("after", tasks=", ".join(task.deps))
    return "  ".join(filter(None, [task.id, voice.word(task.status), task.assignee, title, due or "", after or ""]))


def alert_superior(tx: Transaction, ticket: Ticket, what: str, notified: Sequence[str] = ()) -> None:
    """Mail the nearest superior about a failed or blocked Ticket, unless they are among those `notified`.

    It is sent at once, without waiting for a heartbeat.
    """
    lead = next(iter(tx.org.superiors(ticket.position)), None)
    if lead and lead != ticket.delegator and not any(among(who, notified) for who in people_at(tx.org, lead)):
        reader = Caller(tx.org, lead, lead, agent=is_agent(tx.org, lead))
        title = f" ({ticket.title})" if reader.reads(ticket.position, ticket.private_to) else ""
        send(tx, ticket.position, lead, "escalation", f"{ticket.id}{title}: {tx.voice.word(what)}")
