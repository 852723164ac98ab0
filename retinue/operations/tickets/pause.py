"""Pausing the installation: no new Evals, turns, checks, actions or messages.

Requests are still stored, and running turns finish.
"""

from retinue.adapters.store import Transaction
from retinue.domain.signals import WorkflowRef
from retinue.operations.tickets.lifecycle import next_in_queue


def pause(tx: Transaction) -> None:
    tx.switches.set("paused", True)


def resume(tx: Transaction) -> None:
    """Wake what the pause may have held. A Ticket that waits for a person or for a slot would only wait again."""
    next_up = (id for position in tx.slots.queued_positions() for id in next_in_queue(tx, position))
    resume_with(tx, [*tx.tickets.open_and_able(), *next_up])


def resume_with(tx: Transaction, ids: list[str]) -> None:
    """End the pause, and wake these Tickets and all else that has something to do."""
    tx.switches.set("paused", False)
    unstarted = tx.wakes.unstarted()
    tickets = (tx.tickets.workflow_of(id) for id in ids if id not in unstarted)
    threads = map(WorkflowRef.thread, tx.triggers.pending_threads())
    trials = map(WorkflowRef.trial, tx.trials.open_ids())
    for wake in (*tickets, *threads, *trials, *(effect.performer for effect in tx.effects.pending())):
        tx.wakes.add(wake, "resumed")
