"""Writes a Message as text with entities. Nothing is left for Telegram to parse, so nothing needs escaping."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import telegramify_markdown
from telegram import InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity

from retinue.adapters.channels.dialect import encodable, units
from retinue.domain.chat import Block, Button, Message

_MAX_UNITS = 4096
_MAX_ENTITIES = 100  # Telegram drops the rest silently, and with them the cover on any mention.
_MAX_SOURCE = 4 * _MAX_UNITS  # Longer Markdown is not worth rendering to find out.
_ROW_BUTTONS, _ROW_CHARACTERS = 3, 30

_CODE = ("code", "pre")
_STYLES = ("bold", "italic", "underline", "strikethrough")
_QUOTES = ("blockquote", "expandable_blockquote")
_WEB_ADDRESS = re.compile(r"https?://[\w-]+(\.[\w-]+)+(:\d+)?([/?#]\S*)?", re.IGNORECASE)

# What Telegram makes live in plain text, but not in code.
_LIVE = re.compile(
    r"""
      https?://[!-?A-~]* (?<!\w)@[!-~]+                     # an address that holds a mention, kept in one piece
    | (?<!\w)@[\w\r\u030a\u0333\u033f\u2028-\u202e]{2,}     # a mention, with the characters that Telegram deletes
    | (?<![\w/<>=\#.~-])/\w+ (?:@\w+)? (?![\w/<>])          # a command
    """,
    re.ASCII | re.VERBOSE,
)

# The converter swallows `List<int>` as HTML, `$A/$B` as maths and `a || b || c` as a spoiler. Those characters pass
# through it as noncharacters, which keeps every offset.
_SWALLOWED = re.compile(r"\\.|(<(?!https?://)|\$|\|\|)")
_MASK = str.maketrans("<$|", "\ufdd0\ufdd1\ufdd2")
_UNMASK = str.maketrans("\ufdd0\ufdd1\ufdd2", "<$|")


class _Span(NamedTuple):
    """A stretch of formatted text. Offsets are in UTF-16 units."""

    start: int
    end: int
    kind: str
    url: str | None = None
    language: str | None = None


class Rendered(NamedTuple):
    text: str
    entities: list[MessageEntity]


def fits(message: Message) -> bool:
    if sum(len(block.text) for block in message.blocks) > _MAX_SOURCE:
        return False
    text, spans = _layout(message.blocks)
    return units(text) <= _MAX_UNITS and len(_disarm(text, spans)) <= _MAX_ENTITIES


def render(message: Message, plain: bool = False) -> Rendered:
    """The message's text and entities. `plain` keeps only the code entities, which Telegram has no reason to refuse."""
    text, spans = _layout(message.blocks)
    if plain:
        spans = [span._replace(language=None) for span in spans if span.kind in _CODE]
    entities = [
        MessageEntity(span.kind, span.start, span.end - span.start, url=span.url, language=span.language)
        for span in _disarm(text, spans)
    ]
    return Rendered(text, entities)


def keyboard(buttons: Sequence[Button]) -> InlineKeyboardMarkup | None:
    """Lays the buttons out in rows. Buttons share a row's width equally, so a long label gets a row with fewer."""
    rows: list[list[InlineKeyboardButton]] = []
    for button in buttons:
        key = InlineKeyboardButton(button.label, callback_data=button.token)
        row = [*rows[-1], key] if rows else []
        if 0 < len(row) <= _ROW_BUTTONS and len(row) * max(len(key.text) for key in row) <= _ROW_CHARACTERS:
            rows[-1] = row
        else:
            rows.append([key])
    return InlineKeyboardMarkup(rows) if rows else None


def _layout(blocks: Sequence[Block]) -> tuple[str, list[_Span]]:
    texts: list[str] = []
    spans: list[_Span] = []
    offset = 0
    for text, own in map(_block, blocks):
        if text.strip():
            texts.append(text)
            spans += [span._replace(start=offset + span.start, end=offset + span.end) for span in own]
            offset += units(text) + 2
    return "\n\n".join(texts) or "…", spans  # Telegram refuses an empty message.


def _block(block: Block) -> tuple[str, list[_Span]]:
    text = encodable(block.text)
    match block.kind:
        case "title":
            return text, [_Span(0, units(text), "bold")]
        case "code":
            return text, [_Span(0, units(text), "pre")]
        case "text":
            return text, []
        case "link":
            return text, [_Span(0, units(text), "text_link", text)] if _WEB_ADDRESS.fullmatch(text) else []
        case "markdown":
            return _markdown(text)


def _markdown(source: str) -> tuple[str, list[_Span]]:
    masked = _SWALLOWED.sub(lambda match: match[0].translate(_MASK) if match[1] else match[0], source)
    text, entities = telegramify_markdown.convert(masked, latex_escape=False)
    text = text.translate(_UNMASK).rstrip()
    length = units(text)
    spans = []
    for entity in entities:
        url = entity.url and entity.url.translate(_UNMASK)
        language = entity.language and entity.language.translate(_UNMASK)
        span = _Span(entity.offset, min(entity.offset + entity.length, length), entity.type, url, language)
        # Of other links, tg://user would notify, and a file's path would have the whole message refused.
        if span.start < span.end and (span.kind in (*_CODE, *_STYLES, *_QUOTES) or _WEB_ADDRESS.fullmatch(url or "")):
            spans.append(span)
    return text, spans


def _disarm(text: str, spans: list[_Span]) -> list[_Span]:
    """Sets mentions and commands as code, and nests the entities as Telegram would, so that they can be counted."""
    solid: list[_Span] = []
    # Links and code cannot hold each other, or a mention. Where they coincide, the link stays.
    for span in sorted(spans, key=lambda span: (span.start, -span.end, not span.url)):
        if (span.url or span.kind in _CODE) and (not solid or solid[-1].end <= span.start):
            solid.append(span)
    by_unit = re.sub("[\U00010000-\U0010ffff]", "\ufffd\ufffd", text)
    solid += [
        _Span(gap.start + match.start(), gap.start + match.end(), "code")
        for gap in list(_around(_Span(0, len(by_unit), "text"), solid))
        for match in _LIVE.finditer(by_unit[gap.start : gap.end])
    ]
    code = sorted(span for span in solid if span.kind in _CODE)
    styles = [piece for span in spans if span.kind in _STYLES for piece in _around(span, code)]
    quotes = [span for span in spans if span.kind in _QUOTES]
    return sorted([*quotes, *solid, *styles], key=lambda span: (span.start, -span.end))


def _around(span: _Span, holes: Sequence[_Span]) -> Iterator[_Span]:
    """What is left of `span` outside `holes`, which are in order."""
    start = span.start
    for hole in holes:
        if hole.start >= span.end:
            break
        if hole.start > start:
            yield span._replace(start=start, end=hole.start)
        start = max(start, hole.end)
    if start < span.end:
        yield span._replace(start=start)
