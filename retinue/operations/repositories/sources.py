"""Connecting to a repository: through the forge that hosts it if that is a channel, or else with git alone."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from retinue.adapters.backoff import BACKOFF_SECONDS
from retinue.adapters.channels.base import ChannelError, Forge, Rejected, TryLater
from retinue.adapters.git import Mirror
from retinue.adapters.git.past import PastMirror
from retinue.adapters.workspace.project import Install
from retinue.domain.config.repository import Repository
from retinue.domain.errors import Blocked, RetinueError
from retinue.operations.repositories.lookup import repository
from retinue.operations.runtime import Runtime

Result = TypeVar("Result")


@dataclass(frozen=True)
class RepositorySource:
    repository: Repository
    mirror: Mirror
    forge: Forge | None = None
    peer: str = ""
    family: str = ""
    """The family of its snapshots. A Trial's old commits must not become the caches of real work."""
    install: Install | None = None

    def for_trial(self, prepare: str | None, verify: str | None, packages_of: str) -> "RepositorySource":
        """`packages_of` is a date, if npm is to install nothing that was published after it."""
        settings = self.repository
        settings = settings.but(env={**settings.env, "npm_config_before": packages_of}) if packages_of else settings
        settings = settings.but(prepare=prepare or settings.prepare, verify=verify or settings.verify)
        return replace(self, repository=settings, family="trials")

    def as_of(self, commit: str, branch: str, installed: str) -> "RepositorySource":
        """The repository as it was, with no forge. `installed` is an earlier commit whose install it shares, if any."""
        install = Install(installed or commit, installed or commit, commit if installed else None)
        return replace(self, mirror=PastMirror(self.mirror, commit, branch), forge=None, peer="", install=install)


async def locate_source(runtime: Runtime, name: str) -> RepositorySource:
    found, routes = await runtime.read(lambda tx: (repository(tx, name), tx.org.team.routes))
    bound = {route.channel: route.peer_id for route in reversed(routes) if route.repository == name}
    return await _locate(runtime, runtime.home.path / "mirrors", found, bound)


async def open_mirror(runtime: Runtime, root: Path, url: str) -> Mirror:
    """The mirror of a submodule, which a forge may host as well."""
    return (await _locate(runtime, root, Repository.model_construct(url=url), {})).mirror


async def _locate(runtime: Runtime, mirrors: Path, found: Repository, bound: Mapping[str, str]) -> RepositorySource:
    for name in runtime.home.settings().channels:
        channel = None
        # A channel that is off hosts nothing, and `doctor` says why.
        with suppress(RetinueError):
            channel = runtime.channel(name)
        if isinstance(channel, Forge) and (peer := channel.hosts(found.url) or bound.get(name)):
            return await _hosted(found, mirrors, channel, peer)
    return RepositorySource(found, Mirror(mirrors, found.url))


async def _hosted(found: Repository, mirrors: Path, forge: Forge, peer: str) -> RepositorySource:
    async def authorization() -> str:
        # Asked for each time, since an App's token lasts an hour.
        return (await with_retries(lambda: forge.remote(peer))).authorization

    url = (await with_retries(lambda: forge.remote(peer))).url
    return RepositorySource(found, Mirror(mirrors, url, authorization), forge, peer)


async def with_retries(call: Callable[[], Awaitable[Result]]) -> Result:
    """Retry a forge call through rate limits and outages, then raise `Blocked`. The call must be safe to repeat."""
    pauses = iter(BACKOFF_SECONDS)
    while True:
        try:
            return await call()
        except ChannelError as error:
            if isinstance(error, Rejected) or (pause := next(pauses, None)) is None:
                raise Blocked(f"{error} The work is kept; fix this and retry.") from None
            await asyncio.sleep(error.seconds or pause if isinstance(error, TryLater) else pause)
