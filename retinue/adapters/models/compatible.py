"""Servers that are nearly OpenAI's: llama.cpp, Ollama, vLLM, gateways and the like."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any
from uuid import uuid4

from openai import AsyncStream
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.models.openai._errors import response_error
from pydantic_ai.profiles.openai import OpenAIModelProfile

from retinue.adapters.models.replies import NO_CHOICES, encodable

PROFILE = OpenAIModelProfile(
    # Chat templates such as Qwen's refuse any system message but one at the very start.
    openai_chat_supports_multiple_system_messages=False,
    supports_inline_system_prompts=False,
    # Some servers state the totals so far in every piece of a stream, and adding those up would overcharge.
    openai_chat_streaming_repeats_usage_totals=True,
)


@dataclass
class _Call:
    """A tool call whose pieces are arriving."""

    number: int
    id: str | None
    arguments: str = ""

    def is_followed_by(self, piece: ChoiceDeltaToolCall) -> bool:
        if not (piece.function and piece.function.name):
            return False
        if piece.id and piece.id != self.id:
            return True
        try:
            return bool(piece.function.arguments) and isinstance(json.loads(self.arguments), dict)
        except ValueError:
            return False


class _Renumbered(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        """Some servers give all the calls of a reply one index, which would join them into one that cannot be read."""
        calls: dict[int, _Call] = {}
        numbers = count()
        async for chunk in super().validate_chunks():
            delta = chunk.choices[0].delta if chunk.choices else None
            for piece in (delta.tool_calls if delta else None) or ():
                if piece.index not in calls or calls[piece.index].is_followed_by(piece):
                    calls[piece.index] = _Call(next(numbers), piece.id)
                call = calls[piece.index]
                piece.index = call.number
                if piece.function and isinstance(piece.function.arguments, str):
                    call.arguments += piece.function.arguments
            yield chunk


@cache
def _renumbered(kind: type[OpenAIStreamedResponse]) -> type[OpenAIStreamedResponse]:
    return type(kind.__name__, (_Renumbered, kind), {})


class _Lenient(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _renumbered(super().streamed_response_cls)

    def _process_response(self, response: ChatCompletion | str, **options: Any) -> ModelResponse:
        if isinstance(response, ChatCompletion):
            body = encodable(response.to_dict(warnings=False))
            response = ChatCompletion.construct(**_completed(body, self.model_name))
        return super()._process_response(response, **options)

    async def _completions_create(self, *arguments: Any, **options: Any) -> Any:
        """Some proxies answer a request for a stream with a whole reply. It is taken, since it has been paid for."""
        answer = await super()._completions_create(*arguments, **options)
        if not (isinstance(answer, AsyncStream) and "json" in answer.response.headers.get("content-type", "")):
            return answer
        async with answer:
            body = json.loads(await answer.response.aread())
        whole = self._process_response(ChatCompletion.construct(**body))
        whole.provider_details = {"finish_reason": "stop"} | (whole.provider_details or {})
        return whole


def lenient(model: Model) -> Model:
    """The same model, made tolerant of incomplete replies.

    It subclasses the model's own class, since some providers have one with rules of their own.
    """
    kind = type(model)
    subclass = type(kind.__name__, (_Lenient,) if kind is OpenAIChatModel else (_Lenient, kind), {})
    opened: Model = subclass(model.model_name, provider=model.provider, profile=PROFILE)
    return opened


def _completed(body: dict[str, Any], model: str) -> dict[str, Any]:
    """The body with what OpenAI would have sent and this server left out. An error inside it is raised."""
    if error := body.get("error"):
        fields = error if isinstance(error, dict) else {"message": error}
        code = str(fields["code"]) if fields.get("code") else None
        raise response_error(model, code, str(fields.get("message")), error_type=fields.get("type"), in_stream=False)
    choices = body.get("choices") or [{"finish_reason": NO_CHOICES}]
    return body | {
        "id": str(body.get("id") or ""),
        "object": "chat.completion",
        "created": body["created"] if isinstance(body.get("created"), int) else 0,
        "model": body.get("model") or model,
        "choices": [choice | {"index": 0, "message": _message(choice.get("message") or {})} for choice in choices[:1]],
        "usage": _usage(body.get("usage") or {}),
    }


def _message(message: dict[str, Any]) -> dict[str, Any]:
    calls = []
    for call in message.get("tool_calls") or ():
        function = call.get("function") or {}
        arguments = function.get("arguments") or {}
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        id = str(call.get("id") or f"call_{uuid4().hex[:12]}")
        calls.append(call | {"id": id, "function": function | {"arguments": text}})
    return message | {"role": "assistant", "tool_calls": calls or None}


def _usage(usage: dict[str, Any]) -> dict[str, Any] | None:
    read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    counts = {"prompt_tokens": read, "completion_tokens": written}
    return usage | counts | {"total_tokens": usage.get("total_tokens") or read + written} if read else None
