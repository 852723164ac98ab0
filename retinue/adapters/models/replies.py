"""Telling a whole reply from one that was cut off, refused or abandoned, and making its text safe to store."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal
from uuid import uuid4

from pydantic_ai.exceptions import UnexpectedModelBehavior
from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart

from retinue.domain.values import clip

Kind = Literal["cut off", "refused", "malformed", "abandoned", "too long"]

NO_CHOICES = "no_choices"
NO_END = "no_end"
# pydantic-ai names the usual reasons. These are the providers' own words for the rest, and for those that it merges.
REASONS: dict[Kind, str] = {
    "too long": r"model_context_window_exceeded",
    "abandoned": r"no_(choices|end)|insufficient_system_resource|(network_)?error|failed|cancell?ed|abort(ed)?|timeout",
    "cut off": r"incomplete|max_\w+|\w*length|\w*limit",
    "refused": r"refusal|sensitive|safety|\w*filter(ed)?",
    "malformed": r"other|malformed\w*",
}
MERGED: dict[str | None, Kind] = {"length": "cut off", "content_filter": "refused", "error": "malformed"}
WORDS: dict[Kind, str] = {
    "cut off": "was cut off",
    "refused": "was refused or filtered",
    "malformed": "was malformed",
    "abandoned": "was abandoned by the provider",
    "too long": "did not fit in the model's context",
}
SURROGATE = re.compile("[\ud800-\udfff]")
ESCAPED_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)


class UnfinishedReply(UnexpectedModelBehavior):
    """A reply was not whole. This is raised in its place, so that nothing can store it, report it or run its calls."""

    def __init__(self, kind: Kind, reason: str) -> None:
        super().__init__(f"The model's reply {WORDS[kind]} ({reason}).")
        self.kind = kind


def unfinished(response: ModelResponse) -> UnfinishedReply | None:
    details = response.provider_details or {}
    reason = str(details.get("finish_reason") or details.get("block_reason") or response.finish_reason or "")
    # Anthropic's replies are streamed underneath, and a stream that stops early looks whole but for this.
    if not reason and (not response.parts or response.provider_name == "anthropic"):
        return UnfinishedReply("abandoned", "it has no end")
    named = next((kind for kind, words in REASONS.items() if re.fullmatch(words, reason, re.IGNORECASE)), None)
    if not (kind := named or MERGED.get(response.finish_reason)):
        return None
    refusal = details.get("refusal")
    return UnfinishedReply(kind, f"{reason}: {clip(encodable(str(refusal)), 300)}" if refusal else reason)


def storable(response: ModelResponse) -> ModelResponse:
    """The reply with lone surrogates replaced, and with no two calls under one id.

    Half of an emoji is valid JSON but not UTF-8, so it could be neither stored nor sent back.
    """
    parts, ids = [], set()
    for part in map(_storable, response.parts):
        # Results are stored and matched by id, so each call needs its own.
        if isinstance(part, ToolCallPart):
            if part.tool_call_id in ids:
                part.tool_call_id = f"call_{uuid4().hex[:12]}"
            ids.add(part.tool_call_id)
        parts.append(part)
    return replace(response, parts=parts)


def _storable(part: ModelResponsePart) -> ModelResponsePart:
    match part:
        case TextPart() | ThinkingPart():
            return replace(part, content=encodable(part.content))
        case ToolCallPart(args=arguments):
            if isinstance(arguments, str) and ESCAPED_SURROGATE.search(arguments):
                with suppress(ValueError):
                    arguments = json.dumps(json.loads(arguments), ensure_ascii=False)
            return replace(part, args=encodable(arguments))
    return part


def encodable(value: Any) -> Any:
    match value:
        case str():
            # A stream may cut an emoji in two, and this joins the halves again.
            return (
                value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
                if SURROGATE.search(value)
                else value
            )
        case list():
            return [encodable(item) for item in value]
        case dict():
            return {encodable(key): encodable(item) for key, item in value.items()}
    return value
