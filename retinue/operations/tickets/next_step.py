"""Choosing a Ticket's next step: make every move that needs only the store, then tell the workflow what to do."""

from collections.abc import Sequence

from retinue.adapters.store import Transaction
from retinue.domain.deciders import is_agent
from retinue.domain.inputs import Input
from retinue.domain.plan import Deadline, Next, Pending, Plan, Status, TaskQueue
from retinue.domain.request import Request, Wait
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.transitions import Dispatched, Failed, GaveUp, Passed, Paused, Requeued, Resumed, Stopped
from retinue.domain.values import RETINUE
from retinue.operations.messages.outbox import unheld
from retinue.operations.repositories.branches import deliveries
from retinue.operations.repositories.reviews import with_reviews
from retinue.operations.tickets import human_tasks, pull_requests, pushes, retries, settled_requests, task_queues
from retinue.operations.tickets.lifecycle import move, next_in_queue, note, stop_children
from retinue.operations.tickets.requests import expire_if_due, withdraw

Moved = Ticket | Next
"""The next step, or else a Ticket that has just moved and must be examined again."""


def advance(tx: Transaction, id: str, *, anywhere: bool = False) -> Plan:
    ticket = tx.tickets.get(id)
    while isinstance(step := _next(tx, ticket), Ticket):
        ticket = step
    queue = task_queues.place(tx, ticket, anywhere=anywhere) if step in ("turn", "check") else TaskQueue()
    return plan(tx, ticket, step, [wait.request for wait in tx.waits.of(id)]).but(queue=queue)


def plan(tx: Transaction, ticket: Ticket, step: Next, requests: Sequence[Request]) -> Plan:
    unanswered = [request for request in requests if request.state == "open"]
    people_asked = tuple(dict.fromkeys(who for request in unanswered for who in request.responders))
    approved = (request.action.name for request in requests if request.action and request.choice == "allow")
    status = Status(
        title=ticket.public_title,
        root=ticket.root,
        position=ticket.position,
        # The workflow hears nothing more until the turn ends.
        state="running" if step == "turn" else ticket.state,
        attempt=ticket.attempt.number,
        retries=ticket.attempt.retries,
        escalated=ticket.attempt.escalations > 0,
        decider=ticket.decider,
        action=next(approved, None),
        waiting_on=ticket.waiting_on,
        waiting_for=people_asked or (ticket.requesters if ticket.stage == "review" else ()),
    )
    deadline = min(filter(None, map(_deadline, unanswered)), key=lambda each: each.at, default=None)
    return Plan(step=step, status=status, deadline=deadline, pending=pending(tx, ticket.id))


def pending(tx: Transaction, workflow: str) -> Pending:
    tx.wakes.clear(workflow)
    return Pending(
        children=tuple(tx.wakes.children(workflow)),
        messages=bool(unheld(tx, tx.effects.having("pending", workflow))),
        stop=bool(tx.inputs.unread(workflow, "stop")),
    )


def _deadline(request: Request) -> Deadline | None:
    if request.chase_at:
        return Deadline(at=request.chase_at, request=request.name, then="tell the lead" if request.chased else "remind")
    return Deadline(at=request.expires_at, request=request.name) if request.expires_at else None


def _next(tx: Transaction, ticket: Ticket) -> Moved:
    if ticket.ended:
        return "end"
    if stops := tx.inputs.unread(ticket.id, "stop"):
        # The first counts, but a closed pull request comes last, since reopening that undoes it.
        ranked = sorted(stops.values(), key=lambda stop: bool(stop.pull and stop.pull.state == "closed"))
        return _stop(tx, ticket, *ranked)
    if waits := tx.waits.of(ticket.id):
        return _wait_for_people(tx, ticket, waits)
    if ticket.waiting_on == "children":
        return _wait_for_children(tx, ticket)
    if ticket.waiting_on and ticket.stage != "review":
        return move(tx, ticket, Resumed())
    match ticket.stage:
        case "review":
            due: Next = "update pull" if tx.inputs.unread(ticket.id, "pull") and not tx.paused else "wait for review"
            return pull_requests.await_review(tx, ticket) or due
        case "decide" if ticket.is_bare:
            return move(tx, ticket, GaveUp(ticket.attempt.failure), RETINUE)
        case "decide":
            return retries.request_decision(tx, ticket) or "decide"
        case "check":
            if pull_requests.ask_about_fork(tx, ticket):
                return ticket
            changed = ticket.work and ticket.work.changed
            claimed = ticket.repository and ticket.report.claim == "done" and not ticket.report.outside_files
            if ticket.is_bare or not (changed or claimed or ticket.brief.verification):
                return finish(tx, ticket)
            # A check ends in a push.
            return "paused" if tx.paused else "check"
        case "work":
            return _dispatch(tx, ticket) if ticket.state == "queued" else "turn"


def finish(tx: Transaction, ticket: Ticket) -> Ticket:
    """Complete the Ticket, or put it up for review. It goes on instead if it has unread Inputs or a Request."""
    if waits := tx.waits.of(ticket.id):
        return move(tx, ticket, Paused(waits[0].request.form.waiting_on))
    if tx.inputs.unread(ticket.id, "message", "note"):
        note(tx, ticket, prompts.NOT_DELIVERED)
        return move(tx, ticket, Requeued())
    ticket = with_reviews(tx, ticket).but(work=ticket.work and ticket.work.but(unreported=False))
    ticket = ticket.but(evidence=ticket.evidence.but(elsewhere=deliveries(tx, ticket, besides=ticket)))
    if ticket.work and ticket.work.published:
        pull_requests.link_others(tx, ticket)
    if ticket.pull and ticket.pull.state == "open":
        return pull_requests.propose(tx, ticket)
    return move(tx, ticket.but(final=ticket.reviewing is not None), Passed(), RETINUE)


def _dispatch(tx: Transaction, ticket: Ticket) -> Moved:
    if tx.org.position(ticket.position) is None:
        return move(tx, ticket, Failed(f"team.yml no longer has the position {ticket.position}."), RETINUE)
    if tx.inputs.unread(ticket.id, "receipt") and not tx.tickets.working_children(ticket.id):
        return move(tx, ticket, Paused("children"))
    if tx.paused or ticket.id not in next_in_queue(tx, ticket.seat):
        return "paused" if tx.paused else "wait for slot"
    return move(tx, ticket, Dispatched()) if is_agent(tx.org, ticket.position) else human_tasks.hand_over(tx, ticket)


def _wait_for_people(tx: Transaction, ticket: Ticket, waits: list[Wait]) -> Moved:
    for wait in waits:
        if human_tasks.replaced(tx, ticket, wait):
            return human_tasks.start_over(tx, ticket)
        request = expire_if_due(tx, human_tasks.chase_if_due(tx, ticket, wait.request))
        if request.state != "open" and not (request.action and request.choice == "allow"):
            return settled_requests.act_on(tx, ticket, wait.but(request=request))
    form = waits[0].request.form
    if form.kind == "task":
        human_tasks.forward(tx, ticket)
    elif ticket.waiting_on != form.waiting_on:
        return move(tx, ticket, Paused(form.waiting_on))
    approved = any(wait.request.state != "open" for wait in waits)
    return "action" if approved and not tx.paused else "wait for person"


def _wait_for_children(tx: Transaction, ticket: Ticket) -> Moved:
    if not tx.tickets.working_children(ticket.id):
        return "merge"
    if not is_agent(tx.org, ticket.position):
        human_tasks.forward(tx, ticket)
    # Checked work that waits for its reviewer reads the message once it is delivered, as during a check.
    if ticket.stage != "check" and tx.inputs.unread(ticket.id, "message"):
        return move(tx, ticket.with_replies(owed=ticket.parent is None), Resumed())
    return "wait for children"


def _stop(tx: Transaction, ticket: Ticket, stop: Input, *others: Input) -> Moved:
    """Carry out a stop. It is reported only after the cards are withdrawn and every child has stopped."""
    withdraw(tx, ticket)
    if stop_children(tx, ticket, stop.sender, spare_pulls=stop.pull is not None):
        return "wait for children" if ticket.waiting_on == "children" else move(tx, ticket, Paused("children"))
    if stop.pull:
        return pull_requests.conclude(tx, ticket, stop.pull, stop.sender)
    words = [tx.phrase("stopped by", who=stop.sender, reason=stop.text), *pushes.before_the_stop(tx, ticket)]
    ticket = move(tx, ticket, Stopped("\n".join(words)), stop.sender)
    for other in others:
        if other.pull:
            ticket = pull_requests.let_go(tx, ticket, other.pull, other.sender)
    return ticket
