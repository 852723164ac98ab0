"""Looking at a Ticket: make every move that needs only the store, then say what the workflow does next."""

from typing import Literal

from retinue.adapters.store import Transaction
from retinue.domain import prompts
from retinue.domain.deciding import is_agent
from retinue.domain.plan import Errands, Place, Plan, Status, Step
from retinue.domain.request import Wait
from retinue.domain.ticket import Input, Ticket
from retinue.domain.transitions import Dispatched, Failed, Passed, Paused, Requeued, Resumed, Stopped
from retinue.domain.values import RETINUE
from retinue.operations import failures, outcomes, people, placing, pulls
from retinue.operations.asking import expire_if_due, withdraw
from retinue.operations.lifecycle import move, next_in_queue, note, stop_children
from retinue.operations.reviews import with_reviews

Next = Ticket | Step | Literal["wait", "end"]
"""A Ticket means that it moved, and is to be looked at again."""


def advance(tx: Transaction, id: str, *, anywhere: bool = False) -> Plan:
    ticket = tx.tickets.get(id)
    while isinstance(step := _next(tx, ticket), Ticket):
        ticket = step
    requests = [wait.request for wait in tx.waits.of(id)]
    people_asked = (who for request in requests for who in request.responders)
    status = Status(
        title=ticket.title,
        root=ticket.root,
        position=ticket.position,
        # The workflow hears nothing more until the turn ends.
        state="running" if step == "turn" else ticket.state,
        attempt=ticket.attempt,
        waiting_on=ticket.waiting_on,
        waiting_for=tuple(dict.fromkeys(people_asked)) or (ticket.requesters if ticket.stage == "review" else ()),
    )
    until = min(filter(None, (request.chase_at or request.expires_at for request in requests)), default=None)
    place = placing.place(tx, ticket, anywhere=anywhere) if step in ("turn", "check") else Place()
    return Plan(step=step, until=until, place=place, status=status, errands=errands(tx, id))


def errands(tx: Transaction, workflow: str) -> Errands:
    tx.wakes.clear(workflow)
    return Errands(
        start=tuple(tx.wakes.children(workflow)),
        deliver=bool(tx.effects.having("pending", workflow)) and not tx.paused,
        stopping=bool(tx.inputs.unread(workflow, "stop")),
    )


def _next(tx: Transaction, ticket: Ticket) -> Next:
    if ticket.ended:
        return "end"
    if stops := tx.inputs.unread(ticket.id, "stop"):
        return _stop(tx, ticket, next(iter(stops.values())))
    if waits := tx.waits.of(ticket.id):
        return _wait_for_people(tx, ticket, waits)
    if ticket.waiting_on == "children":
        return _wait_for_children(tx, ticket)
    if ticket.waiting_on and ticket.stage != "review":
        return move(tx, ticket, Resumed())
    match ticket.stage:
        case "review":
            return pulls.await_review(tx, ticket) or "wait"
        case "decide":
            return failures.refer(tx, ticket) or "decide"
        case "check":
            if pulls.ask_about_fork(tx, ticket):
                return ticket
            changed = ticket.work and ticket.work.changed
            claimed = ticket.repository and ticket.claim == "done" and not ticket.elsewhere
            if not (changed or claimed or ticket.brief.verification):
                return finish(tx, ticket)
            # A check ends in a push.
            return "wait" if tx.paused else "check"
        case "work":
            return _dispatch(tx, ticket) if ticket.state == "queued" else "turn"


def finish(tx: Transaction, ticket: Ticket) -> Ticket:
    """A Ticket does not complete while something is unread, or a person is still to be heard."""
    if waits := tx.waits.of(ticket.id):
        return move(tx, ticket, Paused(waits[0].request.form.waiting_on))
    if tx.inputs.unread(ticket.id, "message", "note"):
        note(tx, ticket, prompts.NOT_DELIVERED)
        return move(tx, ticket, Requeued())
    ticket = with_reviews(tx, ticket).but(work=ticket.work and ticket.work.but(untold=False))
    if ticket.pull and ticket.pull.state == "open":
        return pulls.propose(tx, ticket)
    return move(tx, ticket, Passed(), RETINUE)


def _dispatch(tx: Transaction, ticket: Ticket) -> Next:
    if tx.org.position(ticket.position) is None:
        return move(tx, ticket, Failed(f"team.yml no longer has the position {ticket.position}."), RETINUE)
    if tx.inputs.unread(ticket.id, "receipt") and not tx.tickets.open_children(ticket.id):
        return move(tx, ticket, Paused("children"))
    if tx.paused or ticket.id not in {queued.id for queued in next_in_queue(tx, ticket.position)}:
        return "wait"
    return move(tx, ticket, Dispatched()) if is_agent(tx.org, ticket.position) else people.hand_over(tx, ticket)


def _wait_for_people(tx: Transaction, ticket: Ticket, waits: list[Wait]) -> Next:
    for wait in waits:
        if people.replaced(tx, ticket, wait):
            return people.start_over(tx, ticket)
        request = expire_if_due(tx, people.chase_if_due(tx, ticket, wait.request))
        if request.state != "open" and not (request.action and request.choice == "allow"):
            return outcomes.act_on(tx, ticket, wait.but(request=request))
    form = waits[0].request.form
    if form.kind == "task":
        people.forward(tx, ticket)
    elif ticket.waiting_on != form.waiting_on:
        return move(tx, ticket, Paused(form.waiting_on))
    return "act" if any(wait.request.state != "open" for wait in waits) and not tx.paused else "wait"


def _wait_for_children(tx: Transaction, ticket: Ticket) -> Next:
    if not tx.tickets.open_children(ticket.id):
        return "merge"
    if not is_agent(tx.org, ticket.position):
        people.forward(tx, ticket)
    if tx.inputs.unread(ticket.id, "message"):
        return move(tx, ticket, Resumed(), owes_reply=ticket.parent is None)
    return "wait"


def _stop(tx: Transaction, ticket: Ticket, stop: Input) -> Next:
    """A stop is reported once it is true: the cards are withdrawn and every child has stopped."""
    withdraw(tx, ticket)
    if stop_children(tx, ticket, stop.sender):
        return "wait" if ticket.waiting_on == "children" else move(tx, ticket, Paused("children"))
    if stop.pull:
        return pulls.conclude(tx, ticket, stop.pull, stop.sender)
    return move(tx, ticket, Stopped(tx.phrase("stopped by", who=stop.sender, reason=stop.text)), stop.sender)
