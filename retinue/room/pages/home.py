"""The home page, answers to Requests, and the chat box."""

from secrets import token_hex
from typing import Any

from fastapi import APIRouter
from fastapi.responses import Response

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.domain.ticket import OPEN
from retinue.operations.room import chat, inbox, overview, owners, tickets
from retinue.room.visit import ROOT, Field, Files, Number, Typed, Visiting

router = APIRouter()


@router.get("/")
async def home(visit: Visiting, page: Number = 1, others: Number = 1, missed: Number = 1) -> Response:
    def view(tx: Transaction, caller: Caller) -> dict[str, Any]:
        return {
            "own": inbox.own(tx, caller, page),
            "others": inbox.others(tx, caller, others),
            "missed": inbox.missed(tx, caller, missed),
            "counts": overview.counts(tx, caller),
            "moving": tickets.listing(tx, caller, OPEN, size=8),
            "ended": tickets.listing(tx, caller, ("completed", "failed"), size=5),
            "steps": overview.steps_to_show(tx, caller),
            "env_file": tx.home.env_file,
            "failing_listeners": [each for each in overview.listeners(tx) if each.state == "error"]
            if caller.owner
            else [],
            "unjudged": caller.owner and owners.unjudged(tx),
            "repositories": list(tx.org.team.repositories),
            "entry": chat.entry(tx, caller),
        }

    return await visit.page("home", view)


@router.post("/set-up")
async def hide_set_up(visit: Visiting) -> Response:
    return await visit.do(overview.hide_steps, f"{ROOT}/")


@router.post("/requests/{id}")
async def answer(
    visit: Visiting, files: Files, id: str, back: Field = "", button: Field = "", text: Typed = "", position: Field = ""
) -> Response:
    return await visit.do(lambda tx, caller: inbox.answer(tx, caller, id, button, text.strip(), position, files), back)


@router.get("/chat")
async def chat_page(visit: Visiting, page: Number = 1) -> Response:
    return await visit.page(
        "chat",
        lambda tx, caller: {
            "own": inbox.own(tx, caller),
            "remarks": chat.conversation(tx, caller, page),
            "repositories": list(tx.org.team.repositories),
            "entry": chat.entry(tx, caller),
        },
    )


@router.post("/chat")
async def say(visit: Visiting, files: Files, text: Typed = "", repository: Field = "") -> Response:
    key = visit.sent or token_hex(16)
    return await visit.do(lambda tx, caller: chat.say(tx, caller, key, text.strip(), repository, files), f"{ROOT}/chat")


@router.post("/chat/reply")
async def follow_up(visit: Visiting, files: Files, ticket: Field, text: Typed = "", seen: Field = "") -> Response:
    key = visit.sent or token_hex(16)
    return await visit.do(
        lambda tx, caller: chat.follow_up(tx, caller, key, ticket, text.strip(), seen or None, files), f"{ROOT}/chat"
    )
