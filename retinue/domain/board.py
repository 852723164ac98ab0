"""The task board's rows, and who may move them."""

from datetime import datetime
from typing import Literal

from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.domain.values import Value

Status = Literal["open", "claimed", "done", "cancelled"]
Change = Literal["claim", "done", "cancel", "remove", "undo"]

LIVE: tuple[Status, ...] = ("open", "claimed")
MOVES: dict[Change, tuple[tuple[Status, ...], Status]] = {
    "claim": (("open",), "claimed"),
    "done": (LIVE, "done"),
    "cancel": (LIVE, "cancelled"),
    "remove": ((*LIVE, "done", "cancelled"), "cancelled"),
    "undo": (("claimed", "done", "cancelled"), "open"),
}


class Task(Value):
    """A planned task on the board, which starts no work. A Ticket shows on the board as one, under its own id."""

    id: str
    team_id: str
    title: str
    status: Status = "open"
    assignee: str
    created_by: str
    deadline_at: datetime | None = None
    deps: tuple[str, ...] = ()
    revision: int = 1
    created_at: datetime
    deleted_at: datetime | None = None
    changed_by: str | None = None
    claimed_before: bool | None = None
    """Whether it was claimed when it ended, so that undoing the end leaves it claimed."""

    def overdue(self, now: datetime) -> bool:
        return self.status in LIVE and self.deadline_at is not None and self.deadline_at < now

    def visible_to(self, caller: Caller) -> bool:
        return caller.holds(self.assignee) or caller.holds(self.created_by) or caller.sees_node(self.team_id)

    def __str__(self) -> str:
        due = f"  due {self.deadline_at:%Y-%m-%d %H:%M %Z}" if self.deadline_at else ""
        after = f"  after {', '.join(self.deps)}" if self.deps else ""
        return f"{self.id}  {self.status}  {self.assignee}  r{self.revision}  {self.title}{due}{after}"


def may(caller: Caller, task: Task, change: Change | Literal["edit"]) -> bool:
    creators_too = change in ("cancel", "remove", "edit") or (change == "undo" and task.status == "cancelled")
    creator = creators_too and caller.holds(task.created_by)
    return caller.holds(task.assignee) or creator or caller.commands(task.assignee)


def changed(task: Task, change: Change, caller: Caller, expected: int | None, now: datetime) -> Task:
    """The task after this change. Raises `Refused` if the caller, the status or the revision forbids it."""
    if expected is not None and expected != task.revision:
        raise Refused("STALE_REVISION", f"{task.id} is now at revision {task.revision}; read it again, then retry.")
    if not may(caller, task, change):
        raise Refused("PERMISSION_DENIED", f"{task.id} is for {task.assignee} or a superior to {change}; ask them.")
    sources, status = MOVES[change]
    if task.status not in sources:
        raise Refused("STATE_ILLEGAL", f"{task.id} is {task.status} already; list the board to see where it stands.")
    return task.but(
        status="claimed" if change == "undo" and task.claimed_before else status,
        claimed_before=(task.status == "claimed" and status not in LIVE) or None,
        changed_by=caller.name,
        revision=task.revision + 1,
        deleted_at=now if change == "remove" else None,
    )
