"""Polls every repository in turn, and keeps proving that GitHub answers."""

import asyncio
import logging
import time

from retinue.adapters.channels.base import ChannelError, Inlet
from retinue.adapters.channels.github.client import Client
from retinue.adapters.channels.github.errors import RateLimited, Unauthorized
from retinue.adapters.channels.github.inbound import Reader
from retinue.adapters.channels.github.polling import Poller, stamp

logger = logging.getLogger(__name__)

PULSE_SECONDS = 25
"""How long a quiet channel goes between two answers from GitHub."""


class Listener:
    def __init__(self, client: Client, inlet: Inlet) -> None:
        self._client = client
        self._options = client.options
        self._inlet = inlet
        self._pollers = {peer: Poller(Reader(client, peer), inlet) for peer in self._options.repositories}
        self._limited_until: dict[str, float] = {}
        self._failures: dict[str, ChannelError] = {}

    async def run(self) -> None:
        tasks = [asyncio.create_task(self._poll()), asyncio.create_task(self._keep_alive())]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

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
            await asyncio.sleep(max(self._options.poll_seconds, (await self._client.wire()).poll_seconds))

    async def _switch_on(self) -> None:
        """Sets each new repository's start to now, by GitHub's clock, and forgets those no longer configured."""
        await self._client.ping()
        now, cursors = stamp(await self._client.now()), await self._inlet.cursors()
        for key in list(cursors):
            if key.partition(" ")[0] not in self._pollers:
                await self._inlet.remember(key, None)
        for peer in self._pollers:
            if f"{peer} start" not in cursors:
                await self._inlet.remember(f"{peer} start", now)

    async def _visit(self, peer: str) -> None:
        # A token has one rate limit, and an App has one for each account that installed it.
        limit = peer.partition("/")[0].lower() if self._options.app_id else ""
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
