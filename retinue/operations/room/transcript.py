"""A Ticket's conversation, read from its checkpoints, and what its agents are doing now."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError
from pydantic_ai import messages

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.live import Live
from retinue.domain.scope import Caller, Sight
from retinue.domain.ticket import Ticket
from retinue.domain.values import clip, clip_middle
from retinue.operations.room.pagination import Page
from retinue.operations.room.tickets import seen
from retinue.operations.tickets.shown_text import Blanker

CHECKPOINTS = 40
LONGEST = 6000
AGENTS, LATEST = 4, 5


class Line(NamedTuple):
    key: str
    kind: Literal["told", "said", "call", "result", "shortened"]
    text: str
    tool: str = ""
    gist: str = ""
    at: datetime | None = None
    final: bool = False
    """Whether these words end a turn."""


class AtWork(NamedTuple):
    ticket: Ticket
    lines: list[Line]
    live: list[Live]


def transcript(tx: Transaction, caller: Caller, id: str, before: int | None) -> Page[Line]:
    rows = tx.browsing.transcript(seen(tx, caller, id, Sight.ALL).id, before, CHECKPOINTS + 1)
    return Page(_clipped(_read(tx, caller, rows[:CHECKPOINTS])), rows[-2][0] if len(rows) > CHECKPOINTS else None)


def lines_after(tx: Transaction, caller: Caller, id: str, after: int) -> tuple[int, list[Line]]:
    """The latest checkpoint's number, and the lines since an earlier one."""
    rows = tx.browsing.transcript(id, None, 5 * CHECKPOINTS, after)
    return rows[0][0] if rows else after, _read(tx, caller, rows)


def at_work(tx: Transaction, caller: Caller, ticket: Ticket) -> list[AtWork]:
    """The latest steps of each agent or check that is working on the Ticket or under it."""
    running = (
        each for each in tx.tickets.family(ticket) if each.state == "running" and each.stage in ("work", "check")
    )
    found = []
    for each in [each for each in running if not each.waiting_on and caller.sight(each) >= Sight.ALL][:AGENTS]:
        lines = _read(tx, caller, tx.browsing.transcript(each.id, None, 2 * LATEST))
        own = [line for line in lines if line.kind != "told" and line.at and line.at >= each.round_began]
        found.append(AtWork(each, _clipped(own[-LATEST:]) if each.stage == "work" else [], tx.slots.live(each.id)))
    return found


def _read(tx: Transaction, caller: Caller, rows: Sequence[tuple[int, bool, str]]) -> list[Line]:
    lines: list[Line] = []
    for seq, whole, data in reversed(rows):
        # Another maker's executor may keep its conversation in a form of its own.
        with suppress(ValidationError):
            stored = messages.ModelMessagesTypeAdapter.validate_json(data)
            if whole and seq > 1:
                # It repeats what earlier checkpoints hold, up to the reply that followed the compaction.
                stored = [each for each in stored[-1:] if isinstance(each, messages.ModelResponse)]
                lines.append(Line(str(seq), "shortened", ""))
            for index, (message, part) in enumerate((each, part) for each in stored for part in each.parts):
                at = getattr(part, "timestamp", message.timestamp)
                final = isinstance(message, messages.ModelResponse) and not message.tool_calls
                lines += (line._replace(at=at, final=final) for line in _lines(caller, f"{seq}-{index}", part))
    blanker = Blanker(tx) if lines else None
    return [line._replace(text=blanker.whole(line.text), gist=blanker.whole(line.gist)) for line in lines if blanker]


def _clipped(lines: list[Line]) -> list[Line]:
    """Clipping comes after blanking, or it could leave half of a secret."""
    return [line._replace(text=clip_middle(line.text, LONGEST), gist=clip(line.gist, 120)) for line in lines]


def _lines(caller: Caller, key: str, part: object) -> Iterator[Line]:
    # An agent's mail, memory and view of the organisation are its position's, and may be wider than the reader's.
    withheld = "team_" in (getattr(part, "tool_name", None) or "") and not caller.owner
    match part:
        case messages.UserPromptPart(content=content):
            words = [content] if isinstance(content, str) else [each for each in content if isinstance(each, str)]
            yield Line(key, "told", "\n".join(words))
        case messages.TextPart(content=content) if content.strip():
            yield Line(key, "said", content)
        case messages.ToolCallPart(tool_name=tool):
            arguments = {} if withheld and "team_delegate" not in tool else part.args_as_dict()
            text = "\n".join(f"{name}: {_plain(value)}" for name, value in arguments.items())
            yield Line(key, "call", text, tool, _plain(next(iter(arguments.values()), "")).partition("\n")[0])
        case messages.ToolReturnPart(tool_name=tool):
            text = PRIVATE if withheld else part.model_response_str()
            yield Line(key, "result", text, tool, text.strip().partition("\n")[0])
        case messages.RetryPromptPart():
            yield Line(key, "result", part.model_response(), part.tool_name or "")


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
