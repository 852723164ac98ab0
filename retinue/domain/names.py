"""People's names. One from a platform is text that its bearer chose, so it is cleaned and never taken as proof."""

import re
import unicodedata
from typing import Protocol

from retinue.domain.values import clip

MAX_NAME = 40
IDENTITY = re.compile(r"([^\s:]+):(\S+)")

# Controls, direction overrides and the letters that are drawn as nothing.
_INVISIBLE_CATEGORIES = ("Cc", "Cf", "Cs", "Co")
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0"


class Directory(Protocol):
    """What the platforms have said that people are called."""

    def of(self, identity: str) -> str:
        """The name that its platform last gave for an identity. Empty if it gave none."""

    def bearers(self, name: str) -> list[str]:
        """Identities whose name reads the same as this one."""

    def platform(self, channel: str) -> str:
        """What people call a channel's platform."""


def cleaned(name: str) -> str:
    """A display name as one short line of visible characters."""
    spaced = " ".join(name[: MAX_NAME * 20].split())
    visible = (c for c in spaced if unicodedata.category(c) not in _INVISIBLE_CATEGORIES and c not in _BLANK_LETTERS)
    return clip(" ".join("".join(visible).split()), MAX_NAME)


def folded(name: str) -> str:
    """A name without what a reader would overlook: case, width, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())) or name
