"""What the organisation remembers."""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.operations.organisation import memory
from retinue.operations.room.pagination import PAGE, numbered
from retinue.room.visit import ROOT, Field, Number, Short, Typed, Visiting

router = APIRouter()


@router.get("/memory")
async def memories(visit: Visiting, q: Short = "", page: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        teams = [node for node in tx.org.team.nodes if caller.remembers("team", node.id)]
        return {"q": q, "found": numbered(memory.recall(tx, caller, q, page * PAGE + 1), page), "teams": teams}

    return await visit.page("memory", view)


@router.post("/memory")
async def remember(visit: Visiting, shelf: Field, text: Typed = "") -> Response:
    level, _, team = shelf.partition(":")
    save = memory.Save.parse({"level": level, "teamId": team or None, "content": text.strip()})
    return await visit.do(save.run, f"{ROOT}/memory")


@router.post("/memory/{id}")
async def correct(visit: Visiting, id: str, text: Typed = "", back: Field = "") -> Response:
    return await visit.do(memory.Correct.parse({"id": id, "content": text.strip()}).run, back)


@router.post("/memory/{id}/forget")
async def forget(visit: Visiting, id: str, back: Field = "") -> Response:
    return await visit.do(memory.Forget(id=id).run, back)
