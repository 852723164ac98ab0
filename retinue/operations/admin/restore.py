"""Restoring a backup into an installation that holds no work, which may be running. All of it happens, or none."""

import asyncio
import filecmp
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from retinue.adapters.config.files import replacing
from retinue.adapters.store import Outage, Store, Transaction, archive, copying
from retinue.adapters.store.archive import Manifest
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.signals import Signal, WorkflowRef
from retinue.domain.values import OPERATOR, Value
from retinue.operations.admin.stale_backup import mark_uncertain
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import pause

SETTINGS_COPY = "retinue.backup.yml"


class Restored(Value):
    manifest: Manifest
    open: int
    uncertain_actions: int
    """How many actions may have run since the backup. A person is asked about each."""
    paused: bool
    missing_channels: tuple[str, ...]
    replaced: Path | None = None
    """The folder that keeps the files which the backup's have replaced."""


async def restore_backup(runtime: Runtime, path: Path, *, moved: bool = False) -> Restored:
    """Load a backup, and wake its workflows.

    With `moved`, the operator promises that the source has not been resumed since the backup, and never will be.
    """
    try:
        restored, wakes = await asyncio.to_thread(_restore, runtime.store, path, moved)
    except OSError as error:
        where = error.filename or path
        raise RetinueError(f"Nothing was restored ({where}: {error.strerror}); check the path and space.") from None
    except (DBAPIError, Outage) as error:
        cause = error.cause if isinstance(error, Outage) else str(error.orig).partition("\n")[0]
        raise RetinueError(
            f"The database failed ({cause}); check it and its space, and restore again if `retinue tickets` lists none."
        ) from None
    await runtime.temporal.wake(wakes)
    return restored


def _restore(store: Store, path: Path, moved: bool) -> tuple[Restored, list[tuple[WorkflowRef, Signal]]]:
    home = store.home.path
    with store.read() as tx:
        _require_empty(tx)
    with copying.scratch(home) as source, TemporaryDirectory(dir=home, prefix=".restoring-") as files:
        manifest = archive.unpack(path, source, Path(files))
        if moved and not manifest.paused:
            raise Refused(
                "NOT_PAUSED",
                f"{path} was made without pausing; leave out --moved, or `retinue pause` and back up again.",
            )
        # The files go last, and stay once the commit is tried: one that is cut off may have succeeded.
        with store.write() as tx, ExitStack() as undo:
            restored = _load_backup(tx, source, manifest, moved)
            kept = home / f"before-restore-{tx.now:%Y%m%d-%H%M%S}"
            for name in manifest.files:
                placed = SETTINGS_COPY if name == "retinue.yml" else name
                _place(Path(files, name), home / placed, kept / placed, undo)
            undo.pop_all()
    return restored.but(replaced=kept if kept.exists() else None), list(tx.wakes.to_signal.values())


def _require_empty(tx: Transaction) -> None:
    if copying.holds_work(tx.teams.sql):
        raise Refused(
            "NOT_EMPTY",
            "This installation has Tickets, messages, tasks or memories, which a restore would destroy; "
            "set RETINUE_HOME to a new folder, or name an empty database in retinue.yml.",
        )


def _load_backup(tx: Transaction, source: Connection, manifest: Manifest, moved: bool) -> Restored:
    _require_empty(tx)
    known = tx.teams.version()
    copying.replace(tx.teams.sql, source)
    # Running processes remember the team by its version's number, so the one in force must be new to them.
    version = tx.teams.version()
    same = tx.teams.text(version), "restore", tx.teams.undoes_to(version), tx.teams.members(version)
    for _ in range(max(known - version, 0)):
        tx.teams.add(*same)
    tx.add_version(*same)
    tx.audit.add("configuration", OPERATOR, None, f"restored from a backup of {manifest.at:%Y-%m-%d %H:%M} UTC")
    uncertain_actions = mark_uncertain(tx, manifest.at, moved=moved)
    # Everything is woken, and Temporal rebuilds from the store the workflows that it does not have.
    pause.resume_with(tx, tx.tickets.open_ids())
    # A message for a channel that is not here would be given up.
    missing = tuple(name for name in manifest.channels if name not in tx.home.settings().channels)
    if manifest.paused or missing:
        pause.pause(tx)
    open = len(tx.tickets.open_ids())
    return Restored(
        manifest=manifest, open=open, uncertain_actions=uncertain_actions, paused=tx.paused, missing_channels=missing
    )


def _place(new: Path, file: Path, kept: Path, undo: ExitStack) -> None:
    existed = file.exists()
    if existed and filecmp.cmp(new, file, shallow=False):
        return
    if existed:
        _copy(file, kept)
    _copy(new, file)
    if existed:
        undo.callback(_copy, kept, file)
    else:
        undo.callback(file.unlink)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if target.is_symlink():
        # It may lead to a folder that is shared, or read-only.
        target.unlink()
    with replacing(target) as unfinished:
        shutil.copy(source, unfinished)
