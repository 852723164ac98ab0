"""Storing a turn's files between its commits, for `retinue diff` to show and for another machine to go on from."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic_ai.workspaces import WorkspaceError

from retinue.activities.lease import Lease
from retinue.adapters.store import Outage
from retinue.adapters.store.fleet import StoredEdits
from retinue.adapters.store.tickets import Superseded
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.errors import RetinueError
from retinue.domain.warnings import CACHES
from retinue.operations.repositories.commits import Commits
from retinue.operations.tickets import task_queues

ARCHIVE = "/tmp/scratch.tgz"
LEFT_BEHIND = (*(pattern.rstrip("/") for pattern in CACHES), ".venv", "node_modules")
PAUSE_SECONDS = 0.2


@dataclass
class EditKeeper:
    lease: Lease
    workspace: Workspace
    commits: Commits | None
    in_fleet: bool
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """The lock to hold while committing, so that no older edits are stored afterwards."""
    _stored: StoredEdits | str | None = "unknown"
    _due: bool = False
    _saving: asyncio.Task[None] | None = None

    async def after_step(self) -> None:
        """Store the files after an agent's step.

        A fleet must wait for that before the step counts. One machine has the files anyway, and stores them in the
        background.
        """
        if not self.workspace.started:
            return
        if self.in_fleet:
            await self._save()
        elif self.commits:
            self._due = True
            if not self._saving or self._saving.done():
                self._saving = asyncio.create_task(self._save_while_due())

    async def stop(self) -> None:
        self._due = False
        if self._saving:
            async with self.lock:
                self._saving.cancel()
            await asyncio.wait([self._saving])
        self._stored = "unknown"

    async def load_scratch_files(self) -> None:
        """Unpack the scratch files that were stored from the Ticket's last workspace, if it has no repository."""
        ticket = self.lease.ticket
        if self.commits or not ticket.placement.suffix:
            return
        if stored := await self.lease.runtime.read(
            lambda tx: tx.edits.from_another_workspace(ticket.id, ticket.workspace)
        ):
            await self.workspace.write_bytes(ARCHIVE, stored.data)
            await self._tar("-xzf", ARCHIVE)
            await self._save()

    async def _save_while_due(self) -> None:
        pause = PAUSE_SECONDS
        # The turn meets any of these itself.
        with suppress(Superseded, Outage, WorkspaceError):
            while self._due:
                await asyncio.sleep(pause)
                self._due, began = False, time.monotonic()
                await self._save()
                pause = max(PAUSE_SECONDS, 5 * (time.monotonic() - began))

    async def _save(self) -> None:
        id = self.lease.ticket.id
        async with self.lock:
            try:
                stored = await self._current()
            except (RetinueError, OSError) as error:
                self._stored = "unknown"
                if self.in_fleet:
                    await self.lease.write(task_queues.pin, id, str(error))
            else:
                if stored != self._stored:
                    await self.lease.write(task_queues.keep_edits, id, stored)
                    self._stored = stored

    async def _current(self) -> StoredEdits | None:
        name = self.lease.ticket.workspace
        if not (self.commits and self.workspace.repository):
            await self._tar(*(f"--exclude={pattern}" for pattern in LEFT_BEHIND), "-czf", ARCHIVE, ".")
            return StoredEdits(name, await self.workspace.read_bytes(ARCHIVE))
        edits = await self.workspace.repository.edits()
        stored = StoredEdits(name, edits.bundle, edits.parent, edits.commit) if edits.bundle else None
        if stored and stored != self._stored:
            # One that git would refuse must not replace the last good one.
            await self.commits.mirror.receive(edits.parent, edits.commit, edits.bundle)
        return stored

    async def _tar(self, *arguments: str) -> None:
        # 1 means only that a file changed while it was read.
        if (done := await self.workspace.run(["tar", *arguments])).exit_code > 1:
            raise OSError(done.stderr[-300:])
