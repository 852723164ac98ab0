"""Asking for a reply as a stream, so that its words can be shown while it is written.

The caller still gets one finished reply. Streaming is only for show, so it is given up wherever it would cost anything.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from pydantic_ai import exceptions
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from retinue.adapters.models.replies import NO_END, unfinished
from retinue.domain.live import MAX_CHARACTERS, Live

MAX_STREAMS = 8
"""How many replies a process streams at once. Reading each piece takes processor time that other turns need."""
DOUBT_SECONDS = 600
"""How long a model is asked for whole replies after a fault that may or may not have come from streaming."""
# What a server that cannot stream answers. Its other faults are waited out as usual.
REFUSALS = (
    exceptions.ModelRequestRejectedError,
    exceptions.ModelEmptyResponseError,
    exceptions.ModelInvalidResponseError,
)
UNRELATED = (
    exceptions.ModelRateLimitError,
    exceptions.ModelQuotaExceededError,
    exceptions.ModelAuthenticationError,
    exceptions.ModelContextWindowExceededError,
)


@dataclass
class Server:
    """What this process has learnt about streaming from one model at one address."""

    has_streamed: bool = False
    whole_until: float = 0


_servers: dict[tuple[str | None, str], Server] = {}
_streaming: set[str] = set()
_numbers = count()


@dataclass
class Streamer:
    show: Callable[[Live], None]
    broken: list[tuple[str, ModelResponse]] = field(default_factory=list)
    """What had come of each stream that failed, with its model's name. Providers bill it, so the caller charges it."""
    _failed: dict[int, float] = field(default_factory=dict)
    """By id, the models whose last stream failed, and the seconds to do without streams if a whole reply comes."""

    async def request(
        self, model: Model, messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> ModelResponse:
        server, key = _servers.setdefault((model.base_url, model.model_name), Server()), id(model)
        able = key not in self._failed and server.whole_until <= time.monotonic()
        # A request with no tools is for a summary, and those are not the agent's words.
        if able and parameters.function_tools and len(_streaming) < MAX_STREAMS:
            self._failed[key] = DOUBT_SECONDS
            try:
                return await self._streamed(server, model, messages, settings, parameters)
            except UNRELATED:
                del self._failed[key]
                raise
            except Exception as error:
                passing = isinstance(error, exceptions.ModelAPIError) and not isinstance(error, REFUSALS)
                in_stream = isinstance(error, exceptions.ModelRequestRejectedError) and error.in_stream
                if passing or (server.has_streamed and not in_stream):
                    raise
                self._failed[key] = math.inf
        if key not in self._failed:
            return await model.request(messages, settings, parameters)
        # If this fails too, streaming was not the cause.
        pause, self._failed[key] = self._failed[key], 0
        response = await model.request(messages, settings, parameters)
        del self._failed[key]
        server.whole_until = 0 if server.has_streamed else time.monotonic() + pause
        return response

    async def _streamed(
        self,
        server: Server,
        model: Model,
        messages: list[ModelMessage],
        settings: ModelSettings,
        parameters: ModelRequestParameters,
    ) -> ModelResponse:
        key, text, stream = f"said {next(_numbers)}", "", None
        _streaming.add(key)
        try:
            async with model.request_stream(messages, settings, parameters) as stream:
                async for event in stream:
                    if words := _words(event, first=not text):
                        text = (text + words)[-MAX_CHARACTERS:]
                        self.show(Live(key=key, kind="said", text=text))
            response = stream.get()
        except BaseException:
            self.show(Live(key=key, kind="said", text=""))
            if stream and (partial := stream.get()).parts:
                self.broken.append((model.model_name, partial))
            raise
        finally:
            _streaming.discard(key)
        details = response.provider_details or {}
        if not (details.get("finish_reason") or response.finish_reason not in (None, "stop", "tool_call")):
            # A stream that breaks off looks whole but for this.
            response.provider_details = details | {"finish_reason": NO_END}
        elif response.usage.input_tokens:  # Otherwise its whole replies may state what its streams do not.
            server.has_streamed = True
            del self._failed[id(model)]
        if unfinished(response):
            self.show(Live(key=key, kind="said", text=""))
        return response


def _words(event: ModelResponseStreamEvent, *, first: bool) -> str:
    match event:
        case PartStartEvent(part=TextPart(content=words)):
            return words if first else f"\n\n{words}"
        case PartDeltaEvent(delta=TextPartDelta(content_delta=words)):
            return words
    return ""
