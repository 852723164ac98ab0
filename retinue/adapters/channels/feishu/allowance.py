"""How many calls recovery may make, since an organisation's apps share a monthly quota.

It earns one every half hour and may save up. With those for tokens and members, that is under 3,000 in 31 days. The
balance is stored, so neither reconnecting nor restarting adds to it.
"""

import math
from collections.abc import Callable

from retinue.adapters.channels.base import Inlet

SECONDS_PER_CALL = 30 * 60
MOST_SAVED = 300
_CURSOR = "allowance"


class Allowance:
    def __init__(self, inlet: Inlet, now: Callable[[], float], limited: bool) -> None:
        self._inlet, self._now, self._limited = inlet, now, limited
        self._full_at = 0.0

    async def load(self) -> None:
        if self._limited:
            stored = float((await self._inlet.cursors()).get(_CURSOR, 0))
            self._full_at = min(stored, self._now() + MOST_SAVED * SECONDS_PER_CALL)

    def seconds_until(self, calls: int = MOST_SAVED) -> float:
        """How long until so many calls are saved up, or as many as can be."""
        return max(0, self._full_at - self._now() - max(0, MOST_SAVED - calls) * SECONDS_PER_CALL)

    @property
    def balance(self) -> int:
        return MOST_SAVED - math.ceil(self.seconds_until() / SECONDS_PER_CALL)

    async def spend(self, calls: int = 1) -> None:
        if self._limited and calls:
            self._full_at = max(self._full_at, self._now()) + calls * SECONDS_PER_CALL
            await self._inlet.remember(_CURSOR, str(int(self._full_at)))
