"""A GitHub channel's entry in retinue.yml."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

from retinue.adapters.channels.forge.options import FORMS, Options, shared_fields
from retinue.adapters.channels.options import Form, checked, credential, variable
from retinue.domain.errors import Blocked

_FORMS = FORMS | {
    "tokenEnv": Form(r"(?!gh[pousr]_|github_pat_)[A-Za-z_]\w*", "the name of the variable that holds the token"),
    "appId": Form(r"[\w.]+", "the App ID on the App's settings page"),
    "privateKeyEnv": variable(),
    "baseUrl": Form(
        r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/api/v3)?/?",
        "an origin, as in https://git.example.com",
        "https://github.com",
    ),
}
_PEM = re.compile(r"(-----BEGIN [A-Z ]+-----)(.+)(-----END [A-Z ]+-----)", re.DOTALL)


@dataclass(frozen=True)
class GitHubOptions(Options):
    platform = "GitHub"

    app_id: str | None
    """With this, the `credential` is the App's private key."""

    @property
    def sign_in_settings(self) -> str:
        return self.credential_env + (" and appId" if self.app_id else "")

    @classmethod
    def read(cls, channel: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> Self:
        given = _checked(channel, options)
        if "appId" in given:
            name = given.get("privateKeyEnv", "GITHUB_APP_PRIVATE_KEY")
            key = _private_key(name, secret(name))
        else:
            name = given.get("tokenEnv", "GITHUB_TOKEN")
            key = credential(secret, name, "GitHub, on one line and with nothing else")
        api_url, web_url = _urls(given["baseUrl"])
        return cls(
            channel=channel,
            credential=key,
            credential_env=name,
            app_id=given.get("appId"),
            api_url=api_url,
            web_url=web_url,
            **shared_fields(given, secret),
        )


def site_of(channel: str, options: Mapping[str, Any]) -> tuple[str, str, str]:
    """The API's root, the site's, and the one account that owns the channel's repositories."""
    given = _checked(channel, {**options, "appId": "0"})
    accounts = {name.partition("/")[0].lower() for name in given["repositories"].replace(",", " ").split()}
    if len(accounts) > 1:
        raise Blocked("A new App serves one account's repositories. Name only those, or add --manual.")
    return *_urls(given["baseUrl"]), accounts.pop()


def _checked(channel: str, options: Mapping[str, Any]) -> dict[str, str]:
    given = checked(channel, options, _FORMS)
    if ("tokenEnv" if "appId" in given else "privateKeyEnv") in given:
        raise Blocked(
            f"Channel '{channel}' mixes two ways to sign in. In retinue.yml, set tokenEnv, or appId and privateKeyEnv."
        )
    return given


def _private_key(name: str, value: str) -> str:
    """Repairs a PEM key whose line breaks were escaped or lost on the way into a variable."""
    if not (pem := _PEM.fullmatch(value.replace("\\n", "\n").strip())):
        raise Blocked(f"{name} holds no private key. Set it to the whole text of the App's .pem file.")
    return "\n".join([pem[1], *pem[2].split(), pem[3]])


def _urls(base_url: str) -> tuple[str, str]:
    """The API's root and the site's. GitHub's own clouds have an API host, and a server has an API path."""
    scheme, host, *_ = urlsplit(base_url.lower())
    if cloud := re.fullmatch(r"(?:api\.|www\.)?(github\.com|[\w-]+\.ghe\.com)", host):
        return f"https://api.{cloud[1]}", f"https://{cloud[1]}"
    return f"{scheme}://{host}/api/v3", f"{scheme}://{host}"
