"""Makes the SDK's requests off the event loop, with a fresh token and with failures in a channel's terms."""

import asyncio
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from urllib3.exceptions import ConnectTimeoutError, ProxyError

from retinue.adapters.channels.base import ChannelError, OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.feishu import sdk
from retinue.adapters.channels.feishu.options import Options
from retinue.adapters.channels.wire import UPLOAD_SECONDS, json_object, too_fast
from retinue.domain.values import clip

Json = dict[str, Any]

_TIMEOUT_SECONDS = 20
_STALE_TOKEN = {99991661, 99991663, 99991664, 99991665, 99991677}
_RATE_LIMITED = {99991400, 230020}
_UNFINISHED = {1, 230049, 1000040343}  # Busy, still being sent, and an internal error.
_QUOTA_SPENT = 99991403
_QUOTA_PAUSE_SECONDS = 20 * 60
_NO_QUOTA = (
    "Your Feishu organisation has used up this month's API calls, which all of its apps share. "
    "An administrator can raise the quota, or it is renewed on the 1st."
)
_ADD_BOT = "Add Bot under Add Features in the developer console, and publish a new version."
_SCOPE = "Grant the scope under Permissions & Scopes in the developer console, and publish a new version."
_FIXES = {
    11205: _ADD_BOT,
    230002: "Add the bot to the group.",
    230006: _ADD_BOT,
    230013: "Make the app available to this person under Version Management & Release.",
    230018: "Let the bot post in the group's settings.",
    230027: _SCOPE,
    230035: "Unmute the group, or unblock the bot.",
    99991672: _SCOPE,
    1000040350: "The app has too many connections open. Stop the other programs that use it.",
}


class Refusal(Rejected):
    def __init__(self, code: int, reason: str, fix: str) -> None:
        super().__init__(f"Feishu refused the request ({code}: {reason}). {fix}".rstrip())
        self.code = code


class _Response(NamedTuple):
    status: int
    headers: dict[str, str]
    content: bytes


def request(method: str, path: str, body: Json | None = None, *, token: bool = True) -> Any:
    """Builds a request for a call that the SDK has no class for."""
    builder = sdk.BaseRequest.builder().http_method(sdk.HttpMethod[method]).uri(path).body(body)
    return builder.token_types({sdk.AccessTokenType.TENANT} if token else set()).build()


class Client:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._config = sdk.Config()
        self._config.domain, self._config.timeout = options.base_url, _TIMEOUT_SECONDS
        # Its own threads, so that a slow platform cannot use up those of the rest of the process.
        self._threads = ThreadPoolExecutor(8, "feishu")
        self._token, self._token_expires = "", 0.0
        self._signing_in = asyncio.Lock()
        self._clock_lead = 0.0
        self._paused_until = 0.0

    def now(self) -> float:
        """The time by the platform's clock, as its latest answer gave it."""
        return time.time() + self._clock_lead

    async def call(self, request: Any) -> Json:
        return json_object((await self._perform(request, file=False)).content)

    async def download(self, request: Any) -> bytes:
        return (await self._perform(request, file=True)).content

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    async def _perform(self, request: Any, file: bool) -> _Response:
        if not request.token_types:
            return await self._exchange(request, "", file)
        request.token_types = {sdk.AccessTokenType.TENANT}  # Given the choice, the SDK may send an absent user's token.
        token = await self._fresh_token()
        try:
            return await self._exchange(request, token, file)
        except Refusal as refusal:
            if refusal.code not in _STALE_TOKEN:
                raise
        return await self._exchange(request, await self._fresh_token(refused=token), file)

    async def _fresh_token(self, refused: str = "") -> str:
        async with self._signing_in:
            if self._token == refused or time.time() > self._token_expires:
                credentials = {"app_id": self._options.app_id, "app_secret": self._options.app_secret}
                path = "/open-apis/auth/v3/tenant_access_token/internal"
                match await self.call(request("POST", path, credentials, token=False)):
                    case {"tenant_access_token": str(token), "expire": int(seconds)}:
                        self._token, self._token_expires = token, time.time() + 0.9 * seconds
                    case _:
                        raise TryLater("Feishu gave no access token. Check the channel's baseUrl.")
            return self._token

    async def _exchange(self, request: Any, token: str, file: bool) -> _Response:
        if (pause := self._paused_until - time.monotonic()) > 0:
            raise TryLater(_NO_QUOTA, pause)
        posts = token and request.http_method != sdk.HttpMethod.GET and not request.files
        unsure = OutcomeUnknown if posts else TryLater
        response = await self._transmit(request, token, unsure)
        with contextlib.suppress(KeyError, ValueError):
            self._clock_lead = parsedate_to_datetime(response.headers["date"]).timestamp() - time.time()
        if file and response.status == 200:
            return response
        body = json_object(response.content)
        code = body["code"] if isinstance(body.get("code"), int) else None
        if response.status == 200 and code == 0:
            return response
        if code == _QUOTA_SPENT:
            self._paused_until = time.monotonic() + _QUOTA_PAUSE_SECONDS
            raise TryLater(_NO_QUOTA, _QUOTA_PAUSE_SECONDS)
        if response.status == 429 or code in _RATE_LIMITED:
            reset = response.headers.get("x-ogw-ratelimit-reset", "")
            raise too_fast("Feishu", max(int(reset), 1) if reset.isdecimal() else 1)
        if response.status >= 500 or code in _UNFINISHED or (response.status == 200 and code is None):
            raise unsure(f"Feishu gave no usable answer (HTTP {response.status}).")
        if code is None:
            raise Refusal(response.status, "not an answer of its API", "Check the channel's baseUrl and any proxy.")
        credentials = f"Check appId and {self._options.app_secret_env}, and that baseUrl is the app's: Feishu or Lark."
        reason = clip(self._redact(str(body.get("msg")), token), 400).rstrip(".")
        raise Refusal(code, reason, _FIXES.get(code, "" if token else credentials))

    async def _transmit(self, request: Any, token: str, unsure: type[ChannelError]) -> _Response:
        option = sdk.RequestOption.builder().tenant_access_token(token).build()
        option.headers["Content-Type"], config = "application/json; charset=utf-8", self._config
        if request.files:  # Encoded for each try, since sending uses it up.
            request.body, config = sdk.MultipartEncoder(request.files), copy(config)
            option.headers["Content-Type"], config.timeout = request.body.content_type, UPLOAD_SECONDS
        loop = asyncio.get_running_loop()
        try:
            raw = await loop.run_in_executor(self._threads, sdk.Transport.execute, config, request, option)
        except OSError as error:
            cause = getattr(error.args[0], "reason", None) if error.args else None
            detail = type(cause or error).__name__
            if isinstance(cause, ConnectTimeoutError | ProxyError):  # A refused connection is the former, too.
                raise TryLater(f"Could not connect to Feishu ({detail}). Check the network and baseUrl.") from None
            raise unsure(f"Feishu's answer did not arrive ({detail}).") from None
        return _Response(raw.status_code, {name.lower(): value for name, value in raw.headers.items()}, raw.content)

    def _redact(self, text: str, token: str) -> str:
        for secret in filter(None, (self._options.app_secret, token)):
            text = text.replace(secret, "[hidden]")
        return text
