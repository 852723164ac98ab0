"""What the parts of a configuration file share: their base, their field types and their faults."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, model_validator

from retinue.domain.values import Value, clip

VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"

Location = tuple[str | int, ...]
"""The keys and list indexes that lead from the top of a file to a value."""


class Fault(NamedTuple):
    at: Location
    message: str
    fix: str
    warning: bool = False


class Invalid(ValueError):
    """The error that a field's validator raises. It carries the fix along with the message."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


class Section(Value):
    """A mapping in a configuration file. A key with nothing after it counts as absent."""

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_values(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            return {key: value for key, value in data.items() if value is not None}
        return {} if data is None else data


def shaped(pattern: str, message: str, fix: str) -> AfterValidator:
    """Require text of a certain form. The message never quotes the text, which may be a misplaced secret."""
    matches = re.compile(pattern).fullmatch

    def check(text: str) -> str:
        if not matches(text):
            raise Invalid(message, fix)
        return text

    return AfterValidator(check)


def quoted(text: object) -> str:
    return repr(clip(str(text), 80))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """ "Did you mean …? " with a space at the end, to put before a fix. Empty if no known word is close."""
    spellings = {each.casefold(): each for each in known}
    close = get_close_matches(word[:80].casefold(), spellings, n=1)
    return f"Did you mean {quoted(spellings[close[0]])}? " if close else ""


Text = Annotated[str, Field(pattern=r"\S")]
Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
# The ceiling keeps every deadline inside the calendar, however short the working week.
Minutes = Annotated[Amount, Field(le=100_000)]
Variable = Annotated[
    str,
    shaped(
        VARIABLE,
        "This is not the name of an environment variable.",
        "Write only the name, such as DEPLOY_TOKEN, and put its value in the home's .env.",
    ),
]
Identity = Annotated[
    str,
    shaped(r"[^\s:]+:\S+", "This is not an identity.", "Write channel:userId without spaces, such as telegram:1001."),
]
