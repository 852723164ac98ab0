"""Keeping the files that an agent hands over, and passing them up to the parent."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from retinue.adapters import file_contents
from retinue.adapters.store import Transaction
from retinue.adapters.store.artifacts import handle_of
from retinue.domain.artifact import MAX_BYTES, MAX_FILES, MAX_TOTAL_BYTES, MB, Artifact, safe_name
from retinue.domain.errors import Refused
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE, clip, printable
from retinue.domain.warnings import SECRET_FILE
from retinue.operations.ids import new_id
from retinue.operations.messages.outbox import say
from retinue.operations.messages.timeline import log

NOT_SENT = "FILE_NOT_SENT"


class LikelySecret(Refused):
    def __init__(self) -> None:
        super().__init__(NOT_SENT, "It seems to hold a key or a password, and those are never sent. Leave that out.")


class Outgoing(NamedTuple):
    path: str
    name: str
    data: bytes
    handle: str


def screen(asked: str, path: str, data: bytes, secrets: Iterable[str]) -> Outgoing:
    """Check that a file may leave the workspace. `path` is where the name that was `asked` for leads."""
    if not data:
        raise Refused(NOT_SENT, "It is empty. Check the command that wrote it.")
    if SECRET_FILE.search(asked) or SECRET_FILE.search(path) or file_contents.holds_secret(data, secrets):
        raise LikelySecret
    return Outgoing(printable(path), safe_name(asked), data, handle_of(data))


def keep(tx: Transaction, id: str, outgoing: Outgoing, *, chosen: bool = True) -> Artifact:
    """Store a file for the Ticket's next result. It replaces an earlier one from the same path. Safe to repeat."""
    ticket, (path, _, data, handle) = tx.tickets.get(id), outgoing
    own = [each for each in tx.artifacts.held(id) if each.file.ticket == id]
    earlier = next((each for each in own if each.file.path == path), None)
    # One that has been posted is sent again only if the agent says so, as when a person has asked for it again.
    if earlier and earlier.file.handle == handle and not (chosen and (earlier.posted or not earlier.file.chosen)):
        return earlier.file
    sizes = {
        each.file.handle: each.file.size
        for each in tx.artifacts.ever(id)
        if each.file.ticket == id and not each.file.given
    }
    if len(own) + (not earlier) > MAX_FILES or sum((sizes | {handle: len(data)}).values()) > MAX_TOTAL_BYTES:
        raise Refused(NOT_SENT, f"A Ticket sends at most {MAX_FILES} files and {MAX_TOTAL_BYTES // MB} MB in all.")
    file = tx.artifacts.add(id, _stored(tx, ticket, outgoing).but(chosen=chosen))
    log(tx, ticket, "file sent", file.label)
    return file


def keep_given(tx: Transaction, ticket: Ticket, outgoing: Outgoing) -> Artifact:
    """Store a file that a person is given with their task. Safe to repeat."""
    known = next((file for file in tx.artifacts.given(ticket.id) if file.path == outgoing.path), None)
    return known or tx.artifacts.add(ticket.id, _stored(tx, ticket, outgoing).but(given=True), posted=True)


def _stored(tx: Transaction, ticket: Ticket, outgoing: Outgoing) -> Artifact:
    path, name, data, handle = outgoing
    tx.artifacts.keep(handle, data)
    return Artifact(
        id=new_id("f"),
        name=name,
        media_type=file_contents.media_type(name, data),
        size=len(data),
        handle=handle,
        picture=file_contents.picture_type(data) is not None,
        preview=file_contents.preview(data),
        ticket=ticket.id,
        path=path,
        attempt=ticket.attempt.number,
        at=tx.now,
    )


def tell_unsent(tx: Transaction, ticket: Ticket, refused: Mapping[str, Refused]) -> None:
    """Name the files that Retinue found and could not send. The agent is not there to hear of them."""
    for key, secret in ("unsent secret", True), ("unsent file", False):
        if paths := [path for path, why in refused.items() if isinstance(why, LikelySecret) == secret]:
            words = tx.phrase(key, files=clip(", ".join(paths), 500), mb=MAX_BYTES // MB)
            log(tx, ticket, "file not sent", words, by=RETINUE)
            say(tx, ticket, cards.text(words))


def pass_up(tx: Transaction, child: Ticket, parent: Ticket) -> None:
    """Give the parent the child's files, to go with its own result."""
    for file, posted, _ in tx.artifacts.held(child.id):
        known = {(each.path, each.handle) for each in tx.artifacts.of(parent.id) if each.at >= parent.round_began}
        if (file.path, file.handle) not in known:
            tx.artifacts.add(parent.id, file, posted=posted)
    tx.artifacts.take_unposted(child.id)


def read(tx: Transaction, ticket: str, id: str) -> tuple[Artifact, bytes]:
    """One of a Ticket's files and its bytes. The caller checks who may see the Ticket."""
    file = tx.artifacts.get(ticket, id)
    if file is None or (data := tx.files.get(file.handle)) is None:
        raise Refused("FILE_NOT_FOUND", tx.phrase("no such file", ticket=ticket[:40]))
    return file, data
