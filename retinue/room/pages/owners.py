"""For owners: Decisions and health."""

from functools import partial
from typing import Any

from fastapi import APIRouter
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.assessment import DecisionKind
from retinue.domain.scope import Caller
from retinue.operations.admin.doctor import Finding, doctor
from retinue.operations.room import overview, owners
from retinue.operations.tickets import pause
from retinue.room.visit import Field, Short, Visit, Visiting

router = APIRouter()


@router.get("/decisions")
async def decisions(
    visit: Visiting, kind: DecisionKind | None = None, thread: Short = "", before: Short = ""
) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        found = owners.decisions(tx, caller, kind, thread, before)
        return {
            "kind": kind,
            "thread": thread,
            "found": found,
            "reviewable": owners.OPEN_TO_REVIEW,
            "may_admit": partial(owners.may_admit, tx),
            "platform": tx.names.platform,
        }

    return await visit.page("decisions", view)


@router.post("/decisions")
async def review(visit: Visiting, trigger: Field, again: Field = "", back: Field = "") -> Response:
    return await visit.do(lambda tx, caller: owners.review(tx, caller, trigger, again=bool(again)), back)


@router.post("/decisions/admit")
async def admit(visit: Visiting, trigger: Field, back: Field = "") -> Response:
    return await visit.do(lambda tx, caller: owners.admit(tx, caller, trigger), back)


@router.get("/health")
async def health(visit: Visiting) -> Response:
    return await _health(visit, [])


@router.post("/health")
async def run_doctor(visit: Visiting) -> Response:
    await visit.runtime.read(lambda tx: owners.require_owner(tx, visit.caller(tx)))
    return await _health(visit, await doctor(visit.runtime))


async def _health(visit: Visit, findings: list[Finding]) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        owners.require_owner(tx, caller)
        return {"listeners": overview.listeners(tx), "workers": tx.workers.alive(), "findings": findings}

    return await visit.page("health", view)


@router.post("/pause")
async def pause_work(visit: Visiting, on: Field = "", back: Field = "") -> Response:
    def switch(tx: Transaction, caller: Caller) -> None:
        owners.require_owner(tx, caller)
        pause.pause(tx) if on else pause.resume(tx)

    return await visit.do(switch, back)
