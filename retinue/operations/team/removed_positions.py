"""What becomes of a position's work when team.yml changes or removes it."""

from retinue.adapters.store import Transaction
from retinue.domain.org import Org
from retinue.domain.signals import WorkflowRef


def work_in_removed(tx: Transaction, before: Org, after: Org) -> list[str]:
    """Describe what would happen to the work of the positions that are missing from `after`."""
    lines = []
    for position in tx.tickets.load():
        for ticket in tx.tickets.open_at(position) if after.position(position) is None else ():
            decider = next((id for id in ticket.deciders if after.position(id)), "the owners")
            lines.append(f"{ticket.id} was with {position}: its attempt fails, and {decider} may reassign it.")
    for task in tx.tasks.listed(only_live=True):
        if after.position(task.assignee) is None:
            heir = _successor(before, after, task.assignee)
            lines.append(f"{task.id} was with {task.assignee}: it {f'passes to {heir}' if heir else 'is cancelled'}.")
    return lines


def reassign_work(tx: Transaction, before: Org) -> None:
    for position in tx.tickets.load():
        for ticket in tx.tickets.open_at(position) if tx.org.position(position) != before.position(position) else ():
            tx.wakes.add(WorkflowRef.ticket(ticket), "team_changed")
    for task in tx.tasks.listed(only_live=True):
        if tx.org.position(task.assignee) is None:
            heir = _successor(before, tx.org, task.assignee)
            moved = task.but(assignee=heir, team_id=tx.org.node_of(heir)) if heir else task.but(status="cancelled")
            tx.tasks.swap(moved.but(revision=task.revision + 1))
        elif not tx.org.within(task.assignee, task.team_id):
            tx.tasks.swap(task.but(team_id=tx.org.node_of(task.assignee), revision=task.revision + 1))


def _successor(before: Org, after: Org, position: str) -> str | None:
    return next((lead for lead in before.superiors(position) if after.position(lead)), None)
