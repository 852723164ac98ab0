"""The list of Tickets, and one Ticket."""

from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter
from fastapi.responses import Response

from retinue.adapters import server_file
from retinue.adapters.config import Home
from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.domain.ticket import OPEN, Ticket
from retinue.operations.admin.listing import model_wait
from retinue.operations.room import chart, inbox, tickets
from retinue.operations.room.changes import changes
from retinue.operations.room.pagination import Page
from retinue.operations.room.timeline import timeline
from retinue.operations.room.transcript import at_work, transcript
from retinue.room.visit import ROOT, Field, Files, Number, Serial, Short, Typed, Visit, Visiting

Filter = Literal["all", "open", "working", "waiting", "queued", "completed", "failed", "cancelled"]
STATES = {"all": (), "open": OPEN, "working": ("dispatched", "running"), "waiting": ("waiting", "escalated")}

router = APIRouter()


@router.get("/tickets")
async def listing(visit: Visiting, state: Filter = "all", position: Short = "", before: Short = "") -> Response:
    return await visit.page(
        "tickets",
        lambda tx, caller: {
            "state": state,
            "found": tickets.listing(tx, caller, STATES.get(state, (state,)), position, before),
            "seat": chart.seats(tx, caller).get(position) if position else None,
        },
    )


@router.get("/tickets/{id}")
async def overview(visit: Visiting, id: str, before: Serial = None, tree: Number = 1, answers: Number = 1) -> Response:
    return await _tab(
        visit,
        id,
        "overview",
        answers,
        lambda tx, caller, ticket: {
            "tree": tickets.tree(tx, caller, ticket, tree),
            "timeline": timeline(tx, caller, ticket, before),
            "files": tx.artifacts.of(id),
            "given": tx.artifacts.given(id),
            "at_work": at_work(tx, caller, ticket),
        },
    )


@router.get("/tickets/{id}/transcript")
async def conversation(visit: Visiting, id: str, before: Serial = None, answers: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller, _: Ticket) -> dict[str, Any]:
        return {"lines": transcript(tx, caller, id, before), "live": [] if before else tx.slots.live(id)}

    return await _tab(visit, id, "transcript", answers, view)


@router.get("/tickets/{id}/changes")
async def diff(visit: Visiting, id: str, page: Number = 1, answers: Number = 1) -> Response:
    found = await changes(visit.runtime, await visit.runtime.read(visit.caller), id, page)
    return await _tab(visit, id, "changes", answers, lambda *_: {"changes": found})


@router.post("/tickets/{id}/reply")
async def reply(
    visit: Visiting, files: Files, id: str, text: Typed = "", seen: Field = "", back: Field = ""
) -> Response:
    return await visit.do(
        lambda tx, caller: tickets.reply(tx, caller, id, text, awaited=seen or None, files=files), back or _address(id)
    )


@router.post("/tickets/{id}/retry")
async def retry(visit: Visiting, id: str) -> Response:
    return await visit.do(lambda tx, caller: tickets.retry(tx, caller, id), _address(id))


@router.post("/tickets/{id}/stop")
async def stop(visit: Visiting, id: str, back: Field = "") -> Response:
    return await visit.do(lambda tx, caller: tickets.stop(tx, caller, id), back or _address(id))


async def _tab(
    visit: Visit, id: str, tab: str, answers: int, more: Callable[[Transaction, Caller, Ticket], dict[str, Any]]
) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        ticket = tickets.seen(tx, caller, id)
        parent = tx.tickets.find(ticket.parent or "")
        settled = tickets.settled(tx, caller, ticket, answers)
        return more(tx, caller, ticket) | {
            "tab": tab,
            "ticket": ticket,
            "parent": parent and caller.sight(parent) and parent.id,
            "sight": caller.sight(ticket),
            "steers": tickets.may_steer(caller, ticket),
            "goes": tickets.destination(tx, caller, ticket),
            "unread": tickets.is_unread(tx, caller, ticket),
            "model_wait": model_wait(tx, ticket),
            "usage": tx.tickets.usage(id),
            "awaited": inbox.cards(tx, caller, tickets.awaited(tx, caller, ticket)),
            "settled": Page(inbox.cards(tx, caller, settled.items), settled.next),
            "temporal": caller.owner and _in_temporal(tx.home, id),
        }

    return await visit.page(f"ticket_{tab}", view)


def _address(id: str) -> str:
    return f"{ROOT}/tickets/{quote(id)}"


def _in_temporal(home: Home, id: str) -> str | None:
    settings, server = home.settings().temporal, server_file.running(home)
    ui = settings.ui or (server and server.ui)
    return f"{ui.rstrip('/')}/namespaces/{quote(settings.namespace)}/workflows/{id}" if ui else None
