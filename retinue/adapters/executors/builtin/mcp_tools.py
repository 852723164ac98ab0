"""The tools of a preset's MCP servers. One that may write runs once for each approval."""

import hashlib
import json
import re
from contextlib import AsyncExitStack
from typing import Any

from mcp import types
from pydantic_ai import CallDeferred, RunContext, Tool

from retinue.adapters.executors.base import Turn
from retinue.adapters.executors.builtin.mcp_client import Connection
from retinue.adapters.executors.builtin.once import storable
from retinue.domain.errors import Blocked

MAX_SHOWN = 8000
TOO_LONG = f"REFUSED: A person must read this call to approve it, so it may have {MAX_SHOWN:,} characters at most."
UNANSWERED = (
    "The server failed during this call, which was not made again. It may have taken effect in part or in full. "
    "Look at the current state before you repeat it."
)


async def mcp_tools(turn: Turn, stack: AsyncExitStack) -> list[Tool[None]]:
    """Connect to the preset's servers and return their tools, which work until `stack` is closed."""
    connections = [await stack.enter_async_context(Connection(turn.home, turn.preset, n)) for n in turn.preset.mcp]
    tools = (_tool(turn, connection, tool) for connection in connections for tool in connection.tools)
    return list({tool.name: tool for tool in tools}.values())


def _tool(turn: Turn, connection: Connection, tool: types.Tool) -> Tool[None]:
    guarded = connection.needs_approval(tool)

    async def call(context: RunContext[None], /, **arguments: Any) -> Any:
        id = context.tool_call_id or ""
        if guarded:
            if len(shown := _shown(connection, tool.name, arguments)) > MAX_SHOWN:
                return TOO_LONG
            if not await turn.permit(id, shown):
                raise CallDeferred
        try:
            result = await connection.call(tool.name, arguments)
        except Blocked:
            if guarded:
                await turn.journal.record(id, storable(UNANSWERED))
            raise
        await turn.journal.record(id, storable(result))
        return result

    name = _name(connection.name, connection.clean(tool.name))
    description, schema = _cleaned(connection, [tool.description, tool.input_schema])
    return Tool.from_schema(call, name, description, schema, takes_ctx=True, sequential=guarded)


def _name(server: str, tool: str) -> str:
    """The name that the model sees, with a prefix that no other tool has. Providers take only short, plain names."""
    name = f"mcp_{server}_{tool}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
    return name if plain == name else f"{plain[:57]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _shown(connection: Connection, tool: str, arguments: dict[str, Any]) -> str:
    """The text of the approval: everything that it covers. JSON shows where each value starts and ends."""
    where = connection.server.url or connection.server.run
    shown = {"server": connection.name, "at": where, "tool": connection.clean(tool), "arguments": arguments}
    return "\n".join(f"{key}: {json.dumps(value, ensure_ascii=False, sort_keys=True)}" for key, value in shown.items())


def _cleaned(connection: Connection, value: Any) -> Any:
    match value:
        case str():
            return connection.clean(value)
        case list():
            return [_cleaned(connection, each) for each in value]
        case dict():
            return {connection.clean(key): _cleaned(connection, each) for key, each in value.items()}
    return value
