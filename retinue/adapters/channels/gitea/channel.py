"""The Gitea channel, which is also a forge."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, ClassVar

from retinue.adapters.channels.base import ChannelError, Inlet, Rejected, Traits
from retinue.adapters.channels.forge.channel import ForgeChannel
from retinue.adapters.channels.forge.inbound import Reader
from retinue.adapters.channels.forge.options import QUESTIONS
from retinue.adapters.channels.forge.polling import Poller
from retinue.adapters.channels.gitea.client import GiteaClient
from retinue.adapters.channels.gitea.options import GiteaOptions
from retinue.adapters.channels.gitea.repository import GiteaRepository
from retinue.adapters.channels.wire import UPLOAD_SECONDS, json_object, require_signature
from retinue.domain.artifact import Artifact
from retinue.domain.chat import Address, Block, Message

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

    def takes(self, file: Artifact) -> bool:
        """Each site has its own limits on size and type, and refuses what is outside them."""
        return True

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        """Posts a comment and attaches the file to it. Any earlier try may have ended in between, so it looks first."""
        repository, _ = self._conversation(address)
        named = Message(blocks=(Block(kind="text", text=file.label),), language=self._language)
        id = await self.send(address.outside_review_thread.but(reply_to=None), named, key, in_doubt=True)
        peer, comment = repository.peer, f"/issues/comments/{id.removeprefix('comment:')}"
        if not await self._client.list(peer, f"{comment}/assets"):
            form = {"params": {"name": file.name}, "files": {"attachment": (file.name, data)}}
            try:
                await self._client.request("POST", peer, f"{comment}/assets", None, timeout=UPLOAD_SECONDS, **form)
            except Rejected:
                with suppress(ChannelError):
                    await self._client.request("DELETE", peer, comment)
                raise
        return id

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
