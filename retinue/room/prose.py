"""Text from people and models, as HTML. A link shows its real address, and a picture is only a link to it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from retinue.domain.values import clip_middle

LONGEST = 50_000
ADDRESS = re.compile(r"https?://(?:[A-Za-z0-9._~:/?#@!$&*+,;=%-]|\([A-Za-z0-9._~%-]*\))+(?<![.,:;!?*])")

_parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


def markdown(text: str) -> Markup:
    tokens = _parser.parse(clip_middle(text, LONGEST))
    for token in tokens:
        # The content security policy allows no `style`.
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).replace("text-align:", "align-")
        if token.children:
            token.children = list(_with_real_addresses(token.children))
    environment: dict[str, Any] = {}
    return Markup(_parser.renderer.render(tokens, _parser.options, environment))


def linked(text: str) -> Markup:
    """Plain text in which each web address can be clicked."""
    parts, at = [], 0
    for found in ADDRESS.finditer(text):
        parts += [escape(text[at : found.start()]), _anchor(found[0])]
        at = found.end()
    return Markup().join([*parts, escape(text[at:])])


def _with_real_addresses(tokens: Sequence[Token]) -> Iterator[Token]:
    """A link's own words become plain text, followed by its address. Only the address can be clicked."""
    address: str | None = None
    label: list[Token] = []
    for token in tokens:
        if token.type == "link_open":
            address, label = str(token.attrs["href"]), []
        elif token.type == "link_close" and address is not None:
            bare = _parser.normalizeLink("".join(each.content for each in label)) == address
            yield from [] if bare else [*label, _html(" (")]
            yield _html(_anchor(address) + ("" if bare else ")"))
            address = None
        elif token.type == "image":
            shown = _html(Markup("{} ({})").format(token.content or "🖼", _anchor(str(token.attrs["src"]))))
            if address is None:
                yield shown
            else:
                label.append(shown)
        elif address is not None:
            label.append(token)
        else:
            yield _html(linked(token.content)) if token.type == "text" else token


def _anchor(address: str) -> Markup:
    """A link, if the address is on the web and no user name before its host disguises that."""
    try:
        parts = urlsplit(address)
    except ValueError:
        return escape(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        return Markup("<code>{}</code>").format(clip_middle(address, 300))
    return Markup('<a href="{0}" target="_blank" rel="noopener noreferrer nofollow">{0}</a>').format(address)


def _html(content: str) -> Token:
    return Token("html_inline", "", 0, content=str(content))
