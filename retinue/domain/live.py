"""What a step is saying or printing that no checkpoint holds yet. It is only for showing, and is lost with the step."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator

from retinue.domain.values import Value

MAX_CHARACTERS = 16_000
MAX_AT_ONCE = 4

COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
OVERWRITTEN = re.compile(r"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


# Half of an emoji is valid JSON but not UTF-8.
End = Annotated[str, BeforeValidator(lambda text: text[-MAX_CHARACTERS:].encode(errors="replace").decode())]


class Live(Value):
    key: str
    """The same for as long as the text grows: a tool call's id, or a name for the reply being written."""
    kind: Literal["said", "output"]
    text: End
    """The end of the text so far."""
    command: End = ""
    """The command that prints it, unless the conversation already shows that."""


def inert(text: str) -> str:
    """A program's output as plain text.

    Colours are dropped, a redrawn line keeps its last form, and any other control code is spelled out.
    """
    text = OVERWRITTEN.sub("", COLOUR.sub("", text)).replace("\r", "")
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
