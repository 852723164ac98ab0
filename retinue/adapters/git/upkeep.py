"""Keeping mirrors small. Git's own housekeeping is off, since it would delete what other repositories borrow.

The source's part is packed, and loses no git object: snapshots, workspaces and Tickets' commits all build on it. The
Tickets' part is a cache of the bundles in the store, and loses the commits that have not been used lately.
"""

import asyncio
import os
import time
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from filelock import AsyncFileLock, Timeout

from retinue.adapters.git.command import git
from retinue.adapters.git.trees import remove_tree

MAX_PACKS, MAX_LOOSE = 10, 200
UNUSED_SECONDS = 90 * 86_400
"""When a whole mirror is removed. It is fetched again if it is wanted."""
LARGE_FILES = "lfs/objects/*/*/*"
FETCHED_SECONDS = 30 * 86_400
"""How much longer the source's LFS files stay than a Ticket's. They are slow to fetch, and snapshots rely on them."""
SETTLED_SECONDS = 3600
"""How long a new object may go without a ref that keeps it."""


def mirrors_in(root: Path) -> list[Path]:
    """Only those named as `Mirror` names them, since a person may keep other things in the same folder."""
    return [source.with_suffix(".git") for source in sorted(root.glob("[0-9a-f]" * 16 + ".source"))]


async def tend(mirror: Path, unused_since: float, *, thorough: bool, in_use: Set[str] = frozenset()) -> None:
    """Drop the commits last used before a time, and pack the rest. Unless `thorough`, only if that is worth it.

    The commits `in_use` count as used now, so they stay, and the mirror with them.
    """
    source = mirror.with_suffix(".source")
    with suppress(Timeout):
        async with AsyncFileLock(mirror.with_suffix(".upkeep"), timeout=-1 if thorough else 0):
            async with _writing(mirror):
                await asyncio.to_thread(_renew, mirror, in_use)
                if _last_used(mirror) < min(unused_since, time.time() - UNUSED_SECONDS):
                    await asyncio.to_thread(_remove, mirror, source)
                    return
                await asyncio.to_thread(_release_large_files, mirror, source, unused_since)
                if await asyncio.to_thread(_release, mirror, unused_since) or thorough or _is_scattered(mirror):
                    await _keep_only_what_is_held(mirror, max(unused_since, time.time() - SETTLED_SECONDS))
            # Those of submodules are inside, and sandboxes read both of their parts.
            for part in (source, *source.glob("modules/*.source")):
                if thorough or _is_scattered(part):
                    await _pack(part)


def _writing(part: Path) -> AsyncFileLock:
    return AsyncFileLock(part.with_suffix(".lock"))


def _renew(mirror: Path, commits: Set[str]) -> None:
    for ref in mirror.glob("refs/kept/*"):
        if ref.name in commits:
            os.utime(ref)


def _last_used(mirror: Path) -> float:
    return max((path.stat().st_mtime for path in (*mirror.glob("HEAD"), *mirror.glob("refs/kept/*"))), default=0)


def _remove(*parts: Path) -> None:
    for part in parts:
        remove_tree(unfinished := part.with_suffix(".unfinished"))
        with suppress(FileNotFoundError):
            remove_tree(part.rename(unfinished))


def _release(mirror: Path, unused_since: float) -> bool:
    """Delete the refs that were last used before a time. Returns whether there were any."""
    return any([_unlink_if_older(ref, unused_since) for ref in mirror.glob("refs/kept/*")])  # noqa: C419


def _release_large_files(mirror: Path, source: Path, unused_since: float) -> None:
    """Delete the LFS files that no checkout has needed lately. Those that were fetched are in both parts."""
    for file in source.glob(LARGE_FILES):
        _unlink_if_older(file, unused_since - FETCHED_SECONDS)
    for file in mirror.glob(LARGE_FILES):
        if not (source / file.relative_to(mirror)).exists():
            _unlink_if_older(file, unused_since)


def _unlink_if_older(file: Path, than: float) -> bool:
    with suppress(FileNotFoundError):
        if file.stat().st_mtime < than:
            file.unlink()
            return True
    return False


def _is_scattered(part: Path) -> bool:
    return len([*part.glob("objects/pack/*.pack")]) > MAX_PACKS or len([*part.glob("objects/??/*")]) > MAX_LOOSE


async def _keep_only_what_is_held(mirror: Path, settled: float) -> None:
    """Put what the refs reach into one pack, and delete the other objects that are older than `settled`.

    `git repack` would walk the source's whole history to do this.
    """
    packs = mirror / "objects/pack"
    objects = await git(mirror, "rev-list", "--objects", "--all", "--not", "--alternate-refs")
    name = (await git(mirror, "pack-objects", "--quiet", "--local", packs / "pack", stdin=objects)).decode().strip()

    def delete() -> None:
        for pack in packs.glob("*.pack"):
            if name not in pack.name and pack.stat().st_mtime < settled:
                # The index first, as git finds a pack by it.
                for suffix in ".idx", ".rev", ".pack":
                    pack.with_suffix(suffix).unlink(missing_ok=True)
        for loose in mirror.glob("objects/??/*"):
            _unlink_if_older(loose, settled)

    await asyncio.to_thread(delete)
    await git(mirror, "prune-packed", "--quiet")
    _remove_leftovers(mirror)


async def _pack(part: Path) -> None:
    """Merge the loose objects and the small packs, whether or not a ref reaches them."""
    await git(part, "repack", "-q", "-d", "-n", "--geometric=2", "--no-write-bitmap-index")
    async with _writing(part):
        await git(part, "pack-refs", "--all")
    _remove_leftovers(part)


def _remove_leftovers(part: Path) -> None:
    """Delete the unfinished packs of git commands that were killed."""
    for file in part.glob("objects/pack/*tmp*"):
        _unlink_if_older(file, time.time() - SETTLED_SECONDS)
