"""Reads history for what was said while no socket was open. Every time here is by Slack's clock.

The cursors are `first`, the first switch-on, and `heard`, up to which everything has been handed in.
"""

import asyncio
import contextlib
import logging
from collections import defaultdict

from retinue.adapters.channels.base import Inlet, Rejected, TryLater
from retinue.adapters.channels.slack.api import Api, Json
from retinue.adapters.channels.slack.inbound import Reader, thread_of

logger = logging.getLogger(__name__)

_OVERLAP_SECONDS = 120  # An event can come some time after its date.
_STEP_SECONDS = 30
# History lists a thread only by its first message, so it is read from further back to find new replies.
_GROUP_SECONDS, _DIRECT_SECONDS = 24 * 3600, 14 * 24 * 3600


class Recovery:
    """Recovers the messages that were missed before one connection opened."""

    def __init__(self, api: Api, reader: Reader, inlet: Inlet, cursors: dict[str, str]) -> None:
        self._api = api
        self._reader = reader
        self._inlet = inlet
        self._heard = float(cursors.get("heard") or cursors.get("first") or api.now())
        self._oldest = max(float(cursors.get("first", self._heard)), self._heard - _OVERLAP_SECONDS)
        self._complete = "first" not in cursors
        self._done: set[tuple[str, str | None]] = set()
        self._followed: defaultdict[str, set[str | None]] = defaultdict(set)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @classmethod
    async def begin(cls, api: Api, reader: Reader, inlet: Inlet) -> "Recovery":
        recovery = cls(api, reader, inlet, cursors := await inlet.cursors())
        if "first" not in cursors:
            await inlet.remember("first", str(int(recovery._heard)))
        for each in await inlet.followed():
            recovery._followed[each.address.peer].add(thread_of(each.address))
        return recovery

    async def run(self) -> None:
        """Reads every chat's missed messages, then waits until it is cancelled."""
        while not self._complete:
            try:
                kinds = "public_channel,private_channel,mpim,im"
                async for chat in self._api.pages(
                    "users.conversations", "channels", types=kinds, exclude_archived=True
                ):
                    await self._read_chat(chat["id"], bool(chat.get("is_im")))
                self._complete = True
            except (TryLater, Rejected) as error:
                logger.warning("Could not look for missed messages yet. %s", error)
                await asyncio.sleep(getattr(error, "seconds", None) or 60)
        await asyncio.Future()

    async def catch_up(self, chat: str, direct: bool) -> None:
        """Reads this chat's missed messages now, so that a new one neither overtakes them nor waits for other chats."""
        if not self._complete:
            with contextlib.suppress(TryLater):
                await self._read_chat(chat, direct)

    async def heard(self, moment: float) -> None:
        if self._complete and moment - self._heard >= _STEP_SECONDS:
            await self._inlet.remember("heard", str(int(moment)))
            self._heard = moment

    async def _read_chat(self, chat: str, direct: bool) -> None:
        async with self._locks[chat]:
            if (chat, None) in self._done:
                return
            start = self._oldest - (_DIRECT_SECONDS if direct else _GROUP_SECONDS)
            listed = await self._read(chat, None, start, direct)
            threads = [each["ts"] for each in listed if _date(each, "latest_reply") > self._oldest]
            for thread in (*threads, *(self._followed[chat] - {None, *(each.get("ts") for each in listed)})):
                if (chat, thread) not in self._done:
                    await self._read(chat, thread, self._oldest, direct)
                    self._done.add((chat, thread))
            self._done.add((chat, None))

    async def _read(self, chat: str, thread: str | None, start: float, direct: bool) -> list[Json]:
        try:
            messages = sorted([each async for each in self._api.messages(chat, thread, start)], key=_date)
        except Rejected as error:
            logger.warning("Could not look for missed messages in %s. %s", chat, error)
            return []
        for message in messages:
            if _date(message) > self._oldest:
                await self._reader.hand_in(message, chat, direct)
        return messages


def _date(message: Json, field: str = "ts") -> float:
    try:
        return float(message.get(field, 0))
    except (TypeError, ValueError):
        return 0
