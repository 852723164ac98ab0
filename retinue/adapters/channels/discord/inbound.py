"""Reads Discord's messages as Triggers."""

import re
from collections.abc import Iterator

from discord.utils import snowflake_time

from retinue.adapters.channels.discord.api import Json
from retinue.adapters.channels.discord.rendering import MARK
from retinue.domain.chat import Address, Attachment, Trigger

MALFORMED = (AttributeError, LookupError, OverflowError, TypeError, ValueError)
DIRECT_CHAT = 1

_THREADS = (10, 11, 12)
_SPOKEN = (0, 19)  # A message and a reply. The rest tell of joins, pins and the like.
_USER = re.compile(r"<@!?(\d+)>")


def to_trigger(channel: str, me: str, chat: Json, message: Json) -> Trigger | None:
    """Reads a message as a Trigger. None for the bot's own messages, and for those with neither text nor files."""
    author, content = message["author"], message["content"]
    if author["id"] == me or message["type"] not in _SPOKEN:
        return None
    parent = message.get("referenced_message")
    answers_me = bool(parent and parent["author"]["id"] == me)
    quoted = [*_forwarded(message), *([parent, *_forwarded(parent)] if parent and not answers_me else [])]
    attachments = tuple(
        Attachment(
            name=file["filename"],
            media_type=file.get("content_type", "application/octet-stream").partition(";")[0],
            # A file's address expires, so it is looked up when it is needed.
            handle=f"{chat['id']}/{holder['id']}/{file['id']}",
            voice=None if "waveform" not in file else "own" if file in message.get("attachments", ()) else "quoted",
        )
        for holder in filter(None, (message, parent))
        for file in files(holder)
    )
    if not (content or attachments or quoted):
        return None

    direct, thread = chat["type"] == DIRECT_CHAT, chat["type"] in _THREADS
    # Discord lists no mention that is only code.
    named = me in _USER.findall(content) and any(user["id"] == me for user in message["mentions"])
    aside = not (direct or named) and content.startswith(("<@", "@everyone", "@here"))
    return Trigger(
        id=f"{channel}:{message['id']}",
        address=Address(
            channel=channel,
            peer=author["id"] if direct else chat["parent_id"] if thread else chat["id"],
            topic=chat["id"] if thread else None,
            reply_to=message["id"],
            direct=direct,
        ),
        sender=f"{channel}:{author['id']}",
        sender_name=display_name(author),
        human=not (author.get("bot") or author.get("system") or message.get("webhook_id")),
        addressed=direct or named or (answers_me and not aside),
        aside=aside,
        text=_text(message, without=me if named else None),
        replies_to=parent["id"] if parent else None,
        quoted="\n\n".join(filter(None, (words for each in quoted for words in _shown(each)))),
        attachments=attachments,
        at=snowflake_time(int(message["id"])),
    )


def mentioning(message: Json, me: Json, instead_of: str) -> Json:
    """The message with the bot named in place of its role. Discord's picker offers both, and they look alike."""
    content = message["content"].replace(f"<@&{instead_of}>", f"<@{me['id']}>")
    return message | {"content": content, "mentions": [*message["mentions"], me]}


def files(message: Json) -> list[Json]:
    return [file for each in (message, *_forwarded(message)) for file in each.get("attachments", ())]


def _forwarded(message: Json) -> list[Json]:
    return [snapshot["message"] for snapshot in message.get("message_snapshots", ())]


def _shown(message: Json) -> Iterator[str]:
    """A message's text and that of its embeds, where other bots, such as those that post alerts, put theirs."""
    yield _text(message)
    for embed in message.get("embeds", ()):
        yield from (embed.get("title", ""), embed.get("description", ""))
        yield from (f"{field['name']}: {field['value']}" for field in embed.get("fields", ()))


def _text(message: Json, without: str | None = None) -> str:
    names = {user["id"]: f"@{display_name(user)}" for user in message.get("mentions", ())} | {without: ""}
    # A command that was copied from the end of a card brings the card's mark along.
    return _USER.sub(lambda found: names.get(found[1], found[0]), MARK.sub("", message["content"])).strip()


def display_name(user: Json) -> str:
    return str(user.get("global_name") or user["username"])
