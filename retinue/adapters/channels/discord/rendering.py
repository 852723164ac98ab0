"""Writes a Message in Discord's Markdown, with its buttons."""

import hashlib
import re

from retinue.adapters.channels.dialect import WEB_ADDRESS, Dialect, units
from retinue.adapters.channels.discord.api import Json
from retinue.domain.chat import Message
from retinue.domain.values import clip

MARK = re.compile("[\u2060-\u2063]{16}")

_MAX_UNITS = 2000 - 17  # A space and the mark follow.
_OUTCOME_UNITS = 300  # A card keeps room for saying how it was settled.
_MAX_BUTTONS, _ROW, _MAX_LABEL = 25, 5, 80
_NO_PREVIEWS = 1 << 2  # A preview would fetch an address that a model wrote.
_ADDRESS = re.compile(rf"({WEB_ADDRESS.pattern}(?<![.,:;!?'\"]))")


class _Markdown(Dialect):
    def text(self, text: str) -> str:
        """Escapes text, but not inside a URL: Discord would take the backslash as part of it."""
        escape = super().text
        return "".join(f"<{part}>" if index % 2 else escape(part) for index, part in enumerate(_ADDRESS.split(text)))

    def code(self, text: str) -> str:
        return super().code(_separate_backticks(text))

    def fence(self, text: str, language: str = "") -> str:
        return super().fence(re.sub("`{3,}", lambda ticks: _separate_backticks(ticks[0]), text), language)

    def link(self, label: str, url: str) -> str:
        """Writes a link. Discord does not accept a URL as a label, so such a label is dropped."""
        return f"<{url}>" if "://" in label else f"[{label}](<{url}>)"


def _separate_backticks(text: str) -> str:
    """Puts a zero-width space between backticks, because Discord has no longer fences and no escapes in code."""
    return re.sub("(?<=`)(?=`)", "\u200b", text)


def fits(message: Message) -> bool:
    room = _MAX_UNITS - (_OUTCOME_UNITS if message.buttons else 0)
    if len(message.buttons) > _MAX_BUTTONS or sum(len(block.text) for block in message.blocks) > 4 * room:
        return False
    return units(_Markdown().write(message)) <= room


def render(message: Message, ending: str = "") -> Json:
    buttons = [
        {"type": 2, "style": 2 if index else 1, "label": clip(button.label, _MAX_LABEL), "custom_id": button.token}
        for index, button in enumerate(message.buttons)
    ]
    return {
        "content": f"{_Markdown().write(message)} {ending}".rstrip(),
        "components": [{"type": 1, "components": buttons[at : at + _ROW]} for at in range(0, len(buttons), _ROW)],
        "allowed_mentions": {"parse": [], "replied_user": False},
        "flags": _NO_PREVIEWS,
    }


def nonce(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:25]


def mark(key: str) -> str:
    """The key in invisible characters, since history does not give a message's nonce."""
    return "".join(chr(0x2060 + byte % 4) for byte in hashlib.sha256(key.encode()).digest()[:16])
