"""A Feishu channel's entry in retinue.yml."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from retinue.adapters.channels.options import Form, address, checked, credential, flag, seconds, variable

_FORMS = {
    "appId": Form(r"cli_\w+", "the App ID under Credentials & Basic Info, which starts with cli_", ""),
    "appSecretEnv": variable("FEISHU_APP_SECRET"),
    "baseUrl": address("https://open.feishu.cn"),
    "webhook": flag(),
    "encryptKeyEnv": variable("FEISHU_ENCRYPT_KEY"),
    "verificationTokenEnv": variable("FEISHU_VERIFICATION_TOKEN"),
    "chats": Form(r"oc_\w+(,oc_\w+)*", "a list of chat ids, which start with oc_"),
    "syncChat": Form(r"oc_\w+", "one chat id, which starts with oc_"),
    "pingSeconds": seconds(25),
    "recoverSeconds": seconds(),
    "syncSeconds": seconds(),
}


@dataclass(frozen=True)
class WebhookKeys:
    encrypt_key: str = field(repr=False)
    verification_token: str = field(repr=False)


@dataclass(frozen=True)
class Options:
    app_id: str
    app_secret: str = field(repr=False)
    app_secret_env: str
    base_url: str
    webhook: WebhookKeys | None
    """The keys for pushed events. Without them, events come over the long connection."""
    chats: tuple[str, ...]
    """Chats in which to recover missed messages, besides those that Feishu lists."""
    sync_chat: str | None
    ping_seconds: float
    recover_seconds: float | None
    sync_seconds: float | None

    @classmethod
    def read(cls, channel: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> Self:
        given = checked(channel, options, _FORMS)

        def look_up(option: str) -> str:
            return credential(secret, given[option], "the app's page in Feishu's developer console", r"\S.*")

        pushed = given["webhook"].lower() == "true"
        return cls(
            app_id=given["appId"],
            app_secret=look_up("appSecretEnv"),
            app_secret_env=given["appSecretEnv"],
            base_url=given["baseUrl"].rstrip("/"),
            webhook=WebhookKeys(look_up("encryptKeyEnv"), look_up("verificationTokenEnv")) if pushed else None,
            chats=tuple(given.get("chats", "").replace(",", " ").split()),
            sync_chat=given.get("syncChat"),
            ping_seconds=float(given["pingSeconds"]),
            recover_seconds=float(given.get("recoverSeconds", 0)) or None,
            sync_seconds=float(given.get("syncSeconds", 0)) or None,
        )
