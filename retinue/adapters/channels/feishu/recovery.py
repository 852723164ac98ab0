"""Reads history for what events did not bring. Every time here is by the platform's clock.

The cursors are `since`, the first switch-on; `listed`, the last listing of groups; and `group:ID`, `direct:ID` and
`thread:ID`, each the moment before its last complete reading began. `anchor:ID` is the thread of a followed message.

A round reads what has waited longest first, and ends early when its allowance is spent.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import NoReturn

from retinue.adapters.channels.base import ChannelError, Inlet, Rejected, TryLater
from retinue.adapters.channels.feishu.allowance import MOST_SAVED, Allowance
from retinue.adapters.channels.feishu.api import GROUPS_PER_PAGE, Api
from retinue.adapters.channels.feishu.client import Json
from retinue.adapters.channels.feishu.content import MALFORMED, Said
from retinue.adapters.channels.feishu.inbound import Reader
from retinue.adapters.channels.feishu.options import Options

logger = logging.getLogger(__name__)

_OVERLAP_SECONDS = 120  # A message can be listed some time after its date.
_MAX_SEEN = 10_000
_RETRY_SECONDS = 60


async def switch_on(inlet: Inlet, now: float) -> dict[str, str]:
    """Returns the cursors. The very first call sets `since` to now."""
    cursors = await inlet.cursors()
    if "since" not in cursors:
        cursors["since"] = str(int(now))
        await inlet.remember("since", cursors["since"])
    return cursors


async def note_direct_chat(inlet: Inlet, chat: str, now: float) -> None:
    """Remembers a direct chat for recovery, because Feishu lists only groups."""
    cursors = await switch_on(inlet, now)
    if f"direct:{chat}" not in cursors:
        await inlet.remember(f"direct:{chat}", cursors["since"])


class Recovery:
    def __init__(self, options: Options, api: Api, reader: Reader, inlet: Inlet) -> None:
        self._options = options
        self._api = api
        self._reader = reader
        self._inlet = inlet
        self._cursors: dict[str, str] = {}
        self._seen: dict[str, None] = {}
        self._last_errors: dict[str, str] = {}
        self._allowance = Allowance(inlet, api.now, limited=not options.recover_seconds)
        self._failures, self._cut_short = 0, False
        """Of the latest round: how many readings may work if tried again, and whether its allowance ran out."""
        self.caught_up = asyncio.Event()
        """Set once the first round has ended, or has been put off."""

    def saw(self, id: str) -> None:
        """Marks a message as seen. This only saves work: the store decides what is a duplicate."""
        self._seen[id] = None
        if len(self._seen) > _MAX_SEEN:
            del self._seen[next(iter(self._seen))]

    async def run(self) -> NoReturn:
        self._cursors = await switch_on(self._inlet, self._api.now())
        await self._allowance.load()
        # Enough for the chats, where new requests are, and to make a start on the threads.
        rest = self._allowance.seconds_until(min(self._chat_calls(), MOST_SAVED // 2) + 2)
        retry: float = _RETRY_SECONDS
        while True:
            if rest:
                self.caught_up.set()
                await asyncio.sleep(rest)
            await self._round()
            rest = max(self._allowance.seconds_until(), _RETRY_SECONDS)
            if self._failures or self._cut_short:
                calls = self._chat_calls() + len(await self._anchors())
                rest = min(rest, max(retry, self._allowance.seconds_until(calls)))
            retry = 2 * retry if self._failures else _RETRY_SECONDS
            rest = self._options.recover_seconds or rest

    async def _round(self) -> None:
        self._failures, self._cut_short = 0, False
        self._cursors = await switch_on(self._inlet, self._api.now())
        await self._find_chats()
        anchors = await self._anchors()
        for_threads = min(len(anchors), self._allowance.balance // 3)
        for key in self._chats():
            if await self._may_call(leaving=for_threads):
                async with self._isolated(key):
                    await self._read_chat(key)
        await self._read_followed(anchors)

    async def _may_call(self, leaving: int = 0) -> bool:
        """Pays for one reading. Further pages of it hold messages, so an idle bot reads none."""
        if allowed := self._allowance.balance > leaving:
            await self._allowance.spend()
        self._cut_short |= not allowed
        return allowed

    def _chat_calls(self) -> int:
        return 1 + len(self._chats())

    def _chats(self) -> list[str]:
        return sorted((key for key in self._cursors if key.startswith(("direct:", "group:"))), key=self._start)

    async def _anchors(self) -> list[str]:
        addresses = [followed.address for followed in await self._inlet.followed() if followed.address.topic]
        return list(dict.fromkeys(id for address in addresses for id in (address.topic, address.reply_to) if id))

    async def _find_chats(self) -> None:
        since, began = self._cursors["since"], self._api.now()
        listed = self._cursors.get("listed", since)
        for chat in list(self._api.direct_chats.values()):
            await self._add(f"direct:{chat}", since)
        for chat in self._options.chats:
            if self._cursors.keys().isdisjoint({f"direct:{chat}", f"group:{chat}"}) and await self._may_call():
                async with self._isolated(chat):
                    await self._add(f"{'direct' if await self._is_direct(chat) else 'group'}:{chat}", listed)
        async with self._isolated("the list of groups"):
            await self._allowance.spend()
            groups = await self._api.groups()
            await self._allowance.spend(len(groups) // GROUPS_PER_PAGE)
            for chat in groups:
                await self._add(f"group:{chat}", listed)
            await self._keep_only("group", {*groups, *self._options.chats})
            await self._move("listed", str(int(began)))

    async def _is_direct(self, chat: str) -> bool:
        try:
            return await self._api.is_direct(chat)
        except Rejected:
            return False  # Naming a group has to work for an app that may not ask about chats.

    async def _read_chat(self, key: str) -> None:
        kind, _, chat = key.partition(":")
        start, began, failures = self._start(key), self._api.now(), self._failures
        async for item in self._api.chat_since(chat, start):
            await self._hand_in(item, direct=kind == "direct", with_thread_since=start)
        # A thread that nobody follows can be found again only through its first message.
        if self._failures == failures:
            await self._move(key, str(int(began)))

    async def _read_followed(self, anchors: list[str]) -> None:
        await self._keep_only("anchor", set(anchors))
        threads = {self._cursors[key] for anchor in anchors if (key := f"anchor:{anchor}") in self._cursors}
        for_reading = self._allowance.balance // 2
        for anchor in [id for id in anchors if f"anchor:{id}" not in self._cursors]:
            if await self._may_call(leaving=min(len(threads), for_reading)):
                async with self._isolated(anchor):
                    match await self._api.message(anchor):
                        case [{"thread_id": str(thread)}, *_] if thread:
                            await self._move(f"anchor:{anchor}", thread)
                            threads.add(thread)
        for thread in sorted(threads, key=lambda thread: (self._start(f"thread:{thread}"), thread)):
            key, began = f"thread:{thread}", self._api.now()
            if await self._may_call():
                async with self._isolated(key):
                    await self._read_thread(thread, self._start(key), direct=False)
                    await self._move(key, str(int(began)))
        await self._keep_only("thread", threads)

    async def _read_thread(self, thread: str, start: int, direct: bool) -> None:
        items = []
        async for item in self._api.newest_first("thread", thread):
            with contextlib.suppress(*MALFORMED):
                if int(item["create_time"]) < start * 1000:
                    break
            items.append(item)
        for item in reversed(items):
            await self._hand_in(item, direct)

    async def _hand_in(self, item: Json, direct: bool, with_thread_since: int | None = None) -> None:
        id = str(item.get("message_id"))
        if id in self._seen:
            return
        me, failures = await self._api.me(), self._failures
        try:
            said = Said.from_item(item, me)
        except MALFORMED as error:
            await self._inlet.skip(f"Feishu listed a message that cannot be read ({type(error).__name__}).")
        else:
            if trigger := await self._reader.trigger(said, direct):
                await self._inlet.receive(trigger)
            # Whatever was added to a missed message was missed too, and no Ticket follows its thread yet.
            if said.thread and with_thread_since is not None:
                async with self._isolated(f"thread:{said.thread}"):
                    await self._read_thread(said.thread, with_thread_since, direct)
        if self._failures == failures:
            self.saw(id)
        else:
            self._seen.pop(id, None)  # Its own thread lists it too, and so has marked it.

    def _start(self, key: str) -> int:
        since = int(self._cursors["since"])
        return max(since, int(self._cursors.get(key, since)) - _OVERLAP_SECONDS)

    async def _add(self, key: str, cursor: str) -> None:
        if key not in self._cursors:
            await self._move(key, cursor)

    async def _move(self, key: str, cursor: str) -> None:
        if self._cursors.get(key) != cursor:
            await self._inlet.remember(key, cursor)
            self._cursors[key] = cursor

    async def _keep_only(self, kind: str, ids: set[str]) -> None:
        for key in list(self._cursors):
            if key.startswith(f"{kind}:") and key.partition(":")[2] not in ids:
                await self._inlet.remember(key, None)
                del self._cursors[key]

    @contextlib.asynccontextmanager
    async def _isolated(self, what: str) -> AsyncIterator[None]:
        """Logs a failure to read `what` and carries on. Its cursor stays for the next round."""
        try:
            yield
        except ChannelError as error:
            if self._last_errors.get(what) != str(error):
                logger.warning("Could not look for missed messages in %s. %s", what, error)
            self._last_errors[what] = str(error)
            if isinstance(error, TryLater):
                self._failures += 1
                await asyncio.sleep(error.seconds or 0)
        else:
            self._last_errors.pop(what, None)
