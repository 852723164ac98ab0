"""Keeping one machine's disk bounded. Only caches and what has expired go, unless `retentionDays` is set."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from retinue.adapters.git import past, upkeep
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.store import Transaction, space
from retinue.adapters.temporal.client import NotRunning
from retinue.adapters.workspace.snapshots import evict
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE
from retinue.operations.admin.pruning import prune
from retinue.operations.repositories.commits import folder
from retinue.operations.runtime import Runtime
from retinue.operations.tickets.task_queues import is_unused_folder

LONGEST_STEP = timedelta(days=30)
FILES_AT_ONCE = 5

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
    for path in list(folder(runtime, "").glob("*")):
        with _going_on(path):
            in_use = await runtime.read(_is_in_use, path.name)
            if not in_use and await runtime.write(is_unused_folder, worker, path.name, keep):
                await asyncio.to_thread(remove_tree, path)
    unused_since = await runtime.read(_unused_since, before)
    for mirror in upkeep.mirrors_in(home.path / "mirrors"):
        with _going_on(mirror):
            await upkeep.tend(mirror, unused_since.timestamp(), thorough=thorough)
    if not await runtime.read(lambda tx: tx.trials.open_ids()):
        with _going_on(past.FOLDER):
            await asyncio.to_thread(remove_tree, home.path / "mirrors" / past.FOLDER)
    superseded = unused_since.timestamp() if thorough else 0
    await asyncio.to_thread(evict, home.path / "snapshots", home.settings().worker.snapshots_gb, superseded)
    await asyncio.to_thread(space.shrink, runtime.store)


def _is_in_use(tx: Transaction, folder: str) -> bool:
    ticket = tx.tickets.find(Ticket.id_in(folder))
    return ticket is None or (not ticket.ended and folder in (ticket.workspace, ticket.check_workspace))


def _unused_since(tx: Transaction, before: datetime) -> datetime:
    """A time such that no step under way relies on what was last used before it."""
    began = [tx.trials.get(id).created_at for id in tx.trials.open_ids()] + tx.tickets.first_opened()
    return min(before, max(min(began, default=before), tx.now - LONGEST_STEP))


@contextmanager
def _going_on(what: object) -> Iterator[None]:
    """Log a failure, so that one thing which cannot be removed keeps no other."""
    try:
        yield
    except Exception as error:
        logger.warning("%s could not be tidied, and will be tried again: %s", what, error)
