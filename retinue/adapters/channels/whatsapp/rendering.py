"""Writes a Message in WhatsApp's markup, with reply buttons or a list."""

import re
from typing import Any

from pywa.types.callback import Button, Section, SectionList, SectionRow

from retinue.adapters.channels.dialect import WEB_ADDRESS, Dialect, units
from retinue.domain.artifact import MB, Artifact
from retinue.domain.chat import Message
from retinue.domain.values import clip

_MAX_PICTURE, _MAX_DOCUMENT = 5 * MB, 100 * MB
_DOCUMENTS = (
    "application/pdf",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    "application/vnd.openxmlformats-officedocument.",
)
_MAX_TEXT, _MAX_CARD = 4096, 1024
_MAX_BUTTONS, _MAX_ROWS = 3, 10
_BUTTON_TITLE, _ROW_TITLE, _ROW_DESCRIPTION = 20, 24, 72

# WhatsApp has no escapes, so an invisible character parts a mark from its neighbours. Only marks that could open
# a style or a mention get it, which leaves addresses and snake_case fit to copy.
_JOINER = "\u2060"
_LIVE = re.compile(rf"{WEB_ADDRESS.pattern}|(`|(?<![^\W_])(?:[*_~](?=\S)|@(?=\+?\d|all\b|everyone\b)))")


class _Markup(Dialect):
    bold, italic, struck = "*", "_", "~"

    def text(self, text: str) -> str:
        return _LIVE.sub(lambda found: f"{_JOINER}{found[1]}{_JOINER}" if found[1] else found[0], text)

    def code(self, text: str) -> str:
        return self.fence(text) if "`" in text else f"`{text}`"

    def fence(self, text: str, language: str = "") -> str:
        return "```" + re.sub(r"(?<=`)(?=`|\Z)|\A(?=`)", _JOINER, text) + "```"

    def link(self, label: str, url: str) -> str:
        return url if label == url else f"{label} ({url})"


def fits(message: Message) -> bool:
    return units(_Markup().write(message)) <= (_MAX_CARD if message.buttons else _MAX_TEXT)


def render(message: Message, *, direct: bool) -> tuple[str, dict[str, Any]]:
    """The message's type and content. A group takes no buttons, so there a card has only its typed equivalent."""
    text, labels = _Markup().write(message), [button.label for button in message.buttons]
    if not (labels and direct):
        # A preview would fetch an address that a model wrote.
        return "text", {"body": text, "preview_url": False}
    if len(set(labels)) == len(labels) <= _MAX_BUTTONS and max(map(units, labels)) <= _BUTTON_TITLE:
        buttons = [Button(button.label, button.token).to_dict() for button in message.buttons]
        return "interactive", {"type": "button", "body": {"text": text}, "action": {"buttons": buttons}}
    rows = [
        SectionRow(title, button.token, None if title == button.label else _clip(button.label, _ROW_DESCRIPTION))
        for button in message.buttons[:_MAX_ROWS]
        for title in [_clip(button.label, _ROW_TITLE)]
    ]
    opener = _clip(" / ".join(labels), _BUTTON_TITLE)  # The labels are in the team's language.
    action = SectionList(opener, [Section(opener, rows)]).to_dict()
    return "interactive", {"type": "list", "body": {"text": text}, "action": action}


def _clip(text: str, limit: int) -> str:
    """Clips text by UTF-16 units. Meta does not say how it counts characters, and this is the stricter way."""
    return next(clipped for size in range(limit, 0, -1) if units(clipped := clip(text, size)) <= limit)


def file_form(file: Artifact) -> tuple[str, str] | None:
    """The kind of message and the media type with which WhatsApp takes a file, if it does."""
    if file.media_type in ("image/png", "image/jpeg"):
        return ("image", file.media_type) if file.picture and file.size <= _MAX_PICTURE else None
    if file.size > _MAX_DOCUMENT:
        return None
    if file.media_type.startswith(_DOCUMENTS):
        return "document", file.media_type
    # It knows no other type of text, but keeps the file's name.
    return ("document", "text/plain") if file.preview or file.media_type.startswith("text/") else None
