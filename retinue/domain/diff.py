"""Reading git's diff: its lines with their numbers, its pages, and which lines can take a comment."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from retinue.domain.forge import LineComment
from retinue.domain.values import clip

PAGE_CHARACTERS = 40_000
LINE_CHARACTERS = 2000

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


class Line(NamedTuple):
    text: str
    path: str = ""
    hunk: int = 0
    number: int | None = None
    """Its number in the new file. Removed lines and headers have none."""


def lines(diff: str) -> Iterator[Line]:
    path, hunk, number = "", 0, None
    for text in diff.removesuffix("\n").split("\n"):
        if text.startswith("diff --git "):
            path, number = "", None
        elif found := _HUNK.match(text):
            hunk, number = hunk + 1, int(found[1])
        elif number is None and text.startswith("+++ b/"):
            path = text.removeprefix("+++ b/").removesuffix("\t")
        elif number is not None and text.startswith(("+", " ")):
            yield Line(text, path, hunk, number)
            number += 1
            continue
        yield Line(text, path)


def page(diff: str, wanted: int, *, numbered: bool) -> str:
    """One page of a diff, counted from 1. A reviewer gets line numbers, which models miscount from a hunk's header."""
    pages: list[list[str]] = [[]]
    size = 0
    for line in lines(diff):
        text = clip(f"{line.number or '':>5} {line.text}" if numbered else line.text, LINE_CHARACTERS)
        if size + len(text) > PAGE_CHARACTERS:
            pages.append([f"[{line.path}, continued]"] if line.path else [])
            size = 0
        pages[-1].append(text)
        size += len(text) + 1
    if wanted > len(pages):
        return f"The diff has only {len(pages)} page(s)."
    more = [f"[Page {wanted} of {len(pages)}. Call view_diff with another `page`, or with one `path`.]"]
    return "\n".join(pages[wanted - 1] + (more if len(pages) > 1 else []))


def place(comments: Iterable[LineComment], diff: str) -> tuple[list[LineComment], list[LineComment]]:
    """The comments that a forge will take on their lines, and the rest. It takes only lines that the diff shows."""
    hunks = {(line.path, line.number): line.hunk for line in lines(diff) if line.number}
    inside, outside = [], []
    for comment in comments:
        last = hunks.get((comment.path, comment.line))
        if last and last == hunks.get((comment.path, comment.start_line or comment.line)):
            inside.append(comment)
        elif last and comment.suggestion is None:
            inside.append(comment.but(start_line=None))
        else:
            outside.append(comment)
    return inside, outside
