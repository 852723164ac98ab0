"""Keeps the list of `syncChat`'s members, who are admitted."""

import asyncio
import logging
import math
import time

from retinue.adapters.channels.base import ChannelError, Inlet
from retinue.adapters.channels.feishu.api import MEMBERS_PER_PAGE, Api

logger = logging.getLogger(__name__)

_FRESH_SECONDS = 300
_SECONDS_PER_CALL = 60 * 60


class Members:
    def __init__(self, api: Api, chat: str | None) -> None:
        self._api, self._chat = api, chat
        self._read_at = -math.inf
        self._pages = 1

    async def keep_reading(self, inlet: Inlet, seconds: float | None) -> None:
        """Reads the list whenever it is due, which a new connection does not bring forward."""
        if self._read_at == -math.inf or not self._chat:
            await self.read(inlet)
        while self._chat:
            await asyncio.sleep(self._read_at + (seconds or self._pages * _SECONDS_PER_CALL) - time.monotonic())
            await self.read(inlet)
        await asyncio.Future()

    async def read(self, inlet: Inlet) -> None:
        try:
            members = await self._api.members(self._chat) if self._chat else []
        except ChannelError as error:
            logger.warning("Could not list the members of %s, so the last list stands. %s", self._chat, error)
        else:
            self._pages = len(members) // MEMBERS_PER_PAGE + 1
            await inlet.members(members)
        self._read_at = time.monotonic()

    async def read_if_stale(self, inlet: Inlet) -> None:
        """Reads the list when someone's rights are about to matter, so that an idle bot need not keep asking."""
        if self._chat and time.monotonic() - self._read_at > _FRESH_SECONDS:
            await self.read(inlet)
