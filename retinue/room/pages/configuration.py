"""For owners: editing team.yml, and rolling it back."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Path
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.operations.room import configuration
from retinue.operations.room.configuration import Applied, Edit
from retinue.operations.room.pagination import Page
from retinue.operations.team import versions
from retinue.room.visit import ROOT, Field, Serial, Typed, Visit, Visiting, go_to

Version = Annotated[int, Form(ge=0, le=2**31 - 1)]
Earlier = Annotated[int, Path(ge=1, le=2**31 - 1)]
VERSIONS = 5

router = APIRouter()


@router.get("/settings")
async def editor(visit: Visiting, before: Serial = None) -> Response:
    return await _page(visit, "configuration", before=before)


@router.post("/settings")
async def configure(
    visit: Visiting, version: Version, text: Typed = "", seal: Field = "", understood: Field = ""
) -> Response:
    """Review an edit, or with its review's seal apply it. What was typed stays on the page unless it was applied."""
    edit = await configuration.up_to_date(visit.runtime, await visit.runtime.read(visit.caller), Edit(text, version))
    return await _apply(visit, "configuration", edit, seal, understood)


@router.get("/settings/{to}")
async def earlier(visit: Visiting, to: Earlier) -> Response:
    return await roll_back(visit, to)


@router.post("/settings/{to}")
async def roll_back(visit: Visiting, to: Earlier, seal: Field = "", understood: Field = "") -> Response:
    edit = await visit.runtime.read(lambda tx: configuration.of_version(tx, visit.caller(tx), to))
    return await _apply(visit, "roll_back", edit, seal, understood, to=to)


async def _apply(visit: Visit, name: str, edit: Edit, seal: str, understood: str, **more: Any) -> Response:
    def apply(tx: Transaction) -> Applied | None:
        return configuration.apply(tx, visit.caller(tx), edit, seal, bool(understood))

    if not (seal and (applied := await visit.runtime.write(apply))):
        return await _page(visit, name, edit, overtaken=bool(seal), **more)
    return go_to(ROOT) if applied.review.locks_out else await _page(visit, name, applied=applied, **more)


async def _page(visit: Visit, name: str, edit: Edit | None = None, before: int | None = None, **more: Any) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        current, shown = configuration.in_force(tx, caller), versions.history(tx, VERSIONS, before)
        return {
            "current": current.version,
            "edit": edit or current,
            "review": edit and configuration.review(tx, caller, edit),
            "history": Page(shown, shown[-1].version if shown and shown[-1].version > 1 else None),
            "unapplied": versions.unapplied(tx) and tx.home.team_file,
            "applied": None,
            **more,
        }

    return await visit.page(name, view)
