"""Retinue's side of the channel interface, in memory: an inlet, and the loops that listen and deliver."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection
from typing import TypeVar

from retinue.adapters.channels.base import Channel, ChannelError, TryLater
from retinue.adapters.channels.splitting import split
from retinue.domain.chat import Address, Attachment, Block, Button, Followed, Message, Press, Trigger

T = TypeVar("T")

PATIENCE = 60

served: list[tuple[Channel, "MemoryInlet", asyncio.AbstractEventLoop]] = []
"""The listeners that are running. A driver whose platform has only webhooks hands them its events, as the API would."""


class MemoryInlet:
    """Like the store, it keeps the first Trigger of each id and outlives any one channel."""

    def __init__(self) -> None:
        self.handed: list[Trigger] = []
        """With every repetition."""
        self.presses: list[Press] = []
        self.skipped: list[str] = []
        self.pulses = 0
        self.stored: dict[str, str] = {}
        self.files: dict[str, bytes] = {}
        self.rosters: list[set[str]] = []
        self.confirmed: list[tuple[str, str, ChannelError | None]] = []
        self.reached: list[str] = []
        self.moves: list[tuple[str, str]] = []

    @property
    def triggers(self) -> list[Trigger]:
        first: dict[str, Trigger] = {}
        for trigger in self.handed:
            first.setdefault(trigger.id, trigger)
        return list(first.values())

    @property
    def texts(self) -> list[str]:
        return [trigger.text for trigger in self.triggers]

    async def hears(self, text: str) -> Trigger:
        return await until(lambda: next((each for each in self.triggers if each.text == text), None), repr(text))

    async def receive(self, trigger: Trigger) -> None:
        self.handed.append(trigger)

    async def press(self, press: Press) -> str:
        self.presses.append(press)
        return "Noted."

    async def skip(self, reason: str) -> None:
        self.skipped.append(reason)

    async def alive(self) -> None:
        self.pulses += 1

    async def cursors(self) -> dict[str, str]:
        return dict(self.stored)

    async def remember(self, key: str, value: str | None) -> None:
        if value is None:
            self.stored.pop(key, None)
        else:
            self.stored[key] = value

    async def followed(self, peer: str = "") -> list[Followed]:
        return [Followed(address=trigger.address) for trigger in self.triggers if trigger.addressed]

    async def keep(self, data: bytes) -> str:
        self.files[handle := f"kept:{len(self.files)}"] = data
        return handle

    async def bytes_of(self, channel: Channel, attachment: Attachment) -> bytes:
        return self.files.get(attachment.handle) or await channel.fetch(attachment)

    async def members(self, users: Collection[str]) -> None:
        self.rosters.append(set(users))

    async def recall(self, id: str) -> Trigger | None:
        return next((trigger for trigger in self.handed if trigger.id == id), None)

    async def confirm(self, key: str, message_id: str, failure: ChannelError | None = None) -> None:
        self.confirmed.append((key, message_id, failure))

    async def reachable(self, address: Address) -> None:
        self.reached.append(address.thread)

    async def moved(self, old: str, new: str) -> None:
        self.moves.append((old, new))


async def until(condition: Callable[[], T | None], what: str) -> T:
    for _ in range(PATIENCE * 100):
        if result := condition():
            return result
        await asyncio.sleep(0.01)
    raise AssertionError(f"Waited {PATIENCE} s for {what}.")


@contextlib.asynccontextmanager
async def listening(channel: Channel, inlet: MemoryInlet) -> AsyncIterator[asyncio.Task[None]]:
    """Enters once the channel is up."""
    pulses = inlet.pulses
    task = asyncio.create_task(channel.listen(inlet))
    served.append(entry := (channel, inlet, asyncio.get_running_loop()))
    try:
        await until(lambda: inlet.pulses > pulses or task.done(), "the channel to come up")
        if inlet.pulses == pulses:
            await task
        yield task
    finally:
        served.remove(entry)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def deliver(channel: Channel, address: Address, message: Message, key: str = "key") -> None:
    """Sends every part, waiting out rate limits."""
    for index, part in enumerate(split(message, channel.fits)):
        while True:
            try:
                await channel.send(address, part, f"{key}:{index}")
                break
            except TryLater as limit:
                await asyncio.sleep(limit.seconds or 0.1)


def message(*labels: str, **blocks: str) -> Message:
    return Message(
        blocks=tuple(Block(kind=kind, text=text) for kind, text in blocks.items()),
        buttons=tuple(Button(label=label, token=label.lower()) for label in labels),
    )
