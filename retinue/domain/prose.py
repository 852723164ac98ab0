"""Telling what a person says from what they have pasted."""

import re

READ_CHARACTERS = 4000

_FENCE = re.compile(r"\s*(?:```[^`]*$|~~~)")
_PASTED = re.compile(r" ?>|  |\t|\$ ")


def own_words(text: str) -> str:
    """The start of a message, without code blocks, quotations and indented lines. Those ask for nothing."""
    kept, in_code = [], False
    for line in text.strip().splitlines():
        if _FENCE.match(line):
            in_code = not in_code
        elif not (in_code or _PASTED.match(line)):
            kept.append(line)
    return "\n".join(kept)[:READ_CHARACTERS]
