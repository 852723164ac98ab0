"""An MCP server that is a command.

It runs as an action does, but ends with Retinue, unlike with the SDK's transport.
"""

import asyncio
import tempfile
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE
from typing import Unpack

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from fastmcp.client.transports.base import ClientTransport, SessionKwargs, TransportOptions
from mcp import ClientSession
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from retinue.adapters.action_runner import KEPT_BYTES
from retinue.adapters.machine import inherited
from retinue.adapters.sandbox.tether import Tether

MAX_MESSAGE = 32_000_000
# A tether starts its program in a throwaway folder.
IN_FOLDER = ("/bin/sh", "-c", 'cd "$1" && shift && exec "$@"', "sh")


class Command(ClientTransport):
    def __init__(self, run: Sequence[str], folder: Path, secrets: Mapping[str, str]) -> None:
        self._command = [*IN_FOLDER, str(folder), *run]
        self._env = inherited() | dict(secrets)
        self._tether: Tether | None = None
        self.stderr_tail = b""
        """The end of its standard error, which may hold secrets and so goes to no log."""

    @asynccontextmanager
    async def connect_session(
        self, *, transport_options: TransportOptions | None = None, **session_kwargs: Unpack[SessionKwargs]
    ) -> AsyncGenerator[ClientSession]:
        # Each turn has a server of its own, so the lock is shared with nobody.
        with tempfile.NamedTemporaryFile() as lock:
            streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "limit": MAX_MESSAGE}
            self._tether = await Tether.start(
                self._command, lock=Path(lock.name), evict=False, env=self._env, **streams
            )
        process = self._tether.process
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, said = anyio.create_memory_object_stream[SessionMessage]()
        pumps = _read(process.stdout, heard), _write(said, process.stdin), self._listen(process.stderr)
        tasks = [asyncio.create_task(pump) for pump in pumps]
        session_class = (transport_options or TransportOptions()).session_class
        try:
            async with session_class(incoming, outgoing, **session_kwargs) as session:
                yield session
        finally:
            self._tether.cut()
            for task in tasks:
                task.cancel()

    async def close(self) -> None:
        if self._tether:
            # The watcher also waits for any daemon that the server has set free.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._tether.stop(), 5)

    async def _listen(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(65536):
            self.stderr_tail = (self.stderr_tail + data)[-KEPT_BYTES:]


async def _read(stdout: asyncio.StreamReader, heard: ObjectSendStream[SessionMessage | Exception]) -> None:
    async with heard:
        with suppress(ValueError, anyio.BrokenResourceError):
            async for line in stdout:
                # Servers print banners among their messages.
                with suppress(ValueError):
                    await heard.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))


async def _write(said: ObjectReceiveStream[SessionMessage], stdin: asyncio.StreamWriter) -> None:
    async with said:
        with suppress(ConnectionError):
            async for each in said:
                stdin.write(f"{each.message.model_dump_json(by_alias=True, exclude_unset=True)}\n".encode())
                await stdin.drain()
