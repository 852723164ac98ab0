"""A GitHub channel's entry in retinue.yml."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

from retinue.adapters.channels.options import Form, checked, credential, flag, seconds, variable
from retinue.domain.errors import Blocked

LOGIN = r"[A-Za-z0-9][A-Za-z0-9_-]*"

_REPOSITORY = rf"{LOGIN}/(?!\.\.?(?:,|\s|$))[\w.-]+"
_FORMS = {
    "repositories": Form(rf"{_REPOSITORY}(\s*,\s*{_REPOSITORY})*,?", "a list of owner/name, such as [acme/app]", ""),
    "tokenEnv": Form(r"(?!gh[pousr]_|github_pat_)[A-Za-z_]\w*", "the name of the variable that holds the token"),
    "appId": Form(r"[\w.]+", "the App ID on the App's settings page"),
    "privateKeyEnv": variable(),
    "baseUrl": Form(
        r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/api/v3)?/?",
        "an origin, as in https://git.example.com",
        "https://github.com",
    ),
    "mention": Form(rf"@?{LOGIN}", "the name that people type after the @"),
    "pollSeconds": seconds(60),
    "webhookSecretEnv": variable(),
    "watchDefaultBranch": flag(),
}
_PEM = re.compile(r"(-----BEGIN [A-Z ]+-----)(.+)(-----END [A-Z ]+-----)", re.DOTALL)
_SCP = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)/?(.*)")


@dataclass(frozen=True)
class Options:
    channel: str
    repositories: tuple[str, ...]
    credential: str = field(repr=False)
    """The token, or with an `app_id` the private key."""
    credential_env: str
    app_id: str | None
    api_url: str
    web_url: str
    mention: str | None
    poll_seconds: float
    webhook_secret: str | None = field(repr=False)
    watch_default_branch: bool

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
        names = given["repositories"].replace(",", " ").split()
        return cls(
            channel=channel,
            repositories=tuple({name.lower(): name for name in names}.values()),
            credential=key,
            credential_env=name,
            app_id=given.get("appId"),
            api_url=api_url,
            web_url=web_url,
            mention=given.get("mention", "").removeprefix("@") or None,
            poll_seconds=float(given["pollSeconds"]),
            webhook_secret=secret(given["webhookSecretEnv"]) if "webhookSecretEnv" in given else None,
            watch_default_branch=given["watchDefaultBranch"].lower() == "true",
        )

    def peer(self, name: str) -> str | None:
        """A repository's name as it is configured. GitHub ignores case, and Threads do not."""
        return next((peer for peer in self.repositories if peer.lower() == name.lower()), None)

    def peer_at(self, url: str) -> str | None:
        if scp := _SCP.fullmatch(url):
            url = f"ssh://{scp[1]}/{scp[2]}"
        try:
            theirs, ours = urlsplit(url), urlsplit(self.web_url)
            same_port = (theirs.port or 443) == (ours.port or 443)
        except ValueError:
            return None
        if theirs.hostname not in (ours.hostname, f"www.{ours.hostname}", f"ssh.{ours.hostname}"):
            return None
        if theirs.scheme in ("ssh", "git+ssh") or (theirs.scheme in ("https", "http") and same_port):
            return self.peer(theirs.path.strip("/").removesuffix(".git"))
        return None

    def clone_url(self, peer: str) -> str:
        return f"{self.web_url}/{peer}.git"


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
