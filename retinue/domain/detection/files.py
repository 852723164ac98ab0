"""A repository's files as detection reads them: whatever is missing, malformed or of another type is empty."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from typing import Any


class Files:
    def __init__(self, paths: Collection[str], texts: Mapping[str, str]) -> None:
        self.paths = frozenset(paths)
        self._texts = texts

    def present(self, *paths: str) -> tuple[str, ...]:
        return tuple(path for path in paths if path in self.paths)

    def matching(self, pattern: str | re.Pattern[str]) -> list[str]:
        return sorted(filter(re.compile(pattern).fullmatch, self.paths))

    def text(self, path: str) -> str:
        return self._texts.get(path, "").removeprefix("\ufeff").replace("\r\n", "\n").replace("\0", "")

    def toml(self, path: str) -> dict[str, Any]:
        return self._parsed(path, tomllib.loads)

    def json(self, path: str) -> dict[str, Any]:
        return self._parsed(path, json.loads)

    def ini(self, path: str) -> dict[str, Any]:
        return self._parsed(path, _ini)

    def _parsed(self, path: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table(parse(self.text(path)))
        except (ValueError, RecursionError, configparser.Error):
            return {}


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under these keys."""
    found = _under(value, keys)
    return found if isinstance(found, dict) else {}


def string(value: object, *keys: str) -> str:
    found = _under(value, keys)
    return found if isinstance(found, str) else ""


def strings(value: object, *keys: str) -> list[str]:
    """The strings of the list, or the lines of the string, under these keys."""
    found = _under(value, keys)
    items = found.splitlines() if isinstance(found, str) else found if isinstance(found, list) else []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def _under(value: object, keys: tuple[str, ...]) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes="#")
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}
