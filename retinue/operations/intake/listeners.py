"""Keeping one listener on each channel, whichever process holds its lease. It never gives up reconnecting."""

import asyncio
import logging
import math
import time
from collections.abc import Collection
from contextlib import suppress

from retinue.adapters.channels.base import Channel, ChannelError
from retinue.adapters.channels.dialect import encodable
from retinue.adapters.channels.wire import together
from retinue.adapters.store import Outage
from retinue.adapters.store.installation import UNRESPONSIVE_AFTER_SECONDS
from retinue.adapters.store.tickets import Superseded
from retinue.domain.chat import Address, Followed, Press, Trigger
from retinue.domain.errors import RetinueError
from retinue.operations.intake import answers, missed_messages, receive
from retinue.operations.messages import results
from retinue.operations.messages.send import deliver_on_socket
from retinue.operations.messages.status_edits import StatusEditor
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions

LEASE_SECONDS = 10
ROUND_SECONDS = 2
FOLLOW_SECONDS = 14 * 24 * 3600
MAX_BACKOFF_SECONDS = 60

logger = logging.getLogger(__name__)


class ChannelInlet:
    def __init__(self, runtime: Runtime, name: str, keeps_seconds: float = math.inf) -> None:
        self._keeps_seconds = keeps_seconds
        self._runtime = runtime
        self._name = name
        self.heard_at = 0.0

    async def receive(self, trigger: Trigger) -> None:
        try:
            await self._runtime.write(receive.receive, _storable(trigger))
        except RetinueError as error:
            # Only pairing can be refused, and one refusal must not hold up every message after it.
            await self.skip(str(error))

    async def press(self, press: Press) -> str:
        try:
            return await self._runtime.write(answers.press, press.but(token=encodable(press.token)))
        except RetinueError as refusal:
            return await self._runtime.read(lambda tx, reason: tx.voice.say(reason), str(refusal))

    async def skip(self, reason: str) -> None:
        logger.warning("Skipped an event on %s: %s", self._name, reason)
        await self._runtime.write(lambda tx: tx.channels.skipped(self._name))

    async def alive(self) -> None:
        if time.monotonic() - self.heard_at > LEASE_SECONDS:
            # The time between two pings of one connection is no gap, unless the process stood still.
            allowed = self._keeps_seconds + (UNRESPONSIVE_AFTER_SECONDS if self.heard_at else 0)
            await self._runtime.write(missed_messages.heard, self._name, allowed)
            self.heard_at = time.monotonic()

    async def cursors(self) -> dict[str, str]:
        return await self._runtime.read(lambda tx: tx.cursors.of(self._name))

    async def remember(self, key: str, value: str | None) -> None:
        await self._runtime.write(lambda tx: tx.cursors.put(self._name, key, value))

    async def followed(self, peer: str = "") -> list[Followed]:
        place = f"{self._name}:{peer}" if peer else self._name
        return await self._runtime.read(lambda tx: tx.tickets.followed_on(place, FOLLOW_SECONDS))

    async def keep(self, data: bytes) -> str:
        return await self._runtime.write(lambda tx: tx.files.keep(data, FOLLOW_SECONDS))

    async def members(self, users: Collection[str]) -> None:
        await self._runtime.write(versions.sync_members, self._name, users)

    async def recall(self, id: str) -> Trigger | None:
        return await self._runtime.read(lambda tx: tx.triggers.get(id))

    async def confirm(self, key: str, message_id: str, failure: ChannelError | None = None) -> None:
        await self._runtime.write(results.confirm, self._name, key, message_id, failure)

    async def reachable(self, address: Address) -> None:
        await self._runtime.write(results.release, address)

    async def moved(self, old: str, new: str) -> None:
        try:
            await self._runtime.write(versions.move_chat, self._name, old, new)
        except RetinueError as error:
            await self.skip(f"The chat {old} is now {new}, and team.yml could not be changed to match. {error}")


def _storable(trigger: Trigger) -> Trigger:
    """The Trigger with its text made valid UTF-8.

    Half an emoji, left by a cut, would fail in the store each time that the platform offered it again.
    """
    return trigger.but(
        **{field: encodable(getattr(trigger, field)) for field in ("text", "quoted", "sender_name")},
        attachments=tuple(file.but(name=encodable(file.name)) for file in trigger.attachments),
    )


async def listen(runtime: Runtime, holder: str) -> None:
    """Listen on each channel whose lease this process holds.

    It rereads retinue.yml, so a channel added by `retinue connect` needs no restart.
    """
    listeners: dict[str, tuple[Channel, asyncio.Task[None]]] = {}
    told: set[str] = set()
    try:
        while True:
            try:
                held = await _held(runtime, holder, told)
                for name in [name for name, (channel, _) in listeners.items() if held.get(name) is not channel]:
                    listeners.pop(name)[1].cancel()
                for name in held.keys() - listeners.keys():
                    listeners[name] = held[name], asyncio.create_task(_serve(runtime, name, held[name]))
            except Exception as error:
                _tell_once(told, f"Channels cannot be checked: {error}")
            await asyncio.sleep(ROUND_SECONDS)
    finally:
        for _, task in listeners.values():
            task.cancel()
        await asyncio.gather(*(task for _, task in listeners.values()), return_exceptions=True)
        await runtime.write(lambda tx: tx.channels.release(holder))


async def _held(runtime: Runtime, holder: str, told: set[str]) -> dict[str, Channel]:
    held = {}
    for name in runtime.home.settings().channels:
        try:
            channel = runtime.channel(name)
        except Exception as error:  # Whatever is wrong with one channel, the others are heard.
            reason = error if isinstance(error, RetinueError) else f"it fails to open ({type(error).__name__})."
            _tell_once(told, f"The channel {name} is off: {reason}")
            await runtime.write(lambda tx, name, reason: tx.channels.off(name, holder, reason), name, str(reason))
            continue
        if await runtime.write(lambda tx, name: tx.channels.hold(name, holder, LEASE_SECONDS), name):
            held[name] = channel
    return held


async def _serve(runtime: Runtime, name: str, channel: Channel) -> None:
    statuses = [StatusEditor(runtime, name, channel).run()] if channel.traits.edits else []
    await together(_keep_listening(runtime, name, channel), *statuses)


async def _keep_listening(runtime: Runtime, name: str, channel: Channel) -> None:
    backoff, keeps = 1, channel.traits.keeps_seconds
    while True:
        # What a platform will not offer again must wait out an outage of the store here.
        inlet = ChannelInlet(runtime if channel.traits.keeps_seconds else runtime.waiting_out_outages(), name, keeps)
        try:
            try:
                sending = [_send(runtime, name, channel, inlet)] if channel.traits.one_socket else []
                await together(channel.listen(inlet), *sending)
                if inlet.heard_at:
                    backoff = 1
                    continue
            except ChannelError as error:
                logger.warning("The channel %s is down: %s", name, error)
                await runtime.write(lambda tx, reason: tx.channels.failed(name, reason), str(error))
        except Exception as error:
            logger.exception("The listener on %s failed", name)
            cause = f"Its listener failed ({type(error).__name__}); Retinue's log has the cause."
            with suppress(Exception):  # The store may be what failed.
                await runtime.write(lambda tx, reason: tx.channels.failed(name, reason), cause)
        backoff = 1 if inlet.heard_at else min(backoff * 2, MAX_BACKOFF_SECONDS)
        await asyncio.sleep(backoff)


async def _send(runtime: Runtime, name: str, channel: Channel, inlet: ChannelInlet) -> None:
    while True:
        await asyncio.sleep(0.2)
        try:
            if inlet.heard_at:
                with suppress(Outage, Superseded):
                    await deliver_on_socket(runtime, name, channel)
        except Exception:
            # Raising would drop the socket, and with it whatever people say meanwhile.
            logger.exception("Sending on %s failed", name)
            await asyncio.sleep(LEASE_SECONDS)


def _tell_once(told: set[str], warning: str) -> None:
    if warning not in told:
        told.add(warning)
        logger.warning(warning)
