"""Parses Markdown and writes it out again, so that only what was understood gets through."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

_LANGUAGE = re.compile(r"[A-Za-z][A-Za-z0-9+#]{0,11}(?=\s|$)")


class Parser(MarkdownIt):
    def __init__(self, *, html: bool) -> None:
        super().__init__("js-default", {"html": html})

    def validateLink(self, url: str) -> bool:
        """Accepts every link, as a forge does, which drops the unsafe schemes afterwards."""
        return True


class Writer(ABC):
    """Writes Markdown's structure. A subclass decides what becomes of text, code and links."""

    parser: Parser

    def write(self, source: str) -> str:
        return self._blocks(Node(self.parser.parse(source)).children)

    @abstractmethod
    def words(self, text: str) -> str: ...

    @abstractmethod
    def code(self, written: str) -> str: ...

    @abstractmethod
    def link(self, label: str, url: str) -> str: ...

    @abstractmethod
    def image(self, label: str, url: str) -> str: ...

    def language(self, name: str) -> str:
        return name

    def paragraph(self, written: str) -> str:
        return written

    def quote(self, written: str) -> str:
        return "\n".join(f"> {line}" if line else ">" for line in written.split("\n"))

    def _blocks(self, nodes: Iterable[Node], *, tight: bool = False) -> str:
        written = ""
        for node in nodes:
            if block := self._block(node):
                gap = "\n" if tight and node.type == "bullet_list" else "\n\n"
                written += gap + block if written else block
        return written

    def _block(self, node: Node) -> str:
        match node.type:
            case "paragraph":
                return self.paragraph(self._inline(node))
            case "heading":
                return f"{'#' * int(node.tag[1])} {self._line(node)}"
            case "fence" | "code_block":
                language = _LANGUAGE.match(node.info.strip())
                return self.code(
                    fenced(node.content.removesuffix("\n"), self.language(language[0]) if language else "")
                )
            case "blockquote":
                return self.quote(self._blocks(node.children))
            case "bullet_list" | "ordered_list":
                return "\n".join(map(self._item, node.children))
            case "table":
                head, *rows = [list(map(self._cell, row.children)) for row in node.walk() if row.type == "tr"]
                return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
            case "hr":
                return "___"
        return node.content.rstrip("\n")  # HTML, if the parser takes it.

    def _item(self, node: Node) -> str:
        marker = f"{node.info}{node.markup} "
        first, *rest = self._blocks(node.children, tight=True).split("\n")
        return "\n".join([marker + first, *(" " * len(marker) + line if line else "" for line in rest)])

    def _cell(self, node: Node) -> str:
        return self._line(node).replace("|", "\\|")

    def _line(self, node: Node) -> str:
        return self._inline(node).replace("\n", " ")

    def _inline(self, parent: Node) -> str:
        return "".join(map(self._span, parent.children))

    def _span(self, node: Node) -> str:
        match node.type:
            case "inline":
                return self._inline(node)
            case "softbreak" | "hardbreak":
                return "\n"
            case "em" | "strong" | "s":
                return f"{node.markup}{inner}{node.markup}" if (inner := self._inline(node)) else ""
            case "code_inline":
                return self.code(_spanned(node.content))
            case "link":
                return self.link(self._line(node), str(node.attrs["href"]))
            case "image":
                return self.image(node.content, str(node.attrs["src"]))
            case "html_inline":
                return node.content
        return self.words(node.content)


def fenced(code: str, language: str = "") -> str:
    fence = _longer_than_any_in(code).ljust(3, "`")
    return f"{fence}{language}\n{code}\n{fence}"


def _spanned(code: str) -> str:
    fence, pad = _longer_than_any_in(code), " " if "`" in code else ""
    return f"{fence}{pad}{code}{pad}{fence}"


def _longer_than_any_in(code: str) -> str:
    return "`" * (max(map(len, re.findall("`+", code)), default=0) + 1)
