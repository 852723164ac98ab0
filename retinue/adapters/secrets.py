"""Keeping secrets out of text that people or models will read."""

import re
from base64 import b64encode
from collections.abc import Collection, Mapping
from urllib.parse import quote

SHORTEST = 8
"""The length of the shortest value that is taken for a secret. A shorter one could be any word."""
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/@]+@")


def redact(text: str, environment: Mapping[str, str], named: Collection[str] = ()) -> str:
    """Replace each `named` variable's value, and that of any other that looks like a secret, with its name."""
    for name, value in sorted(environment.items(), key=lambda item: -len(item[1])):
        if value and (name in named or (len(value) >= SHORTEST and SECRET_NAME.search(name))):
            # An exception quotes its arguments, which escapes them.
            text = text.replace(value, f"[{name}]").replace(repr(value)[1:-1], f"[{name}]")
    return URL_PASSWORD.sub(r"\1[password]@", text)


def spellings(secret: str) -> list[str]:
    """The ways in which tools write a secret down, longest first: as it is, in a URL, and within base64."""
    raw, found = secret.encode(errors="surrogateescape"), {secret, quote(secret, safe="", errors="surrogateescape")}
    # How bytes read in base64 depends on where they fall in its groups of three.
    found |= {b64encode((rest := raw[skip:])[: len(rest) // 3 * 3]).decode() for skip in range(3)}
    found |= set(secret.splitlines())
    return sorted((each for each in found if each == secret or len(each) >= SHORTEST), key=len, reverse=True)


def blank(text: str, secrets: Mapping[str, str]) -> str:
    for name, secret in secrets.items():
        for spelling in spellings(secret):
            text = text.replace(spelling, f"[{name}]")
    return text
