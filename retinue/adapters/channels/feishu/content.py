"""Reads a message, which has one shape in an event and another in history, as words and files."""

import json
import mimetypes
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from retinue.domain.chat import Attachment
from retinue.domain.values import Value

MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, OSError)
"""What reading JSON of the wrong shape can raise."""

_PLACEHOLDER = re.compile(r"( ?)(@_user_\d+|@_all\b)", re.ASCII)
_FILES = {"file": "file", "audio": "audio.opus", "media": "video.mp4"}
_WORDS = ("title", "text", "content")


class Me(NamedTuple):
    open_id: str
    app_id: str
    name: str
    enabled: bool

    def named(self, id: object) -> bool:
        """Whether `id` is this bot's. Events name a bot by its open id, and history by its app's id."""
        return id in (self.open_id, self.app_id)


class Said(Value):
    id: str
    chat: str
    root: str | None
    parent: str | None
    """The message that it answers; inside a thread, always the thread's first."""
    thread: str | None
    sender: str
    sender_name: str
    human: bool
    mine: bool
    text: str
    mentions_me: bool
    opens_with_mention: bool
    files: tuple[Attachment, ...]
    at: datetime

    @classmethod
    def from_event(cls, event: Any, me: Me) -> Self:
        message, sender = event["message"], event["sender"]
        item = message | {
            "msg_type": message["message_type"],
            "body": {"content": message["content"]},
            "sender": sender | {"id": sender["sender_id"]["open_id"]},
            "mentions": [each | {"id": each["id"].get("open_id")} for each in message.get("mentions") or ()],
        }
        return cls.from_item(item, me)

    @classmethod
    def from_item(cls, item: Any, me: Me) -> Self:
        id, sender = item["message_id"], item.get("sender") or {}
        if item.get("deleted"):
            item = item | {"msg_type": "recalled", "body": {"content": ""}, "mentions": ()}
        text, files = _body(id, item["msg_type"], item["body"]["content"])
        mentions = {each["key"]: each for each in item.get("mentions") or ()}

        def name(match: re.Match[str]) -> str:
            space, key = match.groups()
            if key not in mentions:
                return f"{space}@all" if key == "@_all" else match[0]
            return "" if me.named(mentions[key]["id"]) else f"{space}@{mentions[key].get('name') or 'someone'}"

        opening = _PLACEHOLDER.match(text.lstrip())
        return cls(
            id=id,
            chat=item["chat_id"],
            root=item.get("root_id") or None,
            parent=item.get("parent_id") or None,
            thread=item.get("thread_id") or None,
            sender=sender.get("open_bot_id") or sender.get("id") or "unknown",
            sender_name=sender.get("sender_name") or "",
            human=sender.get("sender_type") == "user",
            mine=me.named(sender.get("id")),
            text=_PLACEHOLDER.sub(name, text).strip().encode(errors="replace").decode(),
            mentions_me=any(me.named(each["id"]) for each in mentions.values()),
            opens_with_mention=bool(opening and opening[2] != "@_all" and opening[2] in mentions),
            files=tuple(files),
            at=datetime.fromtimestamp(int(item["create_time"]) / 1000, UTC),
        )

    @property
    def empty(self) -> bool:
        """Whether it has no content, as with a recalled message, a sticker or a system notice."""
        return not (self.text or self.files or self.mentions_me)


def _body(id: str, kind: str, content: str) -> tuple[str, list[Attachment]]:
    match kind:
        case "text":
            return json.loads(content)["text"], []
        case "post":
            return _post(id, json.loads(content))
        case "interactive":
            return "\n".join(_card_words(json.loads(content))), []
        case "image":
            return "", [_picture(id, json.loads(content))]
        case "file" | "audio" | "media":
            return "", [_file(id, kind, json.loads(content))]
    return "", []


def _post(id: str, post: Any) -> tuple[str, list[Attachment]]:
    if "content" not in post:  # One version for each language.
        post = next(iter(post.values()), {})
    lines = [post.get("title") or "", *("".join(map(_inline, line)) for line in post["content"])]
    elements = [element for line in post["content"] for element in line]
    files = [
        _picture(id, element) if element["tag"] == "img" else _file(id, element["tag"], element)
        for element in elements
        if element["tag"] in ("img", *_FILES)
    ]
    return "\n".join(lines), files


def _inline(element: Any) -> str:
    text = str(element.get("text") or "")
    match element["tag"]:
        case "at":
            key = "@_all" if element["user_id"] == "all" else element["user_id"]
            return str(key) if _PLACEHOLDER.fullmatch(key) else f"@{element.get('user_name') or 'someone'}"
        case "a" if element.get("href") not in (None, text):
            return f"{text} ({element['href']})"
        case "code_block":
            return f"\n```{(element.get('language') or '').lower()}\n{text.rstrip()}\n```\n"
        case "emotion":
            return f":{element.get('emoji_type')}:"
    return text


def _card_words(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for child in node:
            yield from _card_words(child)
    elif isinstance(node, dict):
        for key, child in node.items():
            if key in _WORDS and isinstance(child, str):
                yield child
            elif key not in ("config", "behaviors", "value"):
                yield from _card_words(child)


def _picture(id: str, element: Any) -> Attachment:
    # A message does not give the format. Screenshots, the usual case, are PNG.
    key = element["image_key"]
    return Attachment(name=f"image-{key[-8:]}.png", media_type="image/png", handle=f"image:{id}:{key}")


def _file(id: str, kind: str, element: Any) -> Attachment:
    name = element.get("file_name") or _FILES[kind]
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return Attachment(
        name=name,
        media_type=media_type,
        handle=f"file:{id}:{element['file_key']}",
        voice="own" if kind == "audio" else None,
    )
