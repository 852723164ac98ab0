"""A wiki's page as text: Markdown under optional YAML front matter."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

import yaml

from retinue.domain.errors import Refused
from retinue.domain.values import clip

UNREADABLE = "(unreadable front matter)"
"""The team of a page with broken front matter, so that a typo hides the page instead of publishing it."""

_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)(?:\r?\n)?", re.S | re.M)
_SLUG_BYTES = 200  # File systems allow a name 255.


@dataclass(frozen=True)
class Page:
    front: dict[str, Any]
    body: str

    @classmethod
    def read(cls, text: str) -> Self:
        text = text.removeprefix("\ufeff")
        if not (found := _FRONT_MATTER.match(text)):
            return cls({"teamId": UNREADABLE} if re.match(r"---.*^teamId:", text, re.S | re.M) else {}, text)
        try:
            front = yaml.safe_load(found[1]) or {}
        except (yaml.YAMLError, ValueError, RecursionError):
            front = None
        return cls(front, text[found.end() :]) if isinstance(front, dict) else cls({"teamId": UNREADABLE}, text)

    @property
    def team_id(self) -> str | None:
        tag = self.front.get("teamId")
        return None if tag is None else str(tag) if isinstance(tag, str | int) else UNREADABLE

    def title(self, id: str) -> str:
        if isinstance(title := self.front.get("title"), str) and title.strip():
            return clip(" ".join(title.split()), 200)
        heading = re.match(r"\s*# +(\S.*)", self.body)
        return clip(heading[1].strip(), 200) if heading else PurePosixPath(id).stem

    def __str__(self) -> str:
        # Written even when empty, so that a body which starts with dashes is never taken for it.
        front = yaml.safe_dump(self.front, allow_unicode=True, sort_keys=False) if self.front else ""
        return f"---\n{front}---\n\n{self.body}" if front or self.body.lstrip("\ufeff").startswith("---") else self.body


def slug(title: str) -> str:
    """Letters, marks and digits of any script, joined by hyphens."""
    folded = unicodedata.normalize("NFKC", title).lower()
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in folded).split()
    if not words:
        raise Refused("TITLE_INVALID", "The title names the file, so it needs a letter or a digit. Choose another.")
    return "-".join(words).encode()[:_SLUG_BYTES].decode(errors="ignore").rstrip("-")


def excerpt(body: str, query: str) -> str | None:
    found = re.search(re.escape(query), body, re.I)
    return clip(" ".join(body[max(found.start() - 60, 0) : found.end() + 200].split()), 200) if found else None
