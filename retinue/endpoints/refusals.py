"""The API's error responses, which all have one shape."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from retinue.adapters.store import Outage
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.values import clip
from retinue.operations.tickets import uploads
from retinue.operations.tickets.follow_ups import UNDECODABLE
from retinue.room.statuses import status_of
from retinue.room.visit import ROOT

MAX_BODY = 1_000_000
MAX_FILE_BODY = 12_000_000
MESSAGE_BOX = re.compile(rf"{ROOT}/(chat|.+/reply|requests/[^/]+)")

_MEANINGS = {
    400: "A rule forbids it, or the body cannot be read.",
    401: "The token is missing or wrong.",
    403: "The caller may not do this.",
    404: "What it names does not exist.",
    409: "It does not fit the present state.",
    411: "The body has no Content-Length.",
    413: "The body or a text in it is too large.",
    422: "A parameter or the body has the wrong shape.",
    503: "The database, Temporal or a channel is unavailable.",
}
# Spelled out, since FastAPI would file a model under the media type of the route's own answer.
_REFUSAL = {
    "title": "Refusal",
    "type": "object",
    "required": ["code", "detail"],
    "properties": {"code": {"type": "string"}, "detail": {"type": "string"}},
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {"application/json": {"schema": _REFUSAL}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def install(app: FastAPI) -> None:
    for kind in RetinueError, Outage, RequestValidationError, HTTPException:
        app.add_exception_handler(kind, _explain)
    app.middleware("http")(_limit_size)


async def require_unicode(request: Request) -> None:
    """Refuse a body with a lone surrogate. JSON can spell one, but no database, file or response can hold it."""
    if request.url.path == "/files":
        return
    with suppress(ValueError, RecursionError):  # What is not JSON is refused for its shape.
        if UNDECODABLE.search(json.dumps(await request.json(), ensure_ascii=False)):
            raise Refused("TEXT_INVALID", "The body holds half of a surrogate pair; send whole characters.")


async def _explain(_: Request, error: Exception) -> Response:
    match error:
        case Outage():
            # The cause names the database's host, and a webhook's caller has no token.
            detail = "The database is unavailable; send this again, with a key if it opens a Ticket."
            return _refusal(503, "OUTAGE", detail)
        case RequestValidationError():
            # FastAPI's own answer repeats the input, and fails on one that JSON cannot carry, such as NaN.
            return _refusal(422, "ARGUMENTS_INVALID", "; ".join(map(_fault, error.errors()[:20])))
        case HTTPException():
            return _refusal(error.status_code, HTTPStatus(error.status_code).name, error.detail, error.headers)
    code = error.code if isinstance(error, Refused) else "INVALID"
    return _refusal(status_of(code), code, str(error))


def _fault(error: Mapping[str, Any]) -> str:
    if isinstance(error.get("input"), bytes):
        return "body: Send it as JSON, with the header Content-Type: application/json"
    return f"{clip('.'.join(map(str, error['loc'])), 200)}: {error['msg']}"


async def _limit_size(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Refuse a body that is too large, by its declared length and before any of it is read."""
    limit = MAX_FILE_BODY if request.url.path.startswith(("/team", "/webhooks/", f"{ROOT}/settings")) else MAX_BODY
    if request.url.path == "/files":
        limit = uploads.MAX_BYTES
    elif MESSAGE_BOX.fullmatch(request.url.path) and request.headers.get("content-type", "").startswith("multipart/"):
        limit += uploads.MAX_FORM_MB * 2**20
    if "transfer-encoding" in request.headers:
        return _refusal(411, "LENGTH_REQUIRED", "Send a Content-Length header.")
    if int(request.headers.get("content-length", 0)) > limit:
        return _refusal(413, "TOO_LARGE", f"The body exceeds {limit:,} bytes; send less.")
    return await proceed(request)


def _refusal(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"code": code, "detail": detail}, status, headers)
