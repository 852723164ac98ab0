"""Writes a Message as a card. Only a card can hold literal text, Markdown and buttons, and be rewritten later."""

import json
import re
from collections.abc import Sequence
from typing import Any, Literal, get_args

from retinue.adapters.channels.dialect import encodable
from retinue.adapters.channels.feishu import markdown
from retinue.domain.chat import Block, Button, Message
from retinue.domain.values import clip

MARK_LENGTH = 20

_Form = Literal["rich", "no tables", "plain"]

_MAX_BYTES = 24_000  # Of Feishu's 30 KB, with room for its own markup and for the line that settles a card.
_MAX_ELEMENTS = 180  # Of its 200.
_MENTION = re.compile(r"<\s*(at|person)\b", re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"https?://[^\s<>()\[\]`\\]+")


def fits(message: Message) -> bool:
    if sum(len(block.text) for block in message.blocks) > _MAX_BYTES:
        return False
    if 2 * len(message.blocks) + 3 * len(message.buttons) > _MAX_ELEMENTS:
        return False
    # A card travels as a string inside JSON, so it is escaped twice.
    return all(len(_json(card).encode()) <= _MAX_BYTES for card in cards(message, "m" * MARK_LENGTH))


def cards(message: Message, mark: str = "") -> list[str]:
    """The message as cards, from the richest form to the plainest, no two alike.

    `mark` is invisible, but can be read back.
    """
    return list(dict.fromkeys(_card(message, form, mark) for form in get_args(_Form)))


def _card(message: Message, form: _Form, mark: str) -> str:
    blocks = [block for block in message.blocks if block.text.strip()] or [Block(kind="text", text="…")]
    elements = [_element(block, form) for block in blocks]
    if mark:
        elements[0]["element_id"] = mark
    if message.buttons:
        elements.append(_buttons(message.buttons))
    preview = clip(" ".join(blocks[0].text.replace("<", " ").split()), 60)
    config = {"update_multi": True, "summary": {"content": preview}}
    return _json({"schema": "2.0", "config": config, "body": {"elements": elements}})


def _element(block: Block, form: _Form) -> dict[str, Any]:
    source = None if form == "plain" else _markdown(block, form)
    # A tag in code cannot be escaped, and whether it is in code is for Feishu's parser to say. So it gets no chance.
    if source and not _MENTION.search(source):
        return {"tag": "markdown", "content": source}
    size = "heading" if block.kind == "title" else "normal"
    return {"tag": "div", "text": {"tag": "plain_text", "content": block.text, "text_size": size}}


def _markdown(block: Block, form: _Form) -> str | None:
    match block.kind:
        case "markdown":
            return markdown.disarm(markdown.tables_as_code(block.text) if form == "no tables" else block.text)
        case "code":
            return markdown.fenced(block.text)
        case "link" if _WEB_ADDRESS.fullmatch(block.text):
            return f"[{block.text}]({block.text})"
    return None


def _buttons(buttons: Sequence[Button]) -> dict[str, Any]:
    columns = [{"tag": "column", "width": "auto", "elements": [_button(button)]} for button in buttons]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns}


def _button(button: Button) -> dict[str, Any]:
    return {
        "tag": "button",
        "text": {"tag": "plain_text", "content": clip(button.label, 100)},
        "behaviors": [{"type": "callback", "value": {"token": button.token}}],
    }


def _json(value: object) -> str:
    return encodable(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
