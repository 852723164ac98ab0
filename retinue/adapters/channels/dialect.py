"""Writing a Message in a platform's own markup.

Markdown is parsed and written afresh, so nothing reaches the platform that has not passed through `text`, `code`,
`fence` or `link`. A platform's subclass makes those four unable to notify anyone.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from retinue.domain.chat import Block, Message

WEB_ADDRESS = re.compile(r"https?://[^\s<>|()\[\]`\\]+")

_LAST_NUMBER = 999_999_999  # A longer one starts no list item.

_parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])


class Dialect:
    """Writes a Message as CommonMark. A platform's subclass overrides what differs."""

    bold, italic, struck, bullet = "**", "*", "~~", "-"
    newline = "\n"

    def text(self, text: str) -> str:
        return re.sub(r"[\\`*_~\[\]<>|#]|&(?=#?\w+;)", r"\\\g<0>", text)

    def code(self, text: str) -> str:
        ticks = _ticks(text, 1)
        return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"

    def fence(self, text: str, language: str = "") -> str:
        return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"

    def link(self, label: str, url: str) -> str:
        """Writes a link. `label` is already in the platform's markup, and `url` matches `WEB_ADDRESS`."""
        return f"[{label}]({url})"

    def heading(self, written: str) -> str:
        return f"{self.bold}{written}{self.bold}"

    def write(self, message: Message) -> str:
        return "\n\n".join(self.block(block) for block in message.blocks if block.text.strip()) or "…"

    def block(self, block: Block) -> str:
        text = encodable(block.text)
        match block.kind:
            case "title":
                return self.heading(self.text(" ".join(text.split())))
            case "code":
                return self.fence(text)
            case "markdown":
                # The parser does not limit how deep emphasis nests.
                with suppress(RecursionError):
                    return self._blocks(SyntaxTreeNode(_parser.parse(text)).children)
            case "link" if WEB_ADDRESS.fullmatch(text):
                return self.link(self.text(text), text)
        return self.text(text)

    def _blocks(self, nodes: Iterable[SyntaxTreeNode], between: str = "\n\n") -> str:
        return between.join(map(self._block, nodes))

    def _block(self, node: SyntaxTreeNode) -> str:
        match node.type:
            case "heading":
                return self.heading(self._inline(node))
            case "fence" | "code_block":
                return self.fence(node.content.removesuffix("\n"), "".join(re.findall(r"^\w{1,20}\b", node.info)))
            case "blockquote":
                return "> " + self._blocks(node.children).replace("\n", "\n> ")
            case "bullet_list" | "ordered_list":
                numbers = (min(number, _LAST_NUMBER) for number in count(int(node.attrs.get("start", 1))))
                marks = (f"{next(numbers)}." if node.type == "ordered_list" else self.bullet for _ in node.children)
                return "\n".join(map(self._item, marks, node.children))
            case "table":
                return self.fence(_table(node))
            case "hr":
                return "———"
        return self._inline(node).strip()

    def _item(self, mark: str, node: SyntaxTreeNode) -> str:
        """Writes a list item, indented by the width of its mark.

        A line indented less would end the item, and any fence in it.
        """
        # Straight after a paragraph, a numbered list can be read as more of that paragraph.
        between = "\n\n" if any(child.type == "ordered_list" for child in node.children) else "\n"
        return f"{mark} " + self._blocks(node.children, between).replace("\n", "\n " + " " * len(mark))

    def _inline(self, node: SyntaxTreeNode, in_link: bool = False) -> str:
        inner = _joined(self._inline(child, in_link or node.type in ("link", "image")) for child in node.children)
        match node.type:
            case "text":
                return self.text(re.sub("[\r\n]", " ", node.content))  # Such a break was written as an entity.
            case "code_inline":
                return self.code(node.content)
            case "softbreak" | "hardbreak":
                return self.newline
            case "strong" | "em" | "s":
                mark = {"strong": self.bold, "em": self.italic, "s": self.struck}[node.type]
                return f"{mark}{inner}{mark}"
            # A picture would be fetched from an address that a model wrote.
            case "link" | "image" if not in_link:
                if WEB_ADDRESS.fullmatch(url := str(node.attrs.get("href") or node.attrs.get("src"))):
                    # One address is never shown for another.
                    return self.link(inner if inner and "://" not in inner else self.text(url), url)
        return inner


def encodable(text: str) -> str:
    """The text with lone surrogates replaced, so that it can be encoded."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def units(text: str) -> int:
    """The text's length in UTF-16 code units, which is how most platforms count."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _joined(pieces: Iterable[str]) -> str:
    """Joins inline pieces.

    A zero-width space keeps `!` from making a picture of a link, and two code spans from pairing their backticks.
    """
    joined = ""
    for piece in pieces:
        joined += f"\u200b{piece}" if joined[-1:] + piece[:1] in ("![", "``") else piece
    return joined


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _table(node: SyntaxTreeNode) -> str:
    """Writes a table as aligned text, since few platforms draw tables."""
    rows = [[cell.children[0].content for cell in row.children] for part in node.children for row in part.children]
    widths = [min(max(map(len, column)), 30) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
