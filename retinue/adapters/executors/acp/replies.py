"""Reading a provider's reply as it passes, in any of the four wire formats: what it calls, and how it ends."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai.messages import ModelResponse

from retinue.adapters.config.agents import Api
from retinue.adapters.models import UnfinishedReply, unfinished
from retinue.adapters.models.replies import NO_CHOICES

GEMINI_BLOCKS = ("RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "IMAGE_SAFETY")
CONTENT = ("choices", "output", "content", "candidates")
"""Where each format keeps what the model wrote."""
GEMINI_ENDS = ("STOP", "MAX_TOKENS")


@dataclass
class Reply:
    api: Api
    holding: bool = False
    """Whether to hold back the stream from here on.

    It could make the agent run a call, or take the reply for finished.
    """
    calls: str = ""
    """The tool calls' names and arguments, joined. This serves only to detect a repeat."""
    error: str | None = None
    """The error that the provider sent in place of the rest of the reply."""
    reason: str | None = None
    refusal: str = ""
    _has_content: bool = False
    _call_blocks: list[Any] = field(default_factory=list)

    def read(self, data: bytes, *, streamed: bool) -> None:
        """Takes one line of a stream, or a whole reply that is not one."""
        if streamed and data.removeprefix(b"data:").strip() == b"[DONE]":
            self._end("stop" if self._has_content else NO_CHOICES)
        for event in events(data) if data.startswith(b"data:") or not streamed else ():
            if event.get("error") or event.get("type") == "error":
                self.error, self.holding = json.dumps(event.get("error") or event), True
                continue
            {"chat": self._chat, "responses": self._responses, "anthropic": self._anthropic, "gemini": self._gemini}[
                self.api
            ](event)
            self._has_content |= any(map(event.get, CONTENT))
            if not streamed and self._has_content:
                self._end("stop")

    def fault(self) -> UnfinishedReply | None:
        if self.reason is None:
            return UnfinishedReply("abandoned", "it has no end")
        details = {"finish_reason": "refusal" if self.refusal else self.reason, "refusal": self.refusal}
        return unfinished(ModelResponse([], provider_details=details))

    def _end(self, reason: object) -> None:
        self.reason, self.holding = self.reason or str(reason), True

    def _chat(self, event: dict[str, Any]) -> None:
        for choice in _objects(event.get("choices")):
            for said in _objects([choice.get("delta"), choice.get("message")]):
                self.refusal += str(said.get("refusal") or "")
                # Some clients run a call as soon as its arguments parse.
                for call in _objects([each.get("function") for each in _objects(said.get("tool_calls"))]):
                    self.calls += f"{call.get('name') or ''}{call.get('arguments') or ''}"
                    self.holding = True
            if reason := choice.get("finish_reason"):
                self._end(reason)

    def _responses(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "response.function_call_arguments.done" | "response.custom_tool_call_input.done"}:
                self.holding = True
            case {"type": "response.output_item.done", "item": dict(item)}:
                self._item(item)
            case {"type": "response.completed" | "response.incomplete" | "response.failed", "response": dict(whole)}:
                self._status(whole, event["type"].removeprefix("response."))
            case {"status": str(status), "output": output}:
                for each in _objects(output):
                    self._item(each)
                self._status(event, status)

    def _item(self, item: dict[str, Any]) -> None:
        if item.get("type") == "message":
            self.refusal += "".join(str(part.get("refusal") or "") for part in _objects(item.get("content")))
        elif item.get("type") != "reasoning":
            self.calls += json.dumps([item.get(key) for key in ("name", "arguments", "input", "action")])
            self.holding = True

    def _status(self, response: dict[str, Any], status: str) -> None:
        match response:
            case {"error": error} if error:
                self.error, self.holding = json.dumps(error), True
            case {"incomplete_details": {"reason": "content_filter" | "max_output_tokens" as reason}}:
                self._end(reason)
            case _:
                self._end(status)

    def _anthropic(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "content_block_start", "content_block": {"type": "tool_use", "name": name}}:
                self.calls += str(name)
                self._call_blocks.append(event.get("index"))
            case {"delta": {"partial_json": str(arguments)}}:
                self.calls += arguments
            case {"type": "content_block_stop", "index": index} if index in self._call_blocks:
                self.holding = True
            case {"delta": {"stop_reason": str(reason)}}:
                self._end(reason)
            case {"stop_reason": str(reason), "content": content}:
                used = [block for block in _objects(content) if block.get("type") == "tool_use"]
                self.calls += "".join(json.dumps([block.get("name"), block.get("input")]) for block in used)
                self._end(reason)

    def _gemini(self, event: dict[str, Any]) -> None:
        match event:
            case {"promptFeedback": {"blockReason": reason}}:
                self.refusal = str(reason)
                self._end(reason)
        for candidate in _objects(event.get("candidates")):
            parts = [
                part for content in _objects([candidate.get("content")]) for part in _objects(content.get("parts"))
            ]
            for call in _objects([part.get("functionCall") for part in parts]):
                self.calls += json.dumps([call.get("name"), call.get("args")])
                self.holding = True
            if reason := candidate.get("finishReason"):
                self.refusal = reason if reason in (*GEMINI_BLOCKS, "SAFETY") else ""
                # Every other reason that Gemini has is some kind of bad call.
                self._end(reason if reason in GEMINI_ENDS or "MALFORMED" in str(reason) else f"malformed_{reason}")


def events(body: bytes) -> Iterator[dict[str, Any]]:
    """The objects in a reply, streamed or not."""
    for text in [line[5:] for line in body.splitlines() if line.startswith(b"data:")] or [body]:
        with suppress(ValueError):
            parsed = json.loads(text)
            yield from _objects(parsed if isinstance(parsed, list) else [parsed])


def _objects(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
