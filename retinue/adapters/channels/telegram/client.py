"""The SDK's `Bot`, with failures in a channel's terms and the token kept out of errors and logs."""

import logging
from collections.abc import Awaitable
from typing import Any, TypeVar

from telegram import Bot
from telegram.error import TelegramError
from telegram.request import HTTPXRequest

from retinue.adapters.channels.base import ChannelError, OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.telegram.options import Options
from retinue.adapters.channels.wire import NEVER_SENT, json_object, too_fast
from retinue.domain.errors import Blocked
from retinue.domain.values import clip

T = TypeVar("T")

_WRITES = ("sendMessage", "sendDocument", "editMessageText")


class BadRequest(Rejected):
    def __init__(self, description: str, migrated_to: int | None) -> None:
        super().__init__(f"Telegram refused the request: {description}.")
        self.description = description.lower()
        self.migrated_to = migrated_to


class Client(Bot):
    """The SDK's `Bot`, whose methods are awaited through `call`.

    It is never initialised, since that only fetches who the bot is.
    """

    def __init__(self, options: Options) -> None:
        _SECRETS.hide(options.token, options.webhook_secret)
        request = _Request(options)
        super().__init__(options.token, f"{options.base_url}/bot", f"{options.base_url}/file/bot", request, request)

    async def get_raw_updates(self, offset: int | None, seconds: int, kinds: tuple[str, ...]) -> Any:
        """Fetches updates as raw JSON, because `get_updates` fails a whole batch for one that it cannot parse."""
        parameters = {"offset": offset, "timeout": seconds, "allowed_updates": kinds}
        return await self._post("getUpdates", parameters, read_timeout=seconds + 10)


async def call(request: Awaitable[T]) -> T:
    try:
        return await request
    except _Failure as failure:
        error = failure.error
    # Raised out here, it has no context: the SDK's and httpx's exceptions hold the URL, and so the token.
    raise error


class _Failure(TelegramError):
    """Carries an error through the SDK, which rewraps any other kind."""

    def __init__(self, error: ChannelError) -> None:
        super().__init__(str(error))
        self.error = error


class _Request(HTTPXRequest):
    """Turns failed responses into channel errors. The SDK's errors do not tell a 413 from a 502 or a lost answer."""

    def __init__(self, options: Options) -> None:
        try:
            super().__init__(connect_timeout=10, read_timeout=20, write_timeout=20, pool_timeout=10)
        except (RuntimeError, ValueError):
            raise Blocked("Telegram cannot use this proxy. Set HTTPS_PROXY and ALL_PROXY to an HTTP one.") from None
        self._options = options

    async def do_request(self, url: str, method: str, *args: Any, **kwargs: Any) -> tuple[int, bytes]:
        unsure = OutcomeUnknown if url.endswith(_WRITES) else TryLater
        try:
            status, payload = await super().do_request(url, method, *args, **kwargs)
        except Exception as error:
            cause = error.__cause__ or error
            detail = _SECRETS.redact(f"{type(cause).__name__}: {cause}").removesuffix(": ")
            if isinstance(cause, NEVER_SENT):
                reason = f"Could not connect to Telegram ({detail}). Check the network and the channel's baseUrl."
                raise _Failure(TryLater(reason)) from None
            raise _Failure(unsure(f"Telegram's answer did not arrive ({detail}).")) from None
        if status == 200 and method == "GET":  # A file.
            return status, payload
        body = json_object(payload)
        if status == 200 and "result" in body:
            return status, payload
        if status == 200 or status >= 500:
            raise _Failure(unsure(f"Telegram gave no usable answer (HTTP {status})."))
        raise _Failure(self._refusal(status, body))

    def _refusal(self, status: int, body: dict[str, Any]) -> ChannelError:
        description = clip(_SECRETS.redact(str(body.get("description", f"HTTP {status}"))), 300)
        parameters = body.get("parameters") or {}
        match status:
            case 429:
                return too_fast("Telegram", parameters.get("retry_after"))
            case 400:
                return BadRequest(description.removeprefix("Bad Request: "), parameters.get("migrate_to_chat_id"))
            case 401 | 404:
                fix = f"Check {self._options.token_env} against the token from @BotFather, and the channel's baseUrl."
            case 403:
                fix = "A person must press Start in the bot's chat, and a group must have the bot as a member."
            case 409:
                fix = "Another program is using this bot. Stop it, or give each its own bot."
            case _:
                fix = "Check the channel's baseUrl and any proxy in between."
        return Rejected(f"Telegram refused the request ({description}). {fix}")


class _Secrets(logging.Filter):
    """Hides the secrets in logs.

    The token is part of every URL, which httpx logs at INFO; the SDK logs parameters at DEBUG.
    """

    def __init__(self) -> None:
        super().__init__()
        self._secrets: frozenset[str] = frozenset()

    def hide(self, token: str, webhook_secret: str) -> None:
        # Before the colon is the bot's public id, and the colon may be percent-encoded.
        self._secrets |= {token.partition(":")[2], webhook_secret}
        for logger in ("httpx", "httpcore.http11", "telegram.Bot"):
            logging.getLogger(logger).addFilter(self)

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.redact(record.getMessage()), None
        return True


_SECRETS = _Secrets()
