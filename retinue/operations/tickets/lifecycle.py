"""Moving a Ticket: each transition is stored together with everything that follows from it."""

import json
import logging
from difflib import unified_diff

from retinue.adapters.store import Transaction
from retinue.domain.brief import Brief
from retinue.domain.deciders import deciders, union
from retinue.domain.inputs import Input
from retinue.domain.mandate import Mandate
from retinue.domain.request import Wait
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket, title_of
from retinue.domain.transitions import EVENTS, Dispatched, Move, Requeued, Started, Woken, transition
from retinue.domain.usage import Spent, tree_account
from retinue.domain.values import RETINUE
from retinue.operations.ids import new_id
from retinue.operations.messages.letters import alert_superior
from retinue.operations.messages.reports import tell_result
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.artifacts import pass_up
from retinue.operations.tickets.requests import withdraw

logger = logging.getLogger("retinue.tickets")


def new_ticket(
    tx: Transaction,
    mandate: Mandate,
    brief: Brief,
    position: str,
    requesters: tuple[str, ...],
    parent: Ticket | None = None,
) -> Ticket:
    """A Ticket that is not stored yet. `open_ticket` stores and starts it."""
    id, delegator = new_id("t"), parent.position if parent else None
    return Ticket(
        id=id,
        title=title_of(brief.task),
        brief=brief,
        mandate=mandate,
        requesters=requesters,
        root=parent.root if parent else id,
        parent=parent.id if parent else None,
        delegator=delegator,
        trial=parent.trial if parent else None,
        position=position,
        deciders=_deciders(tx, position, parent),
        created_at=tx.now,
        changed_at=tx.now,
    )


def _deciders(tx: Transaction, position: str, parent: Ticket | None) -> tuple[str, ...]:
    if parent and parent.trial:
        # Nobody above a Trial's candidate takes part.
        return union([parent.position], parent.deciders)
    return deciders(tx.org, position, parent.position if parent else None)


def open_ticket(tx: Transaction, ticket: Ticket, by: str, starter: WorkflowRef | None) -> Ticket:
    tx.tickets.add(ticket)
    tx.tickets.index(
        ticket, f"{ticket.thread if ticket.chats.origin and ticket.chats.origin.topic else ''} {ticket.brief.task}"
    )
    tx.ledger.spend(tree_account(ticket.root), Spent(tickets=1))
    note(tx, ticket, prompts.brief(ticket.brief))
    log(tx, ticket, "opened", f"{ticket.title} → {ticket.position}", by=by)
    if not ticket.trial:
        kind = "delegation" if ticket.parent else "inbound"
        tx.audit.add(kind, by, ticket.position, f"{ticket.id} {ticket.title}", ticket.private_to)
    if starter:
        tx.wakes.add_child(WorkflowRef.ticket(ticket), starter)
    else:
        tx.wakes.add(WorkflowRef.ticket(ticket), "opened")
    return ticket


def move(tx: Transaction, ticket: Ticket, change: Move, by: str | None = None) -> Ticket:
    moved = tx.tickets.save(transition(ticket, change).but(changed_at=tx.now))
    log(tx, moved, EVENTS[type(change)], _detail(change), by)
    if moved.result and moved.result != ticket.result:
        tx.tickets.index(moved, f"{moved.pull.url if moved.pull else ''} {moved.result}")
    log_revision(tx, ticket, moved.brief, by)
    if moved.state != ticket.state:
        about = {"ticket": moved.id, "state": moved.state, "position": moved.position}
        logger.info("%s is %s", moved.id, moved.state, extra=about)
    if moved.state == "escalated" and moved.attempt.escalations > ticket.attempt.escalations:
        log(tx, moved, "escalated", f"to {moved.decider or 'the owners'}", by=RETINUE)
    if not isinstance(change, Dispatched | Started):
        tx.slots.release(ticket.id)
        wake_queue(tx, ticket.seat, besides=ticket.id)
    if ticket.ended and not moved.ended:
        _inherit_stop(tx, moved)
    return _end(tx, moved) if moved.ended else moved


def log_revision(tx: Transaction, ticket: Ticket, brief: Brief, by: str | None) -> None:
    if brief != ticket.brief:
        old, new = (prompts.brief(each).splitlines() for each in (ticket.brief, brief))
        lines = list(unified_diff(old, new, n=1, lineterm=""))[2:]
        log(tx, ticket, "brief changed", "\n".join(line for line in lines if not line.startswith("@@")), by)


def wake_ended(tx: Transaction, ticket: Ticket, cause: Input) -> Ticket:
    tx.wakes.add(WorkflowRef.ticket(ticket), "followed_up" if cause.kind == "message" else "merge_conflicted")
    return move(tx, renew(tx, ticket, cause), Woken(), cause.sender)


def renew(tx: Transaction, ticket: Ticket, cause: Input) -> Ticket:
    """Give the Ticket new time, and after a person's follow-up a new budget too. The caller saves it."""
    tx.slots.restart_clock(ticket.id)
    ticket = ticket.but(woken_at=tx.now)
    if cause.kind != "message":
        return ticket
    tx.ledger.renew(tree_account(ticket.root))
    tx.ledger.spend(tree_account(ticket.root), Spent(tickets=1))
    ticket = ticket.with_rounds(counted_from=ticket.rounds.current).with_chats(
        latest=cause.address or ticket.chats.latest
    )
    ticket = ticket.with_replies(woken_by=cause.trigger or ticket.replies.woken_by)
    return ticket.but(requesters=union(ticket.requesters, [cause.sender]))


def note(tx: Transaction, ticket: Ticket, text: str) -> None:
    """Add a note from Retinue, which the occupant reads at its next turn."""
    tx.inputs.add(ticket.id, Input(kind="note", sender=RETINUE, text=text))


def tell_agent(tx: Transaction, ticket: Ticket, wait: Wait, text: str) -> None:
    """Tell the agent a Request's outcome: as the result of the call that opened it, or else as a note."""
    if wait.call:
        tx.calls.put(ticket.id, wait.call, json.dumps(text))
    else:
        note(tx, ticket, text)


def next_in_queue(tx: Transaction, position: str) -> list[str]:
    """The ids of the oldest queued Tickets, as many as the position has free slots."""
    return tx.slots.queue(position, tx.org.team.acl.member_concurrency_max - tx.slots.taken(position))


def wake_queue(tx: Transaction, position: str, besides: str = "") -> None:
    unstarted = tx.wakes.unstarted() if (waiting := next_in_queue(tx, position)) else set()
    for id in waiting:
        if id != besides and id not in unstarted:
            tx.wakes.add(tx.tickets.workflow_of(id), "slot_freed")


def stop_children(tx: Transaction, ticket: Ticket, by: str, *, spare_pulls: bool) -> list[Ticket]:
    """Ask the open children to stop, and return them.

    Unless a person has stopped the whole, a pull request in another repository goes on being followed.
    """
    running = [child for child in tx.tickets.open_children(ticket.id) if not (spare_pulls and child.pull)]
    for child in running:
        request_stop(tx, child, by)
    return running


def request_stop(tx: Transaction, ticket: Ticket, by: str, reason: str = "") -> None:
    """Store a stop for the Ticket and all that is open below it.

    It goes down at once, because a Ticket that is running an action would pass it on only afterwards.
    """
    for id in tx.tickets.open_in_family(ticket.id):
        # The stop from a closed pull request stands for no other, since reopening that voids it.
        if all(stop.pull for stop in tx.inputs.unread(id, "stop").values()):
            tx.inputs.add(id, Input(kind="stop", sender=by, text=reason if id == ticket.id else ""))
            tx.wakes.add(tx.tickets.workflow_of(id), "stop_requested")


def _inherit_stop(tx: Transaction, woken: Ticket) -> None:
    """Pass on a stop that is still pending above a Ticket. It went past this one, which had ended then."""
    above = woken
    while above.parent:
        above = tx.tickets.get(above.parent)
        for stop in tx.inputs.unread(above.id, "stop").values():
            if not stop.pull:
                request_stop(tx, woken, stop.sender)


def _detail(change: Move) -> str:
    """The move's reason, summary or other text, for the timeline."""
    texts = (value for value in vars(change).values() if isinstance(value, str))
    return "" if isinstance(change, Requeued) else next(texts, "")


def _end(tx: Transaction, ticket: Ticket) -> Ticket:
    withdraw(tx, ticket)
    stop_children(tx, ticket, ticket.position, spare_pulls=True)
    tx.inputs.mark_read(tx.inputs.unread(ticket.id, "stop"))
    if ticket.trial:
        tx.wakes.add(WorkflowRef.trial(ticket.trial.id), "child_ended")
    else:
        tx.audit.add("settle", ticket.position, ticket.position, f"{ticket.id} {ticket.state}")
        if ticket.state == "failed":
            alert_superior(tx, ticket, "failed", notified=ticket.requesters)
    if ticket.parent is None:
        return tell_result(tx, ticket)
    awaited = send_receipt(tx, ticket)
    return tell_result(tx, ticket) if ticket.pull and not awaited else ticket


def send_receipt(tx: Transaction, child: Ticket) -> bool:
    """Give a child's result to its parent, and return whether that is still at work to read it."""
    parent = tx.tickets.get(child.parent or "")
    if not parent.resting:
        tx.inputs.add(parent.id, Input(kind="receipt", sender=child.id))
        if child.outcome:
            pass_up(tx, child, parent)
    if not parent.ended:
        tx.wakes.add(WorkflowRef.ticket(parent), "child_ended")
    return not parent.resting
