"""A Ticket's conversation, kept in step with its checkpoints."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)

from retinue.adapters.executors.base import Journal, Reading
from retinue.adapters.models import unfinished
from retinue.domain.report import PlainText, Report
from retinue.domain.values import clip, clip_middle


class Conversation:
    def __init__(self, journal: Journal, checkpoints: Sequence[str]) -> None:
        self._journal = journal
        self.messages = [message for data in checkpoints for message in ModelMessagesTypeAdapter.validate_json(data)]
        self._stored = _parts(self.messages)
        # Earlier versions stored a reply that was cut off.
        if self.messages and isinstance(last := self.messages[-1], ModelResponse) and unfinished(last):
            self.messages.pop()

    async def save(self, messages: Sequence[ModelMessage], read: Sequence[Reading] = ()) -> bool:
        """Store what is new, or all of it if a compaction rewrote the past. Returns whether there was anything."""
        parts = _parts(messages)
        if parts == self._stored:
            return False
        # Parts are compared, not messages, because pydantic-ai joins neighbouring requests.
        whole = parts[: len(self._stored)] != self._stored
        new = [_lean(message) for message in (messages if whole else _after(messages, len(self._stored)))]
        replies = [message for message in (messages[-1:] if whole else new) if isinstance(message, ModelResponse)]
        calls = [call for reply in replies for call in reply.tool_calls]
        await self._journal.checkpoint(
            ModelMessagesTypeAdapter.dump_json(new).decode(),
            whole=whole,
            read=[reading.seq for reading in read],
            doing=[f"{call.tool_name} {clip(call.args_as_json_str(), 160)}" for call in calls],
        )
        self.messages, self._stored = list(messages), parts
        return True

    @property
    def last_reply(self) -> ModelResponse | None:
        return next((message for message in reversed(self.messages) if isinstance(message, ModelResponse)), None)

    @property
    def calls_pending(self) -> bool:
        return bool(self.messages and isinstance(last := self.messages[-1], ModelResponse) and last.tool_calls)


def prompts(readings: Sequence[Reading]) -> list[UserPromptPart]:
    return [
        UserPromptPart([reading.text, *(BinaryContent(data, media_type=kind) for data, kind in reading.images)])
        if reading.images
        else UserPromptPart(reading.text)
        for reading in readings
    ]


def report_in(messages: Sequence[ModelMessage]) -> Report | None:
    """How the conversation ends, if it does. Read from the checkpoints, so a crash costs no second model call."""
    match messages[-2:]:
        case [*_, ModelResponse(tool_calls=[], text=str(text))] if text.strip():
            # The margin is for the line that says how much is left out.
            fits = len(text := text.strip()) <= Report.LONGEST
            return PlainText(summary=text if fits else clip_middle(text, Report.LONGEST - 100))
        case [ModelResponse(tool_calls=calls), ModelRequest(parts=parts)]:
            if any(isinstance(part, UserPromptPart) for part in parts):
                return None
            taken = {p.tool_call_id for p in parts if isinstance(p, ToolReturnPart) and p.content == Report.TAKEN}
            reports = (Report(**c.args_as_dict()) for c in calls if c.tool_name == "report" and c.tool_call_id in taken)
            return next((report for report in reports if report.state != "progress"), None)
    return None


def _parts(messages: Sequence[ModelMessage]) -> list[Any]:
    return [part for message in messages for part in message.parts]


def _after(messages: Sequence[ModelMessage], skipped: int) -> list[ModelMessage]:
    rest = []
    for message in messages:
        if skipped < len(message.parts):
            rest.append(replace(message, parts=message.parts[skipped:]))  # type: ignore[arg-type]
        skipped = max(0, skipped - len(message.parts))
    return rest


def _lean(message: ModelMessage) -> ModelMessage:
    """The message without its instructions, which are made afresh for each turn."""
    return replace(message, instructions=None) if isinstance(message, ModelRequest) else message
