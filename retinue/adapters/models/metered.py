"""The one wrapper that every model call goes through. It decides whether a fault is retried or goes to the owners."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import DEFAULT_HTTP_TIMEOUT, Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from retinue.adapters.backoff import BACKOFF_SECONDS
from retinue.adapters.config import Home
from retinue.adapters.models.costs import at_least_estimated, estimated, usage_of
from retinue.adapters.models.meter import Meter, ModelWait
from retinue.adapters.models.names import DEFAULTS, Tier, model_name, open_named
from retinue.adapters.models.replies import encodable, storable, unfinished
from retinue.adapters.models.streaming import Streamer
from retinue.adapters.secrets import redact
from retinue.domain.errors import Blocked
from retinue.domain.live import Live
from retinue.domain.values import clip

logger = logging.getLogger(__name__)

MAX_OUTAGE_SECONDS = 15 * 60
LONG_SECONDS = 120
LONGEST_PAUSE = 300
COOLDOWN_SECONDS = 300
FOR_THE_OWNERS = (
    exceptions.ModelAuthenticationError,
    exceptions.ModelNotFoundError,
    exceptions.ModelQuotaExceededError,
)
# Every other fault may pass, a reply that cannot be read included.
PERMANENT = (*FOR_THE_OWNERS, exceptions.ModelRequestRejectedError)
LLAMA_CPP_FULL = "exceeds the available context size"
"""llama.cpp's error for a full context, which pydantic-ai takes for an ordinary refusal."""
NOT_ON_FREE_TIER = re.compile(r"free_tier\w*, limit: 0\b")
"""Gemini's words for a model that a free key may not use at all. They come as a rate limit."""
SETTINGS = ModelSettings(cache=True)

Faults = dict[str, exceptions.ModelAPIError]


def not_on_free_tier(model: str) -> Blocked:
    return Blocked(
        f"Google's free tier has no quota for {model}. Turn on billing for the key, or set models.pro in retinue.yml "
        f"to a Flash model, such as {DEFAULTS['GOOGLE_API_KEY']['lite']}."
    )


def _once(model: Model) -> ModelSettings:
    """Turn off the SDK's own retries, which would be waits that nobody sees.

    Where the client has the limit it is set there, since the setting would have the client copied for each request.
    """
    if hasattr(client := getattr(model, "client", None), "max_retries"):
        client.max_retries = 0  # type: ignore[union-attr]
        return ModelSettings()
    return ModelSettings(max_retries=0)


class ContextOverflow(Exception):
    """The conversation is too long for the model.

    This type hides that from pydantic-ai, which would pay for a summary where clipping one log is enough.
    """


class RequestRefused(Blocked):
    """The provider will not take this request, though the key and the model's name are good."""


class Metered(WrapperModel):
    """A tier's model and its fallbacks, on a meter. Transient faults are retried, up to a time limit.

    Only whole replies come out of it. Any other raises `UnfinishedReply`, once it has been charged.
    """

    def __init__(
        self,
        home: Home,
        tier: Tier,
        meter: Meter,
        fallback: Sequence[str] | None = None,
        *,
        only: str | None = None,
        show: Callable[[Live], None] | None = None,
    ) -> None:
        """`only` names the one model to use, in place of the tier's and its fallbacks.

        `show` gets a reply's words while they are written.
        """
        settings = home.settings().models
        names = [only] if only else [model_name(home, tier), *(settings.fallback if fallback is None else fallback)]
        self._models: dict[str, Model] = {}
        self._unusable: list[str] = []
        for name in dict.fromkeys(names):
            try:
                self._models[name] = open_named(home, name)
            except Blocked as error:
                self._unusable.append(str(error))
        if not self._models:
            raise Blocked("\n".join(self._unusable))
        for reason in self._unusable:
            logger.warning("%s", reason)
        super().__init__(next(iter(self._models.values())))
        self._environment = home.environment()
        self._meter = meter
        self._streamer = Streamer(show) if show else None
        self._reply_seconds = settings.reply_minutes * 60
        self._cooldown_until = dict.fromkeys(self._models, 0.0)

    async def __aenter__(self) -> Self:
        """Never enters the models, since leaving one closes the connections that the whole process shares."""
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    def prepare_messages(
        self, messages: list[ModelMessage], model_request_parameters: ModelRequestParameters | None = None
    ) -> list[ModelMessage]:
        """Leaves the messages as they are. The model that gets them prepares them, since providers differ."""
        return messages

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        settings, parameters = SETTINGS | (model_settings or {}), model_request_parameters
        if self._reply_seconds > DEFAULT_HTTP_TIMEOUT:
            settings["timeout"] = self._reply_seconds
        began, pauses, shown = time.monotonic(), iter(BACKOFF_SECONDS), None
        while True:
            faults: Faults = {}
            # A model that has just failed goes last, so that no step first waits for it to fail again.
            for name in sorted(self._models, key=lambda name: self._cooldown_until[name] > time.monotonic()):
                try:
                    response = await self._request_one(self._models[name], messages, settings, parameters)
                except exceptions.ModelAPIError as error:
                    faults[name] = error
                    self._cooldown_until[name] = time.monotonic() + COOLDOWN_SECONDS
                    self._meter.stalled = True
                    continue
                self._cooldown_until[name] = 0
                if faults:
                    logger.warning("%s answered in place of %s", name, self._listed(faults))
                return response
            waited = time.monotonic() - began
            pause = self._pause(faults, waited, next(pauses, BACKOFF_SECONDS[-1]))
            if (long := waited + pause >= LONG_SECONDS) != shown:
                await self._meter.waiting(ModelWait(self._listed(faults), MAX_OUTAGE_SECONDS - waited, long, pause))
                shown = long
            await asyncio.sleep(pause)

    async def _request_one(
        self, model: Model, messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> ModelResponse:
        await self._meter.check()
        try:
            response = storable(await self._watched(model, messages, settings, parameters))
        except Exception:
            await self._charge_broken(messages, parameters)
            raise
        await self._charge_broken(messages, parameters)
        fault = unfinished(response)
        abandoned = fault is not None and fault.kind == "abandoned"
        if abandoned and response.parts:
            response = replace(response, usage=at_least_estimated(messages, parameters, response))
        elif not (abandoned or response.usage.input_tokens):
            response = replace(response, usage=estimated(messages, parameters, response))
        await self._meter.charge(model.model_name, usage_of(response))
        if abandoned:
            raise exceptions.ModelAPIError(model.model_name, str(fault))
        self._meter.stalled = False
        if fault:
            raise ContextOverflow(str(fault)) if fault.kind == "too long" else fault
        return response

    async def _charge_broken(self, messages: list[ModelMessage], parameters: ModelRequestParameters) -> None:
        while self._streamer and self._streamer.broken:
            name, response = self._streamer.broken.pop()
            usage = at_least_estimated(messages, parameters, response)
            await self._meter.charge(name, usage_of(replace(response, usage=usage)))

    async def _watched(
        self, model: Model, messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> ModelResponse:
        """Sends the request, and tells the meter if the reply is slow to come."""
        reply = asyncio.create_task(self._send(model, messages, settings, parameters))
        try:
            await asyncio.wait([reply], timeout=LONG_SECONDS)
            if not reply.done():
                self._meter.stalled, left = True, self._reply_seconds - LONG_SECONDS
                await self._meter.waiting(ModelWait(f"{model.model_name} is slow to reply.", left, long=True))
            return await reply
        finally:
            reply.cancel()
            await asyncio.gather(reply, return_exceptions=True)

    async def _send(
        self, model: Model, messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> ModelResponse:
        try:
            # A client's own timeout starts again with each byte that trickles in, and pydantic-ai would apply
            # `request_timeout` around this whole wrapper, pauses and fallbacks included.
            async with asyncio.timeout(self._reply_seconds):
                request = partial(self._streamer.request, model) if self._streamer else model.request
                return await request(model.prepare_messages(messages, parameters), _once(model) | settings, parameters)
        except TimeoutError:
            cause = f"No whole reply came in {self._reply_seconds / 60:g} minutes (models.replyMinutes in retinue.yml)."
            raise exceptions.ModelAPIError(model.model_name, cause) from None
        except exceptions.ModelAPIError as error:
            if isinstance(error, exceptions.ModelContextWindowExceededError) or LLAMA_CPP_FULL in str(error):
                raise ContextOverflow(self.describe(error)) from None
            raise
        except exceptions.UserError as error:
            raise exceptions.ModelRequestRejectedError(model.model_name, str(error)) from error
        except Exception as error:
            # The SDKs trust a 200 to have the documented shape, and fail in any way at all when it has not.
            logger.warning("The reply of %s could not be read: %s", model.model_name, self.describe(error))
            cause = f"Its reply could not be read ({type(error).__name__}: {error})."
            raise exceptions.ModelAPIError(model.model_name, cause) from error

    def _pause(self, faults: Faults, waited: float, usual: float) -> float:
        """How long to wait after every model has failed. Raises `Blocked` unless waiting may help."""
        transient = [fault for fault in faults.values() if not isinstance(fault, PERMANENT)]
        causes = "\n".join([self._listed(faults), *self._unusable])
        if all(NOT_ON_FREE_TIER.search(str(fault)) for fault in faults.values()):
            raise not_on_free_tier(", ".join(faults))
        if all(isinstance(fault, FOR_THE_OWNERS) for fault in faults.values()):
            raise Blocked(f"The model's provider refused: check the key, name and credit. {causes}")
        if not transient:
            raise RequestRefused(f"The model's provider refused the request: fix the cause or change model. {causes}")
        if waited >= MAX_OUTAGE_SECONDS:
            raise Blocked(f"The model has not answered for {MAX_OUTAGE_SECONDS // 60} minutes. {causes}")
        return min(LONGEST_PAUSE, MAX_OUTAGE_SECONDS - waited, *(fault.retry_after or usual for fault in transient))

    def _listed(self, faults: Faults) -> str:
        return "\n".join(f"{name}: {self.describe(fault)}" for name, fault in faults.items())

    def describe(self, error: Exception) -> str:
        """The error's text, clipped and without secrets. Providers quote the key that they reject."""
        return clip(redact(encodable(str(error)), self._environment), 500)
