"""DingTalk's HTTP API. The SDK's own calls block, hide their failures and fix their address on import."""

import logging
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import httpx

from retinue.adapters.channels import wire
from retinue.adapters.channels.base import ChannelError, Rejected, TryLater
from retinue.adapters.channels.options import Form, address, checked, credential, seconds, variable
from retinue.domain.values import clip

T = TypeVar("T")

_FORMS = {
    "clientId": Form(r"[\w-]+", "the app's Client ID, from Credentials and Basic Info", ""),
    "clientSecretEnv": variable("DINGTALK_CLIENT_SECRET"),
    "baseUrl": address("https://api.dingtalk.com"),
    "pingSeconds": seconds(15),
}
_TOKEN_MARGIN_SECONDS = 300
_STALE_TOKEN = ("InvalidAuthentication", "invalidParameter.token.invalid", "token.notExisted", "40014", "42001")
_TOO_FAST = ("Forbidden.AccessDenied.QpsLimit", "send.too.fast", "send.byToken.tooFast", "too.many.", "90002", "90018")

NO_PERMISSION = "Forbidden.AccessDenied.AccessTokenPermissionDenied"
NO_QUOTA = "Forbidden.AccessDenied.ApiCountLimitForOrg"


class Refusal(Rejected):
    def __init__(self, reason: str, code: str) -> None:
        super().__init__(reason)
        self.code = code


class Client:
    def __init__(self, channel: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        given = checked(channel, options, _FORMS)
        self.id = given["clientId"]
        """The app's Client ID, which is also the robot's code."""
        self.ping_seconds = float(given["pingSeconds"])
        self._base_url = given["baseUrl"].rstrip("/")
        self._secret_env = given["clientSecretEnv"]
        self._secret = credential(secret, self._secret_env, "the app's Credentials and Basic Info")
        self._token, self._fresh_until = "", 0.0
        self._http: httpx.AsyncClient | None = None

    async def sign_in(self) -> None:
        answer = await self._request("POST", "oauth2/accessToken", {"appKey": self.id, "appSecret": self._secret})
        match answer:
            case {"accessToken": str(token), "expireIn": int(lasts)}:
                self._token, self._fresh_until = token, time.time() + lasts - _TOKEN_MARGIN_SECONDS
            case _:
                raise TryLater("DingTalk gave no access token. Check the channel's baseUrl.")

    async def socket_url(self, *topics: str) -> str:
        """A WebSocket URL that is valid for one connection."""
        subscriptions = [{"type": "CALLBACK", "topic": topic} for topic in topics]
        body = {"clientId": self.id, "clientSecret": self._secret, "subscriptions": subscriptions}
        match await self._request("POST", "gateway/connections/open", body):
            case {"endpoint": str(endpoint), "ticket": str(ticket)}:
                return f"{endpoint}?{httpx.QueryParams(ticket=ticket)}"
        raise TryLater("DingTalk gave no address to connect to. Check the channel's baseUrl.")

    async def call(self, method: str, path: str, body: Mapping[str, Any], *, writes: bool = False) -> dict[str, Any]:
        return await self._signed(partial(self._request, method, path, body, writes=writes))

    async def upload(self, kind: str, name: str, data: bytes) -> str:
        """Uploads an `image` or a `file`, and returns its media id. Nobody sees it until a message names that."""
        return await self._signed(partial(self._upload, kind, name, data))

    async def _signed(self, request: Callable[[str], Awaitable[T]]) -> T:
        """Makes a request with the access token.

        If the token is refused before it expires, signs in and tries once more: the refused call had no effect.
        """
        if time.time() < self._fresh_until:
            try:
                return await request(self._token)
            except Refusal as refusal:
                if refusal.code not in _STALE_TOKEN:
                    raise
        await self.sign_in()
        return await request(self._token)

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
            self._http = None

    async def _request(
        self, method: str, path: str, body: Mapping[str, Any], token: str = "", *, writes: bool = False
    ) -> dict[str, Any]:
        headers = {"x-acs-dingtalk-access-token": token} if token else {}
        return await self._exchange(method, f"{self._base_url}/v1.0/{path}", token, writes, json=body, headers=headers)

    async def _upload(self, kind: str, name: str, data: bytes, token: str) -> str:
        """Only the older API takes files. It has a host of its own, and refuses with a status of 200."""
        url = f"{self._base_url.replace('://api.', '://oapi.', 1)}/media/upload?{httpx.QueryParams(access_token=token)}"
        form = {"data": {"type": kind}, "files": {"media": (name, data)}, "timeout": wire.UPLOAD_SECONDS}
        match answer := await self._exchange("POST", url, token, False, **form):
            case {"media_id": str(id)}:
                return id
            case {"errcode": -1}:
                raise TryLater("DingTalk is busy.")
        raise self._refusal(200, {"code": answer.get("errcode"), "message": answer.get("errmsg")}, token)

    async def _exchange(self, method: str, url: str, token: str, writes: bool, **request: Any) -> dict[str, Any]:
        self._http = self._http or wire.http_client("DingTalk")
        try:
            response = await self._http.request(method, url, **request)
        except httpx.HTTPError as error:
            raise wire.unanswered("DingTalk", error, writes=writes) from None
        if transient_error := wire.transient_error("DingTalk", response.status_code, response.headers, writes=writes):
            raise transient_error
        answer = wire.json_object(response.content)
        if not response.is_success:
            raise self._refusal(response.status_code, answer, token)
        if not answer:
            raise wire.unusable("DingTalk", writes=writes)
        return answer

    def _refusal(self, status: int, answer: Mapping[str, Any], token: str) -> ChannelError:
        code = str(answer.get("code") or f"HTTP {status}")
        if code.startswith(_TOO_FAST):
            return wire.too_fast("DingTalk")
        said = f"{code}: {answer.get('message', 'no reason given')}"
        for secret in filter(None, (self._secret, token)):
            said = said.replace(secret, "[hidden]")
        if not token:
            fix = f"Check clientId and {self._secret_env} against the app's Credentials and Basic Info."
        elif code == NO_PERMISSION:
            fix = "Grant it under the app's Permissions."
        elif code == NO_QUOTA:
            fix = "The organisation has used this month's API calls. Raise its plan."
        elif status == 200:
            fix = "Its page on uploading media explains the code."
        else:
            fix = "The robot must be published, in the group, and visible to the person."
        return Refusal(f"DingTalk refused the request ({clip(said, 300)}). {fix}", code)


def _hide_token(record: logging.LogRecord) -> bool:
    """An upload has the access token in its URL, which httpx logs."""
    record.msg, record.args = re.sub(r"(?<=access_token=)[^\s&]+", "[hidden]", record.getMessage()), None
    return True


logging.getLogger("httpx").addFilter(_hide_token)
