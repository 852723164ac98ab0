"""Snapshots: a checkout and a sandbox's home after `prepare`, kept on this worker and never changed again.

One counts once its record exists, which is written last. Whoever builds or uses one holds a shared lock on its
folder, so the lock tells a crash's leftovers from work under way, and nothing in use is evicted.
"""

import asyncio
import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from retinue.adapters.folder_lock import locked
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.workspace.commands import read_preparation, write_record
from retinue.adapters.workspace.project import Project
from retinue.domain.preparation import Preparation

RECORD = "snapshot.json"
MAX_AGE_SECONDS = 7 * 86_400
"""The age at which a repository is prepared from scratch again, so that no leftover or unpinned dependency lasts."""


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    commit: str
    preparation: Preparation
    born: float
    """When the first snapshot that it derives from was prepared from scratch."""
    bytes: int
    fingerprint: str

    @classmethod
    def at(cls, folder: Path) -> "Snapshot | None":
        try:
            record = json.loads((folder / RECORD).read_bytes())
            found = cls(folder, **record | {"preparation": read_preparation(record["preparation"])})
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None
        return found if (found.files / "work").is_dir() else None

    @classmethod
    def seal(cls, folder: Path, commit: str, preparation: Preparation, born: float) -> "Snapshot":
        size, fingerprint = _survey(folder / "box")
        record = {"commit": commit, "preparation": preparation, "born": born, "bytes": size, "fingerprint": fingerprint}
        write_record(folder / RECORD, record)
        return cls(folder, commit, preparation, born, size, fingerprint)

    @property
    def files(self) -> Path:
        return self.folder / "box"

    def hold(self, stack: ExitStack) -> bool:
        """Keep the snapshot from eviction until the stack closes. False if it has gone."""
        try:
            stack.enter_context(locked(self.folder, shared=True))
            os.utime(self.folder / RECORD)
        except OSError:
            return False
        return True

    async def is_sound(self) -> bool:
        """Whether its files are unchanged; if not, it is withdrawn.

        This looks at every file, so call it only when damage is suspected.
        """
        with suppress(OSError):
            if (await asyncio.to_thread(_survey, self.files))[1] == self.fingerprint:
                return True
        self.withdraw()
        return False

    def withdraw(self) -> None:
        (self.folder / RECORD).unlink(missing_ok=True)


def name_prefix(project: Project) -> Path:
    """The start of the names of the snapshots that are prepared in this way."""
    repository = project.repository
    recipe = [repository.prepare, repository.env, sorted(project.secrets)] if repository.prepare else []
    recipe += [project.family] if project.family else []
    return (
        project.snapshots / f"{project.mirror.path.stem}-{hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:8]}"
    )


def new_folder(project: Project) -> Path:
    return Path(f"{name_prefix(project)}-{time.time_ns():x}{uuid4().hex[:4]}")


def recent(project: Project) -> Iterator[Snapshot]:
    """The project's snapshots that are not too old, newest first."""
    folders = project.snapshots.glob(f"{name_prefix(project).name}-*")
    found = map(Snapshot.at, sorted(folders, key=lambda folder: folder.name.rpartition("-")[2], reverse=True))
    return (snapshot for snapshot in found if snapshot and time.time() - snapshot.born < MAX_AGE_SECONDS)


def evict(root: Path, gb: float, unused_since: float = 0) -> None:
    """Remove what crashes have left, and then the least recently used snapshots, until the rest fit in `gb`.

    One that was last used before `unused_since` goes too, unless it is the last used of those prepared in its way.
    """
    used: list[tuple[float, int, Path]] = []
    for folder in root.glob("*-*-*/"):
        with suppress(FileNotFoundError):
            snapshot = Snapshot.at(folder)
            used.append(((folder / RECORD).stat().st_mtime, snapshot.bytes, folder) if snapshot else (0, 0, folder))
    over = sum(size for _, size, _ in used) - gb * 2**30
    latest = {folder.name.rpartition("-")[0]: folder for _, _, folder in sorted(used)}.values()
    for last_used, size, folder in sorted(used):
        superseded = last_used < unused_since and folder not in latest
        with suppress(OSError), locked(folder):
            # The snapshot may have been finished since it was listed.
            if (over > 0 or superseded) if last_used else not Snapshot.at(folder):
                (folder / RECORD).unlink(missing_ok=True)
                remove_tree(folder)
                over -= size


def _survey(root: Path) -> tuple[int, str]:
    """The bytes that a tree takes, and a digest of its files' names, sizes and dates."""
    digest, blocks, pending = hashlib.sha256(), {}, [str(root)]
    while pending:
        for entry in sorted(os.scandir(pending.pop()), key=lambda entry: entry.name):
            found = entry.stat(follow_symlinks=False)
            blocks[found.st_ino] = found.st_blocks
            digest.update(os.fsencode(f"{entry.name}\0{found.st_size}\0{found.st_mtime_ns}\0"))
            if stat.S_ISDIR(found.st_mode) and os.access(entry.path, os.R_OK | os.X_OK):
                pending.append(entry.path)
    return sum(blocks.values()) * 512, digest.hexdigest()
