"""Moving a Ticket: each transition is stored together with everything that follows from it."""

import json
import logging
from difflib import unified_diff
from typing import Any

from retinue.adapters.store import Transaction
from retinue.domain.brief import Brief
from retinue.domain.deciders import deciders, union
from retinue.domain.request import Wait
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards, prompts
from retinue.domain.ticket import Input, Ticket, title_of
from retinue.domain.transitions import Dispatched, Failed, Move, Started, Woken, name_of, transition
from retinue.domain.usage import Spent, tree_account
from retinue.domain.values import RETINUE
from retinue.operations.ids import new_id
from retinue.operations.messages.letters import raise_anomaly
from retinue.operations.messages.outbox import post
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.requests import withdraw

logger = logging.getLogger("retinue.tickets")


def open_ticket(tx: Transaction, by: str, starter: WorkflowRef | None, **fields: Any) -> Ticket:
    id = new_id("t")
    ticket = Ticket(
        **{"id": id, "root": id, **fields},
        title=title_of(fields["brief"].task),
        deciders=deciders(tx.org, fields["position"], fields.get("delegator")),
        created_at=tx.now,
        changed_at=tx.now,
    )
    tx.tickets.add(ticket)
    tx.tickets.index(ticket, f"{ticket.thread if ticket.origin and ticket.origin.topic else ''} {ticket.brief.task}")
    tx.ledger.spend(tree_account(ticket.root), Spent(tickets=1))
    note(tx, ticket, prompts.brief(ticket.brief))
    log(tx, ticket, "opened", f"{ticket.title} → {ticket.position}", by=by)
    tx.audit.add(
        "delegation" if ticket.parent else "inbound", by, ticket.position, f"{id} {ticket.title}", ticket.confidant
    )
    if starter:
        tx.wakes.add_child(WorkflowRef.ticket(ticket), starter)
    else:
        tx.wakes.add(WorkflowRef.ticket(ticket), "opened")
    return ticket


def move(tx: Transaction, ticket: Ticket, change: Move, by: str | None = None, **fields: Any) -> Ticket:
    moved = tx.tickets.save(transition(ticket, change).but(changed_at=tx.now, **fields))
    detail = next((value for value in vars(change).values() if isinstance(value, str)), "")
    log(tx, moved, moved.state if moved.ended else _kind(change), detail, by)
    if moved.result and moved.result != ticket.result:
        tx.tickets.index(moved, f"{moved.pull.url if moved.pull else ''} {moved.result}")
    log_revision(tx, ticket, moved.brief, by)
    if moved.state != ticket.state:
        about = {"ticket": moved.id, "state": moved.state, "position": moved.position}
        logger.info("%s is %s", moved.id, moved.state, extra=about)
    if moved.state == "escalated" and moved.level > ticket.level:
        log(tx, moved, "escalated", f"to {moved.decider or 'the owners'}", by=RETINUE)
    if not isinstance(change, Dispatched | Started):
        tx.slots.release(ticket.id)
        wake_queue(tx, ticket.position, besides=ticket.id)
    return _end(tx, moved) if moved.ended else moved


def log_revision(tx: Transaction, ticket: Ticket, brief: Brief, by: str | None) -> None:
    if brief != ticket.brief:
        old, new = (prompts.brief(each).splitlines() for each in (ticket.brief, brief))
        lines = list(unified_diff(old, new, n=1, lineterm=""))[2:]
        log(tx, ticket, "brief changed", "\n".join(line for line in lines if not line.startswith("@@")), by)


def wake_ended(tx: Transaction, ticket: Ticket, cause: Input) -> Ticket:
    tx.wakes.add(WorkflowRef.ticket(ticket), "followed_up" if cause.kind == "message" else "merge_conflicted")
    return move(tx, ticket, Woken(), cause.sender, **renew(tx, ticket, cause))


def renew(tx: Transaction, ticket: Ticket, cause: Input) -> dict[str, Any]:
    """A person's follow-up starts a fresh round of work. Returns the fields that change."""
    tx.slots.restart_clock(ticket.id)
    if cause.kind != "message":
        return {"woken_at": tx.now}
    tx.ledger.renew(tree_account(ticket.root))
    tx.ledger.spend(tree_account(ticket.root), Spent(tickets=1))
    requesters = union(ticket.requesters, [cause.sender])
    venue = cause.address or ticket.venue
    return {"woken_at": tx.now, "counted_from": ticket.round, "requesters": requesters, "venue": venue}


def tell_result(tx: Transaction, ticket: Ticket) -> Ticket:
    # Woken by a message that it only handed back, it has nothing new to say.
    if not (ticket.handed_back and ticket.result == ticket.told):
        message = cards.result(tx.language, ticket, tx.tickets.usage(ticket.id))
        here = [ticket.conversation] if ticket.conversation else []
        for address in ticket.everywhere if ticket.state in ("failed", "cancelled") else here:
            post(tx, WorkflowRef.ticket(ticket), address, message, ticket=ticket.id)
    return tx.tickets.save(ticket.but(told=ticket.result if not ticket.final else ticket.told, handed_back=False))


def note(tx: Transaction, ticket: Ticket, text: str) -> None:
    """Retinue's own word to the occupant, read at its next turn."""
    tx.inputs.add(ticket.id, Input(kind="note", sender=RETINUE, text=text))


def tell_agent(tx: Transaction, ticket: Ticket, wait: Wait, text: str) -> None:
    """Give the agent what became of a Request: as the result of the call that opened it, if one did."""
    if wait.call:
        tx.calls.put(ticket.id, wait.call, json.dumps(text))
    else:
        note(tx, ticket, text)


def next_in_queue(tx: Transaction, position: str) -> list[Ticket]:
    """The oldest queued Tickets, as many as the position has free slots."""
    return tx.slots.queue(position, tx.org.team.acl.member_concurrency_max - tx.slots.taken(position))


def wake_queue(tx: Transaction, position: str, besides: str = "") -> None:
    unstarted = tx.wakes.unstarted() if (waiting := next_in_queue(tx, position)) else set()
    for ticket in waiting:
        if ticket.id != besides and ticket.id not in unstarted:
            tx.wakes.add(WorkflowRef.ticket(ticket), "slot_freed")


def stop_children(tx: Transaction, ticket: Ticket, by: str) -> list[Ticket]:
    """Returns those that have yet to stop."""
    running = tx.tickets.open_children(ticket.id)
    for child in running:
        request_stop(tx, child, by)
    return running


def request_stop(tx: Transaction, ticket: Ticket, by: str, reason: str = "") -> None:
    if not tx.inputs.unread(ticket.id, "stop"):
        tx.inputs.add(ticket.id, Input(kind="stop", sender=by, text=reason))
        tx.wakes.add(WorkflowRef.ticket(ticket), "stop_requested")


def _kind(change: Move) -> str:
    return "attempt failed" if isinstance(change, Failed) else name_of(change)


def _end(tx: Transaction, ticket: Ticket) -> Ticket:
    withdraw(tx, ticket)
    stop_children(tx, ticket, ticket.position)
    tx.inputs.mark_read(tx.inputs.unread(ticket.id, "stop"))
    tx.audit.add("settle", ticket.position, ticket.position, f"{ticket.id} {ticket.state}")
    if ticket.state == "failed":
        raise_anomaly(tx, ticket, "failed", told=ticket.requesters)
    if ticket.parent is None:
        return tell_result(tx, ticket)
    parent = tx.tickets.get(ticket.parent)
    if not parent.ended:
        tx.inputs.add(parent.id, Input(kind="receipt", sender=ticket.id))
        tx.wakes.add(WorkflowRef.ticket(parent), "child_ended")
    return ticket
