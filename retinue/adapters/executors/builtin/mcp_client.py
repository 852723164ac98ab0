"""A connection to one of a preset's MCP servers. Secrets are redacted here from whatever the server says."""

import asyncio
import json
import logging
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

from fastmcp.client.transports import StreamableHttpTransport
from fastmcp.exceptions import McpError, ToolError
from mcp import types
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import BinaryContent

from retinue.adapters.config import Home, Preset
from retinue.adapters.executors.builtin.mcp_command import Command
from retinue.adapters.secrets import redact
from retinue.domain.config.section import did_you_mean, quoted
from retinue.domain.errors import Blocked
from retinue.domain.values import clip_middle

MAX_RESULT = 50_000
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")

# These log what a server sends, word for word.
for _name in "fastmcp", "client", "mcp.client", "mcp.shared":
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Connection:
    """An open MCP server. It raises `Blocked` when the server cannot be reached, dies or hangs."""

    def __init__(self, home: Home, preset: Preset, name: str) -> None:
        self.name, self.server = name, preset.mcp[name]
        self.tools: list[types.Tool] = []
        self._label = f"The MCP server {name} of the preset {preset.id}"
        environment = home.environment()
        # JSON spells some characters in its own ways.
        self._spellings = [environment] + [
            {name: json.dumps(value, ensure_ascii=plain)[1:-1] for name, value in environment.items()}
            for plain in (True, False)
        ]
        self._stack = AsyncExitStack()
        secrets = {variable: home.secret(variable) for variable in self.server.secrets}
        headers = {"Authorization": f"Bearer {secrets[self.server.token_env]}"} if self.server.token_env else {}
        self._transport = (
            StreamableHttpTransport(self.server.url, headers=headers)
            if self.server.url
            else Command(self.server.run, home.path, secrets)
        )
        self._toolset = MCPToolset[None](
            self._transport,
            tool_error_behavior="error",
            init_timeout=self.server.start_seconds + 1,
            read_timeout=max(self.server.start_seconds, self.server.timeout_minutes * 60) + 1,
        )

    async def __aenter__(self) -> Self:
        try:
            await self._open()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            # A server that has died complains again here, and the turn's own outcome matters more.
            with suppress(Exception):
                await asyncio.wait_for(self._stack.aclose(), 5)
        finally:
            await self._transport.close()

    async def _open(self) -> None:
        try:
            async with asyncio.timeout(self.server.start_seconds):
                await self._stack.enter_async_context(self._toolset)
                self.tools = await self._toolset.list_tools()
        except Exception as error:
            raise self._down(error, self.server.start_seconds) from None
        names = [tool.name for tool in self.tools]
        if unknown := next((name for name in self.server.safe if name not in names), None):
            hint = self.clean(did_you_mean(unknown, names))
            raise Blocked(f"{self._label} has no tool {quoted(unknown)}. {hint}Fix its `safe` list.")

    def needs_approval(self, tool: types.Tool) -> bool:
        return not (tool.name in self.server.safe or (tool.annotations and tool.annotations.read_only_hint))

    async def call(self, tool: str, arguments: dict[str, Any]) -> str | list[str | BinaryContent]:
        seconds = self.server.timeout_minutes * 60
        try:
            async with asyncio.timeout(seconds):
                result = await self._toolset.direct_call_tool(tool, arguments)
        except Exception as error:
            lost = isinstance(error, McpError) and error.error.code in (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT)
            if lost or not isinstance(error, ToolError | McpError):
                raise self._down(error, seconds) from None
            result = f"The tool failed, which does not prove that it did nothing: {error}"
        parts = result if isinstance(result, list) and any(isinstance(p, BinaryContent) for p in result) else [result]
        pictures = [part for part in parts if isinstance(part, BinaryContent) and part.media_type in PICTURES]
        text = clip_middle(self.clean("\n".join(map(_text, parts))), MAX_RESULT)
        return [text, *pictures] if pictures else text

    def clean(self, text: str) -> str:
        for spelling in self._spellings:
            text = redact(text, spelling, self.server.secrets)
        return text

    def _down(self, error: BaseException, seconds: float) -> Blocked:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = f"no answer in {seconds:g} s" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
        if isinstance(self._transport, Command):
            fix = f"check its `run` and `env`.\n{self._transport.stderr_tail.decode(errors='replace')}"
        else:
            fix = f"check that {self.server.url} is up, and takes the token."
        return Blocked(clip_middle(self.clean(f"{self._label} failed ({cause}); {fix}").strip(), 1500))


def _text(part: Any) -> str:
    if isinstance(part, BinaryContent):
        return f"[{part.media_type}{'' if part.media_type in PICTURES else ', left out'}]"
    return part if isinstance(part, str) else json.dumps(part, ensure_ascii=False)
