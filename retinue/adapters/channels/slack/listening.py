"""One Socket Mode connection. Envelopes are taken in order, and acknowledged once the inlet has returned."""

import asyncio
import contextlib
import logging

import aiohttp

from retinue.adapters.channels import wire
from retinue.adapters.channels.aiohttp_proxy import way_to
from retinue.adapters.channels.base import ChannelError, Inlet, Rejected, TryLater
from retinue.adapters.channels.slack.api import TIMEOUT, Api, Json
from retinue.adapters.channels.slack.inbound import Reader
from retinue.adapters.channels.slack.recovery import Recovery
from retinue.adapters.channels.slack.rendering import escape
from retinue.domain.chat import Press

logger = logging.getLogger(__name__)


async def listen(channel: str, api: Api, inlet: Inlet, ping_seconds: float) -> None:
    """Listens on one connection. Returns when Slack asks for a new one, as it does every few hours."""
    await api.sign_in()
    url, reader = await api.socket_address(), Reader(channel, api, inlet)
    recovery = await Recovery.begin(api, reader, inlet)
    connector, proxy = way_to(api.base)
    async with aiohttp.ClientSession(connector=connector, timeout=TIMEOUT) as session:
        try:
            socket = await session.ws_connect(url, autoping=False, heartbeat=ping_seconds, proxy=proxy)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise wire.unanswered("Slack", error, writes=False, never_sent=True) from None
        try:
            await _Connection(channel, api, inlet, reader, recovery, socket).run()
        finally:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(socket.close(), 1)


class _Connection:
    def __init__(
        self,
        channel: str,
        api: Api,
        inlet: Inlet,
        reader: Reader,
        recovery: Recovery,
        socket: aiohttp.ClientWebSocketResponse,
    ) -> None:
        self._channel = channel
        self._api = api
        self._inlet = inlet
        self._reader = reader
        self._recovery = recovery
        self._socket = socket
        self._frames: asyncio.Queue[tuple[aiohttp.WSMessage | None, float]] = asyncio.Queue()

    async def run(self) -> None:
        await wire.together(self._receive(), self._work(), self._recovery.run())

    async def _receive(self) -> None:
        """Queues the frames and answers pings. It runs apart from `_work`, so that slow work delays no pong."""
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            async for frame in self._socket:
                if frame.type == aiohttp.WSMsgType.ERROR:
                    break
                if frame.type == aiohttp.WSMsgType.PING:
                    await self._socket.pong(frame.data)
                self._frames.put_nowait((frame, self._api.now()))
        self._frames.put_nowait((None, 0))
        await asyncio.Future()

    async def _work(self) -> None:
        while True:
            frame, moment = await self._frames.get()
            if frame is None:
                raise TryLater("Slack closed the connection, or stopped answering pings.")
            if frame.type == aiohttp.WSMsgType.TEXT:
                match wire.json_object(frame.data):
                    case {"type": "hello"}:
                        pass
                    case {"type": "disconnect", "reason": "link_disabled"}:
                        raise Rejected("Socket Mode is off. Turn it on in the app's settings.")
                    case {"type": "disconnect", "reason": "warning" | "refresh_requested"}:
                        return
                    case {"type": "disconnect"}:
                        raise TryLater("Slack ended the connection. Check that nothing else uses this app.")
                    case {"envelope_id": str()} as envelope:
                        await self._take(envelope)
                    case _:
                        await self._inlet.skip("Slack sent a frame that cannot be read.")
            await self._recovery.heard(moment)
            await self._inlet.alive()

    async def _take(self, envelope: Json) -> None:
        notice = None
        match envelope.get("payload"):
            case {"event": {"type": "message", "channel": str(chat), "channel_type": str(kind)} as message}:
                await self._recovery.catch_up(chat, kind == "im")
                await self._reader.hand_in(message, chat, kind == "im")
            case {
                "type": "block_actions",
                "user": {"id": str(user)},
                "channel": {"id": str(chat)},
                "actions": [{"value": str(token)}],
                "message": dict(card),
            }:
                name = await self._reader.name(user, fetch=True)
                words = await self._inlet.press(Press(sender=f"{self._channel}:{user}", sender_name=name, token=token))
                thread = card.get("thread_ts") if card.get("thread_ts") != card.get("ts") else None
                notice = {"channel": chat, "user": user, "thread_ts": thread, "text": escape(words)}
            case {"event": {"type": str(kind)}} if kind != "message":
                pass  # Such as app_mention, which repeats a message.
            case _:
                await self._inlet.skip("Slack sent an event that cannot be read.")
        # If the socket has gone, Slack sends the event again, and the end of the frames says the rest.
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            await self._socket.send_json({"envelope_id": envelope["envelope_id"]})
        if notice:
            try:
                await self._api.call("chat.postEphemeral", **notice)
            except ChannelError as error:
                logger.info("Could not answer a press. %s", error)
