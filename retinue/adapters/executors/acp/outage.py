"""Waiting out a provider's fault. One clock serves all of an agent's calls, so its own retries restart nothing."""

import asyncio
import time

from retinue.adapters.backoff import BACKOFF_SECONDS
from retinue.adapters.models import Meter, ModelWait
from retinue.adapters.models.metered import LONG_SECONDS, MAX_OUTAGE_SECONDS
from retinue.domain.errors import Blocked


class Outage:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._not_before = 0.0
        self.end()

    def end(self) -> None:
        self._began: float | None = None
        self._pauses = iter(BACKOFF_SECONDS)
        self._shown: bool | None = None
        self._meter.stalled = False

    async def note(self, cause: str, retry_after: float | None) -> None:
        """Record a failure, delay the next call, and show the wait. Raises `Blocked` once waiting is no use."""
        now = time.monotonic()
        self._began = self._began or now
        waited, pause = now - self._began, retry_after or next(self._pauses, BACKOFF_SECONDS[-1])
        if waited >= MAX_OUTAGE_SECONDS:
            raise Blocked(f"The model has not answered for {MAX_OUTAGE_SECONDS // 60} minutes: {cause}")
        if pause > MAX_OUTAGE_SECONDS:
            raise Blocked(f"The model's provider asks for a wait of {pause / 60:.0f} minutes; retry then. {cause}")
        self._not_before, self._meter.stalled = max(self._not_before, now + pause), True
        if (long := waited + pause >= LONG_SECONDS) != self._shown:
            self._shown = long
            await self._meter.waiting(ModelWait(cause, MAX_OUTAGE_SECONDS - waited, long, pause))

    async def wait(self) -> None:
        while (left := self._not_before - time.monotonic()) > 0:  # noqa: ASYNC110 - another call may put it off further
            await asyncio.sleep(left)

    async def show_if_slow(self, model: str, limit: float) -> None:
        """Tell the meter when a reply is slow. It runs beside a call, and is cancelled when the call ends."""
        await asyncio.sleep(LONG_SECONDS)
        self._meter.stalled = True
        await self._meter.waiting(ModelWait(f"{model} is slow to reply.", limit - LONG_SECONDS, long=True))
