"""A Ticket's conversation, read from its checkpoints."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError
from pydantic_ai import messages

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.scope import Caller, Sight
from retinue.domain.values import clip, clip_middle
from retinue.operations.room.pagination import Page
from retinue.operations.room.tickets import seen

CHECKPOINTS = 40
LONGEST = 6000


class Line(NamedTuple):
    key: str
    kind: Literal["told", "said", "call", "result"]
    text: str
    tool: str = ""
    gist: str = ""


def transcript(tx: Transaction, caller: Caller, id: str, before: int | None) -> Page[Line]:
    rows = tx.browsing.transcript(seen(tx, caller, id, Sight.ALL).id, before, CHECKPOINTS + 1)
    lines: list[Line] = []
    for seq, data in reversed(rows[:CHECKPOINTS]):
        # Another maker's executor may keep its conversation in a form of its own.
        with suppress(ValidationError):
            parts = [part for each in messages.ModelMessagesTypeAdapter.validate_json(data) for part in each.parts]
            lines += (line for index, part in enumerate(parts) for line in _lines(caller, f"{seq}-{index}", part))
    return Page(lines, rows[-2][0] if len(rows) > CHECKPOINTS else None)


def _lines(caller: Caller, key: str, part: object) -> Iterator[Line]:
    # An agent's mail, memory and view of the organisation are its position's, and may be wider than the reader's.
    withheld = "team_" in (getattr(part, "tool_name", None) or "") and not caller.owner
    match part:
        case messages.UserPromptPart(content=content):
            words = [content] if isinstance(content, str) else [each for each in content if isinstance(each, str)]
            yield Line(key, "told", clip_middle("\n".join(words), LONGEST))
        case messages.TextPart(content=content) if content.strip():
            yield Line(key, "said", clip_middle(content, LONGEST))
        case messages.ToolCallPart(tool_name=tool):
            arguments = {} if withheld and "team_delegate" not in tool else part.args_as_dict()
            text = "\n".join(f"{name}: {_plain(value)}" for name, value in arguments.items())
            gist = _plain(next(iter(arguments.values()), "")).partition("\n")[0]
            yield Line(key, "call", clip_middle(text, LONGEST), tool, clip(gist, 120))
        case messages.ToolReturnPart(tool_name=tool):
            text = PRIVATE if withheld else part.model_response_str()
            yield Line(key, "result", clip_middle(text, LONGEST), tool, clip(text.strip().partition("\n")[0], 120))
        case messages.RetryPromptPart():
            yield Line(key, "result", clip_middle(part.model_response(), LONGEST), part.tool_name or "")


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
