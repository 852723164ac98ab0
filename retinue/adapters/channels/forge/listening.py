"""Polls every repository in turn, and keeps proving that the forge answers."""

import asyncio
import logging
import time
from collections.abc import Iterable

from retinue.adapters.channels.base import ChannelError, Inlet
from retinue.adapters.channels.forge.client import Client, stamp
from retinue.adapters.channels.forge.errors import RateLimited, Unauthorized
from retinue.adapters.channels.forge.inbound import Reader
from retinue.adapters.channels.forge.polling import Poller
from retinue.adapters.channels.forge.repository import Repository
from retinue.adapters.channels.wire import together

logger = logging.getLogger(__name__)

PULSE_SECONDS = 25
"""How long a quiet channel goes between two answers from the forge."""


class Listener:
    def __init__(self, client: Client, repositories: Iterable[Repository], inlet: Inlet) -> None:
        self._client = client
        self._inlet = inlet
        self._pollers = {each.peer: Poller(Reader(each), inlet) for each in repositories}
        self._limited_until: dict[str, float] = {}
        self._failures: dict[str, ChannelError] = {}

    async def run(self) -> None:
        await together(self._poll(), self._keep_alive())

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(PULSE_SECONDS)
            await self._client.ping()
            await self._inlet.alive()

    async def _poll(self) -> None:
        await self._switch_on()
        while True:
            for peer in self._pollers:
                await self._visit(peer)
            if len(self._failures) == len(self._pollers):
                raise next(iter(self._failures.values()))
            await self._inlet.alive()
            await asyncio.sleep(max(self._client.options.poll_seconds, (await self._client.wire()).poll_seconds))

    async def _switch_on(self) -> None:
        """Sets each new repository's start to now, by the forge's clock, and forgets those no longer configured."""
        await self._client.ping()
        now, cursors = stamp(await self._client.now()), await self._inlet.cursors()
        for key in list(cursors):
            if key.partition(" ")[0] not in self._pollers:
                await self._inlet.remember(key, None)
        for peer in self._pollers:
            if f"{peer} start" not in cursors:
                await self._inlet.remember(f"{peer} start", now)

    async def _visit(self, peer: str) -> None:
        limit = self._client.rate_limit_of(peer)
        if time.monotonic() < self._limited_until.get(limit, 0):
            return
        try:
            await self._pollers[peer].poll(await self._inlet.cursors())
        except Unauthorized:
            raise
        except RateLimited as error:
            logger.warning("%s Reading %s resumes in %.0f s.", error, peer, error.seconds)
            self._limited_until[limit] = time.monotonic() + error.seconds
        except ChannelError as error:
            if peer not in self._failures and len(self._pollers) > 1:
                logger.warning("Could not read %s. %s", peer, error)
            self._failures[peer] = error
        else:
            self._failures.pop(peer, None)
