"""Server-sent events that tell a page to reload its content. Like a workflow's signal, an event carries no data."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from retinue.adapters.store import Outage, Transaction
from retinue.operations.team import sign_in
from retinue.room.visit import Short, Visit, Visiting

POLL_SECONDS = 0.5
QUIET_SECONDS = 15
"""The longest time between events.

A channel's health changes without a trace in the store's change marker, and a proxy closes a silent stream.
"""

router = APIRouter()


@router.get("/live")
def live(visit: Visiting, ticket: Short = "") -> StreamingResponse:
    return StreamingResponse(
        _events(visit, ticket), media_type="text/event-stream", headers={"x-accel-buffering": "no"}
    )


async def _events(visit: Visit, ticket: str) -> AsyncIterator[str]:
    def change_marker(tx: Transaction) -> object:
        beat, fault = time.monotonic() // QUIET_SECONDS, tx.home.settings_fault()
        return sign_in.visitor(tx, visit.session) and (tx.browsing.change_marker(ticket), tx.paused, fault, beat)

    last: object = "nothing yet"
    # The browser connects again by itself.
    with suppress(Outage):
        while last and not visit.request.app.state.closing:
            if last != (last := await visit.runtime.read(change_marker)):
                yield "retry: 2000\ndata: look\n\n"
            await asyncio.sleep(POLL_SECONDS)
