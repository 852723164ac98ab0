"""The long connection: receives frames, acknowledges them, and pings to detect a dead connection."""

import asyncio
import base64
import contextlib
import json
import logging
import ssl
from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from retinue.adapters.channels.base import Inlet, TryLater
from retinue.adapters.channels.feishu import sdk
from retinue.adapters.channels.feishu.client import Json

_MAX_FRAME = 8 * 2**20
_MAX_UNFINISHED = 100
_CLOSED = "Feishu closed the long connection."

_wire = logging.getLogger(f"{__name__}.wire")
_wire.setLevel(logging.INFO)  # Below this, the library logs the address with its ticket.


class Delivery(NamedTuple):
    payload: bytes
    frame: Any
    """The event's last frame, which is sent back as the acknowledgement."""


class Connection:
    def __init__(self, socket: ClientConnection, service: int, inlet: Inlet) -> None:
        self._socket = socket
        self._service = service
        self._inlet = inlet
        self._unanswered = 0
        self._parts: dict[str, dict[int, bytes]] = {}

    async def keep_alive(self, seconds: float) -> None:
        while self._unanswered < 2:
            self._unanswered += 1
            await self._send(sdk.ping_frame(self._service))
            await asyncio.sleep(seconds)
        raise TryLater("Feishu has stopped answering on the long connection.")

    async def receive(self) -> Delivery:
        while True:
            try:
                data = await self._socket.recv(decode=False)
            except ConnectionClosed:
                raise TryLater(_CLOSED) from None
            try:
                frame = sdk.Frame.FromString(data)
                headers = {header.key: header.value for header in frame.headers}
                payload = self._join(headers, frame.payload) if frame.method == sdk.FrameType.DATA.value else None
            except (sdk.DecodeError, KeyError, ValueError):
                await self._inlet.skip("Feishu sent a frame that cannot be read.")
                continue
            if payload is not None:
                return Delivery(payload, frame)
            if headers.get("type") == "pong":
                self._unanswered = 0
                await self._inlet.alive()

    async def acknowledge(self, delivery: Delivery, answer: Json) -> None:
        data = {"data": base64.b64encode(json.dumps(answer).encode()).decode()} if answer else {}
        await self._respond(delivery.frame, {"code": 200, **data})

    async def request_redelivery(self, delivery: Delivery) -> None:
        await self._respond(delivery.frame, {"code": 500})

    def _join(self, headers: dict[str, str], part: bytes) -> bytes | None:
        """Joins the parts of a large event. None until every part has come."""
        id, count = headers["message_id"], int(headers["sum"])
        parts = self._parts.setdefault(id, {})
        parts[int(headers["seq"])] = part
        if len(parts) >= count:
            return b"".join(part for _, part in sorted(self._parts.pop(id).items()))
        if len(self._parts) > _MAX_UNFINISHED:
            del self._parts[next(iter(self._parts))]
        return None

    async def _respond(self, frame: Any, response: Json) -> None:
        frame.payload = json.dumps(response).encode()
        await self._send(frame)

    async def _send(self, frame: Any) -> None:
        try:
            await self._socket.send(frame.SerializePartialToString())
        except ConnectionClosed:
            raise TryLater(_CLOSED) from None


@contextlib.asynccontextmanager
async def connected(url: str, inlet: Inlet) -> AsyncIterator[Connection]:
    """Opens the long connection. No error quotes the URL, which is a secret."""
    tls = await asyncio.to_thread(ssl.create_default_context) if url.startswith("wss:") else None
    try:
        service = int(parse_qs(urlsplit(url).query)["service_id"][0])
        socket = await connect(url, ssl=tls, ping_interval=None, close_timeout=1, max_size=_MAX_FRAME, logger=_wire)
    except InvalidStatus as error:
        reason = ", ".join(error.response.headers.get_all("handshake-msg")) or f"HTTP {error.response.status_code}"
        raise TryLater(f"Feishu refused the long connection ({reason}).") from None
    except (OSError, EOFError, WebSocketException, ImportError, KeyError, ValueError) as error:
        raise TryLater(
            f"Could not open Feishu's long connection ({type(error).__name__}). Check the network and any proxy."
        ) from None
    try:
        yield Connection(socket, service, inlet)
    finally:
        await socket.close()
