"""For owners: Decisions, health and configuration."""

from typing import Annotated, Any

from fastapi import APIRouter, Form
from fastapi.responses import Response

from retinue.adapters.config import Checked, read_team
from retinue.adapters.store import Transaction
from retinue.domain.assessment import DecisionKind
from retinue.domain.scope import Caller
from retinue.operations.admin.doctor import Finding, doctor
from retinue.operations.room import overview, owners
from retinue.operations.room.pagination import Page
from retinue.operations.team import versions
from retinue.operations.tickets import pause
from retinue.room.visit import ROOT, Field, Serial, Short, Typed, Visit, Visiting

Version = Annotated[int, Form(ge=0, le=2**31 - 1)]
VERSIONS = 5

router = APIRouter()


@router.get("/decisions")
async def decisions(
    visit: Visiting, kind: DecisionKind | None = None, thread: Short = "", before: Short = ""
) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        found = owners.decisions(tx, caller, kind, thread, before)
        return {"kind": kind, "thread": thread, "found": found, "reviewable": owners.OPEN_TO_REVIEW}

    return await visit.page("decisions", view)


@router.post("/decisions")
async def review(visit: Visiting, trigger: Field, again: Field = "", back: Field = "") -> Response:
    return await visit.do(lambda tx, caller: owners.review(tx, caller, trigger, again=bool(again)), back)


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


@router.get("/settings")
async def settings(visit: Visiting, before: Serial = None) -> Response:
    return await _settings(visit, before)


@router.post("/settings")
async def configure(visit: Visiting, version: Version, text: Typed = "", apply: Field = "") -> Response:
    """Validate team.yml, and apply it if asked to. What was typed stays on the page unless it was applied."""

    def check(tx: Transaction) -> Checked:
        owners.require_owner(tx, visit.caller(tx))
        return read_team(text, tx.home.preset_ids())

    if not (checked := await visit.runtime.read(check)).ok or not apply:
        return await _settings(visit, None, text=text, version=version, checked=checked)
    applied = await visit.runtime.write(lambda tx: owners.configure(tx, visit.caller(tx), version, text))
    return await _settings(visit, None, applied=applied)


@router.post("/settings/rollback")
async def roll_back(visit: Visiting, version: Version, to: Version) -> Response:
    return await visit.do(lambda tx, caller: owners.roll_back(tx, caller, version, to), f"{ROOT}/settings")


async def _settings(visit: Visit, before: int | None, **typed: Any) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        owners.require_owner(tx, caller)
        current, shown = tx.teams.version(), versions.history(tx, VERSIONS, before)
        history = Page(shown, shown[-1].version if shown and shown[-1].version > 1 else None)
        fresh = {"text": tx.teams.text(current), "version": current, "checked": None, "applied": None}
        return fresh | typed | {"current": current, "history": history}

    return await visit.page("settings", view)
