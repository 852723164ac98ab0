"""Showing and checking out a Ticket's work, finished or not."""

import asyncio
from pathlib import Path

from retinue.adapters.git import GitError, lfs
from retinue.adapters.git.command import git
from retinue.adapters.git.delivery import Stamp
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.workspace import Edits
from retinue.domain.errors import Refused
from retinue.domain.text.commit_messages import Convention, trailers
from retinue.domain.ticket import Ticket
from retinue.operations.repositories.commits import Commits, load_commits
from retinue.operations.repositories.delivery import message_for
from retinue.operations.runtime import Runtime


async def latest(runtime: Runtime, ticket: Ticket) -> Commits | None:
    """The Ticket's commits, with the edits of a turn that is running or was stopped. Nothing is stored."""
    if not (ticket.work and (commits := await load_commits(runtime, ticket))):
        return None
    stored = await runtime.read(lambda tx: tx.edits.from_another_workspace(ticket.id, ""))
    if stored and stored.parent and stored.commit:
        await commits.take(Edits(stored.parent, stored.commit, stored.data))
    return commits


async def diff(runtime: Runtime, id: str) -> bytes:
    commits = await latest(runtime, await _in_a_repository(runtime, id))
    return await commits.mirror.diff(commits.work.start, commits.work.head) if commits else b""


async def check_out(runtime: Runtime, id: str, folder: Path | None) -> Path:
    """Make a separate clone, on the Ticket's branch. What is not delivered yet is one commit on top."""
    ticket = await _in_a_repository(runtime, id)
    if not (commits := await latest(runtime, ticket)):
        raise Refused("NO_COMMIT", f"{id} has not started yet, so it has no files.")
    folder = await asyncio.to_thread(_claim, folder or Path(ticket.short_name))
    mirror, work = commits.mirror, commits.work
    if ticket.parent:
        # It started from its parent's work in progress, whose history is private too.
        commits.work = work.but(onto=work.base, published=None)
    message = await message_for(ticket, commits, Convention())
    commit = await commits.squash(message, Stamp(trailers=trailers(ticket, None)))
    try:
        await git(folder, "init", "--quiet", f"--initial-branch={ticket.branch}", env={})
        await git(folder, "remote", "add", "origin", mirror.url, env={})
        fetch = ("fetch", "--quiet", "--update-shallow", "--no-write-fetch-head")
        await git(folder, *fetch, "--tags", mirror.source, "+refs/heads/*:refs/remotes/origin/*")
        await git(folder, *fetch, "--no-tags", mirror.path, commit)
        await lfs.supply(mirror, work.head, work.base, folder / ".git")
        await git(folder, "reset", "--quiet", "--hard", commit, env={"GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"})
    except GitError:
        await asyncio.to_thread(remove_tree, folder)
        raise
    return folder


async def _in_a_repository(runtime: Runtime, id: str) -> Ticket:
    ticket = await runtime.read(lambda tx: tx.tickets.get(id))
    if ticket.repository is None:
        raise Refused("NO_COMMIT", f"{id} has no repository, so it has no changes. Its children may have.")
    return ticket


def _claim(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            return folder.absolute()
    except OSError as error:
        raise Refused("FOLDER_UNUSABLE", f"Cannot make the folder {folder}: {error.strerror}.") from None
    raise Refused("FOLDER_UNUSABLE", f"{folder} is not empty; name a new folder.")
