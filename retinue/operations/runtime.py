"""What one process holds, and how it runs an operation: store, acknowledge, signal."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from copy import copy
from typing import Concatenate, ParamSpec, TypeVar

from retinue.adapters.channels import open_channel
from retinue.adapters.channels.base import Channel, Rejected
from retinue.adapters.channels.room import Room
from retinue.adapters.config import ChannelSettings, Home
from retinue.adapters.store import Outage, Store, Transaction
from retinue.adapters.store.database import READERS, WRITERS
from retinue.adapters.temporal.client import Temporal
from retinue.domain.chat import ROOM
from retinue.domain.signals import Signal, WorkflowRef

OUTAGE_WAIT_SECONDS = 600

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Operation = Callable[Concatenate[Transaction, Arguments], Result]


class Runtime:
    def __init__(self, home: Home) -> None:
        home.seed()
        self.home = home
        self.store = Store(home)
        self.temporal = Temporal(home)
        self._channels: dict[str, tuple[ChannelSettings, Channel]] = {}
        self._outage_wait = 0
        # Threads of their own: writers waiting their turn would otherwise leave none for anything else.
        self._readers = ThreadPoolExecutor(READERS, "read")
        self._writers = ThreadPoolExecutor(WRITERS[self.store.engine.name], "write")

    def waiting_out_outages(self) -> "Runtime":
        """A copy of this Runtime that waits out a database outage, so that a running command is not cut off."""
        runtime = copy(self)
        runtime._outage_wait = OUTAGE_WAIT_SECONDS
        return runtime

    async def read(
        self, operation: Operation[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        def run() -> Result:
            with self.store.read() as tx:
                return operation(tx, *args, **kwargs)

        return await self._in_thread(self._readers, run)

    async def write(
        self, operation: Operation[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Store an operation's changes, then signal. It may run twice, so it must do nothing else that counts."""

        def run(tx: Transaction) -> tuple[Result, list[tuple[WorkflowRef, Signal]]]:
            return operation(tx, *args, **kwargs), list(tx.wakes.to_signal.values())

        result, wakes = await self._in_thread(self._writers, lambda: self.store.change(run))
        await self.temporal.wake(wakes)
        return result

    async def _in_thread(self, threads: ThreadPoolExecutor, transaction: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + self._outage_wait
        while True:
            try:
                return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, transaction)
            except Outage as outage:
                if not outage.undone or time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(1)

    def channel(self, name: str) -> Channel:
        if name == ROOM:
            return Room(name, {}, self.home.secret)
        settings = self.home.settings().channels.get(name)
        if settings is None:
            raise Rejected(f"retinue.yml has no channel named {name}; add it with `retinue connect`.")
        if name not in self._channels or self._channels[name][0] != settings:
            self._channels[name] = settings, open_channel(name, settings.provider, settings.options, self.home.secret)
        return self._channels[name][1]

    async def close(self) -> None:
        for _, channel in self._channels.values():
            await channel.close()
        self.store.engine.dispose()
