"""The files of a person's task: those that they are given to work from, and those that they hand back."""

from collections.abc import Iterable, Sequence

from retinue.adapters.store import Transaction
from retinue.adapters.store.artifacts import handle_of
from retinue.domain.artifact import Artifact, safe_name
from retinue.domain.chat import Address, Attachment, Message
from retinue.domain.errors import Refused
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.operations.messages.files import post_with, take
from retinue.operations.messages.outbox import say
from retinue.operations.tickets import artifacts, uploads
from retinue.operations.tickets.artifacts import Outgoing


def named(tx: Transaction, text: str, files: Sequence[Attachment]) -> str:
    """The text, with a line that names its files, and one for any that the store does not have to pass on."""
    stored = [file for file in files if tx.files.has(file.handle)]
    missing = ", ".join(file.name for file in files if file not in stored)
    words = uploads.named(tx, text, stored)
    return f"{words}\n{tx.phrase('files stay', names=missing)}".strip() if missing else words


def give(tx: Transaction, ticket: Ticket, files: Iterable[Attachment], to: Sequence[Address]) -> None:
    """Send files to the person who has the task. They stay with the Ticket, but are no part of its result."""
    _post(tx, ticket, list(dict.fromkeys(artifacts.keep_given(tx, ticket, each) for each in _read(tx, files))), to)


def hand_back(tx: Transaction, ticket: Ticket, files: Iterable[Attachment]) -> None:
    """Keep the person's files for the Ticket's result, as if an agent had sent them."""
    for outgoing in _read(tx, files):
        artifacts.keep(tx, ticket.id, outgoing)


def hand_back_now(tx: Transaction, ticket: Ticket, files: Sequence[Attachment], to: Sequence[Address]) -> None:
    """The same for files that come with a remark or a question, which whoever asked gets at once."""
    try:
        hand_back(tx, ticket, files)
    except Refused as refusal:
        # The words have been taken by now, so this cannot be refused to their writer.
        say(tx, ticket, cards.text(tx.voice.say(str(refusal))), to=to)
    if files and to:
        _post(tx, ticket, take(tx, ticket), to)


def _post(tx: Transaction, ticket: Ticket, files: list[Artifact], to: Sequence[Address]) -> None:
    for address in to if files else ():
        post_with(tx, ticket, address, Message(blocks=()), files)


def _read(tx: Transaction, files: Iterable[Attachment]) -> Iterable[Outgoing]:
    for file in files:
        if (data := tx.files.get(file.handle)) is not None:
            handle = handle_of(data)
            # People send different files under one name, such as image.png, and none may replace another.
            yield Outgoing(f"{handle}/{safe_name(file.name)}", safe_name(file.name), data, handle)
