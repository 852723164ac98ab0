"""YAML text into plain data that remembers its lines.

Scalars stay the strings that were typed, because YAML's guesses turn the id `007` into 7 and `no` into False; the
models convert them. The data is built from the parser's events rather than its nodes, because composing recurses,
which in the C loader means that deep nesting kills the process.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from retinue.adapters.config.files import MAX_BYTES
from retinue.domain.config.section import Location

MAX_DEPTH = 40
# What aliases may add to a file, in characters; a value weighs its text plus a fixed amount for its checking.
MAX_EXPANSION = 10_000_000
_WEIGHT = 20
LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")

_COLON = re.compile(r"\s*:")
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_STRAYS = {
    "\t": "Replace the tab on line {} with spaces.",
    "\u00a0": "Replace the no-break space on line {} with an ordinary one.",
    "\u3000": "Replace the full-width space on line {} with ordinary ones.",
    "：": "Replace the full-width colon on line {} with ': '.",
    **dict.fromkeys("“”", "Replace the curly quotes on line {} with straight ones."),
    "\ufeff": "Remove the invisible byte-order mark from line {}.",
    "```": "Remove the Markdown fence on line {}.",
}


class Unreadable(Exception):
    """A fault that leaves nothing else to check. It never quotes the line, which may hold a secret."""

    def __init__(self, line: int, message: str, fix: str) -> None:
        super().__init__(message)
        self.line = line
        self.fix = fix


class _Mapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class _Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


@dataclass
class Document:
    data: dict[str, Any] = field(default_factory=dict)
    duplicates: list[tuple[Location, int]] = field(default_factory=list)
    """Each repeated key, with the line of the repeat. The data holds the first."""

    def line(self, at: Location) -> int:
        """The line of a value or, if it is missing, of the nearest thing that should contain it."""
        value: Any = self.data
        line = 1
        for step in at:
            try:
                line, value = value.lines[step], value[step]
            except (AttributeError, LookupError, TypeError):
                break
        return line


def parse(text: str) -> Document:
    text = text.removeprefix("\ufeff")
    raw = text.encode(errors="surrogatepass")
    if len(raw) > MAX_BYTES:
        raise Unreadable(1, "The file is larger than 10 MB.", "Check that it is the file you meant.")
    try:
        return _Builder(yaml.CSafeLoader(raw), LINE_BREAK.split(text)).document()
    except yaml.MarkedYAMLError as error:
        # An unclosed bracket or quote is noticed far from where it was opened.
        start = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        lines = raw.splitlines()
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
        raise Unreadable(line, f"This is not valid YAML: {error.problem}{start}.", _fix(lines, line)) from None
    except yaml.reader.ReaderError as error:
        line = raw.count(b"\n", 0, error.position) + 1
        raise Unreadable(line, "This line holds a control character.", "Remove it; save the file as UTF-8.") from None


def _fix(lines: list[bytes], line: int) -> str:
    """How to fix a syntax error. The parser cannot name stray characters, and often stops one line after them."""
    for number in (line, max(line - 1, 1)):
        for stray, fix in _STRAYS.items():
            if stray.encode() in lines[number - 1].partition(b"#")[0]:
                return fix.format(number)
    return (
        "Check this line and the one before: align the indentation, close brackets and quotes, "
        "and quote text that holds ': ' or starts with a symbol such as @, * or %."
    )


class _Builder:
    def __init__(self, loader: Any, lines: list[str]) -> None:
        self.lines = lines
        self.next = loader.get_event
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.duplicates: list[tuple[Location, int]] = []
        self.weight = 0
        self.expansion = 0

    def document(self) -> Document:
        self.next()  # The start of the stream.
        if isinstance(self.next(), yaml.StreamEndEvent):
            return Document()
        first = self.next()
        data = self.value(first, ())
        self.next()  # The end of the document.
        while not isinstance(event := self.next(), yaml.StreamEndEvent):
            if not isinstance(event, yaml.DocumentStartEvent | yaml.DocumentEndEvent) and self.value(event, ()):
                raise Unreadable(_line(event), "A second YAML document starts here.", "Remove the --- above it.")
        if data is not None and not isinstance(data, dict):
            raise Unreadable(_line(first), "The file is not a mapping.", "Start each section with its key and a colon.")
        return Document(data or {}, self.duplicates)

    def value(self, event: Any, at: Location) -> Any:
        kind, before = type(event), self.weight
        if kind is yaml.AliasEvent:
            return self.alias(event)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise Unreadable(_line(event), "YAML takes text that starts with ! for a tag.", "Put the text in quotes.")
        self.weight += _WEIGHT
        value: Any
        if kind is yaml.ScalarEvent:
            self.weight += len(event.value)
            value = None if event.value in _NULLS and event.implicit[0] else event.value
        elif len(at) > MAX_DEPTH:
            raise Unreadable(_line(event), f"This is nested over {MAX_DEPTH} deep.", "Remove the extra levels.")
        else:
            value = self.mapping(at) if kind is yaml.MappingStartEvent else self.sequence(at)
        if event.anchor:
            self.anchors[event.anchor] = value, self.weight - before
        return value

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            message = "This alias names no anchor that is complete above it."
            raise Unreadable(_line(event), message, "Define the anchor first, or quote text that starts with *.")
        value, weight = self.anchors[event.anchor]
        self.weight += weight
        self.expansion += weight
        if self.expansion > MAX_EXPANSION:
            raise Unreadable(_line(event), "Aliases expand this file beyond 10 MB.", "Use fewer nested aliases.")
        return value

    def sequence(self, at: Location) -> _Sequence:
        items = _Sequence()
        items.lines = []
        while type(event := self.next()) is not yaml.SequenceEndEvent:
            items.lines.append(_line(event))
            items.append(self.value(event, (*at, len(items))))
        return items

    def mapping(self, at: Location) -> _Mapping:
        pairs = _Mapping()
        pairs.lines = {}
        while type(event := self.next()) is not yaml.MappingEndEvent:
            key = self.value(event, at)
            if not isinstance(key, str):
                fix = "Use a name as the key. Text such as {{name}} needs quotes."
                raise Unreadable(_line(event), "This key is empty, a list or a mapping.", fix)
            value = self.value(self.next(), (*at, key))
            if value is None and not _COLON.match(self.lines[event.end_mark.line], event.end_mark.column):
                # As in {usd: 2,5} and {mode:off}, which would otherwise count as keys that are absent.
                fix = "Write key: value, with a space. Write numbers without commas; quote text with commas or braces."
                raise Unreadable(_line(event), "Something inside braces is not a key with a value.", fix)
            if key in pairs:
                self.duplicates.append(((*at, key), _line(event)))
            else:
                pairs[key], pairs.lines[key] = value, _line(event)
        if "<<" in pairs:
            _merge(pairs)
        return pairs


def _merge(pairs: _Mapping) -> None:
    sources, line = pairs.pop("<<"), pairs.lines.pop("<<")
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, _Mapping):
            raise Unreadable(line, "<< merges only mappings.", "Give it the alias of one: <<: *name.")
        for key, value in source.items():
            if key not in pairs:
                pairs[key], pairs.lines[key] = value, source.lines[key]


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
