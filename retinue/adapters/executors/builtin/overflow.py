"""Making a conversation smaller after the model has refused it, cheapest loss first."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai.exceptions import UnexpectedModelBehavior
from pydantic_ai.messages import BinaryContent, ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart
from pydantic_ai_harness.compaction import SlidingWindowCompaction, SummarizingCompaction, compact_now

from retinue.adapters.executors.base import Turn
from retinue.adapters.models import ContextOverflow, Metered
from retinue.adapters.sandbox.policy import ATTACHMENTS
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.report import PermanentFailure
from retinue.domain.values import clip_middle

LONGEST_RESULT = 64_000
LIMITS = (4000, 600)
POINTER = "\n[Too long for your context. All of it is in {path}; read or grep it in parts.]"
NO_PICTURE = "[A picture was here, which the model could not take.]"


async def shrunk(
    turn: Turn, model: Metered, messages: list[ModelMessage], refusal: ContextOverflow
) -> list[ModelMessage]:
    """A smaller version of the conversation, so the same payload is never sent twice.

    Raises `PermanentFailure` if there is none.
    """
    for limit in LIMITS:
        if (short := _each_part(messages, partial(clipped, workspace=turn.workspace, limit=limit))) != messages:
            return short
    if (plain := without_pictures(messages)) != messages:
        return plain
    for strategy in SummarizingCompaction[None](keep_messages=4), SlidingWindowCompaction[None](keep_messages=4):
        try:
            if len(shorter := await compact_now(strategy, messages, model=model)) < len(messages):
                return shorter
        except (ContextOverflow, UnexpectedModelBehavior):
            continue
    said = sum(len(str(p.content)) for m in messages for p in m.parts if isinstance(p, UserPromptPart))
    fixed = len(turn.instructions)
    culprit = f"the instructions (the preset {turn.preset.id} and AGENTS.md)" if fixed > said else "the request"
    raise PermanentFailure(
        f"Too long for the model's context: {culprit}. The instructions have {fixed:,} characters and the request "
        f"{said:,}; shorten them, or use a model with more room. {refusal}"
    )


def without_pictures(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    def plain(part: Any) -> Any:
        content = getattr(part, "content", None)
        items = content if isinstance(content, list) else [content]
        if not any(isinstance(item, BinaryContent) for item in items):
            return part
        return replace(part, content=[NO_PICTURE if isinstance(item, BinaryContent) else item for item in items])

    return _each_part(messages, plain)


def clipped(part: Any, workspace: Workspace, limit: int = LONGEST_RESULT) -> Any:
    """A tool's result within the limit, with a pointer to all of it."""
    if not (isinstance(part, ToolReturnPart) and isinstance(part.content, str) and len(part.content) > limit):
        return part
    # A result that was clipped before keeps its pointer.
    name = f"result-{hashlib.sha256(f'{part.tool_call_id}{part.timestamp}'.encode()).hexdigest()[:8]}.txt"
    pointer = POINTER.format(path=ATTACHMENTS / name)
    text = part.content.removesuffix(pointer)
    if len(text) <= limit + 100:
        return part
    if text == part.content:
        workspace.attach(name, text.encode(errors="replace"))
    return replace(part, content=clip_middle(text, limit) + pointer)


def _each_part(messages: Sequence[ModelMessage], change: Callable[[Any], Any]) -> list[ModelMessage]:
    return [
        replace(message, parts=[change(part) for part in message.parts])
        if isinstance(message, ModelRequest)
        else message
        for message in messages
    ]
