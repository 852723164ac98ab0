"""The GitHub channel, which is also a forge."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, ClassVar

from retinue.adapters.channels.base import Inlet, Rejected, Remote, Traits
from retinue.adapters.channels.github import discussion, permissions, proposing, rendering, reviewing, webhooks
from retinue.adapters.channels.github.client import Client
from retinue.adapters.channels.github.errors import Gone, Invalid
from retinue.adapters.channels.github.inbound import inline_id, is_ours
from retinue.adapters.channels.github.listening import Listener
from retinue.adapters.channels.github.options import Options
from retinue.domain.chat import Address, Attachment, Message, Proposal, PullRequest
from retinue.domain.forge import Author

_GUIDE = """\
1. Give Retinue a GitHub account of its own, with the Write role on each repository.
2. As that account, create a token under Settings > Developer settings > Personal access tokens:
   a classic one with the repo scope, or a fine-grained one with
   Contents, Issues and Pull requests: write; Actions and Commit statuses: read.
To use a GitHub App instead, first set appId on the channel in retinue.yml."""

_MESSAGE_ID = re.compile(r"comment:(?P<comment>\d+)|inline:(?P<thread>\d+):(?P<inline>\d+)")


class GitHub:
    traits: ClassVar[Traits] = Traits(
        direct_chats=False,
        deduplicates=True,
        guide=_GUIDE,
        questions={"repositories": "Repositories (owner/name, separated by commas)"},
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        self._name = name
        self._options = Options.read(name, options, secret)
        self._client = Client(self._options)

    async def identify(self) -> str:
        return f"@{(await self._client.account(afresh=True)).mention}"

    async def missing(self) -> list[str]:
        return [
            problem for peer in self._options.repositories for problem in await permissions.missing(self._client, peer)
        ]

    async def listen(self, inlet: Inlet) -> None:
        await Listener(self._client, inlet).run()

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        await webhooks.take(self._client, headers, body, inlet)

    def fits(self, message: Message) -> bool:
        return message.review is not None or rendering.fits(self._name, message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        peer, number = self._conversation(address)
        if message.review:
            return await reviewing.post(self._client, peer, number, message, message.review, key, in_doubt)
        marker = rendering.marker(key)
        body = await self._body(message, marker)
        answered = _MESSAGE_ID.fullmatch(address.reply_to or "")
        thread = address.review_thread or (answered["thread"] if answered else None)
        if in_doubt and (earlier := await self._read_back(peer, number, marker, inline=bool(thread))):
            return earlier
        if thread:
            with suppress(Gone, Invalid):  # The review thread is gone, and the conversation will do.
                path = f"/pulls/{number}/comments/{thread}/replies"
                return inline_id(await self._client.write("POST", peer, path, body=body))
        return f"comment:{(await self._client.write('POST', peer, f'/issues/{number}/comments', body=body))['id']}"

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        peer, _ = self._conversation(address)
        if not (id := _MESSAGE_ID.fullmatch(message_id)):
            raise Rejected(f"'{message_id}' is not the id of a comment that this channel sent.")
        path = f"/issues/comments/{id['comment']}" if id["comment"] else f"/pulls/comments/{id['inline']}"
        comment = await self._client.get(peer, path)
        if not is_ours(await self._client.account(), comment):
            raise Rejected(f"Retinue did not write {message_id} in {peer}, and edits only its own comments.")
        marker = rendering.marker_of(comment["body"]) or rendering.marker(message_id)
        await self._client.write("PATCH", peer, path, body=await self._body(message, marker))

    async def fetch(self, attachment: Attachment) -> bytes:
        raise Rejected(f"GitHub's API does not serve attachments. Paste what {attachment.name} says, or commit it.")

    async def close(self) -> None:
        await self._client.close()

    def hosts(self, url: str) -> str | None:
        return self._options.peer_at(url)

    async def remote(self, peer: str) -> Remote:
        peer = self._peer(peer)
        return Remote(self._options.clone_url(peer), await self._client.git_authorization(peer))

    async def pull_from(self, peer: str, branch: str) -> PullRequest | None:
        return await proposing.latest(self._client, self._peer(peer), branch)

    async def author(self) -> Author:
        return await self._client.author()

    async def propose(self, peer: str, proposal: Proposal) -> PullRequest:
        return await proposing.propose(self._client, self._peer(peer), proposal)

    async def discussion(self, pull: PullRequest) -> str:
        return await discussion.read(self._client, *self._conversation(pull.address))

    def _peer(self, name: str) -> str:
        if not (peer := self._options.peer(name)):
            raise Rejected(f"{name} is not a repository of the channel '{self._name}'. Add it in retinue.yml.")
        return peer

    def _conversation(self, address: Address) -> tuple[str, int]:
        if address.direct:
            raise Rejected("GitHub has no direct chats. Give this person an identity on a chat channel too.")
        if not (address.topic or "").isdecimal():
            raise Rejected(f"{address.thread} is not an issue or a pull request, and GitHub takes comments only there.")
        return self._peer(address.peer), int(address.topic or "")

    async def _body(self, message: Message, marker: str) -> str:
        if not await asyncio.to_thread(rendering.fits, self._name, message):
            raise Rejected("The message is too long for GitHub. Split it first.")
        return await asyncio.to_thread(rendering.body, self._name, message, marker)

    async def _read_back(self, peer: str, number: int, marker: str, *, inline: bool) -> str | None:
        me = await self._client.account()
        for kind in ("pulls", "issues") if inline else ("issues",):
            for comment in await self._client.list(peer, f"/{kind}/{number}/comments"):
                if is_ours(me, comment) and rendering.marker_of(comment.get("body")) == marker:
                    return inline_id(comment) if kind == "pulls" else f"comment:{comment['id']}"
        return None
