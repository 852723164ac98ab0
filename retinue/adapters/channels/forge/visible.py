"""The text that a reader of a forge's page sees of some Markdown.

Hidden text could instruct a model without that reader knowing.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it.rules_block import StateBlock

from retinue.adapters.channels.forge.markdown import Parser, Writer

# As a browser reads it: whatever is left open runs to the end. Python's own parser differs from release to release.
_MARKUP = re.compile(
    r"""
      <!--.*?(?:-->|\Z)
    | <(?P<closing>/?)(?P<tag>[A-Za-z][^\s/>]*)(?P<attributes>(?:=\s*"[^"]*"?|=\s*'[^']*'?|[^>])*+)>?
    | <[!?/][^>]*>?
    """,
    re.DOTALL | re.VERBOSE,
)
_HIDING = re.compile(r"\bhidden\b|display\s*:\s*none|(?:font-size|opacity)\s*:\s*0(?![.\d]*[1-9])", re.IGNORECASE)
_UNSEEN = {
    *("script", "style", "template", "noscript", "noembed", "noframes", "iframe", "object", "title", "head"),
    *("svg", "math", "video", "audio", "canvas", "dialog", "datalist", "rp"),
}
_QUOTING = {"blockquote", "q", "code", "pre", "tt", "samp", "kbd"}
_EMPTY = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_SHOWN_AS = {"img": "[image]", "br": "\n", "p": "\n", "div": "\n", "li": "\n", "tr": "\n", "td": " ", "th": " "}
_FOOTNOTE = re.compile(r"\[\^[^\]\s]+\]:")
# Letters and marks with no shape. Controls and format characters are told by their category.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")


class Passage(NamedTuple):
    text: str
    spoken: bool
    """Whether these are the author's own words, and not a quotation, code or a link."""


def passages(source: str) -> list[Passage]:
    """The visible text, in passages. Invisible characters are kept, since one is enough to undo a mention."""
    joined: list[Passage] = []
    for passage in _displayed(_Page().write(source)):
        if joined and joined[-1].spoken == passage.spoken:
            passage = passage._replace(text=joined.pop().text + passage.text)
        joined.append(passage)
    return joined


def visible(source: str) -> str:
    return legible("".join(passage.text for passage in passages(source))).strip()


def legible(text: str) -> str:
    """The text without its invisible characters."""
    return "".join(
        character
        for character in _BLANK.sub("", text)
        if character in "\n\t" or unicodedata.category(character) not in ("Cc", "Cf", "Co", "Cs")
    )


def _footnote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Drops a footnote's definition, which a forge shows only if something refers to it."""
    if state.is_code_block(start) or not _FOOTNOTE.match(state.src, state.bMarks[start] + state.tShift[start]):
        return False
    if not silent:
        line = start + 1
        while line < end and (state.isEmpty(line) or not state.isEmpty(line - 1) or state.is_code_block(line)):
            line += 1
        state.line = line
    return True


class _Page(Writer):
    """Markdown as the text of an HTML page, among the author's own tags: one of those can hide many paragraphs."""

    parser = Parser(html=True)
    parser.block.ruler.before("table", "footnote", _footnote, {"alt": ["paragraph", "reference"]})

    def words(self, text: str) -> str:
        return html.escape(text)

    def code(self, written: str) -> str:
        return f"<code>{html.escape(written)}</code>"

    def quote(self, written: str) -> str:
        return f"<blockquote>{super().quote(written)}</blockquote>"

    def link(self, label: str, url: str) -> str:
        shown = legible("".join(passage.text for passage in _displayed(label))).strip()
        if shown in ("", "[image]", url) or not url.startswith(("https://", "http://")):
            return f"<q>{label}</q>"
        return f"<q>[{label}]({html.escape(url)})</q>"

    def image(self, label: str, url: str) -> str:
        return "<img>"


def _displayed(page: str) -> Iterator[Passage]:
    hider, hidden, quoted, done = "", 0, 0, 0
    for markup in _MARKUP.finditer(page):
        if not hidden and markup.start() > done:
            yield Passage(html.unescape(page[done : markup.start()]), not quoted)
        done = markup.end()
        tag, step = (markup["tag"] or "").lower(), -1 if markup["closing"] else 1
        if hidden:
            hidden += step * (tag == hider)
        elif tag and step > 0 and tag not in _EMPTY and (tag in _UNSEEN or _HIDING.search(markup["attributes"])):
            hider, hidden = tag, 1
        elif tag in _QUOTING:
            quoted = max(quoted + step, 0)
        elif tag in _SHOWN_AS and step > 0:
            yield Passage(_SHOWN_AS[tag], not quoted)
    if not hidden:
        yield Passage(html.unescape(page[done:]), not quoted)
