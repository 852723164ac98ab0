"""The model proxy. It holds the key, checks the budget before each call, and meters and judges each reply."""

import asyncio
import json
import re
from collections.abc import Callable
from typing import Any

import httpx
from pydantic_ai.exceptions import ModelHTTPError

from retinue.adapters.config import Home
from retinue.adapters.config.agents import Api
from retinue.adapters.executors.acp.confinement import Fetches, confined
from retinue.adapters.executors.acp.connection import Fault
from retinue.adapters.executors.acp.exchange import Exchange
from retinue.adapters.executors.acp.outage import Outage
from retinue.adapters.executors.acp.provider import Provider
from retinue.adapters.executors.acp.replies import Reply
from retinue.adapters.models import Meter, RequestRefused
from retinue.adapters.models.metered import NOT_ON_FREE_TIER, not_on_free_tier
from retinue.adapters.models.replies import encodable
from retinue.adapters.secrets import redact
from retinue.domain.errors import Blocked
from retinue.domain.values import clip

PASSED_ON = re.compile(r"accept|user-agent|x-app|anthropic-(version|beta)|openai-beta|x-goog-api-client")
FOR_THE_OWNERS = re.compile(
    r"insufficient_quota|billing_(hard_limit|error)|credit.balance|(usage|spend).limit|API_KEY_INVALID|PerDay"
)
"""Matches errors about a key or its credit that providers send under a status that means something else."""
PERMANENT = re.compile(r"invalid_(request|prompt)|context_length|context_window|_policy")
"""Matches an error, sent inside a 200, about a request that the provider will never take."""
RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
"""Gemini's Retry-After."""
NO_FETCHING = "The provider may fetch nothing for the sandbox; send the content itself."
TOO_SLOW = "The agent stopped waiting for {model}, which is slow to reply: retry, or raise the agent's own time limit."
TIMEOUT = httpx.Timeout(None, connect=20)


class TransientFault(Exception):
    """A provider's fault that may go away on a retry."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Proxy:
    def __init__(
        self,
        provider: Provider,
        meter: Meter,
        client: httpx.AsyncClient,
        home: Home,
        *,
        forget_words: Callable[[], None],
        replied: Callable[[str], None],
    ) -> None:
        """`forget_words` drops the agent's text from a broken reply; `replied` gets the calls of each whole reply."""
        self._provider = provider
        self._meter = meter
        self._client = client
        self._environment = home.environment()
        self._reply_seconds = home.settings().models.reply_minutes * 60
        self._forget_words = forget_words
        self._replied = replied
        self._keys = [value.removeprefix("Bearer ") for value in provider.headers.values()]
        self._outage = Outage(meter)
        self._has_worked = False
        self.last_error: Exception | None = None
        """The error of the latest call that was part of the work. Some agents pass it on as their answer."""

    async def serve(self, exchange: Exchange) -> None:
        """Forward one model call.

        Raises `UnfinishedReply` instead of giving the agent a step that was cut off or refused.
        """
        route = self._provider.route(exchange.target, exchange.body) if exchange.method == "POST" else None
        if route is None:
            exchange.refuse(404, "Only calls to the Ticket's model pass here.")
            return None
        api, url, body = route
        self._has_worked |= _is_step(exchange)
        try:
            content = json.dumps(confined(body))
        except (Fetches, RecursionError):
            self._record(exchange, Fault(f"ended on a model call that was not passed on: {NO_FETCHING}"))
            exchange.refuse(400, NO_FETCHING)
            return None
        headers = {name: value for name, value in exchange.headers.items() if PASSED_ON.fullmatch(name)}
        headers |= {"content-type": "application/json", **self._provider.headers}
        request = self._client.build_request("POST", url, headers=headers, content=content, timeout=TIMEOUT)
        while True:
            await self._outage.wait()
            if exchange.stream.ended:
                return None
            await self._meter.check()
            try:
                return await self._call(api, request, exchange)
            except TransientFault as fault:
                self._record(exchange, fault)
                if exchange.begun:
                    exchange.stream.close()
                await self._outage.note(self._for_display(str(fault)), fault.retry_after)

    async def _call(self, api: Api, request: httpx.Request, exchange: Exchange) -> None:
        """Make one call, with a time limit on the whole reply.

        A client's own timeout starts again with each byte that arrives.
        """
        slow = asyncio.create_task(self._if_slow(exchange))
        try:
            async with asyncio.timeout(self._reply_seconds):
                response = await self._client.send(request, stream=True)
                try:
                    if _counts_tokens(exchange):
                        self._pass_on(response, await response.aread(), exchange)
                    elif response.is_success:
                        await self._relay(api, response, exchange)
                    else:
                        await self._handle_error(response, exchange)
                finally:
                    await response.aclose()
        except httpx.HTTPError as error:
            raise TransientFault(repr(error)) from None
        except TimeoutError:
            minutes = self._reply_seconds / 60
            raise TransientFault(
                f"No whole reply came in {minutes:g} minutes (models.replyMinutes in retinue.yml)."
            ) from None
        finally:
            slow.cancel()
            await asyncio.gather(slow, return_exceptions=True)

    async def _if_slow(self, exchange: Exchange) -> None:
        """Record a slow reply as the error, since the agent may time out before Retinue does.

        A later reply clears it.
        """
        await self._outage.show_if_slow(self._provider.model, self._reply_seconds)
        if self.last_error is None:
            self._record(exchange, Blocked(TOO_SLOW.format(model=self._provider.model)))

    async def _relay(self, api: Api, response: httpx.Response, exchange: Exchange) -> None:
        """Stream a reply to the agent.

        Text passes as it comes. Tool calls and the ending are held until the reply is charged and known to be whole.
        """
        kind = response.headers.get("content-type", "application/json")
        reply, streamed = Reply(api), "event-stream" in kind
        answered, read, sent = bytearray(), 0, 0
        if self._counts(exchange) and isinstance(self.last_error, TransientFault):
            self._forget_words()
        try:
            async for piece in response.aiter_bytes():
                answered += piece
                safe = sent
                while streamed and (end := answered.find(b"\n", read) + 1):
                    line, read = bytes(answered[read:end]), end
                    reply.read(line, streamed=True)
                    safe = safe if reply.holding or line.strip() else end
                if safe > sent or exchange.begun:
                    exchange.begin(response.status_code, kind)
                    # A blank line between events means nothing, and shows that the connection is alive.
                    exchange.stream.write(bytes(answered[sent:safe]) or b"\n")
                    sent = safe
            reply.read(bytes(answered[read:]), streamed=streamed)
        finally:
            usage = self._provider.usage(api, response.request.content, bytes(answered))
            await self._meter.charge(self._provider.model, usage)
        if self._may_pass(reply, exchange):
            exchange.begin(response.status_code, kind)
            exchange.stream.write(bytes(answered[sent:]))
        elif not exchange.begun:
            exchange.refuse(400, str(reply.fault()))

    def _may_pass(self, reply: Reply, exchange: Exchange) -> bool:
        """Whether the agent gets the rest of this reply."""
        if reply.error:
            self._refused(reply.error, exchange, permanent=bool(PERMANENT.search(reply.error)))
            return not reply.calls
        if (fault := reply.fault()) and fault.kind == "abandoned":
            raise TransientFault(str(fault))
        self._outage.end()
        # An agent that is told that its conversation is too long can shorten it.
        if fault and _is_step(exchange) and (reply.calls or fault.kind != "too long"):
            raise fault
        self._record(exchange, fault)
        if not fault and self._counts(exchange):
            self._replied(reply.calls)
        return not (fault and reply.calls)

    async def _handle_error(self, response: httpx.Response, exchange: Exchange) -> None:
        status, body = response.status_code, await response.aread()
        text = body.decode(errors="replace")
        delay = RETRY_DELAY.search(text)
        retry_after = ModelHTTPError(status, self._provider.model, headers=dict(response.headers)).retry_after
        self._refused(
            f"{status} {text}",
            exchange,
            permanent=status not in (408, 409, 429) and status < 500,
            for_the_owners=status in (401, 402, 403, 404),
            retry_after=retry_after or (float(delay[1]) if delay else None),
        )
        # The agent may know what to do, as with a conversation that has grown too long.
        self._pass_on(response, body, exchange)

    def _refused(
        self,
        words: str,
        exchange: Exchange,
        *,
        permanent: bool,
        for_the_owners: bool = False,
        retry_after: float | None = None,
    ) -> None:
        """Raise for a refusal that the owners must fix or that a retry may cure.

        Return if it is for the agent to handle.
        """
        if NOT_ON_FREE_TIER.search(words):
            raise not_on_free_tier(self._provider.model)
        said = self._for_display(words)
        if for_the_owners or FOR_THE_OWNERS.search(words):
            raise Blocked(f"The model's provider refused: check the key, name and credit. {said}")
        if not permanent:
            raise TransientFault(said, retry_after)
        self._outage.end()
        cause = f"The model's provider refused the request: fix the cause or change model. {said}"
        self._record(exchange, RequestRefused(cause))

    def _pass_on(self, response: httpx.Response, body: bytes, exchange: Exchange) -> None:
        exchange.begin(response.status_code, "application/json")
        exchange.stream.write(self._redacted(body.decode(errors="replace")).encode())

    def _counts(self, exchange: Exchange) -> bool:
        """Whether the call is part of the work.

        A call for a title or a summary is not, unless the agent makes no other kind.
        """
        return not _counts_tokens(exchange) and (_is_step(exchange) or not self._has_worked)

    def _record(self, exchange: Exchange, last_error: Exception | None) -> None:
        if self._counts(exchange):
            self.last_error = last_error

    def _redacted(self, text: str) -> str:
        """The text without secrets. Providers quote the key that they reject."""
        keys = {f"KEY_{number}": key for number, key in enumerate(self._keys)}
        return redact(redact(text, self._environment), keys)

    def _for_display(self, fault: str) -> str:
        return clip(" ".join(self._redacted(encodable(fault)).split()), 500)


def _is_step(exchange: Exchange) -> bool:
    """Whether the call is a step of the work: it offers tools, and its answer has no set form."""
    body: dict[str, Any] = exchange.body
    match body:
        case {"text": {"format": {"type": "json_schema"}}} | {"output_config": {"format": dict()}}:
            return False
        case {"input": [{"type": "additional_tools", "tools": [_, *_]}, *_]}:
            return True
    return bool(body.get("tools")) and not _counts_tokens(exchange)


def _counts_tokens(exchange: Exchange) -> bool:
    """Whether the call only counts tokens. Such a call is free, and not every gateway has it."""
    return exchange.target.partition("?")[0].endswith(("/count_tokens", ":countTokens"))
