"""An agent's own way of asking its user, which the protocol calls elicitation, put to the person as `ask_person`."""

import re
from typing import Any

from retinue.adapters.executors.acp.transcript import Transcript
from retinue.adapters.executors.base import Turn
from retinue.domain.values import clip

LONGEST = 10_000
MAX_OPTIONS = 6
OWN_WORDS = re.compile(r"_(note|custom)\d*$")
"""Matches the name of the free-text field beside a list of options, for an answer that is none of them."""
OTHER = "None of the above"
"""Codex adds this option, to point to that field. A person simply replies."""


async def ask_person(turn: Turn, transcript: Transcript, request: dict[str, Any]) -> dict[str, Any]:
    """Put the agent's question to a person.

    That ends the turn, and the answer opens the next. So this returns only if nobody can be asked.
    """
    for tool in turn.tools:
        if tool.name == "ask_person" and request.get("mode", "form") == "form":
            await transcript.use(tool, _question(request))
    return {"action": "decline"}


def _question(request: dict[str, Any]) -> dict[str, Any]:
    match request:
        case {"requestedSchema": {"properties": dict(properties)}}:
            fields = [
                each for name, each in properties.items() if isinstance(each, dict) and not OWN_WORDS.search(name)
            ]
        case _:
            fields = []
    options = _options(fields[0]) if len(fields) == 1 else []
    buttons = options if len(options) <= MAX_OPTIONS else []
    lines = [str(request.get("message") or "")]
    for each in fields:
        lines += [words for key in ("title", "description") if (words := str(each.get(key) or "")) not in lines]
        lines += [] if buttons else [f"- {option}" for option in _options(each)]
    return {"question": clip("\n".join(filter(None, lines)), LONGEST), "options": buttons}


def _options(field: dict[str, Any]) -> list[str]:
    match field:
        case {"oneOf": list(options)} | {"items": {"anyOf": list(options)}}:
            return [str(each.get("const")) for each in options if isinstance(each, dict) and each.get("const") != OTHER]
        case {"enum": list(options)} | {"items": {"enum": list(options)}}:
            return [str(each) for each in options]
    return []
