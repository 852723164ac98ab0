"""Stream mode, on the SDK's frames. Its own loop cannot be cancelled and handles messages out of order."""

import asyncio
import json
import logging
from contextlib import suppress
from functools import partial
from typing import Any

from dingtalk_stream import AckMessage, CallbackHandler, CallbackMessage, ChatbotMessage, SystemMessage
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from retinue.adapters.channels import wire
from retinue.adapters.channels.base import Inlet, TryLater
from retinue.adapters.channels.dingtalk import inbound, rendering
from retinue.adapters.channels.dingtalk.client import Client
from retinue.domain.chat import Press, Trigger

_MESSAGES, _PRESSES = ChatbotMessage.TOPIC, CallbackHandler.TOPIC_CARD_CALLBACK

_socket_log = logging.getLogger(f"{__name__}.socket")
_socket_log.setLevel(logging.INFO)  # Below this, the library logs the ticket and each message's reply address.


async def listen(channel: str, client: Client, inlet: Inlet) -> None:
    """Listens on one connection. Returns when DingTalk asks for a new one."""
    url = await client.socket_url(_MESSAGES, _PRESSES)
    try:
        # With a bounded queue, a slow inlet would hold up the pongs too.
        socket = await connect(url, ping_interval=None, close_timeout=1, max_queue=None, logger=_socket_log)
    except (OSError, WebSocketException) as error:
        raise wire.unanswered("DingTalk", error, writes=False, never_sent=True) from None
    try:
        async with socket:
            ping = partial(_ping, socket, client.ping_seconds)
            await wire.together(wire.keep_alive(inlet, client.ping_seconds, ping), _read(channel, socket, inlet))
    except WebSocketException:
        raise TryLater("The connection to DingTalk was lost.") from None


async def _ping(socket: ClientConnection, seconds: float) -> None:
    try:
        async with asyncio.timeout(seconds):
            await (await socket.ping())
    except TimeoutError:
        raise TryLater("DingTalk no longer answers pings.") from None
    except WebSocketException:
        # The reader ends it, once it has handed in what arrived before the close.
        await asyncio.Future()


async def _read(channel: str, socket: ClientConnection, inlet: Inlet) -> None:
    organisation = (await inlet.cursors()).get("organisation")
    while True:
        raw, frame, event = await socket.recv(), None, None
        try:
            frame = CallbackMessage.from_dict(json.loads(raw))
            event = _event(channel, frame, organisation)
        except Exception as error:  # The SDK validates nothing, so a malformed frame can fail in any way.
            await inlet.skip(f"DingTalk sent an event that cannot be read ({type(error).__name__}).")
        if frame is None:
            continue
        if frame.headers.topic == SystemMessage.TOPIC_DISCONNECT:
            return
        response = None
        match event:
            case Trigger():
                await inlet.receive(event)
                if (own := frame.data.get("chatbotCorpId")) and own != organisation:
                    await inlet.remember("organisation", organisation := own)
            case Press():
                response = rendering.tip(await inlet.press(event))
        await _acknowledge(socket, frame, frame.data if frame.headers.topic == "ping" else {"response": response})


def _event(channel: str, frame: CallbackMessage, organisation: str | None) -> Trigger | Press | None:
    if frame.headers.topic == _MESSAGES:
        return inbound.to_trigger(channel, frame.data)
    return inbound.to_press(channel, frame.data, organisation) if frame.headers.topic == _PRESSES else None


async def _acknowledge(socket: ClientConnection, frame: CallbackMessage, data: Any) -> None:
    ack = AckMessage()
    ack.headers.message_id, ack.headers.content_type = frame.headers.message_id, "application/json"
    ack.message, ack.data = "OK", data
    # Messages that arrived before a close are still to be read, and would never come again.
    with suppress(WebSocketException):
        await socket.send(json.dumps(ack.to_dict()))
