"""The board: planned tasks, and Tickets by state. Its forms perform the same Acts as the agents' tools."""

from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Form
from fastapi.responses import Response
from pydantic import NaiveDatetime

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.operations.organisation import board
from retinue.operations.room import overview, tasks, tickets
from retinue.room.pages.tickets import STATES
from retinue.room.visit import ROOT, Field, Number, Visit, Visiting

MARKS = {"claim": board.Claim, "done": board.Complete, "cancel": board.Cancel, "undo": board.Undo}
COLUMNS = ("queued", "working", "waiting", "completed")
Revision = Annotated[int, Form()]

router = APIRouter()


def _zone(name: str) -> tzinfo:
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name)
    return UTC


def _written(
    title: Field = "",
    deadline: Annotated[NaiveDatetime | None, Form()] = None,
    zone: Field = "",
    after: Annotated[list[str] | None, Form()] = None,
) -> dict[str, Any]:
    """The fields that planning and editing share. The deadline is in the time zone that the form showed."""
    due: datetime | None = deadline and deadline.replace(tzinfo=_zone(zone))
    return {"title": title, "deadlineAt": due, "deps": after or ()}


Written = Annotated[dict[str, Any], Depends(_written)]


def _clock(tx: Transaction, visit: Visit) -> dict[str, Any]:
    return {"now": tx.now, "zone": _zone(visit.request.cookies.get("zone", ""))}


@router.get("/board")
async def task_board(visit: Visiting, page: Number = 1, ended: bool = False) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        return _clock(tx, visit) | {
            "columns": {name: tickets.listing(tx, caller, STATES.get(name, (name,)), size=6) for name in COLUMNS},
            "counts": overview.counts(tx, caller),
            "ended": ended,
            "rows": tasks.rows(tx, caller, page, ended=ended),
            "choices": tasks.choices(tx, caller),
            "assignees": tasks.assignees(tx, caller),
        }

    return await visit.page("board", view)


@router.post("/board")
async def plan(visit: Visiting, written: Written, assignee: Field = "") -> Response:
    return await visit.do(board.Create.parse(written | {"assignee": assignee}).run, f"{ROOT}/board")


@router.get("/board/{id}")
async def task(visit: Visiting, id: str) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        row = tasks.row(tx, caller, board.task_in_view(tx, caller, id))
        held_up = tasks.waiting_for(tx, caller, row.task)
        return _clock(tx, visit) | {"row": row, "choices": tasks.choices(tx, caller, row), "held_up": held_up}

    return await visit.page("task", view)


@router.post("/board/{id}")
async def edit(visit: Visiting, id: str, revision: Revision, written: Written) -> Response:
    return await visit.do(board.Edit.parse(written | {"taskId": id, "expectedRevision": revision}).run, f"{ROOT}/board")


@router.post("/board/{id}/{move}")
async def mark(
    visit: Visiting, id: str, move: Literal["claim", "done", "cancel", "undo"], revision: Revision, back: Field = ""
) -> Response:
    return await visit.do(MARKS[move](task_id=id, expected_revision=revision).run, back)
