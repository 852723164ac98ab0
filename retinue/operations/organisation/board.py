"""The task board. Tickets show on it too, but marking a row never settles one."""

from datetime import UTC, datetime
from typing import ClassVar

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.board import Change, Status, Task, changed
from retinue.domain.errors import Refused
from retinue.domain.mail import check_mail
from retinue.domain.scope import Caller
from retinue.domain.ticket import Ticket
from retinue.operations.acts import Act, audit
from retinue.operations.ids import new_id
from retinue.operations.messages import letters

LISTED = 200
YEARS = 100
AS_ROW: dict[str, Status] = {"queued": "open", "completed": "done", "failed": "cancelled", "cancelled": "cancelled"}


class Create(Act):
    """Put a task on the board. It plans work and starts none."""

    name = "team_task_create"

    title: str = Field(max_length=500)
    assignee: str
    team_id: str | None = Field(None, description="By default the assignee's node.")
    deadline_at: datetime | None = None
    deps: tuple[str, ...] = Field((), max_length=100)

    def run(self, tx: Transaction, caller: Caller) -> Task:
        caller.require_public("add to the board")
        if self.team_id and not tx.org.is_node(self.team_id):
            raise Refused("TEAM_NOT_FOUND", f"{self.team_id} is not a node; use an id from team.yml, or leave it out.")
        if tx.org.position(self.assignee) is None:
            raise Refused("ASSIGNEE_NOT_FOUND", f"{self.assignee} is not a position; use an id from team.yml.")
        if not self.title.strip():
            raise Refused("EMPTY_TITLE", "The title is empty; say what is to be done.")
        own, home = self.assignee == caller.seat, tx.org.node_of(self.assignee)
        if not own:
            # Otherwise the board would be a way around the mail ACL.
            check_mail(tx.org, caller.seat, self.assignee, "task").enforce()
        if self.team_id and not tx.org.under(home, self.team_id):
            raise Refused("PERMISSION_DENIED", f"{self.assignee} is not within {self.team_id}; leave teamId out.")
        # A task can only depend on older ones, so no cycle can form.
        deps = tuple(_find(tx, caller, id, missing_if_deleted=True).id for id in dict.fromkeys(self.deps))
        due = self.deadline_at
        if due and abs(due.year - tx.now.year) > YEARS:
            raise Refused(self.invalid, f"deadlineAt is over {YEARS} years from now; correct it, or leave it out.")
        task = Task(
            id=new_id("b"),
            team_id=self.team_id or home,
            title=" ".join(self.title.split()),
            assignee=self.assignee,
            created_by=caller.seat,
            deadline_at=due.replace(tzinfo=due.tzinfo or UTC) if due else None,
            deps=deps,
            created_at=tx.now,
        )
        tx.tasks.add(task)
        if not own:
            letters.send(tx, caller.seat, task.assignee, "task", str(task))
        audit(tx, caller, "task", f"created {task.id} for {task.assignee}")
        return task


class List(Act):
    """The open tasks and Tickets in your view; with `all`, ended ones too."""

    name = "team_task_list"

    all: bool = False

    def run(self, tx: Transaction, caller: Caller) -> list[Task]:
        tickets = tickets_in_view(tx, caller, only_open=not self.all)[-LISTED:]
        return [*tasks_in_view(tx, caller, only_live=not self.all)[-LISTED:], *(_row(caller, each) for each in tickets)]


class _Mark(Act):
    change: ClassVar[Change]

    task_id: str
    expected_revision: int | None = None

    def run(self, tx: Transaction, caller: Caller) -> Task:
        task = _find(tx, caller, self.task_id)
        if self.change == "remove" and any(task.id in other.deps for other in tx.tasks.listed(only_live=False)):
            raise Refused("TASK_HAS_DEPENDENTS", f"Other tasks depend on {task.id}; remove them first, or cancel it.")
        marked = changed(task, self.change, caller, self.expected_revision, tx.now)
        if not tx.tasks.swap(marked):
            raise Refused("STALE_REVISION", f"{task.id} has just changed; read it again, then retry.")
        if self.change == "done" and task.created_by != caller.position and tx.org.position(task.created_by):
            letters.send(tx, task.assignee, task.created_by, "result", str(marked))
        audit(tx, caller, "task", f"{self.change} {task.id}", about=task.assignee)
        return _shown(caller, marked)


class Claim(_Mark):
    """Claim an open task."""

    name, change = "team_task_claim", "claim"


class Complete(_Mark):
    """Mark a task done, and tell its creator."""

    name, change = "team_task_complete", "done"


class Cancel(_Mark):
    """Cancel a task."""

    name, change = "team_task_cancel", "cancel"


class Remove(_Mark):
    """Take a task off the board."""

    name, change = "team_task_remove", "remove"


def tasks_in_view(tx: Transaction, caller: Caller, *, only_live: bool) -> list[Task]:
    return [_shown(caller, task) for task in tx.tasks.listed(only_live=only_live) if task.visible_to(caller)]


def tickets_in_view(tx: Transaction, caller: Caller, *, only_open: bool) -> list[Ticket]:
    recent = reversed(tx.tickets.recent(1000, only_open=only_open))
    return [ticket for ticket in recent if caller.sees(ticket.position, ticket.delegator)]


def title_for(caller: Caller, ticket: Ticket) -> str:
    own = caller.position == ticket.delegator and ticket.private_to in (None, caller.private_to)
    return ticket.title if own or caller.reads(ticket.position, ticket.private_to) else PRIVATE


def _row(caller: Caller, ticket: Ticket) -> Task:
    return Task(
        id=ticket.id,
        team_id=caller.org.node_of(ticket.position) if caller.org.position(ticket.position) else "",
        title=title_for(caller, ticket),
        status=AS_ROW.get(ticket.state, "claimed"),
        assignee=ticket.position,
        created_by=ticket.delegator or ticket.mandate.sender,
        created_at=ticket.created_at,
    )


def _shown(caller: Caller, task: Task) -> Task:
    return task if caller.position == task.created_by or caller.reads(task.assignee) else task.but(title=PRIVATE)


def _find(tx: Transaction, caller: Caller, id: str, *, missing_if_deleted: bool = False) -> Task:
    if id.startswith("t-"):
        raise Refused(
            "STATE_ILLEGAL", f"{id} is a Ticket, which ends by its own checks; reply to it or stop it instead."
        )
    task = tx.tasks.find(id)
    if task is None or not task.visible_to(caller) or (task.deleted_at and missing_if_deleted):
        raise Refused("TASK_NOT_FOUND", f"There is no task {id} in your view; list the board for its ids.")
    if task.deleted_at:
        raise Refused("TASK_DELETED", f"{id} was removed from the board; create a new task instead.")
    return task
