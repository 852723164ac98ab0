"""The base of every value that crosses a boundary."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

OPERATOR = "local:operator"
"""The identity of whoever holds the home: the terminal and the API token. Others are `channel:userId`."""
RETINUE = "retinue"
"""Who did it, when no person or position did."""


class Value(BaseModel):
    """Immutable; snake_case in Python, camelCase in YAML and JSON."""

    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def clip(text: str, limit: int) -> str:
    """Keep the start of `text`, within `limit` characters including the closing ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip_middle(text: str, limit: int) -> str:
    """Keep both ends of a log: the first says what ran, the last how it ended."""
    if len(text) <= limit:
        return text
    head, tail = limit // 4, limit - limit // 4
    return f"{text[:head]}\n… {len(text) - limit:,} characters left out …\n{text[-tail:]}"


def printable(path: str) -> str:
    """A file's name may be any bytes, and JSON takes only text."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
