"""The chart, and costs."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.operations.organisation.costs import DAYS
from retinue.operations.room import chart
from retinue.operations.room.costs import spending
from retinue.operations.room.pagination import numbered
from retinue.room.visit import Number, Short, Visiting

router = APIRouter()


@router.get("/org")
async def org(visit: Visiting, node: Short = "", page: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        above, top, next_page = chart.chart(tx, caller, node, page)
        return {"above": above, "top": top, "next": next_page, "stuck": chart.stuck(tx, top) if top else []}

    return await visit.page("org", view)


@router.get("/costs")
async def costs(visit: Visiting, days: Annotated[int, Query(ge=1, le=366)] = DAYS, page: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        spent = spending(tx, caller, days)
        return {"spent": spent, "days": days, "positions": numbered(spent.positions, page, 10)}

    return await visit.page("costs", view)
