"""Pausing the installation: no new Evals, turns, checks, actions or messages.

Requests are still stored, and running turns finish.
"""

from retinue.adapters.store import Transaction
from retinue.domain.signals import WorkflowRef


def pause(tx: Transaction) -> None:
    tx.switches.set("paused", True)


def resume(tx: Transaction) -> None:
    tx.switches.set("paused", False)
    unstarted = tx.wakes.unstarted()
    tickets = (WorkflowRef.ticket(tx.tickets.get(id)) for id in tx.tickets.open_ids() if id not in unstarted)
    threads = map(WorkflowRef.thread, tx.triggers.pending_threads())
    trials = map(WorkflowRef.trial, tx.trials.open_ids())
    for wake in (*tickets, *threads, *trials, *(effect.performer for effect in tx.effects.pending())):
        tx.wakes.add(wake, "resumed")
