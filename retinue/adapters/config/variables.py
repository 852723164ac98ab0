"""Reads the home's .env. A line that would be skipped or misread is an error, which never quotes the line."""

import re
from io import StringIO

from dotenv.parser import parse_stream

from retinue.domain.config.section import VARIABLE
from retinue.domain.errors import Blocked

_PASTED = re.compile("^[“”„‘’]|[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


def read_variables(text: str, name: str) -> dict[str, str]:
    variables = {}
    for key, value, (written, first), unreadable in parse_stream(StringIO(text, newline=None)):
        line = first + written.removesuffix(written.lstrip()).count("\n")  # It begins with the blank lines above it.
        if unreadable or (key and not re.fullmatch(VARIABLE, key)):
            raise Blocked(f"Line {line} of {name} cannot be read. Write NAME=value, and close any quote.")
        if value and _PASTED.search(value):
            raise Blocked(f"Line {line} of {name} holds curly quotes or an invisible character. Remove them.")
        if key:
            variables[key] = value or ""
    return variables
