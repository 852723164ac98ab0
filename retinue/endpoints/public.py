"""What needs no token: the health check, and webhooks, which carry a signature instead."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse

from retinue.adapters.channels.base import Challenged, ChannelError, Rejected
from retinue.domain.errors import RetinueError
from retinue.endpoints.refusals import documented
from retinue.endpoints.running import Running
from retinue.operations.intake.listeners import ChannelInlet
from retinue.room.visit import ROOT, go_to

router = APIRouter()


@router.get("/", include_in_schema=False)
def front() -> Response:
    return go_to(ROOT)


@router.get("/healthz", responses=documented(503))
async def health(runtime: Running) -> dict[str, bool]:
    """The health check: 200 once work can be taken."""
    try:
        await runtime.read(lambda tx: tx.teams.version())
        await runtime.temporal.ping()
    except Exception:
        raise HTTPException(503, "The database or Temporal does not answer; see `retinue doctor`.") from None
    return {"ok": True}


@router.post("/webhooks/{channel}", responses=documented(403, 404, 411, 413, 422, 503))
async def webhook(runtime: Running, channel: str, request: Request) -> dict[str, Any]:
    """An event from a platform, which proves itself by that platform's signature. Answered once it is stored."""
    try:
        inlet = ChannelInlet(runtime, channel)
        return dict(await runtime.channel(channel).webhook(request.headers, await request.body(), inlet) or {})
    except Rejected:
        raise HTTPException(403, "This is not a signed event for a channel in webhook mode.") from None
    except (ChannelError, RetinueError):
        raise HTTPException(503, "The channel is not ready; send the event again.") from None


@router.get("/webhooks/{channel}", response_class=PlainTextResponse, responses=documented(403, 404, 422))
async def challenge(runtime: Running, channel: str, request: Request) -> str:
    """Answer a platform that verifies the URL before it sends events there."""
    with suppress(Rejected, RetinueError):
        if isinstance(found := runtime.channel(channel), Challenged):
            return found.challenge(request.query_params)
    raise HTTPException(403, "This is not the challenge of a channel in webhook mode.")
