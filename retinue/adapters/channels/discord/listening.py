"""Passes presses and messages to the inlet: first the missed messages, then the live ones.

An id begins with its time on Discord's clock, so one cursor serves every chat. `since` is the first switch-on, and up
to `read` everything has been handed in. Discord lists no direct chats to a bot, so each has a `direct:ID`.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from discord.utils import time_snowflake

from retinue.adapters.channels.base import ChannelError, Inlet, Rejected, TryLater
from retinue.adapters.channels.discord.api import PAGE, Api
from retinue.adapters.channels.discord.gateway import Gateway
from retinue.adapters.channels.discord.inbound import DIRECT_CHAT, MALFORMED, display_name, mentioning, to_trigger
from retinue.adapters.channels.discord.rendering import render
from retinue.adapters.channels.wire import together
from retinue.domain.chat import Block, Message, Press
from retinue.domain.values import clip

logger = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_SECONDS = 60

_OVERLAP = 60_000 << 22  # A minute's ids: events from different chats come in no fixed order.
_DEFER_SECONDS = 1  # Of the three that Discord allows for answering a press.
_BUTTON, _ANSWER, _ANSWER_LATER, _PRIVATE = 3, 4, 5, 1 << 6


class Listener:
    def __init__(self, name: str, api: Api, inlet: Inlet) -> None:
        self._name, self._api, self._inlet = name, api, inlet
        self._gateway = Gateway(api, inlet)
        self._cursors: dict[str, str] = {}
        self._behind = False

    async def run(self) -> None:
        self._cursors = await self._inlet.cursors()
        if "since" not in self._cursors:
            now = datetime.fromtimestamp((await self._api.http()).now, UTC)
            await self._remember("since", str(time_snowflake(now)))
        await together(self._gateway.run(), self._take_messages(), self._take_presses())

    async def _take_messages(self) -> None:
        await self._gateway.up.wait()
        while True:
            await self._catch_up()
            retry_at = time.monotonic() + RETRY_SECONDS
            while True:
                try:
                    async with asyncio.timeout(retry_at - time.monotonic() if self._behind else None):
                        message = await self._gateway.messages.get()
                except TimeoutError:
                    break
                await self._advance(await self._hand_in(message))

    async def _hand_in(self, message: Any) -> int:
        """Passes one message to the inlet. Returns its id, or 0 if it was skipped."""
        try:
            id, chat = int(message["id"]), await _retry_once(partial(self._api.chat, message["channel_id"]))
            if role := await _retry_once(partial(self._api.own_role, chat, message.get("mention_roles", []))):
                message = mentioning(message, self._api.me, instead_of=role)
            trigger = to_trigger(self._name, self._api.me["id"], chat, message)
        except (*MALFORMED, Rejected) as error:
            await self._inlet.skip(f"Discord sent an event that cannot be read ({type(error).__name__}).")
            return 0
        except TryLater:
            if message["channel_id"] not in self._api.chats:
                # It may be a new direct chat, which history would otherwise pass by.
                await self._remember(f"direct:{message['channel_id']}", "known")
            raise
        if chat["type"] == DIRECT_CHAT:
            await self._remember(f"direct:{chat['id']}", "known")
        if trigger:
            await self._inlet.receive(trigger)
        return id

    async def _catch_up(self) -> None:
        """Reads missed messages from history.

        A chat that cannot be read now holds the cursor back, but does not delay the others.
        """
        after = max(int(self._cursors["since"]), int(self._cursors.get("read", 0)) - _OVERLAP)
        began = time_snowflake(datetime.fromtimestamp((await self._api.http()).now, UTC))
        self._behind = False
        chats = [key.removeprefix("direct:") for key in self._cursors if key.startswith("direct:")]
        for server in await self._try_read(partial(self._api.get, "/users/@me/guilds")) or ():
            get = partial(self._api.get, guild_id=server["id"])
            channels = await self._try_read(partial(get, "/guilds/{guild_id}/channels")) or []
            active = await self._try_read(partial(get, "/guilds/{guild_id}/threads/active")) or {"threads": []}
            listed = [*channels, *active["threads"]]
            self._api.chats |= {chat["id"]: chat for chat in listed}
            chats += [chat["id"] for chat in listed if int(chat.get("last_message_id") or 0) > after]
        # A thread that has been archived meanwhile is in no list.
        chats += [followed.address.topic for followed in await self._inlet.followed() if followed.address.topic]
        for chat in dict.fromkeys(chats):
            await self._read(chat, after)
        await self._advance(began)

    async def _read(self, chat: str, after: int) -> None:
        while page := await self._try_read(partial(self._api.history, chat, after=after)):
            for message in page:
                await self._hand_in(message)
            if len(page) < PAGE:
                return
            after = int(page[-1]["id"])

    async def _try_read(self, call: Callable[[], Awaitable[T]]) -> T | None:
        try:
            return await _retry_once(call)
        except Rejected:
            return None  # Most servers have channels that are closed to the bot.
        except ChannelError as error:
            logger.warning("Could not look for missed messages everywhere, and will try again. %s", error)
            self._behind = True
            return None

    async def _advance(self, id: int) -> None:
        if not self._behind and id > int(self._cursors.get("read", 0)):
            await self._remember("read", str(id))

    async def _remember(self, key: str, value: str) -> None:
        if self._cursors.get(key) != value:
            await self._inlet.remember(key, value)
            self._cursors[key] = value

    async def _take_presses(self) -> None:
        async with asyncio.TaskGroup() as presses:
            while True:
                presses.create_task(self._press(await self._gateway.presses.get()))

    async def _press(self, event: Any) -> None:
        try:
            if event["type"] != _BUTTON:
                return
            user = event.get("member", event)["user"]
            press = Press(
                sender=f"{self._name}:{user['id']}", sender_name=display_name(user), token=event["data"]["custom_id"]
            )
            write = partial(
                self._api.write, webhook_id=event["id"], webhook_token=event["token"], app=event["application_id"]
            )
        except MALFORMED as error:
            await self._inlet.skip(f"Discord sent a press that cannot be read ({type(error).__name__}).")
            return
        answer = partial(write, "POST", "/interactions/{webhook_id}/{webhook_token}/callback")
        stored = asyncio.create_task(self._inlet.press(press))
        in_time, _ = await asyncio.wait([stored], timeout=_DEFER_SECONDS)
        # The press counts even if it is by now too old to answer.
        if not in_time:
            with suppress(ChannelError):
                await answer({"type": _ANSWER_LATER, "data": {"flags": _PRIVATE}})
        notice = render(Message(blocks=(Block(kind="text", text=clip(await stored, 900)),)))
        with suppress(ChannelError):
            if in_time:
                await answer({"type": _ANSWER, "data": notice | {"flags": notice["flags"] | _PRIVATE}})
            else:
                await write("PATCH", "/webhooks/{app}/{webhook_token}/messages/@original", notice)


async def _retry_once(call: Callable[[], Awaitable[T]]) -> T:
    """Makes the call, and tries once more after a short rate limit."""
    try:
        return await call()
    except TryLater as limit:
        if not limit.seconds or limit.seconds > RETRY_SECONDS:
            raise
        await asyncio.sleep(limit.seconds)
    return await call()
