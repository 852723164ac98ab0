"""Voice notes. One is transcribed before it is evaluated, or its sender is asked to type."""

from collections.abc import Sequence

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Decision
from retinue.domain.chat import Message, Trigger
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.operations.messages.outbox import post, respond


def heard(tx: Transaction, trigger: Trigger, transcripts: Sequence[str]) -> None:
    """Put the transcripts in place of the message's recordings. Someone else's voice becomes a quotation."""
    said = list(zip(trigger.recordings, transcripts, strict=True))
    own = [words for note, words in said if note.voice == "own"]
    quoted = [words for note, words in said if note.voice == "quoted"]
    tx.triggers.replace(
        trigger.but(
            text="\n".join(filter(None, [trigger.text, *own])),
            spoken=trigger.spoken or bool(own),
            quoted="\n\n".join(filter(None, [trigger.quoted, *quoted])),
            attachments=tuple(file for file in trigger.attachments if not file.voice),
        )
    )


def unheard(tx: Transaction, trigger: Trigger, reason: str) -> None:
    """Ask the sender to type. Words that they did type go on, with the recordings as plain files."""
    words = tx.phrase("please type" if tx.home.settings().models.voice else "no voice model")
    if trigger.text.strip():
        tx.triggers.replace(trigger.but(attachments=tuple(file.but(voice=None) for file in trigger.attachments)))
        respond(tx, trigger, words)
        return
    tx.triggers.decide(trigger.id, Decision("refused", f"not transcribed: {reason}"), tx.teams.version())
    # A typed reply to this goes where the voice note would have gone.
    ticket, card = tx.posts.about(trigger.address, trigger.replies_to)
    card = card if card and tx.requests.get(card).state == "open" else None
    thread = WorkflowRef.thread(trigger.address.thread)
    post(tx, thread, trigger.address, Message(blocks=(cards.text(words),)), ticket=ticket, request=card)
