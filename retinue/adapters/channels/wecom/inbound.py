"""Reads WeCom's messages as Triggers."""

import asyncio
import mimetypes
import re
from datetime import UTC, datetime
from email.message import EmailMessage
from typing import Literal, Self
from urllib.parse import unquote

from aibot import decrypt_file
from pydantic import AliasChoices, AliasPath, BaseModel, Field, model_validator

from retinue.adapters.channels.base import ChannelError, Inlet, TryLater
from retinue.adapters.channels.wecom.rendering import message_id
from retinue.adapters.channels.wire import download_with_headers
from retinue.domain.chat import Address, Attachment, Part, Trigger

LOST = "lost:"
"""Starts the handle of a file that could not be kept. The reason follows."""

_TRIES = 3
_UNNAMED = {"image": "picture.jpg", "video": "video.mp4"}
_TO_EVERYONE = re.compile(r"\s*@(所有人|all)\b", re.IGNORECASE)


class File(BaseModel):
    url: str
    aeskey: str = ""


class Content(BaseModel):
    msgtype: str
    text: str = Field("", validation_alias=AliasChoices(AliasPath("text", "content"), AliasPath("voice", "content")))
    """The text, or the transcript of a voice message."""
    file: File | None = Field(None, validation_alias=AliasChoices("image", "file", "video"))
    items: list["Content"] = Field([], validation_alias=AliasPath("mixed", "msg_item"))

    @property
    def words(self) -> str:
        return "\n".join(part.text for part in (self, *self.items) if part.text)

    @property
    def files(self) -> list[tuple[str, File]]:
        return [(part.msgtype, part.file) for part in (self, *self.items) if part.file]


class Said(Content):
    msgid: str = Field(min_length=1)
    chattype: Literal["single", "group"]
    chatid: str = ""
    user: str = Field(min_length=1, validation_alias=AliasPath("from", "userid"))
    create_time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    quote: Content | None = None

    @model_validator(mode="after")
    def _has_a_chat(self) -> Self:
        if self.chattype == "group" and not self.chatid:
            raise ValueError("a group's message names no group")
        return self


class Pressed(BaseModel):
    user: str = Field(min_length=1, validation_alias=AliasPath("from", "userid"))
    # WeCom's documentation nests these, and its SDK does not.
    key: str = Field(
        validation_alias=AliasChoices(
            AliasPath("event", "template_card_event", "event_key"), AliasPath("event", "event_key")
        )
    )
    task_id: str = Field(
        validation_alias=AliasChoices(
            AliasPath("event", "template_card_event", "task_id"), AliasPath("event", "task_id")
        )
    )


async def to_trigger(channel: str, bot_name: str, said: Said, inlet: Inlet) -> Trigger | None:
    """Reads a message as a Trigger. None if it has neither text nor files."""
    if not (said.words or said.files):
        return None
    direct = said.chattype == "single"
    # Of a group's messages WeCom passes on those that mention the bot, and leaves the mention as plain text.
    text, named = re.subn(rf"@{re.escape(bot_name)}(?:\s|$)", "", said.words, count=1)
    addressed = direct or bool(named) or not _TO_EVERYONE.match(text)
    if addressed and not (direct or named):
        text = re.sub(r"^\s*@\S+", "", text)  # The bot has been renamed.
    quoted = said.quote.words if said.quote else ""
    files = [*said.files, *(said.quote.files if said.quote else ())]
    return Trigger(
        id=f"{channel}:{said.msgid}",
        address=Address(channel=channel, peer=said.user if direct else said.chatid, reply_to=said.msgid, direct=direct),
        sender=f"{channel}:{said.user}",
        addressed=addressed,
        text=text.strip(),
        spoken=said.msgtype == "voice",
        part=None if said.words else Part(),
        replies_to=message_id(quoted) if quoted else None,
        quoted=quoted,
        attachments=tuple(await asyncio.gather(*(_keep(kind, file, inlet) for kind, file in files))),
        downloaded=True,
        at=said.create_time,
    )


async def _keep(kind: str, file: File, inlet: Inlet) -> Attachment:
    """Downloads, decrypts and stores a file now. Its URL lasts five minutes, and its Ticket may wait longer."""
    name = _UNNAMED.get(kind, "file")
    try:
        encrypted, given = await _download(name, file.url)
        name = given or name
        data = await asyncio.to_thread(decrypt_file, encrypted, file.aeskey)
    except ChannelError as error:
        handle = f"{LOST}{error}"
    except (RuntimeError, ValueError):
        handle = f"{LOST}WeCom's key does not decrypt it. Send it again."
    else:
        handle = await inlet.keep(data)
    media_type = mimetypes.guess_type(name)[0] or ("image/jpeg" if kind == "image" else "application/octet-stream")
    return Attachment(name=name, media_type=media_type, handle=handle)


async def _download(name: str, url: str, tries: int = _TRIES) -> tuple[bytes, str]:
    """The file and its name, which only the download tells."""
    try:
        data, headers = await download_with_headers("WeCom", name, url)
    except TryLater:
        if tries == 1:
            raise
        await asyncio.sleep(0.5)
        return await _download(name, url, tries - 1)
    parsed = EmailMessage()
    parsed["content-disposition"] = headers.get("content-disposition", "")
    return data, unquote(parsed.get_filename(""))
