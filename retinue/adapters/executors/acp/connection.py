"""JSON-RPC with the agent. The protocol's SDK skips garbage and swallows exceptions, where a turn must end."""

import asyncio
import itertools
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from retinue.adapters.models.replies import encodable
from retinue.adapters.sandbox.client import Process
from retinue.domain.values import clip

MAX_LINE = 16 * 2**20
MAX_OUTPUT = 256 * 2**20
MAX_STRAY_LINES = 20

Handler = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any] | None]]
"""Takes a method and its parameters. No result means that the method is unknown."""


class Fault(Exception):
    """What the agent did wrong, in words that follow its name."""


class Declined(Fault):
    """The agent answered a request with an error."""


class Connection:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._stray: list[str] = []
        self.heard = time.monotonic()

    async def request(self, method: str, **params: Any) -> dict[str, Any]:
        id = next(self._ids)
        self._waiting[id] = asyncio.get_running_loop().create_future()
        self._send(id=id, method=method, params=params)
        reply = await self._waiting[id]
        if "error" in reply:
            raise Declined(f"refused {method}: {clip(json.dumps(reply['error'], ensure_ascii=False), 600)}")
        return reply["result"] if isinstance(reply.get("result"), dict) else {}

    def notify(self, method: str, **params: Any) -> None:
        self._send(method=method, params=params)

    @property
    def printed(self) -> str:
        """A sentence that quotes the first line that was not protocol, to end an error with.

        Empty if there was none.
        """
        return f" It printed what is not the Agent Client Protocol: {self._stray[0]!r}" if self._stray else ""

    async def listen(self, handle: Handler) -> NoReturn:
        """Handles the agent's messages one at a time, so that a reply never overtakes the updates before it."""
        rest, total = b"", 0
        while data := await self._process.stream.read():
            *lines, rest = (rest + data).split(b"\n")
            total += len(data)
            if total > MAX_OUTPUT or len(rest) > MAX_LINE:
                raise Fault(f"printed without end.{self.printed}")
            for line in filter(bytes.strip, lines):
                await self._hear(line, handle)
                await asyncio.sleep(0)  # Or a flood would starve the worker's heartbeats.
        if self._process.stream.flooded:
            raise Fault(f"printed without end.{self.printed}")
        try:
            ended = await self._process.finished()
        except OSError as error:
            raise Fault(
                f"could not be started ({error.strerror}): install it in a folder on the PATH, or fix its command."
            ) from None
        raise Fault(f"exited with {ended.exit_code} before it had finished.{self.printed} {ended.stderr[-1000:]}")

    async def _hear(self, line: bytes, handle: Handler) -> None:
        try:
            message = encodable(json.loads(line.decode(errors="replace")))
        except (ValueError, RecursionError):
            message = None
        match message:
            case {"method": str(method)} if isinstance(params := message.get("params") or {}, dict):
                result = await handle(method, params)
                if "id" in message and result is None:
                    self._send(id=message["id"], error={"code": -32601, "message": "Method not found"})
                elif "id" in message:
                    self._send(id=message["id"], result=result)
            case {"id": int(id)} if id in self._waiting:
                if not (reply := self._waiting.pop(id)).cancelled():
                    reply.set_result(message)
            case _:
                self._stray.append(clip(line[:800].decode(errors="replace"), 200))
                if len(self._stray) > MAX_STRAY_LINES:
                    raise Fault(f"cannot be understood.{self.printed}")
                return
        self.heard = time.monotonic()

    def _send(self, **message: Any) -> None:
        self._process.stream.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
