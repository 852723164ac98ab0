"""One HTTP request to a forge, and what its answer means."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from retinue.adapters.channels.base import ChannelError, OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.forge.errors import Forbidden, Gone, Invalid, RateLimited, Unauthorized
from retinue.adapters.channels.forge.options import Options
from retinue.adapters.channels.wire import NEVER_SENT
from retinue.domain.values import clip

_SLOW_DOWN = re.compile("rate limit|abuse detection|submitted too quickly", re.IGNORECASE)
_MAX_LOG = 32 * 2**20
_HEADERS = {"User-Agent": "Retinue", "Cache-Control": "no-cache"}


class Wire:
    """The HTTP connection to a forge.

    Each request brings its own authorization, because there may be one for every repository.
    """

    def __init__(self, options: Options, accept: str) -> None:
        self._name, headers = options.platform, _HEADERS | {"Accept": accept}
        try:
            # Logs and renamed repositories are redirects. httpx does not take `Authorization` to another origin.
            self.http = httpx.AsyncClient(base_url=options.api_url, headers=headers, timeout=20, follow_redirects=True)
        except (ImportError, ValueError):
            raise Rejected(
                f"{self._name} cannot use this proxy. Set HTTPS_PROXY and ALL_PROXY to an HTTP one."
            ) from None
        self._options = options
        self._clock = datetime.now(UTC), time.monotonic()
        self.poll_seconds = 0.0
        """The shortest interval that the forge has asked for."""

    def now(self) -> datetime:
        """The forge's time, as of its last answer. It is never ahead."""
        then, at = self._clock
        return then + timedelta(seconds=time.monotonic() - at)

    async def send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        *,
        repeatable: bool,
        stream: bool = False,
        **request: Any,
    ) -> httpx.Response:
        """Sends the request once. A retry here could post a comment twice."""
        unsure = TryLater if repeatable else OutcomeUnknown
        built = self.http.build_request(method, path, headers=headers, **request)
        try:
            response = await self.http.send(built, stream=stream)
            if response.is_error:
                await response.aread()
        except Exception as error:  # httpx lets some errors of TLS and of a bad redirect through unwrapped.
            detail = _redact(f"{type(error).__name__}: {error}", headers).removesuffix(": ")
            if isinstance(error, NEVER_SENT):
                reason = f"Could not connect to {self._name} ({detail}). Check the network and the channel's baseUrl."
                raise TryLater(reason) from None
            raise unsure(f"{self._name}'s answer did not arrive ({detail}).") from None
        self._note(response.headers)
        if response.is_server_error:
            raise unsure(f"{self._name} gave no usable answer (HTTP {response.status_code}).")
        if response.is_error:
            raise self._refusal(response, f"{method} {path}", _redact(_explanation(response), headers))
        return response

    async def tail(self, path: str, headers: Mapping[str, str], size: int) -> bytes:
        """The end of a download, which is never held whole."""
        response = await self.send("GET", path, headers, repeatable=True, stream=True)
        kept = b""
        try:
            async for chunk in response.aiter_bytes():
                kept = (kept + chunk)[-size:]
                if response.num_bytes_downloaded > _MAX_LOG:
                    raise Rejected(f"{path} is too long to read.")
        except httpx.HTTPError as error:
            raise TryLater(f"{self._name}'s answer did not arrive ({type(error).__name__}).") from None
        finally:
            await response.aclose()
        return kept

    def _note(self, headers: httpx.Headers) -> None:
        with suppress(KeyError, ValueError):
            self._clock = parsedate_to_datetime(headers["date"]).astimezone(UTC), time.monotonic()
        with suppress(KeyError, ValueError):
            self.poll_seconds = float(headers["x-poll-interval"])

    def _refusal(self, response: httpx.Response, request: str, said: str) -> ChannelError:
        status, headers = response.status_code, response.headers
        spent = headers.get("x-ratelimit-remaining") == "0"
        if status == 429 or _SLOW_DOWN.search(said) or (status == 403 and (spent or "retry-after" in headers)):
            seconds = 60.0
            if headers.get("retry-after", "").isdecimal():
                seconds = float(headers["retry-after"])
            elif spent and "x-ratelimit-reset" in headers:
                seconds = float(headers["x-ratelimit-reset"]) - self.now().timestamp()
            return RateLimited(f"{self._name}'s rate limit is reached.", max(seconds, 1))
        refused = f"{self._name} refused {request} ({clip(said, 300)})."
        match status:
            case 401:
                names = self._options.sign_in_settings
                return Unauthorized(f"{refused} Check {names}: the credentials are wrong, expired or revoked.")
            case 403 if "locked" in said:
                return Forbidden(f"{refused} Unlock the conversation.")
            case 403:
                return Forbidden(f"{refused} `retinue doctor` names the missing permissions.")
            case 423:
                return Forbidden(f"{refused} Unarchive the repository.")
            case 404 | 410:
                return Gone(f"{refused} It was deleted, or these credentials cannot see it, or baseUrl is wrong.")
            case 409 | 422:
                return Invalid(refused)
        return Rejected(f"{refused} Check the channel's baseUrl and any proxy in between.")


def _explanation(response: httpx.Response) -> str:
    try:
        body = response.json()
        details = [each if isinstance(each, str) else _detail(each) for each in body.get("errors") or ()]
        return ": ".join([body["message"], *details])
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"HTTP {response.status_code}"


def _detail(error: Mapping[str, str]) -> str:
    return error.get("message") or f"{error.get('field')} {error.get('code')}"


def _redact(text: str, headers: Mapping[str, str]) -> str:
    return text.replace(headers["Authorization"].split()[-1], "[hidden]") if "Authorization" in headers else text
