"""Slack's Web API, with failures in a channel's terms."""

import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp
import httpx
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from retinue.adapters.channels import wire
from retinue.adapters.channels.aiohttp_proxy import NEVER_SENT, way_to
from retinue.adapters.channels.base import ChannelError, Rejected
from retinue.adapters.channels.options import credential
from retinue.domain.values import clip

Json = dict[str, Any]

SHARE = "files.completeUploadExternal"
TIMEOUT = aiohttp.ClientTimeout(total=20)

_OPEN_SOCKET = "apps.connections.open"
_SILENT = logging.Logger("slack_sdk", logging.CRITICAL)  # At DEBUG the SDK logs whole requests and answers.


class Bot(NamedTuple):
    id: str
    name: str


class Api:
    def __init__(self, options: Mapping[str, str], secret: Callable[[str], str]) -> None:
        self._options = options
        self._token = credential(secret, options["tokenEnv"], "the app's Install App page: xoxb-…", r"xoxb-[\w-]+")
        self._app_token = credential(secret, options["appTokenEnv"], "App-Level Tokens: xapp-…", r"xapp-[\w-]+")
        self.base = options["baseUrl"].rstrip("/")
        self._origin = urlsplit(self.base)
        self.scopes: set[str] = set()
        self._me: Bot | None = None
        self._direct_chats: dict[str, str] = {}
        self._clock = time.time() - time.monotonic()

    def now(self) -> float:
        """The time by Slack's clock, which is the one that dates messages."""
        return self._clock + time.monotonic()

    async def sign_in(self) -> Bot:
        answer = await self.call("auth.test")
        self._me = Bot(answer["user_id"], answer["user"])
        return self._me

    async def me(self) -> Bot:
        return self._me or await self.sign_in()

    async def socket_address(self) -> str:
        return str((await self.call(_OPEN_SOCKET, token=self._app_token))["url"])

    async def direct_chat(self, user: str) -> str:
        if user not in self._direct_chats:
            self._direct_chats[user] = (await self.call("conversations.open", users=user.upper()))["channel"]["id"]
        return self._direct_chats[user]

    async def messages(self, chat: str, thread: str | None, oldest: float) -> AsyncIterator[Json]:
        """A thread's messages, including its first whatever the date. With no thread, the messages outside threads."""
        method = "conversations.replies" if thread else "conversations.history"
        query = {"channel": chat, "ts": thread, "oldest": f"{oldest:.6f}", "include_all_metadata": True}
        async for message in self.pages(method, "messages", **query):
            yield message

    async def pages(self, method: str, field: str, **query: Any) -> AsyncIterator[Json]:
        cursor = None
        while True:
            page = await self.call(method, limit=200, cursor=cursor, **query)
            for item in page[field]:
                yield item
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    async def download(self, file: str, name: str) -> bytes:
        url = (await self.call("files.info", file=file))["file"].get("url_private", "")
        # A file that is linked from another service has that service's address, which must not get the token.
        place = urlsplit(url)
        if place.scheme != self._origin.scheme or not f".{place.netloc}".endswith(f".{self._origin.netloc}"):
            raise Rejected(f"Slack does not hold {name} itself. Upload the file instead.")
        return await wire.download("Slack", name, url, {"Authorization": f"Bearer {self._token}"})

    async def upload(self, name: str, data: bytes) -> str:
        """Gives Slack a file's bytes and returns its id. Nobody sees it until it is shared."""
        place = await self.call("files.getUploadURLExternal", filename=name, length=len(data))
        try:
            async with wire.http_client("Slack") as http:
                response = await http.post(place["upload_url"], content=data, timeout=wire.UPLOAD_SECONDS)
        except httpx.HTTPError as error:
            raise wire.unanswered("Slack", error, writes=False) from None
        if not response.is_success:
            refused = Rejected(f"Slack refused the file (HTTP {response.status_code}).")
            raise wire.transient_error("Slack", response.status_code, response.headers, writes=False) or refused
        return str(place["file_id"])

    async def call(self, method: str, **arguments: Any) -> Json:
        as_json = method.startswith("chat.")
        writes = as_json or method == SHARE
        given = {name: value for name, value in arguments.items() if value is not None}
        # The SDK's own retry would post a message twice.
        client = AsyncWebClient(self._token, f"{self.base}/api/", logger=_SILENT, retry_handlers=[])
        connector, client.proxy = way_to(self.base)  # The SDK reads HTTPS_PROXY, but not NO_PROXY.
        try:
            async with aiohttp.ClientSession(connector=connector, timeout=TIMEOUT) as client.session:
                # Blocks need JSON, which the methods that read do not take.
                response = await client.api_call(
                    method, json=given if as_json else None, params=None if as_json else given
                )
        except SlackApiError as error:
            raise self._refusal(method, error.response, writes) from None
        # The AttributeError is the SDK's, for plain text.
        except (aiohttp.ClientError, TimeoutError, AttributeError) as error:
            raise wire.unanswered("Slack", error, writes=writes, never_sent=isinstance(error, NEVER_SENT)) from None
        headers = {name.lower(): value for name, value in response.headers.items()}
        if date := parsedate_tz(headers.get("date")):
            self._clock = mktime_tz(date) - time.monotonic()
        if method == "auth.test":
            self.scopes = set(headers.get("x-oauth-scopes", "").replace(",", " ").split())
        return response.data if isinstance(response.data, dict) else {}

    def _refusal(self, method: str, response: Any, writes: bool) -> ChannelError:
        # For a body that is not JSON, the SDK hands over aiohttp's response instead of its own.
        status, body = getattr(response, "status_code", None) or response.status, getattr(response, "data", None)
        if error := wire.transient_error("Slack", status, response.headers, writes=writes):
            return error
        code = body.get("error") if isinstance(body, dict) else None
        match code:
            case "ratelimited" | "rate_limited":
                return wire.too_fast("Slack")
            case None if status != 200:
                code, fix = f"HTTP {status}", "Check the channel's baseUrl and any proxy in between."
            case None | "internal_error" | "fatal_error" | "request_timeout" | "service_unavailable":
                return wire.unusable("Slack", method, writes=writes)
            case "invalid_auth" | "not_authed" | "account_inactive" | "token_revoked" | "token_expired":
                variable = self._options["appTokenEnv" if method == _OPEN_SOCKET else "tokenEnv"]
                fix = f"Check {variable} against the token in the app's settings."
            case "missing_scope" if method == _OPEN_SOCKET:
                fix = "Generate an app-level token with the scope connections:write."
            case "missing_scope":
                fix = "`retinue doctor` names the scope to add."
            case "channel_not_found" | "not_in_channel" | "is_archived":
                fix = "Check the channel's id, and /invite the bot to it."
            case _:
                fix = "Slack's page on that method explains the code."
        return Rejected(f"Slack refused {method} ({clip(str(code), 60)}). {fix}")
