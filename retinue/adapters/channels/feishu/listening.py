"""Passes events to the inlet, by long connection or by webhook.

It also recovers missed messages and syncs the list of members.
"""

import asyncio
import contextlib
import json
import logging
from collections.abc import Mapping
from typing import NamedTuple

from retinue.adapters.channels.base import ChannelError, Inlet, Rejected
from retinue.adapters.channels.feishu import webhooks
from retinue.adapters.channels.feishu.api import Api, NoBot
from retinue.adapters.channels.feishu.client import Json
from retinue.adapters.channels.feishu.connection import Connection, Delivery, connected
from retinue.adapters.channels.feishu.content import MALFORMED, Said
from retinue.adapters.channels.feishu.inbound import Reader
from retinue.adapters.channels.feishu.members import Members
from retinue.adapters.channels.feishu.options import Options
from retinue.adapters.channels.feishu.recovery import Recovery, note_direct_chat, switch_on
from retinue.adapters.channels.wire import keep_alive, together
from retinue.domain.chat import Press
from retinue.domain.values import clip

logger = logging.getLogger(__name__)

_HEAD_START_SECONDS = 10
_MAX_NOTICE = 200


class _Heard(NamedTuple):
    said: Said
    direct: bool


_Event = _Heard | Press | None


class Listener:
    def __init__(self, name: str, options: Options, api: Api) -> None:
        self._name = name
        self._options = options
        self._api = api
        self._reader = Reader(name, api)
        self._members = Members(api, options.sync_chat)

    async def listen(self, inlet: Inlet) -> None:
        """The long connection needs no bot: the console wants it open before the version that adds one is published."""
        recovery = Recovery(self._options, self._api, self._reader, inlet)
        if self._options.webhook:
            with contextlib.suppress(NoBot):
                await self._api.me()  # Checks the credentials, and sets the clock.
            await switch_on(inlet, self._api.now())
            await together(
                keep_alive(inlet, self._options.ping_seconds),
                recovery.run(),
                self._members.keep_reading(inlet, self._options.sync_seconds),
            )
        else:
            await self._stay_connected(inlet, recovery)

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> Json:
        if not (keys := self._options.webhook):
            raise Rejected("This channel takes pushed events only with `webhook: true` in retinue.yml.")
        if (challenge := webhooks.challenge(keys, body)) is not None:
            return {"challenge": challenge}
        pushed = webhooks.verify(keys, headers, body)
        await self._api.me()  # Also sets the clock.
        webhooks.check_age(pushed, self._api.now())
        return await self._hand_in(await self._read(pushed.payload, inlet), inlet)

    async def _stay_connected(self, inlet: Inlet, recovery: Recovery) -> None:
        messages: asyncio.Queue[tuple[Delivery, _Event]] = asyncio.Queue()
        others: asyncio.Queue[tuple[Delivery, _Event]] = asyncio.Queue()  # A press has three seconds, so never waits.

        async def sort(connection: Connection) -> None:
            while True:
                delivery = await connection.receive()
                event = await self._read(delivery.payload, inlet)
                (messages if isinstance(event, _Heard) else others).put_nowait((delivery, event))

        async def take_messages(connection: Connection) -> None:
            # A follow-up must not overtake a request that is still to be recovered.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_HEAD_START_SECONDS):  # `wait_for` can swallow a cancellation.
                    await recovery.caught_up.wait()
            await take(connection, messages)

        async def take(connection: Connection, queue: asyncio.Queue[tuple[Delivery, _Event]]) -> None:
            while True:
                delivery, event = await queue.get()
                try:
                    answer = await self._hand_in(event, inlet)
                except ChannelError as error:
                    logger.warning(
                        "A message on %s could not be read now; Feishu will send it again. %s", self._name, error
                    )
                    await connection.request_redelivery(delivery)
                    continue
                if isinstance(event, _Heard):
                    recovery.saw(event.said.id)
                await connection.acknowledge(delivery, answer)

        endpoint = await self._api.endpoint()  # Checks the credentials, and sets the clock.
        await switch_on(inlet, self._api.now())
        async with connected(endpoint.url, inlet) as connection:
            await together(
                connection.keep_alive(min(self._options.ping_seconds, endpoint.ping_seconds or float("inf"))),
                sort(connection),
                take_messages(connection),
                take(connection, others),
                recovery.run(),
                self._members.keep_reading(inlet, self._options.sync_seconds),
            )

    async def _read(self, payload: bytes, inlet: Inlet) -> _Event:
        me = await self._api.me()
        try:
            envelope = json.loads(payload)
            event = envelope["event"]
            match envelope.get("header", {}).get("event_type"):
                case "im.message.receive_v1":
                    return _Heard(Said.from_event(event, me), direct=event["message"]["chat_type"] == "p2p")
                case "card.action.trigger":
                    sender = f"{self._name}:{event['operator']['open_id']}"
                    return Press(sender=sender, token=event["action"]["value"]["token"])
        except MALFORMED as error:
            await inlet.skip(f"Feishu sent an event that cannot be read ({type(error).__name__}).")
        return None

    async def _hand_in(self, event: _Event, inlet: Inlet) -> Json:
        """Passes an event to the inlet, and returns the answer for Feishu."""
        if event:
            await self._members.read_if_stale(inlet)
        match event:
            case Press():
                if notice := await inlet.press(event):
                    return {"toast": {"type": "info", "content": clip(notice, _MAX_NOTICE)}}
            case _Heard(said, direct):
                if direct:
                    await note_direct_chat(inlet, said.chat, self._api.now())
                if trigger := await self._reader.trigger(said, direct):
                    await inlet.receive(trigger)
        return {}
