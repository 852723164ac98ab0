"""A turn's journal: it stores the checkpoints and tool results, and loads the unread Inputs."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field

from retinue.activities.attachments import Attachments
from retinue.activities.lease import Lease
from retinue.activities.live import LiveText
from retinue.activities.supervision import Interrupted, nothing
from retinue.activities.worker_state import WorkerState
from retinue.adapters.executors.base import Reading
from retinue.adapters.store import Transaction
from retinue.domain.inputs import Input
from retinue.domain.text import prompts
from retinue.operations.messages.timeline import log


@dataclass
class StoredJournal:
    lease: Lease
    attachments: Attachments
    worker: WorkerState
    save_files: Callable[[], Awaitable[None]]
    records_calls: bool
    """Whether the executor records each call that touches files. If not, only a checkpoint marks a step's end."""
    live: LiveText
    _with_files: dict[int, Reading] = field(default_factory=dict)
    """An executor may ask for the unread Inputs twice, and their files are converted once."""

    async def load(self) -> tuple[list[str], dict[str, str | None]]:
        id = self.lease.ticket.id
        checkpoints, calls, read = await self.lease.runtime.read(
            lambda tx: (tx.checkpoints.current(id), tx.calls.of(id), tx.inputs.read_after(id, 0, "message", "note"))
        )
        await self.attachments.restore(read)
        return checkpoints, calls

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
            store_live(tx)
            for line in doing:
                log(tx, self.lease.ticket, "tool", line)

        if not self.records_calls:
            await self.save_files()
        self.live.clear()
        with self.live.storing() as store_live:
            await self.lease.write_own(store)
        if self.worker.ending:
            raise Interrupted(nothing)

    async def record(self, call: str, result: str | None) -> None:
        if result is not None:
            await self.save_files()
        await self.lease.write_own(lambda tx: tx.calls.put(self.lease.ticket.id, call, result))

    async def forget(self, call: str) -> None:
        await self.lease.write_own(lambda tx: tx.calls.forget(self.lease.ticket.id, call))

    async def _reading(self, seq: int, entry: Input) -> Reading:
        if not entry.attachments:
            return Reading(seq, prompts.reading(entry))
        if seq not in self._with_files:
            lines, pictures = await self.attachments.give(seq, entry)
            self._with_files[seq] = Reading(seq, "\n".join([prompts.reading(entry), *lines]), pictures)
        return self._with_files[seq]
