"""The options that every forge's entry in retinue.yml has."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import urlsplit

from retinue.adapters.channels.options import Form, flag, seconds, variable

LOGIN = r"[A-Za-z0-9][A-Za-z0-9_.-]*"

_REPOSITORY = rf"{LOGIN}/(?!\.\.?(?:,|\s|$))[\w.-]+"
_SCP = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)/?(.*)")

FORMS = {
    "repositories": Form(rf"{_REPOSITORY}(\s*,\s*{_REPOSITORY})*,?", "a list of owner/name, such as [acme/app]", ""),
    "mention": Form(rf"@?{LOGIN}", "the name that people type after the @"),
    "pollSeconds": seconds(60),
    "webhookSecretEnv": variable(),
    "watchDefaultBranch": flag(),
}
QUESTIONS = {"repositories": "Repositories (owner/name, separated by commas)"}


@dataclass(frozen=True)
class Options:
    platform: ClassVar[str]
    """The forge's name, for errors."""

    channel: str
    repositories: tuple[str, ...]
    credential: str = field(repr=False)
    credential_env: str
    api_url: str
    web_url: str
    mention: str | None
    poll_seconds: float
    webhook_secret: str | None = field(repr=False)
    watch_default_branch: bool

    @property
    def sign_in_settings(self) -> str:
        """What to check when the credentials are refused."""
        return self.credential_env

    def peer(self, name: str) -> str | None:
        """A repository's name as it is configured. A forge ignores case, and Threads do not."""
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
        name = theirs.path.rstrip("/").removesuffix(".git")
        if theirs.scheme in ("ssh", "git+ssh"):  # SSH knows nothing of the site's sub-path.
            return self.peer(name.lstrip("/"))
        if theirs.scheme in ("https", "http") and same_port and name.startswith(f"{ours.path}/"):
            return self.peer(name.removeprefix(ours.path).lstrip("/"))
        return None

    def clone_url(self, peer: str) -> str:
        return f"{self.web_url}/{peer}.git"


def shared_fields(given: Mapping[str, str], secret: Callable[[str], str]) -> dict[str, Any]:
    """The fields of `Options` that come from the checked `FORMS`."""
    names = given["repositories"].replace(",", " ").split()
    return {
        "repositories": tuple({name.lower(): name for name in names}.values()),
        "mention": given.get("mention", "").removeprefix("@") or None,
        "poll_seconds": float(given["pollSeconds"]),
        "webhook_secret": secret(given["webhookSecretEnv"]) if "webhookSecretEnv" in given else None,
        "watch_default_branch": given["watchDefaultBranch"].lower() == "true",
    }
