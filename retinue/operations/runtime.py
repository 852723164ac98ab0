"""What one process holds, and how it runs an operation: store, acknowledge, signal."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from copy import copy
from typing import Any, Concatenate, ParamSpec, TypeVar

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
OUTAGE_LOG_SECONDS = 60

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Operation = Callable[Concatenate[Transaction, Arguments], Result]

logger = logging.getLogger(__name__)


class _OutageLog:
    """Logs the cause of an outage, which each waiting step meets again every second."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    def add(self, outage: Outage) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + OUTAGE_LOG_SECONDS
            logger.warning("%s", outage)


class Runtime:
    def __init__(self, home: Home, *, service: bool = False) -> None:
        """A `service` logs every outage, since its callers are not told the cause. A command shows its own error."""
        home.seed()
        self.home = home
        self.store = Store(home)
        self.temporal = Temporal(home)
        self._channels: dict[str, tuple[ChannelSettings, Channel]] = {}
        self._outage_wait = 0
        self._service, self._outages = service, _OutageLog()
        # Threads of their own: writers waiting their turn would otherwise leave none for anything else.
        self._readers = ThreadPoolExecutor(READERS, "read")
        self._writers = ThreadPoolExecutor(WRITERS[self.store.engine.name], "write")
        self._writes: dict[Future[Any], asyncio.Future[Any]] = {}
        """The writes that have not ended, each with what its caller awaits."""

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

        return await self._retrying(lambda: asyncio.wrap_future(self._readers.submit(copy_context().run, run)))

    async def write(
        self, operation: Operation[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Store an operation's changes, then signal. It may run again, so it must do nothing else that counts."""

        def run(tx: Transaction) -> tuple[Result, list[tuple[WorkflowRef, Signal]]]:
            return operation(tx, *args, **kwargs), list(tx.wakes.to_signal.values())

        result, wakes = await self._retrying(lambda: self._start_write(run))
        await self.temporal.wake(wakes)
        return result

    def _start_write(self, operation: Callable[[Transaction], Result]) -> asyncio.Future[Result]:
        """A write that has begun goes on when its caller is cancelled. Later ones wait, or it could overwrite them."""
        abandoned = [write for write, awaited in self._writes.copy().items() if awaited.cancelled()]

        def change() -> Result:
            wait(abandoned)
            return self.store.change(operation)

        write = self._writers.submit(copy_context().run, change)
        awaited = self._writes[write] = asyncio.wrap_future(write)
        write.add_done_callback(self._writes.pop)
        return awaited

    async def _retrying(self, start: Callable[[], asyncio.Future[Result]]) -> Result:
        deadline = time.monotonic() + self._outage_wait
        while True:
            try:
                return await start()
            except Outage as outage:
                if self._service or self._outage_wait:
                    self._outages.add(outage)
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
