"""The bot's WebSocket. Every command is answered by a response, and events come in between."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn
from uuid import uuid4

from pydantic import AliasPath, BaseModel, Field, ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from retinue.adapters.channels.base import ChannelError, OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.wire import too_fast, unanswered
from retinue.domain.values import clip

RECEIPT_SECONDS = 10

_BUSY, _TOO_FAST, _SIGNED_OUT = -1, (45009, 846607), 846609

# At DEBUG the library logs each frame, and the first holds the secret.
_socket_log = logging.getLogger(f"{__name__}.socket")
_socket_log.setLevel(logging.INFO)


class Frame(BaseModel):
    cmd: str = ""
    """The command's name. Empty in a response."""
    req_id: str = Field("", validation_alias=AliasPath("headers", "req_id"))
    eventtype: str = Field("", validation_alias=AliasPath("body", "event", "eventtype"))
    body: Any = None
    errcode: int | None = None
    errmsg: str = ""


class Refusal(Rejected):
    def __init__(self, response: Frame) -> None:
        super().__init__(f"WeCom refused with error {response.errcode} ({clip(response.errmsg, 200)}).")
        self.code = response.errcode


class Connection:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._awaited: dict[str, asyncio.Future[Frame | None]] = {}
        self._ended = asyncio.Event()
        self._reason = "WeCom closed the connection."

    async def call(
        self, command: str, body: Mapping[str, Any] | None = None, *, writes: bool = False, answers: str = ""
    ) -> Any:
        """Sends a command, waits for its response, and returns that one's body.

        `answers` is the request id of the event that this responds to.
        """
        if self._ended.is_set():
            raise TryLater(self._reason)
        id = answers or f"{command}_{uuid4().hex}"
        frame = {"cmd": command, "headers": {"req_id": id}, **({"body": body} if body else {})}
        self._awaited[id] = awaited = asyncio.get_running_loop().create_future()
        response = None
        try:
            with suppress(TimeoutError, ConnectionClosed):
                async with asyncio.timeout(RECEIPT_SECONDS):
                    await self._socket.send(json.dumps(frame))
                    response = await awaited
        finally:
            del self._awaited[id]
        if response is None:
            reason = self._reason if self._ended.is_set() else "WeCom does not answer. Check the network."
            raise (OutcomeUnknown if writes else TryLater)(reason)
        if response.errcode:
            raise _failure(response)
        return response.body

    async def read(self, take: Callable[[Frame], None]) -> None:
        """Reads frames until the connection ends.

        It waits only on the socket, so that a slow store cannot delay a response.
        """
        try:
            with suppress(ConnectionClosed):
                async for data in self._socket:
                    frame = _frame(data)
                    if frame.eventtype == "disconnected_event":
                        self._reason = "Another program connected as this bot. Stop it, or give each its own bot."
                        return
                    if frame.cmd or frame.errcode is None:
                        take(frame)
                    elif (awaited := self._awaited.get(frame.req_id)) and not awaited.done():
                        awaited.set_result(frame)
        finally:
            self._ended.set()
            for awaited in self._awaited.values():
                if not awaited.done():
                    awaited.set_result(None)

    async def ended(self) -> NoReturn:
        await self._ended.wait()
        raise TryLater(self._reason)


@asynccontextmanager
async def connected(url: str, take: Callable[[Frame], None]) -> AsyncIterator[Connection]:
    """Opens the WebSocket. `take` is given every frame that is not a response."""
    try:
        # WeCom has a ping command of its own.
        socket = await connect(url, ping_interval=None, close_timeout=1, logger=_socket_log)
    except (OSError, ValueError, WebSocketException) as error:
        raise unanswered("WeCom", error, writes=False, never_sent=True) from None
    connection = Connection(socket)
    reading = asyncio.create_task(connection.read(take))
    try:
        yield connection
    finally:
        reading.cancel()
        await socket.close()


def _frame(data: str | bytes) -> Frame:
    """Parses a frame. A malformed one comes out empty, and the listener counts it."""
    try:
        return Frame.model_validate_json(data)
    except ValidationError:
        return Frame()


def _failure(response: Frame) -> ChannelError:
    if response.errcode in _TOO_FAST:
        return too_fast("WeCom")
    if response.errcode in (_BUSY, _SIGNED_OUT):
        return TryLater(f"WeCom cannot take this now (error {response.errcode}).")
    return Refusal(response)
