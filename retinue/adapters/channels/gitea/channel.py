"""The Gitea channel, which is also a forge."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from retinue.adapters.channels.base import ChannelError, Inlet, Traits
from retinue.adapters.channels.forge.channel import ForgeChannel
from retinue.adapters.channels.forge.inbound import Reader
from retinue.adapters.channels.forge.options import QUESTIONS
from retinue.adapters.channels.forge.polling import Poller
from retinue.adapters.channels.gitea.client import GiteaClient
from retinue.adapters.channels.gitea.options import GiteaOptions
from retinue.adapters.channels.gitea.repository import GiteaRepository
from retinue.adapters.channels.wire import json_object, require_signature

logger = logging.getLogger(__name__)

_GUIDE = """\
1. Give Retinue an account of its own on your Gitea or Forgejo, with write access to each repository.
2. As that account, create a token under Settings > Applications, for all repositories, with
   issue and repository: Read and Write; user: Read."""


class Gitea(ForgeChannel):
    traits: ClassVar[Traits] = Traits(
        direct_chats=False,
        deduplicates=True,
        edit_seconds=10,
        buttons=False,
        guide=_GUIDE,
        questions={"baseUrl": "The site's address (such as https://git.example.com)", **QUESTIONS},
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        client = GiteaClient(GiteaOptions.read(name, options, secret))
        super().__init__(client, [GiteaRepository(client, peer) for peer in client.options.repositories])
        self._polling = asyncio.Lock()

    async def _take(self, secret: str, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        """Polls the event's repository at once. The payload is not read further: a review's has no id or comments."""
        require_signature(headers, "X-Gitea-Signature", secret, body)
        match json_object(body):
            case {"repository": {"full_name": str(name)}} if peer := self._options.peer(name):
                async with self._polling:
                    await self._poll(peer, inlet)

    async def _poll(self, peer: str, inlet: Inlet) -> None:
        if f"{peer} start" in (cursors := await inlet.cursors()):
            try:
                await self._client.ping()  # For Gitea's time, by which the cursor moves.
                await Poller(Reader(self._repositories[peer]), inlet).poll(cursors)
            except ChannelError as error:
                logger.info("An event in %s is left for the next poll. %s", peer, error)
