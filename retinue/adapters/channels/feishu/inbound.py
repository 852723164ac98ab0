"""Makes a Trigger of a message, asking Feishu for what the message only points to."""

import asyncio
import contextlib

from retinue.adapters.channels.base import ChannelError, Rejected
from retinue.adapters.channels.feishu.api import Api
from retinue.adapters.channels.feishu.content import MALFORMED, Said
from retinue.domain.chat import Address, Part, Trigger

_MAX_FILES = 20
_NAME_SECONDS = 1  # A name is not worth a late acknowledgement.


class Reader:
    def __init__(self, channel: str, api: Api) -> None:
        self._channel = channel
        self._api = api
        self._names: dict[str, str] = {}

    async def trigger(self, said: Said, direct: bool) -> Trigger | None:
        if said.mine or said.empty:
            return None
        parent = await self._look_up(said.parent) if said.parent else None
        answers_me = bool(parent and parent.mine)
        aside = not direct and said.opens_with_mention and not said.mentions_me
        addressed = direct or said.mentions_me or (answers_me and not aside)
        # Every message in a thread "answers" its first. That is a quotation only for a mention that brings us into it.
        quotes = not said.thread or answers_me or (addressed and not (parent and parent.mentions_me))
        quoted = parent if quotes and not answers_me else None
        # A thread that hangs from a reply belongs to the chain that the reply is in.
        root = (said.thread and parent and parent.root) or said.root or said.id
        return Trigger(
            id=f"{self._channel}:{said.id}",
            address=Address(
                channel=self._channel,
                peer=said.sender if direct else said.chat,
                topic=None if direct else root,
                reply_to=said.id,
                direct=direct,
            ),
            sender=f"{self._channel}:{said.sender}",
            sender_name=said.sender_name or await self._name(said, fetch=addressed),
            human=said.human,
            addressed=addressed,
            aside=aside,
            text=said.text,
            replies_to=said.parent if quotes else None,
            quoted=quoted.text if quoted else "",
            attachments=(*said.files, *(file.as_quoted for file in (quoted.files if quoted else ())))[:_MAX_FILES],
            part=Part.of_bare(said.text, said.files),
            at=said.at,
        )

    async def _look_up(self, id: str) -> Said | None:
        """Fetches a message with those that it forwards. None if Feishu refuses it or it is malformed."""
        me = await self._api.me()
        try:
            said, *forwarded = [Said.from_item(item, me) for item in await self._api.message(id)]
        except (Rejected, *MALFORMED):
            return None
        return said.but(text="\n".join(each.text for each in (said, *forwarded) if each.text))

    async def _name(self, said: Said, fetch: bool) -> str:
        """The sender's name, which an event does not hold. With `fetch`, an unknown name is looked up."""
        if fetch and said.sender not in self._names:
            with contextlib.suppress(ChannelError, TimeoutError):
                async with asyncio.timeout(_NAME_SECONDS):
                    named = await self._look_up(said.id)
                if named:
                    self._names[said.sender] = named.sender_name
        return self._names.get(said.sender, "")
