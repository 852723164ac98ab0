"""Writes a Message as DingTalk's Markdown, alone or on a card. Only a field that is never set could notify anyone."""

import json
import re

from retinue.adapters.channels.dialect import Dialect, encodable
from retinue.domain.chat import Message
from retinue.domain.values import clip

TEMPLATE = "1366a1eb-bc54-4859-ac88-517c56a9acb1.schema"
"""The card template for Markdown with buttons. DingTalk shares it with every app, so nobody has to build one."""

_MAX_BYTES = 15_000
_MAX_PREVIEW = 60


class _Markdown(Dialect):
    newline = "  \n"

    def text(self, text: str) -> str:
        return super().text(text).replace("\n", self.newline)

    def write(self, message: Message) -> str:
        """Writes the message with dtmd: and dingtalk: links disabled.

        A dtmd: link sends a message as whoever taps it. Code is treated too, since DingTalk does not promise that links
        in code are inactive.
        """
        return re.sub(r"(?i)(dtmd|dingtalk):(?=//)", "\\g<0>\u2060", super().write(message))


_markdown = _Markdown()


def fits(message: Message) -> bool:
    if sum(len(block.text) for block in message.blocks) > 2 * _MAX_BYTES:  # Not worth rendering to find out.
        return False
    return len(parameters(message).encode()) <= _MAX_BYTES


def preview(message: Message) -> str:
    """What the list of chats and a notification show."""
    words = " ".join(word for block in message.blocks[:1] for word in block.text.split())
    return encodable(clip(words, _MAX_PREVIEW)) or "…"


def parameters(message: Message) -> str:
    return json.dumps({"title": preview(message), "text": _markdown.write(message)}, ensure_ascii=False)


def card(message: Message) -> dict[str, str]:
    buttons = [{"text": each.label, "id": each.token, "request": True, "color": "blue"} for each in message.buttons]
    return {"markdown": _markdown.write(message), "tips": "", "sys_full_json_obj": json.dumps({"msgButtons": buttons})}


def tip(notice: str) -> dict[str, object]:
    """The answer to a press, which puts a line under the card's text and leaves the rest."""
    return {"cardData": {"cardParamMap": {"tips": notice}}, "cardUpdateOptions": {"updateCardDataByKey": True}}
