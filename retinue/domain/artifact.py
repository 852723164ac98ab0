"""The Artifact: a file that an agent hands over, such as a chart, a table or a patch."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import count
from posixpath import basename, splitext

from retinue.domain.values import Value

MB = 2**20
MAX_BYTES = 50 * MB
MAX_FILES = 100
MAX_TOTAL_BYTES = 500 * MB
"""How much one Ticket may send, counting the files that it has replaced."""
MAX_NAME_BYTES = 120


class Artifact(Value):
    id: str
    name: str
    """Safe as a file's name on any system, and unique among its Ticket's files."""
    media_type: str
    size: int
    handle: str
    """What the store keeps its bytes under. The same bytes have the same handle."""
    picture: bool = False
    """Whether its bytes are those of a PNG, JPEG, GIF or WebP picture, whatever its name says."""
    preview: str = ""
    """The start of its text. Empty unless it is text."""
    ticket: str
    """The Ticket whose agent made it."""
    holder: str = ""
    """The Ticket through which it is read, and whose scope it follows: that one, or one above it."""
    path: str
    """Where it was in that Ticket's workspace. A later file from the same place replaces it."""
    chosen: bool = True
    """Whether the agent sent it. If not, Retinue found it in the workspace."""
    given: bool = False
    """Whether it was sent to the person who has the Ticket, to work from. Then it is no part of the result."""
    attempt: int = 0
    at: datetime

    @property
    def label(self) -> str:
        return f"{self.name} ({self.size_in_words})"

    @property
    def size_in_words(self) -> str:
        return size_in_words(self.size)


def size_in_words(size: int) -> str:
    scale, unit = (MB, "MB") if size >= MB else (1024, "KB") if size >= 1024 else (1, "B")
    return f"{size / scale:.1f}".removesuffix(".0") + f" {unit}"


def safe_name(path: str) -> str:
    """A name that is one visible file on any system, reads as what it is, and fits in a header."""
    shown = "".join("_" if unicodedata.category(letter) in _UNSEEN else letter for letter in basename(path))
    stem, suffix = splitext(re.sub(r'[\\:*?"<>|`]', "_", shown).lstrip(". -").rstrip(". "))
    if len(suffix) > 12:
        stem, suffix = stem + suffix, ""
    room = MAX_NAME_BYTES - len(suffix.encode())
    return (stem.encode()[:room].decode(errors="ignore") or "file") + suffix


_UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")


def numbered(name: str) -> Iterator[str]:
    """The name, and then its variants: report.csv, report-2.csv and so on."""
    yield name
    stem, suffix = splitext(name)
    if stem.endswith(".tar"):
        stem, suffix = stem.removesuffix(".tar"), f".tar{suffix}"
    yield from (f"{stem}-{number}{suffix}" for number in count(2))


def free_name(name: str, taken: Collection[str]) -> str:
    folded = {each.casefold() for each in taken}
    return next(each for each in numbered(name) if each.casefold() not in folded)
