"""Signing in and out, refusing requests from other sites, and error pages."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Form, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse, Response
from starlette.exceptions import HTTPException

from retinue.adapters.config.shapes import in_words
from retinue.adapters.store import Outage
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.text.phrases import phrase
from retinue.domain.values import Language
from retinue.operations.team import sign_in
from retinue.room.rendering import language_of, render
from retinue.room.statuses import status_of
from retinue.room.visit import ROOT, Field, Visiting, cookie_name, go_to

LOOPBACK = ("127.0.0.1", "localhost", "::1")
HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
}
YEAR = 365 * 24 * 3600

router = APIRouter()


async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Refuse an unknown Host or a foreign Origin, and add the security headers.

    A foreign name that resolves to this server would let another site's scripts act as ours.
    """
    public = urlsplit(request.app.state.runtime.home.settings().room.url or "")
    host, (bound, _) = request.headers.get("host", "").lower(), request.scope["server"]
    name = (host.rpartition(":")[0] if host.rpartition(":")[2].isdigit() else host).strip("[]")
    if not name or name not in (*LOOPBACK, bound, public.hostname):
        return _forbidden(request, "wrong host")
    origin = request.headers.get("origin")
    if request.method == "POST" and origin and origin not in (f"http://{host}", f"{public.scheme}://{public.netloc}"):
        return _forbidden(request, "wrong origin")
    response = await proceed(request)
    # A served file has a stricter policy of its own.
    for header, value in (
        HEADERS | {"cache-control": "no-cache" if "etag" in response.headers else "no-store"}
    ).items():
        response.headers.setdefault(header, value)
    return response


def _forbidden(request: Request, key: str) -> Response:
    """Plain text, since a page would load its styles from the address that is being refused."""
    return PlainTextResponse(phrase(language_of(request, "en"), key), 403)


@router.get("/enter")
def entrance(request: Request) -> Response:
    return HTMLResponse(render(request, "enter"))


@router.post("/enter")
async def enter(request: Request, code: Field = "") -> Response:
    runtime = request.app.state.runtime
    # People paste the whole link as readily as its code.
    if not (session := await runtime.write(sign_in.enter, code.strip().rpartition("#")[2])):
        return HTMLResponse(render(request, "enter", expired=True), 401)
    response = go_to(ROOT)
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(cookie_name(request), session, sign_in.SESSION_SECONDS, path=ROOT, secure=secure, httponly=True)
    return response


@router.post("/leave")
async def leave(visit: Visiting) -> Response:
    response = await visit.do(lambda tx, _: tx.passes.remove("session", visit.session), f"{ROOT}/enter")
    response.delete_cookie(cookie_name(visit.request), ROOT)
    return response


@router.post("/prefer")
def prefer(
    _: Visiting,
    back: Field = "",
    language: Annotated[Language | None, Form()] = None,
    theme: Annotated[Literal["light", "dark", "auto"] | None, Form()] = None,
) -> Response:
    response = go_to(back)
    for name, value in ("language", language), ("theme", theme):
        if value:
            response.set_cookie(name, value, YEAR, path=ROOT)
    return response


def show_sign_in(request: Request, _: Exception) -> Response:
    return HTMLResponse(render(request, "enter"), 401)


async def explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, reason = error.status_code, error.detail
        case RequestValidationError():
            status, reason = 400, in_words([fault | {"loc": fault["loc"][-1:]} for fault in error.errors()])
        case Outage():
            status, reason = 503, "The database is unavailable. Try again in a moment."
        case _:
            status, reason = status_of(error.code if isinstance(error, Refused) else ""), str(error)
    page = partial(render, request, "error", status=status, reason=reason)
    if not isinstance(error, Outage):
        with suppress(Outage, RetinueError):
            return HTMLResponse(await request.app.state.runtime.read(lambda tx: page(tx.voice)), status)
    return HTMLResponse(page(), status)
