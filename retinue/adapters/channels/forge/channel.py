"""The channel that a forge is: it hears and answers in issues and pull requests, and hosts repositories."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress

from retinue.adapters.channels.base import Inlet, Rejected, Remote
from retinue.adapters.channels.forge import discussion, proposing, rendering, reviewing
from retinue.adapters.channels.forge.client import Client
from retinue.adapters.channels.forge.errors import Gone, Invalid
from retinue.adapters.channels.forge.inbound import inline_id, is_ours, with_marker
from retinue.adapters.channels.forge.listening import Listener
from retinue.adapters.channels.forge.repository import Repository
from retinue.adapters.channels.forge.visible import legible, visible
from retinue.domain.chat import Address, Attachment, Message, Proposal, PullRequest
from retinue.domain.forge import Author
from retinue.domain.values import Language

_MESSAGE_ID = re.compile(r"comment:(?P<comment>\d+)|inline:(?P<thread>\d+):(?P<inline>\d+)")


class ForgeChannel(ABC):
    _language: Language = "en"
    """That of the latest comment, for the upload that follows it."""

    def __init__(self, client: Client, repositories: Iterable[Repository]) -> None:
        self._client = client
        self._options = client.options
        self._name = client.options.channel
        self._repositories = {repository.peer: repository for repository in repositories}

    @abstractmethod
    async def _take(self, secret: str, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        """Checks a webhook's signature, and hands in what it tells of."""

    async def identify(self) -> str:
        return f"@{(await self._client.account(afresh=True)).mention}"

    async def missing(self) -> list[str]:
        problems = [problem for each in self._repositories.values() for problem in await each.missing()]
        return list(dict.fromkeys(problems))

    async def listen(self, inlet: Inlet) -> None:
        await Listener(self._client, self._repositories.values(), inlet).run()

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        if not (secret := self._options.webhook_secret):
            raise Rejected("This channel takes no webhooks. To turn them on, set webhookSecretEnv in retinue.yml.")
        await self._take(secret, {name.lower(): value for name, value in headers.items()}, body, inlet)

    def fits(self, message: Message) -> bool:
        return message.review is not None or rendering.fits(self._name, message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        repository, number = self._conversation(address)
        if message.review:
            return f"review:{(await reviewing.post(repository, number, message, message.review, key, in_doubt))['id']}"
        marker, self._language = rendering.marker(key), message.language
        body = await self._body(message, marker)
        answered = _MESSAGE_ID.fullmatch(address.reply_to or "")
        thread = address.review_thread or (answered["thread"] if answered else None)
        if in_doubt and (earlier := await self._read_back(repository, number, marker, inline=bool(thread))):
            return earlier
        if thread:
            with suppress(Gone, Invalid):  # The review thread is gone, and the conversation will do.
                return inline_id(await repository.add_reply(number, int(thread), body))
        return f"comment:{(await repository.add_comment(number, body))['id']}"

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        repository, number = self._conversation(address)
        if not (found := _MESSAGE_ID.fullmatch(message_id)):
            raise Rejected(f"'{message_id}' is not the id of a comment that this channel sent.")
        id, inline = int(found["comment"] or found["inline"]), bool(found["inline"])
        comment = await repository.comment(number, id, inline=inline)
        if not is_ours(await self._client.account(), comment):
            raise Rejected(f"Retinue did not write {message_id} in {repository.peer}, and edits only its own comments.")
        marker = rendering.marker_of(comment["body"]) or rendering.marker(message_id)
        message = message.but(language=rendering.language_of(comment["body"]))
        await repository.edit_comment(id, await self._body(message, marker), inline=inline)

    async def fetch(self, attachment: Attachment) -> bytes:
        where = self._options.platform
        raise Rejected(f"Retinue reads no attachments on {where}. Paste what {attachment.name} says, or commit it.")

    async def close(self) -> None:
        await self._client.close()

    def hosts(self, url: str) -> str | None:
        return self._options.peer_at(url)

    async def remote(self, peer: str) -> Remote:
        peer = self._repository(peer).peer
        return Remote(self._options.clone_url(peer), await self._client.git_authorization(peer))

    async def pull_from(self, peer: str, branch: str) -> PullRequest | None:
        return await proposing.latest(self._repository(peer), branch)

    async def author(self) -> Author:
        return await self._client.author()

    async def propose(self, peer: str, proposal: Proposal) -> PullRequest:
        return await proposing.propose(self._repository(peer), proposal)

    async def issue_text(self, peer: str, number: int) -> str:
        issue = await self._repository(peer).issue(number)
        with self._client.reading("an issue"):
            # A title is plain text. Read as Markdown, it could open a tag or a fence around the body.
            text = f"{legible(issue['title'])}\n\n{visible(issue.get('body') or '')}".strip()
            return "" if issue.get("pull_request") else text

    async def discussion(self, pull: PullRequest) -> str:
        return await discussion.read(*self._conversation(pull.address))

    def _repository(self, name: str) -> Repository:
        if not (peer := self._options.peer(name)):
            raise Rejected(f"{name} is not a repository of the channel '{self._name}'. Add it in retinue.yml.")
        return self._repositories[peer]

    def _conversation(self, address: Address) -> tuple[Repository, int]:
        platform = self._options.platform
        if address.direct:
            raise Rejected(f"{platform} has no direct chats. Give this person an identity on a chat channel too.")
        if not (address.topic or "").isdecimal():
            raise Rejected(
                f"{address.thread} is not an issue or a pull request, and {platform} takes comments only there."
            )
        return self._repository(address.peer), int(address.topic or "")

    async def _body(self, message: Message, marker: str) -> str:
        if not await asyncio.to_thread(rendering.fits, self._name, message):
            raise Rejected(f"The message is too long for {self._options.platform}. Split it first.")
        return await asyncio.to_thread(rendering.body, self._name, message, marker)

    async def _read_back(self, repository: Repository, number: int, marker: str, *, inline: bool) -> str | None:
        me = await self._client.account()
        if inline and (reply := with_marker(me, await repository.inline_comments(number), marker)):
            return inline_id(reply)
        comment = with_marker(me, await repository.comments(number), marker)
        return f"comment:{comment['id']}" if comment else None
