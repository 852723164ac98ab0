"""Search."""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.operations.organisation import memory
from retinue.operations.room import search, tickets
from retinue.room.visit import Short, Visiting

router = APIRouter()


@router.get("/search")
async def find(visit: Visiting, q: Short = "", before: Short = "") -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        # Only Tickets go on past the first page.
        wanted = "" if before else q.strip()
        return {
            "q": q,
            "found": tickets.search(tx, caller, q, before),
            "named": search.named(tx, caller, wanted),
            "memories": memory.recall(tx, caller, wanted, 5) if wanted else [],
        }

    return await visit.page("search", view)
