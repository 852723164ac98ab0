"""The task board's rows, and who may move them."""

from datetime import datetime
from typing import Literal

from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.domain.values import Value

Status = Literal["open", "claimed", "done", "cancelled"]
Change = Literal["claim", "done", "cancel", "remove"]

LIVE: tuple[Status, ...] = ("open", "claimed")
MOVES: dict[Change, tuple[tuple[Status, ...], Status]] = {
    "claim": (("open",), "claimed"),
    "done": (LIVE, "done"),
    "cancel": (LIVE, "cancelled"),
    "remove": ((*LIVE, "done", "cancelled"), "cancelled"),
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

    def overdue(self, now: datetime) -> bool:
        return self.status in LIVE and self.deadline_at is not None and self.deadline_at < now

    def visible_to(self, caller: Caller) -> bool:
        return caller.holds(self.assignee) or caller.holds(self.created_by) or caller.sees_node(self.team_id)

    def __str__(self) -> str:
        due = f"  due {self.deadline_at:%Y-%m-%d %H:%M %Z}" if self.deadline_at else ""
        after = f"  after {', '.join(self.deps)}" if self.deps else ""
        return f"{self.id}  {self.status}  {self.assignee}  r{self.revision}  {self.title}{due}{after}"


def changed(task: Task, change: Change, caller: Caller, expected: int | None, now: datetime) -> Task:
    """The task after this change. Raises `Refused` if the caller, the status or the revision forbids it."""
    if expected is not None and expected != task.revision:
        raise Refused("STALE_REVISION", f"{task.id} is now at revision {task.revision}; read it again, then retry.")
    creator = change in ("cancel", "remove") and caller.holds(task.created_by)
    if not (caller.holds(task.assignee) or creator or caller.commands(task.assignee)):
        raise Refused("PERMISSION_DENIED", f"{task.id} is for {task.assignee} or a superior to {change}; ask them.")
    sources, status = MOVES[change]
    if task.status not in sources:
        raise Refused("STATE_ILLEGAL", f"{task.id} is {task.status} already; list the board to see where it stands.")
    return task.but(status=status, revision=task.revision + 1, deleted_at=now if change == "remove" else None)
