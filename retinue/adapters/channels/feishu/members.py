"""Keeps the list of `syncChat`'s members, who are admitted."""

import logging
import math
import time

from retinue.adapters.channels.base import ChannelError, Inlet
from retinue.adapters.channels.feishu.api import MEMBERS_PER_PAGE, Api

logger = logging.getLogger(__name__)

_FRESH_SECONDS = 300


class Members:
    def __init__(self, api: Api, chat: str | None) -> None:
        self._api, self._chat = api, chat
        self._read_at = -math.inf
        self.pages = 1
        """How many calls a reading takes."""

    async def read(self, inlet: Inlet) -> None:
        try:
            members = await self._api.members(self._chat) if self._chat else []
        except ChannelError as error:
            logger.warning("Could not list the members of %s, so the last list stands. %s", self._chat, error)
        else:
            self.pages = len(members) // MEMBERS_PER_PAGE + 1
            await inlet.members(members)
        self._read_at = time.monotonic()

    async def read_if_stale(self, inlet: Inlet) -> None:
        """Reads the list when someone's rights are about to matter, so that an idle bot need not keep asking."""
        if self._chat and time.monotonic() - self._read_at > _FRESH_SECONDS:
            await self.read(inlet)
