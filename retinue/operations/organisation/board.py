"""The task board. Tickets show on it too, but marking a row never settles one."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import ClassVar

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.board import Change, Status, Task, changed, may
from retinue.domain.errors import Refused
from retinue.domain.mail import check_mail
from retinue.domain.scope import Caller
from retinue.domain.ticket import State, Ticket, WaitingOn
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
        title = _title(tx, self.title)
        own, home = self.assignee == caller.seat, tx.org.node_of(self.assignee)
        if not own:
            # Otherwise the board would be a way around the mail ACL.
            check_mail(tx.org, caller.seat, self.assignee, "task").enforce()
        if self.team_id and not tx.org.under(home, self.team_id):
            raise Refused("PERMISSION_DENIED", f"{self.assignee} is not within {self.team_id}; leave teamId out.")
        # Nothing depends on a new task, so no cycle can form.
        deps = tuple(_find(tx, caller, id, missing_if_deleted=True).id for id in dict.fromkeys(self.deps))
        task = Task(
            id=new_id("b"),
            team_id=self.team_id or home,
            title=title,
            assignee=self.assignee,
            created_by=caller.seat,
            deadline_at=_deadline(tx, self.deadline_at),
            deps=deps,
            created_at=tx.now,
        )
        tx.tasks.add(task)
        if not own:
            letters.send(tx, caller.seat, task.assignee, "task", letters.task_line(tx.voice, task))
        audit(tx, caller, "task", f"created {task.id} for {task.assignee}")
        return task


class List(Act):
    """The open tasks and Tickets in your view; with `all`, ended ones too."""

    name, only_reads = "team_task_list", True

    all: bool = False

    def run(self, tx: Transaction, caller: Caller) -> list[Task]:
        tickets = tx.browsing.in_order(list(tickets_in_view(tx, caller, only_open=not self.all, latest=LISTED)))
        return [*latest_tasks(tx, caller, LISTED, only_live=not self.all), *(_row(caller, each) for each in tickets)]


class _Mark(Act):
    change: ClassVar[Change]

    task_id: str
    expected_revision: int | None = None

    def run(self, tx: Transaction, caller: Caller) -> Task:
        task = _as_expected(tx, caller, self.task_id, self.expected_revision)
        if self.change == "remove" and tx.tasks.after(task.id):
            raise Refused("TASK_HAS_DEPENDENTS", f"Other tasks depend on {task.id}; remove them first, or cancel it.")
        marked = changed(task, self.change, caller, self.expected_revision, tx.now)
        if not tx.tasks.swap(marked):
            raise Refused("STALE_REVISION", f"{task.id} has just changed; read it again, then retry.")
        finished_or_not = self.change == "done" or (self.change, task.status) == ("undo", "done")
        if finished_or_not and task.created_by != caller.position and tx.org.position(task.created_by):
            letters.send(tx, task.assignee, task.created_by, "result", letters.task_line(tx.voice, marked))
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


class Undo(_Mark):
    """Take back a task's claim, completion or cancellation."""

    name, change = "team_task_undo", "undo"

    def run(self, tx: Transaction, caller: Caller) -> Task:
        if tx.org.position(assignee := _find(tx, caller, self.task_id).assignee) is None:
            raise Refused("ASSIGNEE_NOT_FOUND", tx.phrase("assignee gone", position=assignee))
        return super().run(tx, caller)


class Edit(Act):
    """Change a task's title, deadline or dependencies. What is left out stays, and a null deadline is none."""

    name = "team_task_edit"

    task_id: str
    expected_revision: int | None = None
    title: str | None = Field(None, max_length=500)
    deadline_at: datetime | None = None
    deps: tuple[str, ...] | None = Field(None, max_length=100)

    def run(self, tx: Transaction, caller: Caller) -> Task:
        task = _as_expected(tx, caller, self.task_id, self.expected_revision)
        if not may(caller, task, "edit"):
            raise Refused("PERMISSION_DENIED", tx.phrase("not your task", position=task.assignee))
        edited = task.but(
            title=task.title if self.title is None else _title(tx, self.title),
            deadline_at=_deadline(tx, self.deadline_at) if "deadline_at" in self.model_fields_set else task.deadline_at,
            deps=task.deps if self.deps is None else _dependencies(tx, caller, task, self.deps),
        )
        if edited != task:
            tx.tasks.swap(edited := edited.but(changed_by=caller.name, revision=task.revision + 1))
            if not caller.holds(task.assignee) and tx.org.position(task.assignee):
                letters.send(
                    tx, caller.position or caller.name, task.assignee, "task", letters.task_line(tx.voice, edited)
                )
            audit(tx, caller, "task", f"edited {task.id}", about=task.assignee)
        return _shown(caller, edited)


def _title(tx: Transaction, written: str) -> str:
    if not written.strip():
        raise Refused("EMPTY_TITLE", tx.phrase("blank task"))
    return " ".join(written.split())


def _deadline(tx: Transaction, due: datetime | None) -> datetime | None:
    if due and abs(due.year - tx.now.year) > YEARS:
        raise Refused(Act.invalid, tx.phrase("far deadline", years=YEARS))
    return due and due.replace(tzinfo=due.tzinfo or UTC)


def _dependencies(tx: Transaction, caller: Caller, task: Task, wanted: tuple[str, ...]) -> tuple[str, ...]:
    """The wanted ones, and those that the caller cannot see and so did not mean to drop. Refuses a cycle."""
    chosen = [_find(tx, caller, id, missing_if_deleted=True) for id in dict.fromkeys(wanted)]
    seen: set[str] = set()
    for each in chosen:
        ahead = [each]
        while ahead:
            if (one := ahead.pop()).id == task.id:
                raise Refused("DEPENDENCY_CYCLE", tx.phrase("task cycle", title=_shown(caller, each).title))
            ahead += filter(None, map(tx.tasks.find, set(one.deps) - seen))
            seen.update(one.deps)
    unseen = (each for each in map(tx.tasks.find, task.deps) if each and not each.visible_to(caller))
    return tuple(each.id for each in (*chosen, *unseen))


def _as_expected(tx: Transaction, caller: Caller, id: str, revision: int | None) -> Task:
    """The task. A person whom someone has beaten to it is told by whom; an agent is told the revision, later."""
    task = _find(tx, caller, id)
    if revision not in (None, task.revision) and not caller.agent:
        now = tx.phrase(f"task {task.status}")
        raise Refused("STALE_REVISION", tx.phrase("task overtaken", who=task.changed_by or "Retinue", now=now))
    return task


def task_in_view(tx: Transaction, caller: Caller, id: str) -> Task:
    return _shown(caller, _find(tx, caller, id))


def tasks_in_view(caller: Caller, found: Iterable[Task]) -> Iterator[Task]:
    return (_shown(caller, task) for task in found if task.visible_to(caller))


def latest_tasks(tx: Transaction, caller: Caller, limit: int, *, only_live: bool) -> list[Task]:
    """The latest tasks in the caller's view, oldest first."""
    return list(islice(tasks_in_view(caller, tx.tasks.listed(only_live=only_live, newest_first=True)), limit))[::-1]


def tickets_in_view(
    tx: Transaction, caller: Caller, *, only_open: bool, latest: int | None = None, waiting_on: WaitingOn | None = None
) -> dict[str, State]:
    """The ids of the Tickets in the caller's view, oldest first, each with its state."""
    positions = (*caller.held, *(position.id for position in tx.org.team.positions))
    seen = None if caller.owner else [id for id in positions if caller.sees(id)]
    return tx.browsing.involving(seen, only_open=only_open, latest=latest, waiting_on=waiting_on)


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
