"""The command line's operations, for the holder of the token."""

import secrets
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import Field

from retinue.adapters.config import Checked, read_team
from retinue.domain.assessment import DecisionKind
from retinue.domain.chat import Attachment
from retinue.domain.config.team import MailKind
from retinue.domain.delegation import check_delegation
from retinue.domain.mail import check_mail
from retinue.domain.org import Ruling
from retinue.domain.routing import route
from retinue.domain.values import OPERATOR, Value
from retinue.endpoints.refusals import documented, require_unicode
from retinue.endpoints.running import Running
from retinue.operations.acts import Act, RemoteAct
from retinue.operations.admin import listing, repositories, views
from retinue.operations.admin.doctor import Finding, doctor
from retinue.operations.admin.listing import TicketView, ticket_view
from retinue.operations.admin.metrics import metrics
from retinue.operations.admin.repositories import RepositoryView
from retinue.operations.admin.views import DecisionView, RequestView, TicketDetail, Why
from retinue.operations.intake import card_files, receive, replies
from retinue.operations.repositories import diffs
from retinue.operations.team import versions
from retinue.operations.team.versions import Applied, Version
from retinue.operations.tickets import artifacts, follow_ups, pause, uploads
from retinue.operations.tools import operator
from retinue.room.downloads import served

TOKEN_VARIABLE = "RETINUE_API_TOKEN"


class Text(Value):
    text: str


class Reply(Text):
    files: tuple[Attachment, ...] = Field((), description="What POST /files answered for each.")


class Replied(TicketView):
    said: str
    """What became of the words, and what the Ticket still needs."""


async def _authenticate(
    request: Request, given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]
) -> None:
    if not secrets.compare_digest(given.credentials.encode(), request.app.state.token.encode()):
        raise HTTPException(
            401, f"Wrong token; use {TOKEN_VARIABLE} from the home's .env.", {"WWW-Authenticate": "Bearer"}
        )


router = APIRouter(
    dependencies=[Depends(_authenticate), Depends(require_unicode)],
    responses=documented(400, 401, 403, 404, 409, 411, 413, 422, 503),
)


@router.get("/metrics", response_class=PlainTextResponse)
async def figures(runtime: Running) -> Response:
    """The whole installation's figures, in Prometheus's text format."""
    return Response(await runtime.read(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.post("/tickets")
async def ask(runtime: Running, asked: receive.Ask) -> TicketView:
    return await runtime.write(lambda tx: ticket_view(tx, receive.ask(tx, asked)))


@router.post(
    "/files",
    openapi_extra={
        "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
    },
)
async def upload(runtime: Running, request: Request, name: Annotated[str, Query(max_length=1000)]) -> Attachment:
    """Store the body as a file. Put the answer in the `files` of a new Ticket, a reply or an answer."""
    return await runtime.write(uploads.keep, name, await request.body())


@router.get("/tickets")
async def tickets(
    runtime: Running, limit: Annotated[int, Query(ge=1, le=10_000)] = 1000, open: bool = False
) -> list[TicketView]:
    return await runtime.read(listing.tickets, limit, open)


@router.get("/tickets/{id}")
async def show(runtime: Running, id: str) -> TicketDetail:
    return await runtime.read(views.show, id)


@router.get("/tickets/{id}/why")
async def why(runtime: Running, id: str) -> Why:
    return await runtime.read(views.why, id)


@router.get("/tickets/{id}/diff", response_class=PlainTextResponse)
async def diff(runtime: Running, id: str) -> Response:
    """The Ticket's changes so far, as a patch."""
    return Response(await diffs.diff(runtime, id), media_type="text/plain")


@router.get("/tickets/{id}/files/{file}", response_class=Response, responses={200: {"content": {"*/*": {}}}})
async def download(runtime: Running, id: str, file: str) -> Response:
    """The bytes of one of the Ticket's `artifacts`, by its id."""
    return served(*await runtime.read(artifacts.read, id, file))


@router.get("/repositories")
async def list_repositories(runtime: Running) -> list[RepositoryView]:
    return await runtime.read(repositories.listing)


@router.post("/tickets/{id}/reply")
async def reply(runtime: Running, id: str, body: Reply) -> Replied:
    """Answer a Ticket's question, retry it with instructions, steer it, or wake it."""
    replied = await runtime.write(replies.reply, id, OPERATOR, body.text, files=body.files)
    return Replied(**dict(await runtime.read(ticket_view, replied.ticket)), said=replied.said)


@router.post("/tickets/{id}/stop", status_code=202)
async def stop(runtime: Running, id: str) -> TicketView:
    """Stop a Ticket. It is `cancelled` once everything under it has stopped."""
    return await runtime.write(lambda tx: ticket_view(tx, follow_ups.stop(tx, id, OPERATOR)))


@router.get("/inbox")
async def inbox(runtime: Running) -> list[RequestView]:
    return await runtime.read(views.inbox)


@router.post("/requests/{id}/answer")
async def answer(runtime: Running, id: str, body: Reply) -> RequestView:
    return await runtime.write(
        lambda tx: views.request_view(tx, card_files.answer_with_stored(tx, id, OPERATOR, body.text, body.files))
    )


@router.get("/decisions")
async def decisions(
    runtime: Running, limit: Annotated[int, Query(ge=1, le=10_000)] = 50, kind: DecisionKind | None = None
) -> list[DecisionView]:
    return await runtime.read(views.decisions, limit, kind)


@router.post("/pause", status_code=204)
async def pause_work(runtime: Running) -> None:
    await runtime.write(pause.pause)


@router.post("/resume", status_code=204)
async def resume(runtime: Running) -> None:
    await runtime.write(pause.resume)


@router.post("/team/check")
def check(runtime: Running, body: Text) -> Checked:
    return read_team(body.text, runtime.home.preset_ids())


@router.put("/team")
async def apply(runtime: Running, body: Text) -> Applied:
    return await runtime.write(versions.replace, body.text)


@router.get("/team/history")
async def history(runtime: Running, limit: Annotated[int, Query(ge=1, le=1000)] = 20) -> list[Version]:
    return await runtime.read(versions.history, limit)


@router.post("/team/init")
async def init(runtime: Running, template: str) -> Applied:
    return Applied(version=await runtime.write(versions.initialise, template))


@router.post("/team/rollback")
async def rollback(runtime: Running, version: int | None = None) -> Applied:
    """Put an earlier team.yml back in force. Answers with that version."""
    return await runtime.write(versions.rollback, version)


@router.post("/doctor")
async def run_doctor(runtime: Running) -> list[Finding]:
    return await doctor(runtime)


@router.get("/explain/route")
async def explain_route(
    runtime: Running, channel: str, peer: str, sender: str, direct: bool = False, mention: bool = True
) -> Ruling:
    return await runtime.read(lambda tx: route(tx.org, channel, peer, sender, direct=direct, mentioned=mention))


@router.get("/explain/delegate")
async def explain_delegate(runtime: Running, source: Annotated[str, Query(alias="from")], to: str) -> Ruling:
    return await runtime.read(lambda tx: check_delegation(tx.org, source, to))


@router.get("/explain/mail")
async def explain_mail(
    runtime: Running, source: Annotated[str, Query(alias="from")], to: str, kind: MailKind = "note"
) -> Ruling:
    return await runtime.read(lambda tx: check_mail(tx.org, source, to, kind))


def _add_act(act: type[Act] | type[RemoteAct]) -> None:
    async def perform(runtime: Running, body: Any, position: Annotated[str | None, Query(alias="as")] = None) -> Any:
        return await operator.as_operator(runtime, body, position)

    perform.__annotations__["body"] = act
    router.post(f"/org/{act.name}", name=act.name, description=act.__doc__)(perform)


for _act in operator.ALL.values():
    _add_act(_act)
