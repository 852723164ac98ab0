"""The board's planned tasks, each with what it waits for and what a person may do to it."""

from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.domain.board import LIVE, MOVES, Task, may
from retinue.domain.config.team import Position
from retinue.domain.mail import check_mail
from retinue.domain.scope import Caller
from retinue.operations.organisation import board
from retinue.operations.room.pagination import Page, numbered

ROWS = 50
CHOICES = 100
LINGER_SECONDS = 3600
"""How long an ended task keeps its row, so that the rows below do not move and the end can be undone there."""


class Row(NamedTuple):
    task: Task
    after: list[Task]
    """Its dependencies that are in view."""
    unfinished: int
    """How many of its dependencies are still to be done, in view or not."""
    moves: set[str]


def row(tx: Transaction, caller: Caller, task: Task) -> Row:
    deps = list(filter(None, map(tx.tasks.find, task.deps)))
    moves: set[str] = {move for move, (starts, _) in MOVES.items() if task.status in starts and may(caller, task, move)}
    moves |= {"edit"} if may(caller, task, "edit") else set()
    return Row(task, [dep for dep in deps if dep.visible_to(caller)], sum(dep.status in LIVE for dep in deps), moves)


def rows(tx: Transaction, caller: Caller, page: int, *, ended: bool) -> Page[Row]:
    """The live tasks come oldest first, so that a new one moves none of them."""
    listed = tx.tasks.listed(only_live=not ended, linger=LINGER_SECONDS, newest_first=ended)
    wanted = (task for task in listed if not (ended and task.status in LIVE))
    found = numbered(board.tasks_in_view(caller, wanted), page, ROWS)
    return Page([row(tx, caller, task) for task in found.items], found.next)


def choices(tx: Transaction, caller: Caller, edited: Row | None = None) -> list[Task]:
    """The tasks that one may be made to wait for: those that it does, and the newest that are live."""
    offered = (*(edited.after if edited else ()), *board.latest_tasks(tx, caller, CHOICES, only_live=True))
    return list({task.id: task for task in offered if not edited or task.id != edited.task.id}.values())


def waiting_for(tx: Transaction, caller: Caller, task: Task) -> list[Task]:
    return [other for other in board.tasks_in_view(caller, tx.tasks.after(task.id)) if other.status in LIVE]


def assignees(tx: Transaction, caller: Caller) -> list[Position]:
    seat, positions = caller.position or "", tx.org.team.positions
    return [each for each in positions if each.id == seat or check_mail(tx.org, seat, each.id, "task").allowed]
