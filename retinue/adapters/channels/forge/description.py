"""Writes a pull request's description, keeping what people have added to the previous one."""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from retinue.adapters.channels.forge import rendering
from retinue.adapters.channels.forge.markdown import Parser
from retinue.domain.chat import Message

_PARSER = Parser(html=True)
_BOX = re.compile(r"\[([ xX])\] (.+)")
_FOOTER = re.compile(rf"(?:{rendering.DISCLOSURE.pattern})(?:<!-- ticked ([0-9a-f ]+) -->)?")
_CODE_OR_COMMENT = re.compile(r"(?P<code>(?P<fence>`++|~{3,}+).*?(?P=fence))|<!--.{0,2000}?-->", re.DOTALL)


class _Box(NamedTuple):
    line: int
    name: str
    """A digest of its label."""
    ticked: bool


def write(channel: str, message: Message, marker: str, closes: int | None, previous: str = "") -> str:
    """The description, with the boxes that people ticked in `previous` and whatever follows its footer.

    The footer records which boxes Retinue ticked itself, since those are its own to clear again.
    """
    previous = previous.replace("\r\n", "\n")
    ours, appended = _footer(previous)
    theirs = {box.name for box in _boxes(previous) if box.ticked} - ours
    message = rendering.shortened(channel, _without_hints(message), reserved=len(appended) + 2000)
    lines = (body := rendering.body(channel, message, marker, closes)).split("\n")
    ticked = []
    for box in _boxes(body):
        if box.name in theirs:
            lines[box.line] = lines[box.line] if box.ticked else lines[box.line].replace("[ ]", "[x]", 1)
        elif box.ticked:
            ticked.append(box.name)
    return "\n".join(lines) + (f"<!-- ticked {' '.join(ticked[:200])} -->" if ticked else "") + appended


def _without_hints(message: Message) -> Message:
    """Drops the HTML comments that a template holds for its author, which would otherwise show as text."""
    return message.but(
        blocks=tuple(
            block.but(text=_CODE_OR_COMMENT.sub(r"\g<code>", block.text)) if block.kind == "markdown" else block
            for block in message.blocks
        )
    )


def _footer(body: str) -> tuple[set[str], str]:
    """The boxes that the footer lists, and the text after it. A copy of it in code or a quotation is no footer."""
    for token in _PARSER.parse(body):
        if token.type == "paragraph_open" and token.level == 0 and token.map:
            rest = body.split("\n", token.map[0])[-1]
            if found := _FOOTER.match(rest):
                return set((found[1] or "").split()), rest[found.end() :].rstrip()
    return set(), ""


def _boxes(body: str) -> Iterator[_Box]:
    tokens = _PARSER.parse(body)
    for item, text in zip(tokens, tokens[2:], strict=False):
        if item.type == "list_item_open" and text.type == "inline" and text.map and (box := _BOX.match(text.content)):
            yield _Box(
                text.map[0], hashlib.sha256(box[2].strip().encode(errors="replace")).hexdigest()[:8], box[1] != " "
            )
