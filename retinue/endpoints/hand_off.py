"""The MCP tools with which someone's own coding agent hands Retinue a job. They answer no approval or decision."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.errors import RetinueError
from retinue.domain.ticket import ENDED
from retinue.domain.values import OPERATOR, clip_middle
from retinue.operations.admin import views
from retinue.operations.intake import receive, replies
from retinue.operations.repositories import diffs
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions
from retinue.operations.tickets import follow_ups

T = TypeVar("T")

LONGEST_PATCH = 60_000
_POLL_SECONDS = 0.25
_READS = ToolAnnotations(read_only_hint=True)
_INSTRUCTIONS = (
    "Retinue does a job in its own sandbox, checks it, and delivers a branch or pull request. Hand one over with `ask`,"
    " then call `follow` until it has ended. If it lists `requests`, tell your user: only they can approve or decide."
)


def server(runtime: Runtime, is_down: Callable[[], bool]) -> MCPServer:
    tools = MCPServer("retinue", instructions=_INSTRUCTIONS, log_level="WARNING")

    def told(ticket: views.TicketDetail) -> str:
        down = is_down() and ticket.state not in ENDED
        note = "\nRetinue is not running. This is stored, and goes on once your user runs `retinue up`." if down else ""
        return ticket.model_dump_json(exclude={"timeline"}, exclude_none=True) + note

    @tools.tool(structured_output=False)
    async def ask(job: receive.Ask) -> str:
        """Open a Ticket. It sees only what is committed in the repository, and nothing of your conversation."""
        await _refusing(runtime.write(versions.adopt_own_file))
        ticket = await _refusing(runtime.write(receive.ask, job))
        return told(await runtime.read(views.show, ticket.id))

    @tools.tool(structured_output=False, annotations=_READS)
    async def follow(id: str, seconds: Annotated[float, Field(ge=0, le=600)] = 45) -> str:
        """Wait up to `seconds` for a Ticket to end or to need a person. Gives its state, outcome, result and proof."""
        deadline = time.monotonic() + seconds
        while True:
            ticket = await _refusing(runtime.read(views.show, id))
            resting = ticket.state in ENDED or ticket.requests or ticket.waiting_on == "review"
            if resting or is_down() or time.monotonic() >= deadline:
                return told(ticket)
            await asyncio.sleep(_POLL_SECONDS)

    @tools.tool(structured_output=False, annotations=_READS)
    async def diff(id: str) -> str:
        """A Ticket's changes so far, as a patch. The middle of a long one is left out; `retinue diff ID` has it all."""
        patch = (await _refusing(diffs.diff(runtime, id))).decode(errors="replace")
        return clip_middle(patch, LONGEST_PATCH) or f"{id} has changed no files."

    @tools.tool(structured_output=False)
    async def reply(id: str, text: str) -> str:
        """Answer a Ticket's question, steer it, or wake it with a follow-up once it has ended."""
        return await _refusing(runtime.write(_reply, id, text))

    @tools.tool(structured_output=False)
    async def stop(id: str) -> str:
        """Stop a Ticket and everything under it."""
        await _refusing(runtime.write(follow_ups.stop, id, OPERATOR))
        return told(await runtime.read(views.show, id))

    return tools


def _reply(tx: Transaction, id: str, text: str) -> str:
    goes = replies.destination(tx, tx.tickets.get(id), OPERATOR)
    if goes.request and goes.use in ("retry", "choose"):
        raise RetinueError(
            f"Only a person can decide this, in the team room or with `retinue answer {goes.request.id}`."
        )
    return replies.reply(tx, id, OPERATOR, text).said


async def _refusing(operation: Awaitable[T]) -> T:
    """The SDK shows the caller the cause of its own kind of error only."""
    try:
        return await operation
    except RetinueError as error:
        raise ToolError(str(error)) from None
