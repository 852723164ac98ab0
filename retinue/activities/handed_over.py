"""Taking files out of a turn's workspace: those that the agent sends, and those that it would otherwise lose."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from io import BytesIO
from posixpath import basename
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from retinue.activities.edits import LEFT_BEHIND
from retinue.activities.lease import Lease
from retinue.adapters.sandbox.policy import WORK
from retinue.adapters.workspace import Workspace
from retinue.domain.artifact import MAX_BYTES, MB
from retinue.domain.errors import Refused
from retinue.domain.text import prompts
from retinue.domain.values import RETINUE, clip, printable
from retinue.operations.messages.timeline import log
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
        file = await self.lease.write(artifacts.keep, self.lease.ticket.id, outgoing)
        return prompts.file_sent(file, among_changes=commits and file.path.startswith(f"{WORK}/"))

    async def rescue(self, summary: str) -> None:
        """Send what the agent has left in a scratch folder, which is deleted later.

        An agent that has sent files knows how, so then only those that its report names are added.
        """
        ticket = self.lease.ticket
        found = await self.workspace.files_since(ticket.woken_at, LEFT_BEHIND, MAX_PACKED + 1)
        if not found:
            return
        sent = {
            file.path
            for file in await self.lease.runtime.read(lambda tx: tx.artifacts.of(ticket.id))
            if file.chosen and file.attempt == ticket.attempt.number and file.at >= ticket.round_began
        }
        unsent = [path for path in found if printable(f"{WORK}/{path}") not in sent]
        named = [path for path in unsent if basename(path) in summary][:MAX_LOOSE]
        rest = [] if sent else [path for path in unsent if path not in named]
        packed = len(named) + len(rest) > MAX_LOOSE
        for path in named if packed else [*named, *rest]:
            try:
                await self.lease.write(artifacts.keep, ticket.id, await self._take(path), chosen=False)
            except Refused as refusal:
                await self._note(path, refusal)
        if packed:
            try:
                await self.lease.write(artifacts.keep, ticket.id, await self._pack(rest), chosen=False)
            except Refused as refusal:
                await self._note(ARCHIVE, refusal)

    async def _take(self, path: str) -> Outgoing:
        try:
            real, data = await self.workspace.read_own(path, MAX_BYTES)
        except (OSError, ValueError) as error:
            raise Refused(NOT_SENT, f"{getattr(error, 'strerror', None) or error}.") from None
        return await asyncio.to_thread(artifacts.screen, path, real, data, self.secrets)

    async def _pack(self, paths: Sequence[str]) -> Outgoing:
        too_much = Refused(NOT_SENT, f"The workspace holds over {MAX_PACKED:,} files or {MAX_BYTES // MB} MB.")
        if len(paths) > MAX_PACKED:
            raise too_much
        buffer = BytesIO()
        with ZipFile(buffer, "w") as archive:
            for path in paths:
                try:
                    data = (await self._take(path)).data
                except Refused as refusal:
                    await self._note(path, refusal)
                    continue
                # With no date, the same files give the same archive.
                await asyncio.to_thread(archive.writestr, ZipInfo(printable(path)), data, ZIP_DEFLATED)
                if buffer.tell() > MAX_BYTES:
                    raise too_much
        return await asyncio.to_thread(artifacts.screen, ARCHIVE, ARCHIVE, buffer.getvalue(), ())

    async def _note(self, path: str, refusal: Refused) -> None:
        note = f"{clip(printable(path), 200)}: {refusal}"
        await self.lease.write(log, self.lease.ticket, "file not sent", note, RETINUE)
