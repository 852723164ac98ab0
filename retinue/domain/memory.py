"""What the organisation remembers, and the terms by which it is found."""

import re
import unicodedata
from datetime import datetime
from typing import Literal

from retinue.domain.scope import Caller
from retinue.domain.values import Value

Level = Literal["private", "team", "org"]

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
RUNS = rf"([{UNSPACED}]+)|([^\W_{UNSPACED}]+)"
"""Compiled on first use, since its ranges take milliseconds."""
COMMON = re.compile(
    "a|an|and|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|me|my|of|on|or|our|please|"
    "that|the|this|to|we|what|when|which|with|you"
)
MAX_QUERY_TERMS = 200


class Memory(Value):
    id: str
    level: Level
    shelf: str
    """`org`, `team:NODE`, `private:POSITION`, or `person:IDENTITY` for what was said in a direct chat."""
    author: str
    kind: Literal["contribution", "handover", "decision", "insight"] = "contribution"
    content: str
    digest: str = ""
    created_at: datetime


def may_read(caller: Caller, shelf: str) -> bool:
    """Every position that is not restricted reads the organisation's memory. Any other shelf is for its writers."""
    held = filter(None, map(caller.org.position, caller.held))
    return (shelf == "org" and any(not position.restricted for position in held)) or may_write(caller, shelf)


def may_write(caller: Caller, shelf: str) -> bool:
    kind, _, holder = shelf.partition(":")
    if kind == "person":
        return holder == caller.private_to
    if kind == "private":
        return caller.owner or (holder == caller.position and caller.remembers("private"))
    return caller.remembers(kind, holder)


def terms(text: str, *, query: bool = False) -> list[str]:
    """Split text into search terms: stemmed words and, in scripts without spaces, characters and their pairs.

    A query uses a single character only where it stands alone.
    """
    import snowballstemmer  # It loads every language, which most commands should not wait for.

    found: list[str] = []
    stemmer = snowballstemmer.stemmer("english")
    for run, word in re.findall(RUNS, unicodedata.normalize("NFKC", text).casefold()):
        if word and not COMMON.fullmatch(word):
            found.append(stemmer.stemWord(word[:60]))
        found += [run[index : index + 2] for index in range(len(run) - 1)]
        found += run if not query or len(run) == 1 else ""
    return list(dict.fromkeys(found))[: MAX_QUERY_TERMS if query else None]
