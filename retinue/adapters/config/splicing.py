"""Edits to YAML text that rewrite only the characters of one value. Comments inside it move to the lines above.

ruamel.yaml would need less code, but it writes the whole file anew, which changes the spacing and indentation of lines
that were not edited. It also refuses a tab after a colon, and takes six times as long on a large team.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from retinue.adapters.config.document import LINE_BREAK, parse
from retinue.domain.config.section import Location


class _Indented(dict[str | int, Any]):
    """A mapping that is written a key to a line, unless it lands inside brackets."""


@dataclass
class _Span:
    at: Location
    start: int
    end: int
    anchor: str | None = None
    alias: str | None = None
    flow: bool = False
    leaf: bool = True
    key: "_Span | None" = None
    children: "dict[str | int, _Span]" = field(default_factory=dict)

    def walk(self) -> "Iterator[_Span]":
        yield self
        for child in self.children.values():
            yield from child.key.walk() if child.key else ()
            yield from child.walk()


def edited(text: str, change: Callable[[str], str]) -> str:
    """Applies `change`, and keeps the file's line endings. The other edits here need lines that all end in LF."""
    ends = re.findall("\r\n?|\n", text) or ["\n"]
    source = re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
    source += "\n" if source and not source.endswith("\n") else ""
    return change(source).replace("\n", max(sorted(set(ends)), key=ends.count))


def put_deep(text: str, at: Location, value: Any) -> str:
    """Sets a key, and creates the mappings on the way to it."""
    data = parse(text).data
    depth = 1
    while depth < len(at) and _value(data, at[: depth - 1]).get(at[depth - 1]):
        depth += 1
    for key in reversed(at[depth:]):
        value = _Indented({key: value})
    return put(text, at[:depth], value)


def put(text: str, at: Location, value: Any) -> str:
    """Sets a key or an item. The index after the last one appends."""
    if not parse(text).data:
        return re.sub(r"(?m)^(\{\s*\}|~|null|\.\.\.)", "", text) + _entry(_flow(at[-1]), value, "") + "\n"
    text, parent = _unshared_parent(text, at)
    if old := parent.children.get(at[-1]):
        if old.key is None:
            return _replaced(text, old, old.start, old.end, _flow(value))
        written = f": {_flow(value)}"
        if not parent.flow:
            written = _entry("", value, " " * _column(text, old.key.start))
        return _replaced(text, old, old.key.end, old.end, written)
    last = next(reversed(parent.children.values()), None)
    if parent.flow or last is None:
        written = f"{_flow(at[-1])}: {_flow(value)}" if isinstance(at[-1], str) else _flow(value)
        place = last.end if last else parent.end - 1
        return f"{text[:place]}{', ' if last else ''}{written}{text[place:]}"
    indent = " " * _column(text, last.key.start if last.key else _dash(text, last))
    written = _entry(_flow(at[-1]), value, indent) if last.key else f"- {_flow(value)}"
    place = text.index("\n", last.end)
    return f"{text[:place]}\n{indent}{written}{text[place:]}"


def remove(text: str, at: Location) -> str:
    """Removes an item of a list."""
    text, parent = _unshared_parent(text, at)
    item = parent.children[at[-1]]
    if parent.flow:
        comma = re.compile(r"(\s|#.*\n)*, *").match(text, item.end)
        return _replaced(text, item, item.start, comma.end() if comma else item.end, "")
    start = _dash(text, item)
    return _replaced(text, item, start - _column(text, start), text.index("\n", item.end) + 1, "")


def _unshared_parent(text: str, at: Location) -> tuple[str, _Span]:
    """The text and the parent of `at`, with shared aliases expanded so that an edit changes nothing else."""
    while True:
        root, data = _spans(text), parse(text).data
        path = [root]
        while len(path) <= len(at) and (step := path[-1].children.get(at[len(path) - 1])):
            path.append(step)
        inside = path[-1].walk() if len(path) > len(at) else ()
        anchors = {span.anchor for span in (*path, *inside) if span.anchor}
        shared = [
            span for span in root.walk() if span.alias and (span.alias in anchors or span.at == at[: len(span.at)])
        ]
        if not shared and len(path) < len(at):  # The way there comes from a merge key.
            text = put(text, at[: len(path)], _value(data, at[: len(path)]))
        elif not shared:
            return text, path[len(at) - 1]
        sources = {span.anchor: span.at for span in root.walk() if span.anchor}
        for span in reversed(shared):
            text = text[: span.start] + _flow(_value(data, sources[span.alias or ""])) + text[span.end :]


def _spans(text: str) -> _Span:
    lines = [0, *(match.end() for match in LINE_BREAK.finditer(text))]
    events = yaml.parse(text, yaml.CSafeLoader)

    def offset(mark: Any) -> int:
        return int(lines[mark.line] + mark.column)

    def read(event: Any, at: Location) -> _Span:
        span = _Span(at, offset(event.start_mark), offset(event.end_mark))
        if isinstance(event, yaml.AliasEvent):
            span.alias = event.anchor
            return span
        span.anchor = event.anchor
        if isinstance(event, yaml.ScalarEvent):  # A block of text ends after its blank lines.
            span.end = span.start + len(text[span.start : span.end].rstrip())
            return span
        span.flow, span.leaf = bool(event.flow_style), False
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            if isinstance(event, yaml.MappingStartEvent):
                key, name = read(inner, (*at, "")), getattr(inner, "value", "")
                child = span.children[name] = read(next(events), (*at, name))
                child.key = key
            else:
                child = span.children[len(span.children)] = read(inner, (*at, len(span.children)))
            span.end = child.end
        if span.flow:
            span.end = offset(inner.end_mark)
        return span

    return read(next(event for event in events if isinstance(event, yaml.NodeEvent)), ())


def _replaced(text: str, old: _Span, start: int, end: int, written: str) -> str:
    between, place = [], start
    for span in old.walk():
        if span.leaf:  # A # inside a value is no comment.
            between.append(text[place : span.start])
            place = span.end
    comments = re.findall("#.*", "\n".join([*between, text[place:end]]))
    line = start - _column(text, start)
    indent = re.split("[^ ]", text[line:], maxsplit=1)[0]
    return "".join([text[:line], *(f"{indent}{each}\n" for each in comments), text[line:start], written, text[end:]])


def _entry(key: str, value: Any, indent: str) -> str:
    if isinstance(value, _Indented):
        return f"{key}:" + "".join(f"\n{indent}  {_entry(_flow(k), v, indent + '  ')}" for k, v in value.items())
    if isinstance(value, list) and value:
        return f"{key}:" + "".join(f"\n{indent}  - {_flow(item)}" for item in value)
    return f"{key}: {_flow(value)}"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    style = None if value is None or value.isprintable() else '"'
    return yaml.safe_dump([value], default_flow_style=True, default_style=style, allow_unicode=True, width=2**30)[1:-2]


def _value(data: Any, at: Location) -> Any:
    for step in at:
        data = data[step]
    return data


def _column(text: str, place: int) -> int:
    return place - text.rfind("\n", 0, place) - 1


def _dash(text: str, item: _Span) -> int:
    """Where the `-` of an item stands, which may be lines above its first key."""
    place = text.rindex("-", 0, item.start)
    while text[place - _column(text, place) : place].strip():
        place = text.rindex("-", 0, place)
    return place
