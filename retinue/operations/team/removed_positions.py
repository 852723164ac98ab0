"""What becomes of a position's work when team.yml changes or removes it."""

from collections.abc import Iterator
from itertools import chain

from retinue.adapters.store import Transaction
from retinue.domain.board import Task
from retinue.domain.org import Org
from retinue.domain.signals import WorkflowRef
from retinue.domain.ticket import Ticket
from retinue.operations.tickets.human_tasks import replaced


def stranded_tickets(tx: Transaction, after: Org) -> Iterator[tuple[Ticket, str | None]]:
    """The open Tickets whose position is missing from `after`, each with who decides on it; None for the owners."""
    for position in tx.tickets.load():
        for ticket in tx.tickets.open_at(position) if after.position(position) is None else ():
            yield ticket, next((id for id in ticket.deciders if after.position(id)), None)


def stranded_tasks(tx: Transaction, before: Org, after: Org) -> Iterator[tuple[Task, str | None]]:
    """The board's tasks whose assignee is missing from `after`, each with who inherits it; None if it is cancelled."""
    for task in tx.tasks.listed(only_live=True):
        if after.position(task.assignee) is None:
            yield task, _successor(before, after, task.assignee)


def work_in_removed(tx: Transaction, before: Org, after: Org) -> list[str]:
    """Describe what would happen to the work of the positions that are missing from `after`."""
    tickets = [
        f"{ticket.id} was with {ticket.position}: its attempt fails, and {decider or 'the owners'} may reassign it."
        for ticket, decider in stranded_tickets(tx, after)
    ]
    return tickets + [
        f"{task.id} was with {task.assignee}: it {f'passes to {heir}' if heir else 'is cancelled'}."
        for task, heir in stranded_tasks(tx, before, after)
    ]


def reassign_work(tx: Transaction, before: Org) -> None:
    changed = [position for position in tx.tickets.load() if tx.org.position(position) != before.position(position)]
    # The card about a failure is with its decider, whose position is not the Ticket's.
    undecided = tx.tickets.whole(request.ticket for request in tx.requests.open("failure") if request.ticket)
    for ticket in chain(*map(tx.tickets.open_at, changed), undecided):
        if _is_concerned(tx, ticket):
            tx.wakes.add(WorkflowRef.ticket(ticket), "team_changed")
    for task in list(tx.tasks.listed(only_live=True)):
        if tx.org.position(task.assignee) is None:
            heir = _successor(before, tx.org, task.assignee)
            moved = task.but(assignee=heir, team_id=tx.org.node_of(heir)) if heir else task.but(status="cancelled")
            tx.tasks.swap(moved.but(revision=task.revision + 1))
        elif not tx.org.within(task.assignee, task.team_id):
            tx.tasks.swap(task.but(team_id=tx.org.node_of(task.assignee), revision=task.revision + 1))


def _is_concerned(tx: Transaction, ticket: Ticket) -> bool:
    """Whether a change of a position can give the Ticket something to do. Each that is woken costs a replay."""
    if tx.org.position(ticket.position) is None:
        return True
    if waits := tx.waits.of(ticket.id):
        return any(replaced(tx, ticket, wait) for wait in waits)
    return ticket.state != "queued" and ticket.waiting_on != "review"


def _successor(before: Org, after: Org, position: str) -> str | None:
    return next((lead for lead in before.superiors(position) if after.position(lead)), None)
