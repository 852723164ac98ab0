"""The reconciler: it wakes the workflows that missed a signal, and rebuilds those that Temporal no longer runs.

A round's cost follows what is neglected, not what is open. It reads the unread wake-ups and the runs that were cut
short. Only a run that vanished leaves no trace, so it also looks up one batch of the open Tickets, and goes on to the
next batch for as long as it finds some missing.
"""

import json
import random
import time
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from retinue.adapters.store import Transaction
from retinue.adapters.store.tickets import Place
from retinue.domain.signals import FORMAT, TRIAL_PREFIX, WorkflowRef
from retinue.domain.values import RETINUE
from retinue.operations.runtime import Runtime
from retinue.operations.tickets.lifecycle import wake_queue
from retinue.operations.tickets.requests import expire_if_due

BATCH = 100
GRACE_SECONDS = 10
"""How long a new child is left to its parent, so that it hangs under it in Temporal."""
ROUND_SECONDS = 40
LATELY = timedelta(minutes=5)


async def reconcile_at_start(runtime: Runtime) -> None:
    """End the runs that an older release began, so that no worker is handed one, and make a round of one batch."""
    if await runtime.read(lambda tx: tx.cursors.get(RETINUE, "format")) != str(FORMAT):
        await runtime.temporal.end_older_runs()
        await runtime.write(lambda tx: tx.cursors.put(RETINUE, "format", str(FORMAT)))
    await reconcile(runtime, seconds=0)


async def reconcile(runtime: Runtime, seconds: float = ROUND_SECONDS) -> None:
    """Make one round. No further batch is begun after `seconds`; the next round goes on from there."""
    began, deadline = datetime.now(UTC), time.monotonic() + seconds
    while await runtime.write(_signal_again, began) == BATCH and time.monotonic() < deadline:
        pass
    await runtime.write(_wake_waiting)
    suspects = await runtime.read(_suspects, await runtime.temporal.cut_short(began - LATELY, 10 * BATCH))
    for start in range(0, len(suspects), BATCH):
        await _rebuild_missing(runtime, suspects[start : start + BATCH])
        if time.monotonic() > deadline:
            break
    while await _look_up_next_batch(runtime) and time.monotonic() < deadline:
        pass


def _signal_again(tx: Transaction, before: datetime) -> int:
    for wake in (unread := tx.wakes.unread(before.timestamp(), GRACE_SECONDS, BATCH)):
        tx.wakes.add(wake, "reconciled")
    return len(unread)


def _wake_waiting(tx: Transaction) -> None:
    for thread in tx.triggers.pending_threads():
        tx.wakes.add(WorkflowRef.thread(thread), "reconciled")
    for position in tx.slots.queued_positions():
        wake_queue(tx, position)
    for request in tx.requests.overdue_without_ticket(BATCH):
        expire_if_due(tx, request)


def _suspects(tx: Transaction, cut_short: set[str]) -> list[str]:
    """The workflows that may be missing. Shuffled, so that each gets its turn when a round cannot take them all."""
    found = list({*tx.tickets.open_among(cut_short), *tx.trials.open_ids(), *tx.effects.performers()})
    return random.sample(found, len(found))


async def _look_up_next_batch(runtime: Runtime) -> bool:
    """Returns whether some were missing, so that more may be."""

    def next_batch(tx: Transaction) -> list[Place]:
        last = tx.cursors.get(RETINUE, "reconciled")
        batch = tx.tickets.open_after(Place(*json.loads(last)) if last else None, BATCH)
        if last and len(batch) < BATCH:
            batch += tx.tickets.open_after(None, BATCH - len(batch))
        tx.cursors.put(RETINUE, "reconciled", json.dumps(batch[-1]) if batch else None)
        return batch

    ids = {place.id for place in await runtime.write(next_batch)}
    return await _rebuild_missing(runtime, ids) and len(ids) == BATCH


async def _rebuild_missing(runtime: Runtime, workflows: Collection[str]) -> bool:
    """Start those that are not running, from the store, deadlines and all. Returns whether there were any."""
    missing = await runtime.temporal.missing([*workflows])
    return bool(missing) and await runtime.write(_rebuild, missing)


def _rebuild(tx: Transaction, missing: set[str]) -> bool:
    still_open = set(tx.tickets.open_among(missing))
    # One with a wake-up is started by that.
    for id in missing - tx.wakes.among(missing):
        if id in still_open:
            tx.wakes.add(tx.tickets.workflow_of(id), "reconciled")
        elif id.startswith(TRIAL_PREFIX):
            tx.wakes.add(WorkflowRef.trial(id), "reconciled")
        elif unsent := tx.effects.having("pending", id):
            tx.wakes.add(unsent[0].performer, "reconciled")
    return bool(tx.wakes.to_signal)
