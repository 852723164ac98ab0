"""Files that people send: storing those from the room, the API and the command line, and fetching any of them."""

import asyncio
import mimetypes
import re
import time
from collections.abc import Sequence

from retinue.adapters.backoff import BACKOFF_SECONDS
from retinue.adapters.channels.base import TryLater
from retinue.adapters.store import Transaction
from retinue.adapters.store.inbound import KEPT
from retinue.domain.chat import Address, Attachment
from retinue.domain.errors import Refused
from retinue.domain.values import clip, printable
from retinue.operations.runtime import Runtime

MAX_FILES = 10
MAX_MB = 30
MAX_BYTES = MAX_MB * 2**20
MAX_FORM_MB = 100
"""The most in one of the room's forms, whose files come in one body."""
KEEP_DAYS = 30
RETRIES, PATIENCE_SECONDS = 3, 30
"""No try begins later than this after the first, so that one file leaves time for the others."""

Uploads = Sequence[tuple[str, bytes]]
"""Files that are not stored yet, each with its name."""


def keep(tx: Transaction, name: str, data: bytes) -> Attachment:
    """Store a file, so that any worker can read it."""
    name = _plain(name)
    if len(data) > MAX_BYTES:
        raise Refused("FILES_TOO_LARGE", tx.phrase("upload too large", name=name, mb=MAX_MB))
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return Attachment(name=name, media_type=media_type, handle=tx.files.keep(data, KEEP_DAYS * 24 * 3600))


def _plain(name: str) -> str:
    # Some browsers send the whole path.
    name = " ".join(printable(re.split(r"[/\\]", name)[-1]).replace("\0", "").split()) or "file"
    return name if len(name) <= 200 else clip(name, 190) + name[-10:]


def keep_all(tx: Transaction, files: Uploads) -> tuple[Attachment, ...]:
    _require_few(tx, len(files))
    return tuple(keep(tx, name, data) for name, data in files)


def require_kept(tx: Transaction, files: Sequence[Attachment]) -> None:
    _require_few(tx, len(files))
    if gone := next((file for file in files if not (KEPT.fullmatch(file.handle) and tx.files.has(file.handle))), None):
        raise Refused(
            "FILE_NOT_FOUND", tx.phrase("unreadable", name=clip(gone.name, 200), reason=tx.phrase("file gone"))
        )


def _require_few(tx: Transaction, count: int) -> None:
    if count > MAX_FILES:
        raise Refused("FILES_TOO_LARGE", tx.phrase("too many uploads", count=MAX_FILES))


def named(tx: Transaction, text: str, files: Sequence[Attachment]) -> str:
    """The text and the names of its files, as the room and the timeline show a message."""
    names = ", ".join(file.name for file in files)
    return "\n".join(dict.fromkeys(filter(None, [text, names and tx.phrase("attached", names=names)])))


def or_names(tx: Transaction, text: str, files: Uploads) -> str:
    """A box's words. Files that are sent with none speak by their names."""
    names = ", ".join(_plain(name) for name, _ in files)
    return text if text.strip() or not files else tx.phrase("attached", names=names)


async def fetch(runtime: Runtime, attachment: Attachment, sent_in: Address | None) -> bytes:
    """A file's bytes, from the store or from the channel where it was sent. A passing fault there is waited out."""
    if (kept := await runtime.read(lambda tx: tx.files.get(attachment.handle))) is not None:
        return kept
    if sent_in is None or KEPT.fullmatch(attachment.handle):
        raise Refused("FILE_NOT_FOUND", await runtime.read(lambda tx: tx.phrase("file gone")))
    channel, deadline = runtime.channel(sent_in.channel), time.monotonic() + PATIENCE_SECONDS
    for usual in BACKOFF_SECONDS[:RETRIES]:
        try:
            return await channel.fetch(attachment)
        except TryLater as busy:
            if time.monotonic() + (pause := busy.seconds or usual) > deadline:
                raise
        await asyncio.sleep(pause)
    return await channel.fetch(attachment)
