"""A Ticket's files and sandbox, as pydantic-ai's workspace backend. Nothing starts until an operation needs it."""

import base64
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, Self

from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceCommand,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
)
from pydantic_ai.workspaces.protocol import validate_timeout

from retinue.adapters.disk import naming_a_full_disk
from retinue.adapters.sandbox.client import Sandbox
from retinue.adapters.sandbox.policy import ATTACHMENTS, WORK, Policy
from retinue.adapters.sandbox.runner import OUTPUT_LIMIT
from retinue.adapters.workspace.places import InRepository, Place, Scratch
from retinue.adapters.workspace.project import Project
from retinue.adapters.workspace.view import Keep


class Workspace:
    """A Ticket's files and sandbox; without a `project`, a plain scratch folder.

    The files remain after it closes, and the processes do not.
    """

    def __init__(
        self,
        folder: Path,
        *,
        private: Sequence[Path],
        domains: Sequence[str] = (),
        offline: bool = False,
        project: tuple[Project, Keep | None] | None = None,
    ) -> None:
        folder = folder.resolve()
        self.policy = Policy(folder, private, domains, offline, readable={ATTACHMENTS: folder / "attachments"})
        self.repository = InRepository(self.policy, *project) if project else None
        self._place: Place = self.repository or Scratch(self.policy)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Closes the sandbox, and returns once every process in it is gone."""
        await self._place.close()

    @property
    def started(self) -> bool:
        """Whether anything may have changed its files."""
        return self._place.started

    def attach(self, name: str, data: bytes) -> PurePosixPath:
        """Give the sandbox a read-only file, and return its path inside."""
        (folder := self.policy.readable[ATTACHMENTS]).mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        return ATTACHMENTS / name

    def attached(self, name: str) -> Path:
        """Where such a file is on the host."""
        return self.policy.readable[ATTACHMENTS] / name

    async def read_own(self, path: str, limit: int) -> tuple[str, bytes]:
        """The real path and the bytes of a file of this workspace. Raises `OSError` or `ValueError` for any other."""
        real, data = await (await self._place.for_reading()).on_file("read_own", path, limit=limit)
        return str(real), base64.b64decode(data)

    async def files_since(self, skipped: Sequence[str], limit: int, time: datetime | None) -> list[str]:
        """The files in a scratch folder that were written since then. An empty folder starts no sandbox."""
        if not _holds_anything(self.policy.box / WORK.name):
            return []
        sandbox, since = await self._place.for_reading(), time.timestamp() if time else 0
        return list(await sandbox.on_file("files_since", ".", since=since, skipped=skipped, limit=limit))

    async def sandbox(self) -> Sandbox:
        """The sandbox for commands and for changing files: prepared, and with the repository's services running."""
        return await self._place.for_working()

    # The rest is pydantic-ai's `WorkspaceBackend`, `SupportsCommands`, `SupportsFilesystem` and `SupportsRealpath`.

    @property
    def ref(self) -> WorkspaceRef:
        return WorkspaceRef(provider="retinue", id=self.policy.folder.name)

    async def working_dir(self) -> str:
        return str(WORK)

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        validate_timeout(timeout)
        if isinstance(command, str) != shell:
            raise TypeError("Pass a string with shell=True, or a sequence of arguments without it.")
        if not shell and not command:
            raise ValueError("The command is empty.")
        argv = ["/bin/bash", "-c", command] if isinstance(command, str) else command
        # The file tools' searches come this way. The agent's own commands take `sandbox()`.
        done = await (await self._place.for_reading()).run(argv, env=env, timeout=timeout)
        if done.timed_out:
            raise WorkspaceTimeoutError(f"Timed out after {timeout:g} s.", stdout=done.stdout, stderr=done.stderr)
        if done.clipped:
            reason = f"The output is over {OUTPUT_LIMIT >> 20} MiB: send it to a file, and read a part."
            raise WorkspaceOutputLimitError(reason, limit=OUTPUT_LIMIT, stdout=done.stdout, stderr=done.stderr)
        return CommandResult(exit_code=done.exit_code, stdout=done.stdout, stderr=done.stderr)

    async def read_bytes(self, path: str) -> bytes:
        return await (await self._place.for_reading()).read_bytes(path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        with naming_a_full_disk():
            await (await self.sandbox()).write_bytes(path, data)
        if self.repository and (file := PurePosixPath(await self.realpath(path))).is_relative_to(WORK):
            self.repository.note_written(str(file.relative_to(WORK)))

    async def stat(self, path: str) -> FileEntry:
        return FileEntry(**await self._on_file("stat", path))

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        return [FileEntry(**entry) for entry in await self._on_file("list_dir", path)]

    async def make_dir(self, path: str) -> None:
        await (await self.sandbox()).on_file("make_dir", path)

    async def remove(self, path: str) -> None:
        await (await self.sandbox()).on_file("remove", path)

    async def exists(self, path: str) -> bool:
        return bool(await self._on_file("exists", path))

    async def realpath(self, path: str) -> str:
        return str(await self._on_file("realpath", path))

    async def _on_file(self, operation: str, path: str) -> Any:
        return await (await self._place.for_reading()).on_file(operation, path)


def _holds_anything(folder: Path) -> bool:
    try:
        if folder.is_symlink():
            return False
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False
