"""The reconciler: it wakes the workflows that missed a signal, as when a crash came between storing and signalling."""

from retinue.adapters.store import Transaction
from retinue.domain.signals import WorkflowRef
from retinue.operations.runtime import Runtime
from retinue.operations.tickets.lifecycle import wake_queue
from retinue.operations.tickets.requests import expire_if_due

GRACE_SECONDS = 10


async def reconcile(runtime: Runtime) -> None:
    await runtime.write(_wake_missed, await runtime.temporal.running())


def _wake_missed(tx: Transaction, running: set[str]) -> None:
    # A new child is left to its parent for a moment, so that it hangs under it in Temporal.
    overdue = tx.wakes.unread(GRACE_SECONDS)
    unstarted = tx.wakes.unstarted()
    for wake in [*overdue, *(wake for wake in tx.wakes.unread(0) if wake.workflow not in unstarted)]:
        tx.wakes.add(wake, "reconciled")
    # A workflow that Temporal has lost is rebuilt from the store, deadlines and all.
    for id in set(tx.tickets.open_ids()) - running - unstarted:
        tx.wakes.add(WorkflowRef.ticket(tx.tickets.get(id)), "reconciled")
    for id in set(tx.trials.open_ids()) - running:
        tx.wakes.add(WorkflowRef.trial(id), "reconciled")
    for effect in tx.effects.pending():
        if effect.performer.workflow not in running | unstarted:
            tx.wakes.add(effect.performer, "reconciled")
    for thread in tx.triggers.pending_threads():
        tx.wakes.add(WorkflowRef.thread(thread), "reconciled")
    for position in tx.slots.queued_positions():
        wake_queue(tx, position)
    for request in tx.requests.open_without_ticket():
        expire_if_due(tx, request)
