"""The SDK's Graph API client, with failures in a channel's terms and the token kept out of errors and logs."""

import logging
from collections.abc import Awaitable
from typing import Any

import httpx
from pywa.errors import WhatsAppError
from pywa_async.api import GraphAPIAsync

from retinue.adapters.channels.base import ChannelError, OutOfReach, Rejected, TryLater
from retinue.adapters.channels.wire import download, http_client, transient_error, unanswered, unusable
from retinue.domain.errors import Blocked
from retinue.domain.values import clip

VERSION = 26.0

_OUTSIDE_WINDOW = 131047
_THROTTLED_OR_PAUSED = (4, 80007, 130429, 131016, 131056, 131057)
_FIXES = {
    100: "Check phoneId and accountId, and that the token's system user may manage that account.",
    190: "Make a system user's token that never expires, and put it in the variable that tokenEnv names.",
    131026: "Check that the number uses WhatsApp, and is written with its country code.",
    131030: "A test number writes only to the recipients listed in the app's API Setup.",
    132001: "Check template and templateLanguage against WhatsApp Manager.",
}

# The SDK logs whole responses, and Meta quotes a malformed token in its answer.
logging.getLogger("pywa.api").setLevel(logging.ERROR)


class Client(GraphAPIAsync):
    """The Graph API client. Await its methods through `call`."""

    def __init__(self, token: str, base_url: str) -> None:
        try:
            super().__init__(token, http_client("WhatsApp"), VERSION)
        except TryLater as error:
            raise Blocked(str(error)) from None
        self._session.base_url = httpx.URL(f"{base_url.rstrip('/')}/v{VERSION}")  # The SDK has just set Meta's.
        self._token = token

    async def call(self, request: Awaitable[Any], *path: str | int, writes: bool = False) -> Any:
        """Awaits a request, and returns what its answer holds at `path`."""
        try:
            answer = await request
            for step in path:
                answer = answer[step]
        except WhatsAppError as error:
            status, headers = error.status_code or 0, error.raw_response.headers if error.raw_response else {}
            failure = self.failure(error.code, error.details or error.message)
            if type(failure) is Rejected:
                failure = transient_error("WhatsApp", status, headers, writes=writes) or failure
        except httpx.HTTPError as error:
            failure = unanswered("WhatsApp", error, writes=writes)
        except (ValueError, LookupError, TypeError):
            failure = unusable("WhatsApp", writes=writes)
        else:
            return answer
        raise failure  # Out here it has no context, which might quote the token.

    def failure(self, code: int, words: str) -> ChannelError:
        """The channel error for one of Meta's codes. The same codes come in answers and in status webhooks."""
        if code == _OUTSIDE_WINDOW:
            return OutOfReach("Nobody has written in this WhatsApp chat for 24 hours. It is held until someone does.")
        if code in _THROTTLED_OR_PAUSED:
            return TryLater(f"WhatsApp asks the bot to wait ({code}).")
        words = clip(str(words).replace(self._token, "[hidden]"), 300).rstrip(".")
        return Rejected(f"WhatsApp refused the request ({code}: {words}). {_FIXES.get(code, '')}".strip())

    async def file(self, name: str, media_id: str) -> bytes:
        """Downloads a file. Its URL lasts five minutes, so a new one is fetched each time."""
        try:
            url = await self.call(self.get_media_url(media_id), "url")
        except Rejected:
            raise Rejected(f"WhatsApp no longer gives {name}. Send it again.") from None
        return await download("WhatsApp", name, url, {"Authorization": f"Bearer {self._token}"})

    async def close(self) -> None:
        await self._session.aclose()
