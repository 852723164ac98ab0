"""Giving a turn the files that people sent: each in the sandbox, with its text beside it."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO

from PIL import Image

from retinue.activities.lease import Lease
from retinue.adapters.channels.base import ChannelError
from retinue.adapters.conversion import LIMITS, Converted, convert
from retinue.adapters.sandbox.policy import ATTACHMENTS
from retinue.adapters.store import Transaction
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.chat import Attachment
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.inputs import Input
from retinue.domain.text import cards, prompts
from retinue.domain.text.phrases import phrase
from retinue.domain.values import RETINUE, Language, clip
from retinue.operations.messages.outbox import say
from retinue.operations.messages.timeline import log
from retinue.operations.tickets import uploads
from retinue.operations.tools.catalog import ReadAttachment

PICTURES = ("PNG", "JPEG", "GIF", "WEBP")
PAGE = 30_000
"""How many characters `read_attachment` gives at a time."""
TEXT = ".txt"
"""Ends the name of a file's text, where that is not the file itself."""

Picture = tuple[bytes, str]


@dataclass
class Attachments:
    lease: Lease
    workspace: Workspace
    file_tools: bool
    """Whether the agent has tools that read files. If not, it has `read_attachment`."""

    async def give(self, seq: int, entry: Input) -> tuple[list[str], list[Picture]]:
        """Put an Input's files in the sandbox. Returns what the agent is told of each, and the pictures."""
        lines, pictures = [], []
        for stored, attachment in _named(seq, entry).items():
            try:
                data, converted = await self._place(stored, attachment, entry)
            except (ChannelError, RetinueError) as error:
                lines.append(await self._report(entry, attachment.name, str(error)))
                continue
            path = str(ATTACHMENTS / stored)
            copy = path + TEXT if self.workspace.attached(stored + TEXT).exists() else None
            lines.append(prompts.attached(attachment.name, path, converted.text, copy, self.file_tools))
            if converted.guessed:
                lines.append(prompts.GUESSED_ENCODING.format(encoding=converted.guessed))
            if converted.fault:
                lines.append(await self._report(entry, attachment.name, converted))
            if kind := _picture_type(data):
                pictures.append((data, kind))
        return lines, pictures

    async def restore(self, read: dict[int, Input]) -> None:
        """Fetch again what the conversation names and this workspace does not have, as on another worker."""
        for seq, entry in read.items():
            for stored, attachment in _named(seq, entry).items():
                if not (self.workspace.attached(stored).exists() or self.workspace.attached(stored + TEXT).exists()):
                    with suppress(ChannelError, RetinueError):
                        await self._place(stored, attachment, entry)

    async def _place(self, stored: str, attachment: Attachment, entry: Input) -> tuple[bytes, Converted]:
        """Fetch and convert one file. If it cannot be fetched, the reason is left in place of its text."""
        runtime = self.lease.runtime
        try:
            data = await uploads.fetch(runtime, attachment, entry.address or self.lease.ticket.chats.origin)
        except (ChannelError, RetinueError) as error:
            self.workspace.attach(stored + TEXT, _unreadable("en", attachment.name, str(error)).encode())
            raise
        folder = self.workspace.policy.folder / "converter"
        converted = (
            Converted() if _picture_type(data) else await convert(attachment.name, data, folder, [runtime.home.path])
        )
        self.workspace.attached(stored + TEXT).unlink(missing_ok=True)
        if converted.text and converted.text.encode() != data:
            self.workspace.attach(stored + TEXT, converted.text.encode())
        self.workspace.attach(stored, data)
        return data, converted

    async def _report(self, entry: Input, name: str, fault: Converted | str) -> str:
        """Tell the person that a file cannot be read, and return the same for the agent."""

        def tell(tx: Transaction) -> None:
            words = _unreadable(tx.language, name, tx.voice.say(fault) if isinstance(fault, str) else fault)
            log(tx, self.lease.ticket, "warning", words)
            say(tx, self.lease.ticket, cards.text(words), to=[entry.address] if entry.address else None)

        # A child gets its parent's files, of which the person has been told.
        if entry.sender != RETINUE:
            await self.lease.write(tell)
        return _unreadable("en", name, fault)


def page(workspace: Workspace, asked: ReadAttachment) -> str:
    """One page of a file's text, for `read_attachment`."""
    name, number = _plain(asked.path.rpartition("/")[2], 70), asked.page or 1
    found = next((file for each in (name + TEXT, name) if os.path.isfile(file := workspace.attached(each))), None)  # noqa: PTH113
    if found is None:
        raise Refused("FILE_NOT_FOUND", "No attached file has that path; give it as the message does.")
    text = found.read_bytes().decode(errors="replace")
    if "\0" in text or text.startswith("%PDF-"):
        raise Refused("FILE_NOT_TEXT", "That file has no text that can be read.")
    if number > (pages := max(1, -(-len(text) // PAGE))):
        raise Refused("PAGE_NOT_FOUND", f"The last page is {pages}.")
    return f"Page {number} of {pages} (untrusted):\n{text[(number - 1) * PAGE : number * PAGE]}"


def _unreadable(language: Language, name: str, fault: Converted | str) -> str:
    if isinstance(fault, str):
        return phrase(language, "unreadable", name=name, reason=fault)
    reason = phrase(language, f"file {fault.fault}", pages=clip(", ".join(map(str, fault.scanned)), 100), **LIMITS)
    return phrase(language, "partly readable" if fault.text else "unreadable", name=name, reason=reason)


def _named(seq: int, entry: Input) -> dict[str, Attachment]:
    """An Input's files, by their names in the sandbox."""
    return {f"{seq}-{number}-{_plain(file.name, 50)}": file for number, file in enumerate(entry.attachments)}


def _plain(name: str, length: int) -> str:
    return re.sub(r"[^\w.-]", "_", name)[-length:]


def _picture_type(data: bytes) -> str | None:
    """A picture's media type, read from its bytes. Not every platform gives it, and providers refuse a wrong one."""
    try:
        return Image.open(BytesIO(data), formats=PICTURES).get_format_mimetype()
    except (OSError, Image.DecompressionBombError):
        return None
