"""The GitHub channel, which is also a forge."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from retinue.adapters.channels.base import Created, Inlet, Traits
from retinue.adapters.channels.forge.channel import ForgeChannel
from retinue.adapters.channels.forge.options import QUESTIONS
from retinue.adapters.channels.github import webhooks
from retinue.adapters.channels.github.client import GitHubClient
from retinue.adapters.channels.github.options import GitHubOptions
from retinue.adapters.channels.github.repository import GitHubRepository
from retinue.adapters.channels.wire import require_signature

_GUIDE = """\
1. Give Retinue a GitHub account of its own, with the Write role on each repository.
2. As that account, create a token under Settings > Developer settings > Personal access tokens:
   a classic one, with the repo scope. A fine-grained one works only if the account
   owns the repositories, or is a member of their organisation.
To have a GitHub App created instead, add --create."""


class GitHub(ForgeChannel):
    traits: ClassVar[Traits] = Traits(
        direct_chats=False, deduplicates=True, guide=_GUIDE, questions=QUESTIONS, edit_seconds=30, buttons=False
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        client = GitHubClient(GitHubOptions.read(name, options, secret))
        super().__init__(client, [GitHubRepository(client, peer) for peer in client.options.repositories])

    @staticmethod
    async def create(name: str, options: Mapping[str, Any], tell: Callable[[str], None]) -> Created:
        from retinue.adapters.channels.github.creation import create

        return await create(name, options, tell)

    async def _take(self, secret: str, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        require_signature(headers, "X-Hub-Signature-256", secret, body)
        await webhooks.take(self._client, self._repositories, headers.get("x-github-event", ""), body, inlet)
