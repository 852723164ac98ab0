"""Run one git command on the host: no prompt, no hook, and no credential in what it reports."""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import Container, Mapping
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from retinue.domain.errors import Blocked, DiskFull, RetinueError
from retinue.domain.forge import Author
from retinue.domain.values import clip_middle

OLDEST = (2, 38)  # The first with `merge-tree --write-tree`.
TIMEOUT_SECONDS = 900

NAME, EMAIL = "Retinue", "retinue@localhost"
NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

_NO_PROMPT = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
# Set when Retinue is started from a git hook; they would point our commands at that repository.
_ANOTHER_REPOSITORY = re.compile(r"GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|NAMESPACE|QUARANTINE_PATH|.*OBJECT_DIR.*)")


class Committer(NamedTuple):
    """Whose name a commit bears, and the key that signs it."""

    author: Author = Author(name=NAME, email=EMAIL)
    signing_key: str | None = None
    signing_format: str = "ssh"

    @property
    def environment(self) -> dict[str, str]:
        fields = {"NAME": self.author.name, "EMAIL": self.author.email}
        return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in fields.items()}


UNSIGNED = Committer()
IDENTITY = UNSIGNED.environment


class GitError(RetinueError):
    """A git command failed. The message is git's own."""


async def git(
    folder: Path,
    *arguments: str | Path,
    stdin: bytes = b"",
    env: Mapping[str, str] = NO_USER_CONFIG,
    ok: Container[int] = (0,),
) -> bytes:
    """Return the command's output. Pass `env={}` where the user's configuration is needed, as it is for credentials."""
    inherited = {name: value for name, value in os.environ.items() if not _ANOTHER_REPOSITORY.fullmatch(name)}
    try:
        process = await asyncio.create_subprocess_exec(
            *("git", "-C", folder, "-c", f"core.hooksPath={os.devnull}", *arguments),
            env={**inherited, **_NO_PROMPT, **IDENTITY, "LC_ALL": "C", **env},
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,  # Without a terminal, ssh cannot ask either.
        )
    except FileNotFoundError:
        raise Blocked("Retinue needs git: install it and put it on the PATH.") from None
    try:
        output, errors = await asyncio.wait_for(process.communicate(stdin), TIMEOUT_SECONDS)
    except TimeoutError:
        raise GitError(f"git did not finish in {TIMEOUT_SECONDS // 60} minutes.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)  # Unlike SIGKILL, it lets git remove its lock files.
            await process.wait()
    if process.returncode not in ok:
        raise failure(errors.decode(errors="replace"))
    return output


def failure(said: str) -> RetinueError:
    """The error for git's output. A full disk gives `DiskFull`: it is the machine's fault, and must cost no attempt."""
    said = clip_middle(redact(said.strip()), 2000) or "git failed and said nothing."
    return DiskFull(said) if re.search("No space left on device|Disk quota exceeded", said) else GitError(said)


def redact(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "***@", text)


async def require_recent_git() -> None:
    said = (await git(Path("/"), "version")).decode().strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST:
        raise Blocked(f"Retinue needs git {OLDEST[0]}.{OLDEST[1]} or later and found {said}: upgrade git.")


async def uncommitted(path: Path) -> bool:
    """Whether the user's own checkout holds changes that a Ticket will not see."""
    if await git(path, "rev-parse", "--is-inside-work-tree", env={}, ok=(0, 128)) != b"true\n":
        return False
    return bool(await git(path, "--no-optional-locks", "status", "--porcelain", env={}))
