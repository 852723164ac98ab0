"""Reads Slack's messages as Triggers. Events and history give the same message the same id."""

import asyncio
import contextlib
import html
import re
from datetime import UTC, datetime
from typing import Any

from pydantic import AliasPath, BaseModel, Field, ValidationError

from retinue.adapters.channels.base import ChannelError, Inlet, Rejected, TryLater
from retinue.adapters.channels.slack.api import Api
from retinue.domain.chat import Address, Attachment, Trigger

_SPOKEN = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
_NAME_SECONDS = 1  # A name is not worth a late acknowledgement.


class _File(BaseModel):
    id: str
    name: str | None = None
    mimetype: str | None = None
    subtype: str | None = None
    preview: str | None = Field("", validation_alias=AliasPath("transcription", "preview", "content"))
    has_more: bool | None = Field(False, validation_alias=AliasPath("transcription", "preview", "has_more"))

    @property
    def transcript(self) -> str:
        """Slack's own transcript of a voice clip, if the message holds all of it."""
        return self.preview or "" if self.subtype == "slack_audio" and not self.has_more else ""

    @property
    def attachment(self) -> Attachment:
        file = Attachment(
            name=self.name or self.id, media_type=self.mimetype or "application/octet-stream", handle=self.id
        )
        return file.but(voice="own") if self.subtype == "slack_audio" else file


class _Content(BaseModel):
    text: str = ""
    files: list[_File] = []


class _Attached(_Content):
    is_msg_unfurl: bool = False
    """Whether this is another message, forwarded or linked to, and not the preview of a web page."""


class _Said(_Content):
    ts: str = Field(pattern=r"^[0-9]{1,10}\.[0-9]+$")
    thread_ts: str | None = None
    parent_user_id: str | None = None
    user: str | None = None
    bot_id: str | None = None
    attachments: list[_Attached] = []


def thread_of(address: Address) -> str | None:
    """The Slack thread to answer in, if any.

    A direct chat has no topics, and is answered in a thread only if the message came from one. There `reply_to` is
    THREAD/MESSAGE.
    """
    thread, inside, _ = (address.reply_to or "").partition("/")
    return address.topic or (thread if thread and (inside or not address.direct) else None)


class Reader:
    def __init__(self, channel: str, api: Api, inlet: Inlet) -> None:
        self._channel = channel
        self._api = api
        self._inlet = inlet
        self._names: dict[str, str] = {}

    async def hand_in(self, message: dict[str, Any], chat: str, direct: bool) -> None:
        if message.get("subtype") not in _SPOKEN:
            return
        try:
            said = _Said.model_validate(message)
        except ValidationError:
            await self._inlet.skip("Slack sent a message that cannot be read.")
            return
        me = (await self._api.me()).id
        if (sender := said.user or said.bot_id) and sender != me:
            await self._inlet.receive(await self._trigger(said, chat, direct, sender, me))

    async def _trigger(self, said: _Said, chat: str, direct: bool, sender: str, me: str) -> Trigger:
        mention = re.compile(rf"<@{re.escape(me)}(?:\|[^>]*)?>[:,]? ?")
        thread = said.thread_ts if said.thread_ts != said.ts else None
        answers_me = bool(thread and said.parent_user_id == me)
        mentioned = bool(mention.search(said.text))
        aside = not (direct or mentioned) and said.text.lstrip().startswith(("<@", "<!subteam"))
        addressed = direct or mentioned or (answers_me and not aside)
        quoted: list[_Content] = [each for each in said.attachments if each.is_msg_unfurl]
        # A thread's first message is a quotation only for a mention that brings the bot into it.
        first = await self._look_up(chat, thread) if thread and addressed and not answers_me else None
        if first and first.user != me and not mention.search(first.text):
            quoted.append(first)
        # What hangs from one of the bot's messages answers that message, and is no topic of its own.
        topic = None if direct or answers_me else thread or said.ts
        human = not said.bot_id and sender != "USLACKBOT"
        transcripts = [file.transcript for file in said.files if file.transcript]
        return Trigger(
            id=f"{self._channel}:{chat}:{said.ts}",
            address=Address(
                channel=self._channel,
                peer=sender if direct else chat,
                topic=topic,
                reply_to=f"{thread}/{said.ts}" if thread and not topic else said.ts,
                direct=direct,
            ),
            sender=f"{self._channel}:{sender}",
            sender_name=await self.name(sender, fetch=addressed and human),
            human=human,
            addressed=addressed,
            aside=aside,
            text="\n".join(filter(None, [_plain(mention.sub("", said.text)), *transcripts])),
            spoken=bool(transcripts),
            replies_to=thread,
            quoted="\n\n".join(_plain(each.text) for each in quoted if each.text),
            attachments=(
                *(file.attachment for file in said.files if not file.transcript),
                *(file.attachment.as_quoted for each in quoted for file in each.files),
            ),
            at=datetime.fromtimestamp(float(said.ts), UTC),
        )

    async def _look_up(self, chat: str, ts: str) -> _Said | None:
        """Fetches one message, waiting out rate limits. None if it is refused, malformed or gone."""
        while True:
            try:
                found = await self._api.call("conversations.history", channel=chat, latest=ts, inclusive=True, limit=1)
                return next((_Said.model_validate(each) for each in found["messages"] if each.get("ts") == ts), None)
            except (Rejected, ValidationError):
                return None
            except TryLater as error:
                if not error.seconds:
                    raise
                await asyncio.sleep(error.seconds)

    async def name(self, user: str, fetch: bool) -> str:
        if fetch and user not in self._names:
            with contextlib.suppress(ChannelError, TimeoutError):
                async with asyncio.timeout(_NAME_SECONDS):
                    self._names[user] = (await self._api.call("users.info", user=user))["user"].get("real_name", "")
        return self._names.get(user, "")


def _plain(text: str) -> str:
    """The text as it was typed, without Slack's markup. Slack makes a link even of a file name such as calc.py."""

    def typed(found: re.Match[str]) -> str:
        target, _, label = found[1].partition("|")
        if target.startswith(("@", "#", "!")):
            return ("#" if target[0] == "#" else "@") + (label.removeprefix("@") or target[1:])
        if not label or target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
            return label or target
        return f"{label} ({target})"

    return html.unescape(re.sub("<([^<>]+)>", typed, text)).strip()
