"""Writes a Message as Block Kit. Only Markdown becomes mrkdwn; the rest is rich text, which Slack never parses."""

import html
import json
import re

from retinue.adapters.channels.dialect import WEB_ADDRESS, Dialect, encodable, units
from retinue.adapters.channels.slack.api import Json
from retinue.domain.chat import Block, Message
from retinue.domain.values import clip

_MAX_SECTION = 3000
_MAX_BUTTONS = 25
# Slack takes 50 blocks and about 13,000 characters. The rest is room for saying how a card was settled.
_MAX_BLOCKS, _MAX_BYTES = 45, 10_000
_TYPED_ANSWER = re.compile(r"(?<= )(?=/(?:allow|deny|answer|delegate) r-\w)")


def escape(text: str) -> str:
    """Escapes `&`, `<` and `>`. That disables every mention, since each starts with `<`."""
    return html.escape(text, quote=False)


class Mrkdwn(Dialect):
    bold, italic, struck, bullet = "*", "_", "~", "•"

    def text(self, text: str) -> str:
        return escape(text)

    def code(self, text: str) -> str:
        return escape(text) if "`" in text else f"`{escape(text)}`"

    def fence(self, text: str, language: str = "") -> str:
        # There is no longer fence, so a zero-width space keeps an inner one from closing this.
        return "```\n" + re.sub("`(?=``)", "`\u200b", escape(text)) + "\n```"

    def link(self, label: str, url: str) -> str:
        return f"<{escape(url)}|{label}>".replace("\n", " ")


def fits(message: Message) -> bool:
    if sum(len(block.text) for block in message.blocks) > _MAX_BYTES:
        return False
    blocks = render(message, "U" * 12)["blocks"]
    sections = (block["text"]["text"] for block in blocks if block["type"] == "section")
    return (
        len(blocks) <= _MAX_BLOCKS
        and all(units(text) <= _MAX_SECTION for text in sections)
        and len(json.dumps(blocks, ensure_ascii=False).encode()) <= _MAX_BYTES
    )


def render(message: Message, bot: str) -> Json:
    """The arguments of a post or an update. `text` is what a notification shows."""
    said = [block.but(text=encodable(block.text)) for block in message.blocks if block.text.strip()]
    said = said or [Block(kind="text", text="…")]
    buttons = [
        {
            "type": "button",
            "action_id": str(number),
            "value": button.token,
            "text": {"type": "plain_text", "text": clip(encodable(button.label), 75)},
        }
        for number, button in enumerate(message.buttons)
    ]
    rows = [
        {"type": "actions", "elements": buttons[at : at + _MAX_BUTTONS]} for at in range(0, len(buttons), _MAX_BUTTONS)
    ]
    return {
        "blocks": [*(_block(block, bot) for block in said), *rows],
        "text": escape(clip(" ".join(block.text for block in said), 300)),
        "parse": "none",
    }


def _block(block: Block, bot: str) -> Json:
    kind = "rich_text_preformatted" if block.kind == "code" else "rich_text_section"
    elements: list[Json] = [{"type": "text", "text": block.text}]
    match block.kind:
        case "markdown":
            # Without `verbatim`, Slack makes a mention of a bare @here.
            text = Mrkdwn().block(block).strip() or "…"
            return {"type": "section", "expand": True, "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
        case "title":
            elements[0]["style"] = {"bold": True}
        case "link" if WEB_ADDRESS.fullmatch(block.text):
            elements = [{"type": "link", "url": block.text}]
        case "text":
            # Slack keeps a message that starts with a slash, so a card shows its command after the bot's name.
            first, *commands = _TYPED_ANSWER.split(block.text)
            elements = [{"type": "text", "text": first}]
            for command in commands:
                elements += [{"type": "user", "user_id": bot}, {"type": "text", "text": f" {command}"}]
    return {"type": "rich_text", "elements": [{"type": kind, "elements": elements}]}
