"""Writes a Message as Markdown, and its buttons as cards to follow it, since a card holds only a few lines."""

import hashlib
from typing import Any

from retinue.adapters.channels.dialect import Dialect, encodable
from retinue.domain.chat import Message
from retinue.domain.values import clip

_MAX_BYTES = 20480
_MAX_BUTTONS, _MAX_TITLE, _MAX_DETAIL = 6, 26, 112


def markdown(message: Message) -> str:
    return _disarm(Dialect().write(message))


def fits(message: Message) -> bool:
    # Far longer Markdown is not worth rendering to find out.
    short = sum(len(block.text) for block in message.blocks) <= 4 * _MAX_BYTES
    return short and len(markdown(message).encode()) <= _MAX_BYTES


def message_id(text: str) -> str:
    """An id made from a message's letters and digits.

    WeCom gives a sent message no id, and a quote holds only its text.
    """
    return _digest("".join(filter(str.isalnum, text)))


def cards(message: Message, key: str) -> list[dict[str, Any]]:
    """The cards that hold the buttons. Each repeats the first paragraph and the last, which names the Request."""
    first, *rest = [block.text for block in message.blocks if block.text.strip()] or ["…"]
    buttons = [{"text": _plain(button.label, _MAX_DETAIL), "key": button.token} for button in message.buttons]
    return [
        {
            "card_type": "button_interaction",
            "task_id": _digest(f"{key}:{start}"),
            "main_title": {"title": _plain(first, _MAX_TITLE)},
            **({"sub_title_text": _plain(rest[-1], _MAX_DETAIL)} if rest else {}),
            "button_list": buttons[start : start + _MAX_BUTTONS],
        }
        for start in range(0, len(buttons), _MAX_BUTTONS)
    ]


def notice(task_id: str, words: str) -> dict[str, Any]:
    """What a card turns into for the person who pressed it."""
    return {
        "card_type": "text_notice",
        "task_id": task_id,
        "sub_title_text": _plain(words, _MAX_DETAIL),
        "card_action": {"type": 1, "url": "https://work.weixin.qq.com"},  # This kind of card must lead somewhere.
    }


def _plain(text: str, limit: int) -> str:
    return clip(_disarm(" ".join(encodable(text).split())), limit)


def _disarm(text: str) -> str:
    """Disables mentions, in code too, since WeCom does not say that a mention is harmless there."""
    return text.replace("<@", "<\u200b@")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
