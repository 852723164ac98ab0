"""Fetching submodules, on the host, into mirrors inside the part of their parent's that sandboxes can read."""

import os
import posixpath
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from retinue.adapters.git.command import GitError, git
from retinue.adapters.git.mirror import Mirror
from retinue.adapters.git.past import PastMirror
from retinue.domain.errors import Blocked

MAX_DEPTH = 5

OpenMirror = Callable[[Path, str], Awaitable[Mirror]]
"""Takes a folder and a URL, and gives a mirror there that can sign in to it."""


@dataclass(frozen=True)
class Submodule:
    path: str
    commit: str
    url: str
    mirror: Mirror | None
    """The mirror that holds it. None if the host may not or could not fetch it."""


async def gather(mirror: Mirror, commit: str, trusted: str, open_mirror: OpenMirror, depth: int = 0) -> list[Submodule]:
    """Fetch the submodules of `commit`, and list each before those nested in it.

    The host fetches with the user's credentials, so only from addresses that the `trusted` commit names.
    """
    if not (links := (await mirror.files(commit)).submodules) or depth > MAX_DEPTH:
        return []
    urls, allowed, found = await _urls(mirror, commit), await _urls(mirror, trusted), []
    for path, wanted in links.items():
        sources = await _sources(mirror, path, allowed[path]) if urls.get(path, "") == allowed.get(path) else []
        if isinstance(mirror, PastMirror):
            holder = await _past(
                mirror, (await mirror.files(trusted)).submodules.get(path), wanted, sources, open_mirror
            )
            # With its address, a sandbox would fetch all of it for itself.
            found.append(Submodule(path, wanted, urls.get(path, "") if holder else "", holder))
        else:
            holder = await _holding(wanted, [await open_mirror(mirror.source / "modules", url) for url in sources])
            found.append(Submodule(path, wanted, urls.get(path, ""), holder))
        for inner in await gather(holder, wanted, wanted, open_mirror, depth + 1) if holder else ():
            found.append(Submodule(f"{path}/{inner.path}", inner.commit, inner.url, inner.mirror))
    return found


def declared(settings: bytes) -> dict[str, str]:
    """Each path with its URL, from a .gitmodules as `git config --list -z` prints it."""
    values = dict(entry.partition("\n")[::2] for entry in os.fsdecode(settings).split("\0"))
    paths = {key.removesuffix("path"): path for key, path in values.items() if key.endswith(".path")}
    return {path.rstrip("/"): values.get(f"{name}url", "") for name, path in paths.items()}


async def _urls(mirror: Mirror, commit: str) -> dict[str, str]:
    blob = f"--blob={commit}:.gitmodules"
    return declared(await git(mirror.path, "config", "--no-includes", blob, "--list", "-z", ok=range(256)))


async def _sources(mirror: Mirror, path: str, url: str) -> list[str]:
    """Where to fetch a submodule from: the person's own checkout, which needs no network, and then its URL."""
    parent, sources = mirror.url, []
    if mirror.is_local:
        if os.access(Path(parent, path, ".git"), os.F_OK):
            sources.append(str(Path(parent, path)))
        origin = await git(Path(parent), "config", "--local", "--get", "remote.origin.url", env={}, ok=range(256))
        parent = os.fsdecode(origin).strip() or parent
    if url.startswith(("./", "../")):
        host, folder = re.fullmatch(r"(\w+://[^/]*|[^/]*:|)(.*)", parent, re.DOTALL).groups()  # type: ignore[union-attr]
        return [*sources, host + posixpath.normpath(posixpath.join(folder, url))]
    # A repository from elsewhere has no business with this machine's folders.
    remote = re.match(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:", url)
    return [*sources, url] if remote or (mirror.is_local and url.startswith(("/", "file://"))) else sources


async def _past(
    parent: PastMirror, pinned: str | None, wanted: str, sources: list[str], open_mirror: OpenMirror
) -> Mirror | None:
    """The submodule's history up to the commit that its parent had pinned, if `wanted` is in that."""
    wholes = [await open_mirror(parent.whole.source / "modules", url) for url in sources]
    if not (pinned and (whole := await _holding(pinned, wholes))):
        return None
    past = PastMirror(whole, pinned, "main", parent.source / "modules")
    with suppress(GitError):
        await past.fetch()
    return past if await past.has(wanted) else None


async def _holding(commit: str, mirrors: list[Mirror]) -> Mirror | None:
    for mirror in mirrors:
        if await mirror.has(commit):
            return mirror
    for mirror in mirrors:
        with suppress(Blocked):
            await mirror.ensure_commit(commit, commit, None)
            return mirror
    return None
