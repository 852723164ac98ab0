"""The chart, the board, memory and costs."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.operations.organisation import board, memory
from retinue.operations.room import chart, overview, tickets
from retinue.operations.room.costs import spending
from retinue.operations.room.pagination import PAGE, numbered
from retinue.room.pages.tickets import STATES
from retinue.room.visit import Field, Number, Short, Visiting

ACTS = {
    act.name: act
    for act in (board.Create, board.Claim, board.Complete, board.Cancel, memory.Save, memory.Correct, memory.Forget)
}
COLUMNS = ("queued", "working", "waiting", "completed")

router = APIRouter()


@router.get("/org")
async def org(visit: Visiting, node: Short = "", page: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        return dict(zip(("above", "top", "next"), chart.chart(tx, caller, node, page), strict=True))

    return await visit.page("org", view)


@router.get("/board")
async def task_board(visit: Visiting, page: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        return {
            "columns": {name: tickets.listing(tx, caller, STATES.get(name, (name,)), size=6) for name in COLUMNS},
            "counts": overview.counts(tx, caller),
            "tasks": numbered(board.tasks_in_view(tx, caller, only_live=True)[::-1], page),
            "assignees": [position.id for position in tx.org.team.positions if caller.sees(position.id)],
            "now": tx.now,
        }

    return await visit.page("board", view)


@router.get("/memory")
async def memories(visit: Visiting, q: Short = "", page: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        return {"q": q, "found": numbered(memory.recall(tx, caller, q, page * PAGE + 1), page)}

    return await visit.page("memory", view)


@router.get("/costs")
async def costs(visit: Visiting, days: Annotated[int, Query(ge=1, le=366)] = 30, page: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        spent = spending(tx, caller, days)
        return {"spent": spent, "days": days, "positions": numbered(spent.positions, page, 10)}

    return await visit.page("costs", view)


@router.post("/acts/{name}")
async def act(visit: Visiting, name: str, back: Field = "") -> Response:
    """Perform an Act from a form. They are the same Acts as the agents' tools and the chat commands."""
    if name not in ACTS:
        raise HTTPException(404)
    form = await visit.request.form()
    arguments = {field: value for field, value in form.items() if value and field not in ("proof", "back")}
    return await visit.do(ACTS[name].parse(arguments).run, back)
