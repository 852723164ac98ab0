"""A Gitea channel's entry in retinue.yml."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from retinue.adapters.channels.forge.options import FORMS, Options, shared_fields
from retinue.adapters.channels.options import Form, checked, credential

_FORMS = FORMS | {
    "baseUrl": Form(
        r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w.~-]+)*/?",
        "the address of the site, as in https://git.example.com",
        "",
    ),
    "tokenEnv": Form(r"(?![\da-f]{40})[A-Za-z_]\w*", "the name of the variable that holds the token", "GITEA_TOKEN"),
}


class GiteaOptions(Options):
    platform = "Gitea"

    @classmethod
    def read(cls, channel: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> Self:
        given = checked(channel, options, _FORMS)
        site = given["baseUrl"].removesuffix("/").removesuffix("/api/v1")
        return cls(
            channel=channel,
            credential=credential(secret, given["tokenEnv"], "Gitea, on one line and with nothing else"),
            credential_env=given["tokenEnv"],
            api_url=f"{site}/api/v1",
            web_url=site,
            **shared_fields(given, secret),
        )
