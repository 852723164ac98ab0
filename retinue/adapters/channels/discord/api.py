"""Discord's REST API, with failures in a channel's terms. Nothing here counts as a login."""

import asyncio
import json
import logging
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from io import BytesIO
from typing import Any

import aiohttp
from discord import ApplicationFlags, HTTPException, RateLimited
from discord.http import HTTPClient, Route

from retinue.adapters.channels.aiohttp_proxy import NEVER_SENT, way_to
from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.wire import UPLOAD_SECONDS, too_fast, transient_error, unanswered
from retinue.domain.values import clip

Json = dict[str, Any]

PAGE = 100
CHATS_KEPT = 10_000
"""Each request in a server gets a thread, so the known chats would grow for ever."""

_FIXES = {
    400: "Name people and channels by their numeric ids.",
    401: "Reset the token on the Developer Portal's Bot page, and put it in the variable that tokenEnv names.",
    413: "The file is over this server's limit.",
    403: "The bot needs access to the channel, and a person must share a server with it and allow direct messages.",
}

# The SDK logs whole events and addresses, which hold the tokens of presses. What matters is raised instead.
logging.getLogger("discord").setLevel(logging.ERROR)


class Api:
    def __init__(self, origin: str, token: str) -> None:
        self.origin, self.token = origin, token
        self.me: Json = {}
        """The bot's user. Empty until the first call."""
        self.chats: dict[str, Json] = {}
        self._is_mine: dict[str, bool] = {}
        self._http: _Http | None = None
        self._opening = asyncio.Lock()

    async def http(self) -> "_Http":
        async with self._opening:
            if self._http is None:
                http = _Http(self.origin)
                try:
                    self.me = dict(await http.static_login(self.token))
                except BaseException:
                    await http.close()
                    raise
                self._http = http
            return self._http

    async def get(self, path: str, query: Mapping[str, Any] | None = None, **ids: Any) -> Any:
        return await (await self.http()).request(Route("GET", path, **ids), params=query)

    async def write(self, method: str, path: str, body: Json, **ids: Any) -> Any:
        return await (await self.http()).request(Route(method, path, **ids), json=body)

    async def post_file(self, chat: str, body: Json, name: str, data: bytes) -> Any:
        form = [
            {"name": "payload_json", "value": json.dumps(body | {"attachments": [{"id": 0, "filename": name}]})},
            {"name": "files[0]", "value": BytesIO(data), "filename": name, "content_type": "application/octet-stream"},
        ]
        route = Route("POST", "/channels/{channel_id}/messages", channel_id=chat)
        return await (await self.http()).request(route, form=form)

    async def chat(self, id: str) -> Json:
        """A server's channel, a thread or a direct chat."""
        if id not in self.chats:
            if len(self.chats) > CHATS_KEPT:
                self.chats.clear()
            self.chats[id] = await self.get("/channels/{channel_id}", channel_id=id)
        return self.chats[id]

    async def own_role(self, chat: Json, roles: list[str]) -> str | None:
        """Which of these roles, if any, is the one that Discord made for the bot. It has the bot's name."""
        if not self._is_mine.keys() >= set(roles):
            listed = await self.get("/guilds/{guild_id}/roles", guild_id=chat["guild_id"])
            self._is_mine |= dict.fromkeys(roles, False)
            self._is_mine |= {role["id"]: (role.get("tags") or {}).get("bot_id") == self.me["id"] for role in listed}
        return next((role for role in roles if self._is_mine[role]), None)

    async def history(self, chat: str, **bound: int) -> list[Json]:
        """One page of a chat's messages, oldest first."""
        page = await self.get("/channels/{channel_id}/messages", {"limit": PAGE, **bound}, channel_id=chat)
        return sorted(page, key=lambda message: int(message["id"]))

    async def may_read_content(self) -> bool:
        flags = ApplicationFlags._from_value((await self.get("/oauth2/applications/@me")).get("flags", 0))
        return flags.gateway_message_content or flags.gateway_message_content_limited

    async def close(self) -> None:
        if http := self._http:
            self._http = None
            await http.close()


class _Http(HTTPClient):
    """The SDK's HTTP client with a base URL of its own.

    It keeps the SDK's rate limiting by bucket, but not its retries.
    """

    def __init__(self, origin: str) -> None:
        trace = aiohttp.TraceConfig()
        trace.on_request_end.append(self._check_response)
        connector, proxy = way_to(origin)
        super().__init__(asyncio.get_running_loop(), connector, proxy=proxy, http_trace=trace, max_ratelimit_timeout=30)
        self._origin = origin
        self.now = time.time()
        """The API's clock at its latest answer."""

    async def request(self, route: Route, **arguments: Any) -> Any:
        route.url = f"{self._origin}/api/v10{route.url.removeprefix(Route.BASE)}"
        writes = _creates(route.method, route.url)
        try:
            async with asyncio.timeout(UPLOAD_SECONDS if "form" in arguments else 40):
                answer = await super().request(route, **arguments)
            if answer and isinstance(answer, str):
                raise ValueError("not JSON")
        except RateLimited as limit:
            raise too_fast("Discord", limit.retry_after) from None
        except HTTPException as refusal:
            reason = clip(" ".join(refusal.text.split()), 300)
            fix = _FIXES.get(refusal.status, "Check that the conversation still exists, and the channel's baseUrl.")
            raise Rejected(f"Discord refused the request (HTTP {refusal.status}: {reason}). {fix}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise unanswered("Discord", error, writes=writes, never_sent=isinstance(error, NEVER_SENT)) from None
        return answer

    async def _check_response(self, _session: object, _context: object, call: aiohttp.TraceRequestEndParams) -> None:
        """Notes the API's clock, and raises on a rate limit or a server error.

        Raising before the SDK sees the status keeps it from sleeping and sending again.
        """
        response = call.response
        if response.status == 200 and (date := response.headers.get("Date")):
            self.now = parsedate_to_datetime(date).timestamp()
        if error := transient_error(
            "Discord", response.status, response.headers, writes=_creates(call.method, call.url.path)
        ):
            response.close()
            raise error


def _creates(method: str, path: str) -> bool:
    """Whether the call posts a message. Every other call is safe to repeat."""
    return method == "POST" and path.endswith("/messages")
