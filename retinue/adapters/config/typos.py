"""Finds typos that are valid YAML: characters put there by a chat, a word processor or a keyboard."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from retinue.domain.config.section import Fault, Location

MAX_ID = 200

_PROSE = frozenset({"title", "name", "description", "instruction", "instructions", "text", "pattern"})
_IDENTITIES = frozenset({"owners", "allowed", "bots", "approvers"})
_PLATFORM_IDS = _IDENTITIES | {"userId", "peerId"}
_COMMANDS = frozenset({"prepare", "verify", "run"})
_AMOUNT = re.compile(r"(?i)(usd|tokens|minutes)$")

_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1a\ud800-\udfff]")
_UNSEEN = re.compile("[\u00a0\u2007\u200b\u200e\u200f\u202a-\u202f\u2060\u2066-\u2069\ufeff]|^\u3000|\u3000$")
_CURLY = re.compile("[“”„‘’]")
# Dashes, the minus sign, and the full-width forms of ASCII.
_LOOKALIKE = re.compile("[\u2010-\u2015\u2212\uff01-\uff5e]")
_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def typos(data: dict[str, Any]) -> Iterator[Fault]:
    """A fault for each typo in the data. No message quotes a value, which may be a misplaced secret."""
    # In a large file most keys and many values repeat.
    typo = cache(_typo)

    def within(value: dict[str, Any] | list[Any], at: Location, key: str) -> Iterator[Fault]:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            named = step if isinstance(step, str) else key
            if step is named and (fault := typo(named, "channel" if key in ("channels", "admission") else "")):
                yield fault._replace(at=(*at, step))
            if isinstance(inner, dict | list):
                yield from within(inner, (*at, step), named)
            elif inner and (fault := typo(inner, named)):
                yield fault._replace(at=(*at, step))

    return within({key: value for key, value in data.items() if not key.startswith("x-")}, (), "")


def _typo(text: str, key: str) -> Fault | None:
    if _CONTROL.search(text):
        return Fault((), "A backslash in double quotes makes a control character here.", "Use single quotes.")
    if key in _PROSE:
        return None
    if found := _UNSEEN.search(text):
        return Fault((), f"This holds an invisible character, {_named(found[0])}.", "Type it again instead of pasting.")
    if _CURLY.match(text):
        return Fault((), "YAML takes curly quotes for part of the text.", 'Replace them with straight ones: ".')
    if key in _COMMANDS and _CURLY.search(text):
        return Fault((), "A shell takes curly quotes for text.", "To quote, use straight ones.", warning=True)
    if _AMOUNT.search(key) and _GROUPED.fullmatch(text):
        whole, fraction = text.replace(".", ""), f"{float(text):g}"
        fraction += "0" if fraction == text else ""
        return Fault((), "This point may mark thousands or a fraction.", f"Write {whole} or {fraction}.")
    if key in ("channel", "provider") and text != text.lower() and _is_provider(text.lower()):
        return Fault((), "A provider's name is written in small letters.", f"Write {text.lower()}.")
    if key == "id" and len(text) > MAX_ID:  # Ids are keys of indexes, which PostgreSQL limits.
        return Fault((), "This id is too long.", f"Shorten it to {MAX_ID} characters.")
    if key in _PLATFORM_IDS:
        return _id_typo(text, key)
    return None


def _id_typo(text: str, key: str) -> Fault | None:
    """Finds typos in a user's or a chat's id. A wrong id matches nobody, and nothing else would report it."""
    if found := _LOOKALIKE.search(text):
        return Fault((), f"This id holds {_named(found[0])}.", "Type it again with plain letters, digits and signs.")
    if "," in text:
        return Fault((), "This is several ids in one.", "Give each its own item in the list.")
    if key not in _IDENTITIES and text.strip() not in (text, ""):
        return Fault((), "This id starts or ends with a space.", "Remove the space.")
    if key != "peerId" and text.rpartition(":")[2].startswith("@"):
        fix = "Write the id that the platform gives: a GitHub login without @, or a Telegram user's number."
        return Fault((), "A name with @ is rarely a user's id.", fix, warning=True)
    return None


def _named(character: str) -> str:
    return f"U+{ord(character):04X} ({unicodedata.name(character).lower()})"


def _is_provider(name: str) -> bool:
    return any(name in entry_points(group=f"retinue.{group}").names for group in ("channels", "documents"))
