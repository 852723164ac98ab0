"""Trials, and the record of real work. Both are for owners: they show every position's work and cost."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.operations.admin.track_record import track_record
from retinue.operations.room.owners import require_owner
from retinue.operations.trials import opening, results
from retinue.room.rendering import language_of
from retinue.room.visit import Visiting

LISTED = 20

router = APIRouter()


@router.get("/report")
async def report(visit: Visiting, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        require_owner(tx, caller)
        trials = [
            results.view(tx, trial.id, language_of(visit.request, tx.language)) for trial in tx.trials.recent(LISTED)
        ]
        return {"days": days, "records": track_record(tx, days), "trials": trials}

    return await visit.page("report", view)


@router.get("/trials/{id}")
async def trial(visit: Visiting, id: str) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        require_owner(tx, caller)
        return {
            "trial": results.view(tx, id, language_of(visit.request, tx.language)),
            "names": [c.name for c in tx.trials.get(id).candidates],
        }

    return await visit.page("trial", view)


@router.post("/trials/{id}/stop")
async def stop(visit: Visiting, id: str) -> Response:
    def operation(tx: Transaction, caller: Caller) -> None:
        require_owner(tx, caller)
        opening.stop(tx, id, tx.phrase("stopped by", who=caller.name, reason=""))

    return await visit.do(operation, f"/room/trials/{id}")
