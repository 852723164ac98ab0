"""The model behind the proxy: where its calls go, with which key, and what they cost."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from retinue.adapters.config import Home
from retinue.adapters.config.agents import Agent, Api
from retinue.adapters.executors.acp.replies import events
from retinue.adapters.models import DEFAULTS, Tier, model_name, open_named, usage_of
from retinue.domain.errors import Blocked
from retinue.domain.usage import Usage

SPOKEN: dict[str, tuple[Api, ...]] = {
    "OpenAIChatModel": ("chat", "responses"),
    "OpenAIResponsesModel": ("responses", "chat"),
    "AnthropicModel": ("anthropic",),
    "GoogleModel": ("gemini",),
}
"""Each model class's APIs. The key is the name of pydantic-ai's class, so that no other provider's SDK is imported."""
ENDPOINTS: dict[Api, str] = {
    "chat": r"/v1(/chat/completions)",
    "responses": r"/v1(/responses(?:/compact)?)",
    "anthropic": r"(/v1/messages(?:/count_tokens)?(?:\?beta=true)?)",
    "gemini": r"/v1beta/models/[^/:]+(:(?:generateContent|streamGenerateContent|countTokens)(?:\?alt=sse)?)",
}
EXTRACTORS: dict[Api, tuple[str, str]] = {
    "chat": ("openai", "chat"),
    "responses": ("openai", "responses"),
    "anthropic": ("anthropic", "default"),
    "gemini": ("google", "default"),
}


@dataclass(frozen=True)
class Provider:
    apis: tuple[Api, ...]
    """The APIs that both the provider and the agent speak, the provider's own first."""
    system: str
    url: str
    model: str
    window: int | None
    headers: Mapping[str, str] = field(repr=False)
    priced: bool = True

    @property
    def api(self) -> Api:
        return self.apis[0]

    def route(self, target: str, body: dict[str, Any]) -> tuple[Api, str, dict[str, Any]] | None:
        """The call to make for the one asked for: always to this model, and always one that reports its usage."""
        for api in self.apis:
            if not (match := re.fullmatch(ENDPOINTS[api], target)):
                continue
            if api == "gemini":
                return api, f"{self.url}/v1beta/models/{self.model}{match[1]}", body
            body = {key: value for key, value in body.items() if key != "background"} | {"model": self.model}
            if api == "chat" and body.get("stream"):
                body["stream_options"] = {"include_usage": True}
            return api, self.url + match[1], body
        return None

    def usage(self, api: Api, asked: bytes, answered: bytes) -> Usage:
        """What a call used. A reply that was cut off, or states no usage, is estimated from its size."""
        key = "usageMetadata" if api == "gemini" else "usage"
        counts: dict[str, Any] = {}
        model = self.model
        for event in events(answered):
            # Anthropic and Responses wrap theirs, and Anthropic gives it in two parts.
            inner = event.get("message") or event.get("response") or event
            if isinstance(inner, dict):
                if isinstance(stated := inner.get(key), dict):
                    counts |= {name: count for name, count in stated.items() if count is not None}
                model = inner.get("model") or model
        usage = RequestUsage()
        if counts:
            fallback, flavor = EXTRACTORS[api]
            usage = RequestUsage.extract(
                {"model": model, "modelVersion": model, key: counts},
                provider=self.system,
                provider_url=self.url,
                provider_fallback=fallback,
                api_flavor=flavor,
            )
        if not usage.input_tokens:
            written = usage.output_tokens or answered.count(b"\ndata:") or len(answered) // 4
            usage = RequestUsage(input_tokens=len(asked) // 4, output_tokens=written)
        reply = ModelResponse([], usage=usage, model_name=model, provider_name=self.system, provider_url=self.url)
        used = usage_of(reply)
        return used if self.priced else used.but(usd=0)


def provider_for(home: Home, tier: Tier, agent: Agent, understood: Collection[Api]) -> Provider:
    if agent.login:
        name = (agent.model or DEFAULTS["ANTHROPIC_API_KEY"][tier]).removeprefix("anthropic:")
        url = home.environment().get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
        bearer = {"authorization": f"Bearer {home.secret(agent.login)}"}
        return Provider(("anthropic",), "anthropic", url.rstrip("/"), name, None, bearer, priced=False)
    name = agent.model or model_name(home, tier)
    model: Any = open_named(home, name)
    spoken = next((SPOKEN[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in SPOKEN), ())
    if not (apis := tuple(api for api in spoken if api in understood)):
        raise Blocked(
            f"{agent.label} cannot use the model {name}, since it speaks only these APIs: {', '.join(understood)}. "
            "Name another under `agent`, as `model`, in the preset."
        )
    if apis == ("gemini",):
        headers = {"x-goog-api-key": model.client._api_client.api_key or ""}
    else:
        headers = {header.lower(): value for header, value in model.client.auth_headers.items()}
    return Provider(apis, model.system, model.base_url.rstrip("/"), model.model_name, model.context_window, headers)
