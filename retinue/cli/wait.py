"""`--wait`: show a Ticket's progress until it ends, and put its Requests to whoever is at the terminal."""

import asyncio
import select
import sys
import termios
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta
from operator import itemgetter

from retinue.adapters import server_file
from retinue.cli import rendering
from retinue.cli.narration import Narration
from retinue.cli.server import all_in_one
from retinue.cli.terminal import warn
from retinue.domain.errors import Refused
from retinue.domain.ticket import ENDED
from retinue.domain.timeline import Event
from retinue.domain.values import OPERATOR
from retinue.operations.admin import views
from retinue.operations.admin.views import RequestView, TicketDetail
from retinue.operations.intake import answers
from retinue.operations.runtime import Runtime

POLL_SECONDS = 0.2

Responder = Callable[[], str | None]
"""Returns the answer that has been typed, if any. Never blocks."""


def keyboard() -> str | None:
    if not select.select([sys.stdin], [], [], 0)[0]:
        return None
    # At the end of input nobody is left to say yes.
    return sys.stdin.readline() or "deny"


async def follow(
    runtime: Runtime, id: str, responder: Responder | None, tell: Callable[[str], None] = warn
) -> TicketDetail:
    """Show a Ticket's progress until it ends, is up for review, or needs a decision that nobody here can type."""
    # Not a place in the timeline, since on PostgreSQL an event may be committed after one that it comes before.
    told = Counter[Event]()
    shown, asking = set(), None
    # With a margin, since a running server may have begun before this command has loaded.
    narration = Narration(id, since=datetime.now(UTC) - timedelta(seconds=10))
    async with AsyncExitStack() as stack:
        serving = bool(runtime.home.settings().database.url_env)
        while True:
            ticket, said = await runtime.read(lambda tx: (views.show(tx, id), narration.news(tx)))
            told += (new := Counter(ticket.timeline) - told)
            events = [
                (each.at, rendering.event(each, ticket.names))
                for each in new.elements()
                if each.kind not in rendering.UNREMARKABLE
            ]
            for _, line in sorted([*events, *said], key=itemgetter(0)):
                tell(line)
            if ticket.state in ENDED or (ticket.pull_request and ticket.waiting_on == "review"):
                return ticket
            # Checked every time, since the server may be another command's and end with it.
            serving = serving or await serve_if_nobody_does(runtime, stack, tell)
            mine = next((request for request in ticket.requests if OPERATOR in request.responders), None)
            for request in ticket.requests:
                if request.id not in shown and not (responder and OPERATOR in request.responders):
                    shown.add(request.id)
                    tell(f"\n{rendering.request(request)}\n")
            if mine and responder:
                asking = await _converse(runtime, mine, asking, responder, tell)
            elif mine and (mine.kind == "decision" or mine.purpose == "repository") and mine.responders == (OPERATOR,):
                return ticket
            await asyncio.sleep(POLL_SECONDS)


async def serve_if_nobody_does(runtime: Runtime, stack: AsyncExitStack, tell: Callable[[str], None]) -> bool:
    if server_file.running(runtime.home) is None:
        with suppress(server_file.AlreadyRunning):
            server, _ = await stack.enter_async_context(all_in_one(runtime, "127.0.0.1", 0, drain=False))
            tell(f"Running Retinue until this ends.{f' Temporal UI: {server.ui}' if server.ui else ''}")
            return True
    return False


async def _converse(
    runtime: Runtime, request: RequestView, asking: str | None, responder: Responder, tell: Callable[[str], None]
) -> str:
    if asking != request.id:
        if sys.stdin.isatty():
            # What was typed before the question appeared is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        tell(f"\n{rendering.request(request, typed_here=True)}")
    if words := (responder() or "").strip():
        try:
            await runtime.write(answers.answer_in_conversation, request.id, OPERATOR, words)
        except Refused as refusal:
            tell(str(refusal))
    return request.id
