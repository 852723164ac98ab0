"""Opening the agent's session: the one it had if it can, else a new one."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse

from retinue.adapters.config.agents import Agent
from retinue.adapters.executors.acp.connection import Connection, Declined, Fault

PROTOCOL = 1
# Without forms, an agent's own questions to its user are dropped.
CAPABILITIES: dict[str, Any] = {"elicitation": {"form": {}}}


@dataclass(frozen=True)
class Session:
    id: str
    resumed: bool
    sees_pictures: bool


def last_session(messages: Sequence[ModelMessage]) -> dict[str, str]:
    """The agent's last session. Empty if another executor has worked since."""
    for message in reversed(messages):
        if (session := (message.metadata or {}).get("acp")) or isinstance(message, ModelResponse):
            return session or {}
    return {}


async def open_session(
    connection: Connection, agent: Agent, earlier: str | None, cwd: str, server: dict[str, Any]
) -> Session:
    try:
        async with asyncio.timeout(agent.start_minutes * 60):
            return await _open(connection, earlier, {"cwd": cwd, "mcpServers": [server]})
    except TimeoutError:
        raise Fault(
            f"did not open a session within {agent.start_minutes * 60:g} s: check that its command speaks the Agent "
            f"Client Protocol.{connection.printed}"
        ) from None


async def _open(connection: Connection, earlier: str | None, place: dict[str, Any]) -> Session:
    hello = await connection.request("initialize", protocolVersion=PROTOCOL, clientCapabilities=CAPABILITIES)

    def can(*path: str) -> bool:
        value: Any = hello
        for key in ("agentCapabilities", *path):
            value = value.get(key) if isinstance(value, dict) else None
        return value not in (None, False)

    if hello.get("protocolVersion") != PROTOCOL:
        raise Fault(f"does not speak version {PROTOCOL} of the Agent Client Protocol.")
    if not can("mcpCapabilities", "http"):
        raise Fault("cannot use MCP over HTTP, which the team tools need.")
    sees = can("promptCapabilities", "image")
    for method, offered in ("resume", can("sessionCapabilities", "resume")), ("load", can("loadSession")):
        if earlier and offered:
            with suppress(Declined):
                await connection.request(f"session/{method}", sessionId=earlier, **place)
                return Session(earlier, resumed=True, sees_pictures=sees)
    if not isinstance(id := (await connection.request("session/new", **place)).get("sessionId"), str):
        raise Fault("opened a session without an id.")
    return Session(id, resumed=False, sees_pictures=sees)
