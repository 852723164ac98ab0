"""A Telegram channel's entry in retinue.yml."""

import hmac
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from retinue.adapters.channels.options import address, checked, credential, variable

_FORMS = {
    "tokenEnv": variable("TELEGRAM_BOT_TOKEN"),
    "baseUrl": address("https://api.telegram.org"),
    "webhookUrl": address(),
}


@dataclass(frozen=True)
class Options:
    token: str = field(repr=False)
    token_env: str
    base_url: str
    """The Bot API's origin."""
    webhook_url: str | None
    """The public address of this channel's webhook. Without one, the channel polls."""

    @classmethod
    def read(cls, channel: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> Self:
        given = checked(channel, options, _FORMS)
        token = credential(secret, given["tokenEnv"], "@BotFather, as in 123456:ABC", r"\d+:[\w-]+")
        return cls(token, given["tokenEnv"], given["baseUrl"].rstrip("/"), given.get("webhookUrl"))

    @property
    def webhook_secret(self) -> str:
        """The webhook's secret. It is derived from the token, so every replica knows it without configuration."""
        return hmac.new(self.token.encode(), b"retinue webhook", "sha256").hexdigest()
