"""Keeping one machine's disk bounded. Only caches and what has expired go, unless `retentionDays` is set."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from retinue.adapters.git import past, upkeep
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.store import Transaction, space
from retinue.adapters.temporal.client import NotRunning
from retinue.adapters.workspace.snapshots import evict
from retinue.adapters.workspace.view import commits_in_use
from retinue.domain.values import RETINUE
from retinue.operations.admin.pruning import prune
from retinue.operations.repositories.commits import folder
from retinue.operations.runtime import Runtime
from retinue.operations.tickets.task_queues import give_up_folder, is_unused_folder

LONGEST_STEP = timedelta(days=30)
LONGEST_COMMAND = timedelta(days=1)
FILES_AT_ONCE = 5
FOLDERS_AT_ONCE, REMOVERS = 25, 4
LEFTOVERS = ("exports/r-????????", "workspaces/doctor-????????", "mirrors/*.unfinished", ".restoring-*", ".new-*")
"""Temporary folders in the home, which stay when their process is killed."""

logger = logging.getLogger(__name__)


async def keep_house(runtime: Runtime, worker: str) -> None:
    """A worker's periodic round."""
    settings, now = runtime.home.settings(), datetime.now(UTC)
    keep = timedelta(minutes=settings.worker.keep_minutes)
    if settings.retention_days:
        with _going_on("Old Tickets"):
            await prune(runtime, before := now - timedelta(days=settings.retention_days), RETINUE)
            await forget_runs(runtime, before)
    await tidy(runtime, worker, keep, now - keep)


async def forget_runs(runtime: Runtime, before: datetime) -> bool:
    """Delete the embedded Temporal's old histories. Returns False if it is not running.

    A server of one's own has its namespace's retention, which is its operator's to choose.
    """
    if runtime.home.settings().temporal.address:
        return True
    with suppress(NotRunning):
        await runtime.temporal.delete_closed(before)
        return True
    return False


async def tidy(runtime: Runtime, worker: str, keep: timedelta, before: datetime, *, thorough: bool = False) -> None:
    """Remove the workspaces that are over `keep` old or abandoned, and what the caches last used before a time."""
    home = runtime.home
    await runtime.write(lambda tx: tx.edits.expire(keep.total_seconds()))
    while await runtime.write(lambda tx: tx.files.expire(FILES_AT_ONCE)):
        pass
    await _remove_workspaces(runtime, worker, keep)
    unused_since = await runtime.read(_unused_since, before)
    # A command that is running now, such as `restore`, `doctor` or an edit of a wiki, has no Ticket to show it.
    before_commands = min(unused_since, datetime.now(UTC) - LONGEST_COMMAND)
    with _going_on("What crashes have left"):
        await asyncio.to_thread(_remove_leftovers, home.path, before_commands.timestamp())
    in_use = await asyncio.to_thread(commits_in_use, folder(runtime, ""))
    for root, since in ("mirrors", unused_since), ("documents", before_commands):
        for mirror in upkeep.mirrors_in(home.path / root):
            with _going_on(mirror):
                await upkeep.tend(mirror, since.timestamp(), thorough=thorough, in_use=in_use)
    if not await runtime.read(lambda tx: tx.trials.open_ids()):
        with _going_on(past.FOLDER):
            await asyncio.to_thread(remove_tree, home.path / "mirrors" / past.FOLDER)
    superseded = unused_since.timestamp() if thorough else 0
    await asyncio.to_thread(evict, home.path / "snapshots", home.settings().worker.snapshots_gb, superseded)
    await asyncio.to_thread(space.shrink, runtime.store)


async def _remove_workspaces(runtime: Runtime, worker: str, keep: timedelta) -> None:
    """Only a batch with something to remove takes a write, and the batches share a few `rm` processes."""
    names = [path.name for path in folder(runtime, "").glob("*")]
    batches = (names[start : start + FOLDERS_AT_ONCE] for start in range(0, len(names), FOLDERS_AT_ONCE))

    def among(tx: Transaction, batch: list[str], test: Callable[[Transaction, str, str, timedelta], bool]) -> list[str]:
        found = []
        for name in batch:
            with _going_on(f"The workspace {name}", ValidationError):
                found += [name] if test(tx, worker, name, keep) else []
        return found

    async def remove() -> None:
        for batch in batches:
            with _going_on("Workspaces"):
                if unused := await runtime.read(among, batch, is_unused_folder):
                    unused = await runtime.write(among, unused, give_up_folder)
                    await asyncio.to_thread(remove_tree, *(folder(runtime, name) for name in unused))

    await asyncio.gather(*(remove() for _ in range(REMOVERS)))


def _remove_leftovers(home: Path, before: float) -> None:
    remove_tree(*(path for pattern in LEFTOVERS for path in home.glob(pattern) if path.lstat().st_mtime < before))


def _unused_since(tx: Transaction, before: datetime) -> datetime:
    """A time such that no step under way relies on what was last used before it."""
    began = [tx.trials.get(id).created_at for id in tx.trials.open_ids()] + tx.tickets.first_opened()
    return min(before, max(min(began, default=before), tx.now - LONGEST_STEP))


@contextmanager
def _going_on(what: object, failure: type[Exception] = Exception) -> Iterator[None]:
    """Log a failure, so that one thing which cannot be removed keeps no other."""
    try:
        yield
    except failure as error:
        logger.warning("%s could not be tidied, and will be tried again: %s", what, error)
