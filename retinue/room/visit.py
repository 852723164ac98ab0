"""One request by a person who is signed in."""

import hashlib
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, Form, HTTPException, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import AfterValidator
from starlette.datastructures import FormData, UploadFile

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller
from retinue.operations.room import inbox
from retinue.operations.runtime import Runtime
from retinue.operations.team import sign_in
from retinue.operations.tickets.uploads import Uploads
from retinue.room.rendering import render

ROOT = "/room"
RESEND_SECONDS = 24 * 3600

Number = Annotated[int, Query(ge=1, le=1000)]
Serial = Annotated[int | None, Query(ge=1, le=2**31 - 1)]
Short = Annotated[str, Query(max_length=1000)]
Field = Annotated[str, Form()]
Typed = Annotated[str, Form(), AfterValidator(lambda text: text.replace("\r\n", "\n"))]
"""What a text box holds. Browsers end its lines with CRLF."""


class SignedOut(Exception):
    pass


def cookie_name(request: Request) -> str:
    """Browsers share a host's cookies among its ports, and each port may be another installation."""
    return f"retinue-{request.url.port or ''}"


@dataclass(frozen=True)
class Visit:
    request: Request
    runtime: Runtime
    session: str
    identity: str
    sent: str = ""
    """Tells one sending of a form from another: the same only for the same key and the same content."""

    @property
    def proof(self) -> str:
        """The CSRF token, which each form carries to show that it came from one of our pages."""
        return hashlib.sha256(f"form:{self.session}".encode()).hexdigest()

    def caller(self, tx: Transaction) -> Caller:
        return Caller.person(tx.org, self.identity, direct=True)

    async def page(self, name: str, view: Callable[[Transaction, Caller], Mapping[str, Any]]) -> Response:
        def build(tx: Transaction) -> str:
            caller = self.caller(tx)
            frame = {"viewer": caller, "me": caller.name, "org": tx.org.team.org, "proof": self.proof}
            frame |= {"needing": inbox.count(tx, caller), "paused": tx.paused}
            frame |= {"settings_fault": caller.owner and tx.home.settings_fault()}
            return render(self.request, name, tx.voice, **frame, **view(tx, caller))

        return HTMLResponse(await self.runtime.read(build))

    async def do(self, operation: Callable[[Transaction, Caller], object], then: str) -> Response:
        """Run the operation, unless this very form has been acted on and only the response was lost."""

        def once(tx: Transaction) -> None:
            if self.sent:
                if tx.passes.holder("form", self.sent):
                    return
                tx.passes.add("form", self.sent, self.identity, RESEND_SECONDS)
            operation(tx, self.caller(tx))

        await self.runtime.write(once)
        return go_to(then)


def go_to(place: str) -> Response:
    """Redirect to a page of the room, and never anywhere else, whatever a form says."""
    return RedirectResponse(place if place.startswith(f"{ROOT}/") else f"{ROOT}/", 303)


async def _visit(request: Request) -> Visit:
    runtime, session = request.app.state.runtime, request.cookies.get(cookie_name(request), "")
    if not (identity := await runtime.read(sign_in.visitor, session)):
        raise SignedOut
    visit = Visit(request, runtime, session, identity)
    if request.method == "POST":
        form = await request.form()
        given = str(form.get("proof", ""))
        if not secrets.compare_digest(given.encode(errors="replace"), visit.proof.encode()):
            raise HTTPException(403, "This form did not come from the room, or is out of date. Load the page again.")
        if form.get("key"):
            return replace(visit, sent=await _digest(identity, request.url.path, form))
    return visit


async def _digest(identity: str, path: str, form: FormData) -> str:
    content = [
        (name, value if isinstance(value, str) else (value.filename, await _fingerprint(value)))
        for name, value in form.multi_items()
        if name not in ("proof", "back", "seen")
    ]
    return hashlib.sha256(ascii([identity, path, content]).encode()).hexdigest()[:32]


async def _fingerprint(file: UploadFile) -> str:
    digest = hashlib.sha256()
    while piece := await file.read(2**20):
        digest.update(piece)
    await file.seek(0)
    return digest.hexdigest()


Visiting = Annotated[Visit, Depends(_visit)]


async def _files(visit: Visiting) -> Uploads:
    # A picker with nothing chosen sends one file with no name.
    given = (each for each in (await visit.request.form()).getlist("files") if not isinstance(each, str))
    return [(file.filename, await file.read()) for file in given if file.filename]


Files = Annotated[Uploads, Depends(_files)]
