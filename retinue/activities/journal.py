"""A turn's journal: it stores the checkpoints and tool results, and loads the unread Inputs."""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from io import BytesIO

from PIL import Image

from retinue.activities.lease import Lease
from retinue.activities.live import LiveText
from retinue.activities.supervision import Interrupted, nothing
from retinue.activities.worker_state import WorkerState
from retinue.adapters.channels.base import ChannelError
from retinue.adapters.executors.base import Reading
from retinue.adapters.store import Transaction
from retinue.adapters.workspace import Workspace
from retinue.domain.chat import Address, Attachment
from retinue.domain.errors import RetinueError
from retinue.domain.inputs import Input
from retinue.domain.text import cards, prompts
from retinue.operations.messages.outbox import say
from retinue.operations.messages.timeline import log

PICTURES = ("PNG", "JPEG", "GIF", "WEBP")


@dataclass
class StoredJournal:
    lease: Lease
    workspace: Workspace
    worker: WorkerState
    save_files: Callable[[], Awaitable[None]]
    records_calls: bool
    """Whether the executor records each call that touches files. If not, only a checkpoint marks a step's end."""
    live: LiveText

    async def load(self) -> tuple[list[str], dict[str, str | None]]:
        id = self.lease.ticket.id
        return await self.lease.runtime.read(lambda tx: (tx.checkpoints.current(id), tx.calls.of(id)))

    async def unread(self) -> list[Reading]:
        entries = await self.lease.runtime.read(
            lambda tx: tx.inputs.unread(self.lease.ticket.id, *Input.FOR_THE_OCCUPANT)
        )
        return [await self._reading(seq, entry) for seq, entry in entries.items()]

    async def checkpoint(self, data: str, *, whole: bool, read: Collection[int], doing: Sequence[str]) -> None:
        def store(tx: Transaction) -> None:
            tx.checkpoints.add(self.lease.ticket.id, data, whole=whole)
            tx.calls.clear(self.lease.ticket.id)
            tx.inputs.mark_read(read)
            self.live.clear()
            self.live.store(tx)
            for line in doing:
                log(tx, self.lease.ticket, "tool", line)

        if not self.records_calls:
            await self.save_files()
        await self.lease.write(store)
        if self.worker.ending:
            raise Interrupted(nothing)

    async def record(self, call: str, result: str | None) -> None:
        if result is not None:
            await self.save_files()
        await self.lease.write(lambda tx: tx.calls.put(self.lease.ticket.id, call, result))

    async def forget(self, call: str) -> None:
        await self.lease.write(lambda tx: tx.calls.forget(self.lease.ticket.id, call))

    async def _reading(self, seq: int, entry: Input) -> Reading:
        lines, images = [prompts.reading(entry)], []
        for number, attachment in enumerate(entry.attachments):
            try:
                data = await self._fetch(attachment, entry.address or self.lease.ticket.chats.origin)
            except (ChannelError, RetinueError) as error:
                lines.append(await self.lease.write(self._tell_unreadable, attachment.name, str(error)))
                continue
            name = re.sub(r"[^A-Za-z0-9._-]", "_", attachment.name)[-80:]
            path = self.workspace.attach(f"{seq}-{number}-{name}", data)
            lines.append(prompts.attached(attachment.name, str(path), data))
            if attachment.media_type.startswith("image/") and (kind := _picture_type(data)):
                images.append((data, kind))
        return Reading(seq, "\n".join(lines), images)

    async def _fetch(self, attachment: Attachment, sent_in: Address | None) -> bytes:
        if (kept := await self.lease.runtime.read(lambda tx: tx.files.get(attachment.handle))) is not None:
            return kept
        return await self.lease.runtime.channel(sent_in.channel if sent_in else "").fetch(attachment)

    def _tell_unreadable(self, tx: Transaction, name: str, reason: str) -> str:
        words = tx.phrase("unreadable", name=name, reason=reason)
        say(tx, self.lease.ticket, cards.text(words))
        return words


def _picture_type(data: bytes) -> str | None:
    """A picture's media type, read from its bytes. Not every platform gives it, and providers refuse a wrong one."""
    try:
        return Image.open(BytesIO(data), formats=PICTURES).get_format_mimetype()
    except (OSError, Image.DecompressionBombError):
        return None
