"""Puts Retinue's English into a person's language when it is shown to them.

A refusal, a cause or a note is written and stored once, in English: agents, the API and the log read it too, and each
reader of the room has a language of their own. Here it is matched against the known sentences. Whatever is not one of
them, such as a model's words or a command's output, is left as it is.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from string import Formatter
from typing import NamedTuple

from retinue.domain.names import IDENTITY
from retinue.domain.text.chinese import SENTENCES, WORDS
from retinue.domain.text.phrases import PHRASES
from retinue.domain.values import Language

MAX_PARTS = 100
"""How many sentences or lines of one text are looked at. Retinue's own come first, and a log may follow them."""
MAX_SPAN = 4
"""How many of them one entry may cover, unless it covers all that is left."""
MAX_DEPTH = 5
MAX_TRIES = 2000
DISTINCTIVE = 8
"""The fixed characters that tell a phrase from other words. One that opens with a placeholder needs twice as many."""

_BREAK = re.compile(r"(?<=[.?]) +|\s*\n\s*")


class Entry(NamedTuple):
    fixed: tuple[str, ...]
    """The English around the placeholders: one more than there are of those."""
    placeholders: tuple[tuple[str, str], ...]
    """Each one's name and kind."""
    chinese: str

    @classmethod
    def of(cls, english: str, chinese: str, kind_of_all: str = "") -> "Entry":
        fixed, placeholders = [""], []
        for text, name, kind, _ in Formatter().parse(english):
            fixed[-1] += text
            if name:
                placeholders.append((name, kind_of_all or kind or ""))
                fixed.append("")
        return cls(tuple(fixed), tuple(placeholders), chinese)

    @property
    def weight(self) -> int:
        return sum(map(len, self.fixed))

    @property
    def open_ended(self) -> bool:
        return not self.fixed[-1]

    def values_in(self, text: str) -> list[str] | None:
        """What fills each placeholder, if the text is this sentence. It never backtracks, whatever the text."""
        first, *rest = self.fixed
        if not rest:
            return [] if text == first else None
        if not (text.startswith(first) and text.endswith(rest[-1])):
            return None
        # An empty value at the end has taken the space before it along.
        text = f"{text} " if self.open_ended else text
        values, at, end = [], len(first), len(text) - len(rest[-1])
        for fixed in rest[:-1]:
            if (found := text.find(fixed, at, end)) < 0:
                return None
            values.append(text[at:found])
            at = found + len(fixed)
        values.append(text[at:end].removesuffix(" ") if self.open_ended else text[at:end])
        swallows_a_sentence = not (first or self.placeholders[0][1].startswith("word")) and _BREAK.search(values[0])
        return None if at > end or swallows_a_sentence else values


class Entries:
    """Entries by their first character, since a page asks about every note that it shows."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by_start: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_start[entry.fixed[0][:1]].append(entry)

    def fitting(self, text: str) -> list[Entry]:
        return [*self._by_start.get(text[:1], ()), *self._by_start[""]]


@dataclass
class Translator:
    """It serves for one text, on which it spends a bounded effort."""

    language: Language
    name_of: Callable[[str], str]
    tries_left: int = MAX_TRIES

    def text(self, text: str, depth: int = 0) -> str:
        """The text with its known sentences translated. One that does not begin with such a sentence is not ours."""
        if self.language == "en" and not re.search(r"\S:\S", text):
            return text
        breaks = list(islice(_BREAK.finditer(text.rstrip()), MAX_PARTS))
        starts, ends = [0, *(each.end() for each in breaks)], [*(each.start() for each in breaks), len(text.rstrip())]
        said: list[str] = []
        first = 0
        while first < len(starts):
            lasts = dict.fromkeys([*range(first, min(first + MAX_SPAN, len(ends))), len(ends) - 1])
            found = [
                # A value at the end takes all that follows. Otherwise, the less that a sentence takes the better.
                (entry.weight, last if entry.open_ended else -last, last, words)
                for last in lasts
                for entry, words in self._matches(text[starts[first] : ends[last]], _sentences(), depth)
            ]
            if not (found or "".join(said).strip() or starts[first] == ends[first]):
                return text
            last, words = max(found)[2:] if found else (first, text[starts[first] : ends[first]])
            gap = text[ends[last] : starts[last + 1] if last + 1 < len(starts) else None]
            said += [words, "" if gap == " " and words.endswith(("。", "？")) else gap]
            first = last + 1
        return "".join(said)

    def words(self, text: str, depth: int = 0) -> str:
        """Like `text`, for what may also be a single word of Retinue's, such as a state."""
        return self._known(text, depth, _words()) or self.text(text, depth)

    def _known(self, text: str, depth: int, *among: Entries) -> str | None:
        found = [match for entries in among for match in self._matches(text.strip(), entries, depth)]
        words = max(found, key=lambda match: match[0].weight)[1] if found else None
        return text.replace(text.strip(), words) if words else None

    def _matches(self, text: str, entries: Entries, depth: int) -> Iterator[tuple[Entry, str]]:
        self.tries_left -= 1
        for entry in entries.fitting(text) if depth < MAX_DEPTH and self.tries_left > 0 else ():
            if (values := entry.values_in(text)) is None:
                continue
            shown = {}
            # A value that must be known rules most texts out, so it goes first.
            for (name, kind), value in sorted(
                zip(entry.placeholders, values, strict=True), key=lambda p: p[0][1] != "word"
            ):
                if (words := self._shown(kind, value, depth + 1)) is None:
                    break
                shown[name] = words
            else:
                yield entry, self._filled(entry, shown)

    def _shown(self, kind: str, value: str, depth: int) -> str | None:
        match kind:
            case "id":
                return value if len(value.split()) == 1 else None
            case "line":
                return None if "\n" in value else value
            case "name":
                return (
                    self.name_of(value) if IDENTITY.fullmatch(value) else self._known(value, depth, _words()) or value
                )
            case "word":
                return self._known(value, depth, _words(), _sentences())
            case "words":
                return value and self.words(value, depth)
            case "list":
                return ("；" if self.language == "zh" else "; ").join(self.words(v, depth) for v in value.split("; "))
        return value

    def _filled(self, entry: Entry, shown: Mapping[str, str]) -> str:
        if self.language == "en":
            parts = zip(entry.fixed, [*(shown[name] for name, _ in entry.placeholders), ""], strict=True)
            return "".join(fixed + value for fixed, value in parts).rstrip()
        return "".join(text + shown.get(name or "", "") for text, name, *_ in Formatter().parse(entry.chinese)).rstrip()


@cache
def _sentences() -> Entries:
    phrases = (Entry.of(english, chinese, "line") for english, chinese in PHRASES.values())
    distinctive = (each for each in phrases if each.weight >= DISTINCTIVE * (1 if each.fixed[0] else 2))
    return Entries([*(Entry.of(*pair) for pair in SENTENCES.items()), *distinctive])


@cache
def _words() -> Entries:
    return Entries(Entry.of(english.strip(), chinese) for english, chinese in WORDS.items())
