"""Where a Ticket's sandboxed steps run: on a worker with its position's label, and if it can, where its files are."""

from collections.abc import Sequence
from datetime import timedelta

from retinue.adapters.store import Transaction
from retinue.adapters.store.fleet import StoredEdits
from retinue.domain.inputs import Input
from retinue.domain.plan import TaskQueue, label_queue, trial_queue, worker_queue
from retinue.domain.request import Answer
from retinue.domain.subjects import Blocker
from retinue.domain.text import cards, prompts
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import Placement
from retinue.domain.values import RETINUE
from retinue.operations.ids import new_id
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.requests import open_request, settle

ALIVE_SECONDS = 10
SHORT_QUEUE_TIMEOUT = timedelta(seconds=10)
LONG_QUEUE_TIMEOUT = timedelta(minutes=10)


def place(tx: Transaction, ticket: Ticket, *, anywhere: bool = False) -> TaskQueue:
    """The task queue for the Ticket's next turn or check."""
    label = _label(tx, ticket)
    if ticket.trial:
        return TaskQueue(name=trial_queue(label_queue(label)), timeout=LONG_QUEUE_TIMEOUT if label else None)
    able = _able(tx, label) if label or ticket.placement.worker else []
    if (
        ticket.placement.worker
        and ticket.placement.worker in able
        and len(able) > 1
        and (ticket.placement.pinned or not anywhere)
    ):
        return TaskQueue(name=worker_queue(ticket.placement.worker), timeout=SHORT_QUEUE_TIMEOUT)
    # The last worker with a label may go while the step is queued, and that must not go unnoticed.
    return TaskQueue(
        name=label_queue(label), timeout=(LONG_QUEUE_TIMEOUT if able else SHORT_QUEUE_TIMEOUT) if label else None
    )


def block_if_no_worker(tx: Transaction, ticket: Ticket) -> None:
    """Block the Ticket and tell the owners, if no live worker has its position's label."""
    if (label := _label(tx, ticket)) and not _able(tx, label):
        cause = tx.phrase("no worker", label=label)
        open_request(tx, ticket, Blocker(cause=cause), tx.org.owners, cards.text(cause), shared_key=label_queue(label))


def register_worker(tx: Transaction, worker: str, labels: Sequence[str]) -> None:
    """Record that a worker is alive, and unblock the Tickets that waited for one of its labels."""
    tx.workers.renew(worker, labels, ALIVE_SECONDS)
    for label in labels:
        if (request := tx.requests.latest("blocked", label_queue(label))) and request.state == "open":
            settle(tx, request, state="answered", answer=Answer(choice="retry"), answered_by=RETINUE)


def assign_worker(tx: Transaction, ticket: Ticket, worker: str) -> Ticket:
    """The Ticket placed on this worker, with a new workspace if it was on another. The caller saves it."""
    if ticket.placement.worker not in (None, worker):
        ticket = abandon_workspace(tx, ticket)
    return ticket.with_placement(worker=worker)


def is_unused_folder(tx: Transaction, worker: str, folder: str, keep: timedelta) -> bool:
    """Whether this folder of a worker's may be given up."""
    if not (ticket := tx.tickets.find(Ticket.id_in(folder))):
        return False
    abandoned = folder != ticket.workspace and (ticket.ended or folder != ticket.check_workspace)
    return abandoned or _has_expired(tx, ticket, worker, keep)


def give_up_folder(tx: Transaction, worker: str, folder: str, keep: timedelta) -> bool:
    """If the folder is unused, see that no step opens it again. Returns whether it may now be removed."""
    if (ticket := tx.tickets.find(Ticket.id_in(folder))) and _has_expired(tx, ticket, worker, keep):
        tx.tickets.save(abandon_workspace(tx, ticket))
        return True
    return is_unused_folder(tx, worker, folder, keep)


def _has_expired(tx: Transaction, ticket: Ticket, worker: str, keep: timedelta) -> bool:
    return ticket.ended and ticket.placement.worker == worker and tx.now - ticket.changed_at > keep


def abandon_workspace(tx: Transaction, ticket: Ticket) -> Ticket:
    """Give the Ticket a new workspace.

    It has another name, so nothing left or still running in the old one can count.
    """
    tx.inputs.add(ticket.id, Input(kind="notice", sender=RETINUE, text=prompts.MOVED))
    if ticket.placement.pinned and not ticket.ended:
        log(tx, ticket, "files lost", "Its worker is gone, with the edits that could not be stored.", by=RETINUE)
    return ticket.but(placement=Placement(suffix=new_id("", 4).strip("-")))


def keep_edits(tx: Transaction, id: str, stored: StoredEdits | None) -> None:
    tx.edits.put(id, stored)
    if (ticket := tx.tickets.get(id)).placement.pinned:
        tx.tickets.save(ticket.with_placement(pinned=False))


def pin(tx: Transaction, id: str, reason: str) -> None:
    if not (ticket := tx.tickets.get(id)).placement.pinned:
        log(tx, tx.tickets.save(ticket.with_placement(pinned=True)), "files not stored", reason, by=RETINUE)


def _label(tx: Transaction, ticket: Ticket) -> str | None:
    return position.runs_on if (position := tx.org.position(ticket.position)) else None


def _able(tx: Transaction, label: str | None) -> list[str]:
    return [worker for worker, labels in tx.workers.alive().items() if label is None or label in labels]
