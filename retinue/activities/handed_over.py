"""Taking files out of a turn's workspace: those that the agent sends, and those that it would otherwise lose."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from posixpath import basename
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from retinue.activities.edits import LEFT_BEHIND
from retinue.activities.lease import Lease
from retinue.adapters.sandbox.policy import WORK
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.artifact import MAX_BYTES, MB
from retinue.domain.errors import Refused
from retinue.domain.text import prompts
from retinue.domain.values import printable
from retinue.operations.tickets import artifacts
from retinue.operations.tickets.artifacts import NOT_SENT, Outgoing

MAX_LOOSE = 10
"""More files than this that the agent did not choose go as one archive."""
MAX_PACKED = 1000
ARCHIVE = "files.zip"


@dataclass
class HandOver:
    lease: Lease
    workspace: Workspace
    secrets: Collection[str]
    """The secrets that `prepare` had, and may have written into the files."""

    async def send(self, path: str, *, commits: bool) -> str:
        """Run `send_file`. With `commits`, the working directory's changes are delivered to a repository."""
        outgoing = await self._take(path)
        file = await self.lease.act(artifacts.keep, self.lease.ticket.id, outgoing)
        return prompts.file_sent(file, among_changes=commits and file.path.startswith(f"{WORK}/"))

    async def rescue(self, summary: str) -> None:
        """Send what the agent has left in a scratch folder, which is deleted later. Say what cannot be sent."""
        named, rest = await self._unsent(summary)
        packed = len(named) + len(rest) > MAX_LOOSE
        refused: dict[str, Refused] = {}
        for path in named if packed else [*named, *rest]:
            with _noting(refused, path):
                await self.lease.write(artifacts.keep, self.lease.ticket.id, await self._take(path), chosen=False)
        if packed:
            with _noting(refused, ARCHIVE):
                archive = await self._pack(rest, refused)
                await self.lease.write(artifacts.keep, self.lease.ticket.id, archive, chosen=False)
        if refused:
            await self.lease.write(artifacts.tell_unsent, self.lease.ticket, refused)

    async def _unsent(self, summary: str) -> tuple[list[str], list[str]]:
        """The unsent files that the report names, and the others.

        An agent that sends a file has chosen among those that it had then, so the others are only the later ones.
        """
        ticket, written = self.lease.ticket, partial(self.workspace.files_since, LEFT_BEHIND, MAX_PACKED + 1)
        if not (found := await written(ticket.woken_at)):
            return [], []
        sent = {
            file.path: file.at
            for file in await self.lease.runtime.read(lambda tx: tx.artifacts.of(ticket.id))
            if file.chosen and file.ticket == ticket.id and file.attempt == ticket.attempt.number
            if file.at >= ticket.round_began
        }
        later = set(await written(max(sent.values())) if sent else found)
        unsent = [path for path in found if printable(f"{WORK}/{path}") not in sent]
        named = [path for path in unsent if basename(path) in summary][:MAX_LOOSE]
        return named, [path for path in unsent if path in later and path not in named]

    async def _take(self, path: str) -> Outgoing:
        try:
            real, data = await self.workspace.read_own(path, MAX_BYTES)
        except (OSError, ValueError) as error:
            raise Refused(NOT_SENT, f"{getattr(error, 'strerror', None) or error}.") from None
        return await asyncio.to_thread(artifacts.screen, path, real, data, self.secrets)

    async def _pack(self, paths: Sequence[str], refused: dict[str, Refused]) -> Outgoing:
        too_much = Refused(NOT_SENT, f"The workspace holds over {MAX_PACKED:,} files or {MAX_BYTES // MB} MB.")
        if len(paths) > MAX_PACKED:
            raise too_much
        buffer = BytesIO()
        with ZipFile(buffer, "w") as archive:
            for path in paths:
                with _noting(refused, path):
                    data = (await self._take(path)).data
                    # With no date, the same files give the same archive.
                    await asyncio.to_thread(archive.writestr, ZipInfo(printable(path)), data, ZIP_DEFLATED)
                if buffer.tell() > MAX_BYTES:
                    raise too_much
        return await asyncio.to_thread(artifacts.screen, ARCHIVE, ARCHIVE, buffer.getvalue(), ())


@contextmanager
def _noting(refused: dict[str, Refused], path: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        refused[printable(path)] = refusal
