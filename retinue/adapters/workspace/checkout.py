"""A checkout in a sandbox. An agent can write to it, so git touches it only from inside."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from retinue.adapters.git import lfs, submodules
from retinue.adapters.git.command import EMAIL, IDENTITY, NAME, NO_USER_CONFIG, GitError, failure
from retinue.adapters.git.delivery import squash
from retinue.adapters.sandbox.client import Sandbox
from retinue.adapters.sandbox.policy import BOX
from retinue.adapters.workspace.project import OWN, SOURCE, Project
from retinue.domain.preparation import Stamp
from retinue.domain.warnings import CACHES

GIT_SECONDS = 600
OURS = BOX / "git"

LFS = {
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.required": "true",
    "lfs.storage": str(OURS / "lfs"),
    "lfs.skipdownloaderrors": "true",
}
OUR_SETTINGS = {
    **LFS,
    "core.excludesFile": str(OWN / "exclude"),
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.safecrlf": "false",
}
AGENTS_SETTINGS = {
    **LFS,
    "core.excludesFile": str(OWN / "unlisted"),
    "gc.auto": "0",
    "remote.origin.url": str(SOURCE),
    "remote.origin.fetch": "+refs/heads/*:refs/remotes/origin/*",
    "user.name": NAME,
    "user.email": EMAIL,
}


class Checkout:
    def __init__(self, sandbox: Sandbox, history: Path) -> None:
        """`history` is the folder that the sandbox reads as its own history."""
        self.sandbox = sandbox
        self.history = history

    async def move(self, project: Project, *, since: str | None = None) -> list[str]:
        """Make the tracked files those of the project's head. Returns the paths whose content could not be fetched."""
        mirror, head = project.mirror, project.head
        await mirror.copy_history(head, self.history, since=since)
        missing = await lfs.supply(mirror, head, project.trusted, self.history)
        await self.script("move", head)
        for module in await submodules.gather(mirror, head, project.trusted, project.open_mirror):
            objects = module.mirror and SOURCE / module.mirror.path.relative_to(mirror.source) / "objects"
            try:
                await self.script("submodule", module.path, module.commit, module.url, objects or "")
            except GitError:
                missing.append(module.path)
        return missing

    async def adopt(self, project: Project) -> None:
        """Make the agent's own repository read like a developer's clone, on the project's branch and head."""
        base = project.base_branch if project.base_tip else None
        head = project.head
        if project.lineage:
            # Work in progress has edits inside merges, which a rebase would drop.
            head = await squash(project.mirror, head, *project.lineage, project.base_branch, "Work so far")
            await project.mirror.copy_history(head, self.history, since=project.head)
        await self.script("adopt", project.branch, head, base or "", project.base_tip or "")

    def exclude(self, folders: Iterable[str], files: Iterable[str]) -> None:
        """Write git's exclude lists.

        The folders are never looked in. The files are only kept out of the agent's `git status` and `git add`.
        """
        self.history.mkdir(exist_ok=True)
        always = [*CACHES, *map(_as_pattern, folders)]
        for name, patterns in ("exclude", always), ("unlisted", [*always, *map(_as_pattern, files)]):
            (self.history / name).write_bytes(os.fsencode("\n".join(patterns)))

    async def stamps(self, paths: Sequence[str]) -> dict[str, Stamp]:
        """The size and modification time of each path that exists."""
        found = await self.sandbox.on_file("stamps", ".", names=list(paths)) if paths else []
        return {path: (stamp[0], stamp[1]) for path, stamp in zip(paths, found, strict=True) if stamp}

    async def script(self, *arguments: object, env: Mapping[str, str] | None = None) -> bytes:
        return await self._run(["/bin/bash", "-c", _script(), "git", *map(str, arguments)], env or {})

    async def git(self, *arguments: str, paths: Iterable[str] = (), ok: tuple[int, ...] = (0,)) -> bytes:
        """Run git on our own git directory, with these paths as its input."""
        data = b"".join(os.fsencode(path) + b"\0" for path in paths)
        return await self._run(["git", f"--git-dir={OURS}", "--work-tree=.", *arguments], {}, data, ok)

    async def _run(
        self, argv: list[str], env: Mapping[str, str], data: bytes = b"", ok: tuple[int, ...] = (0,)
    ) -> bytes:
        # Not the sandbox's own PATH, which begins with folders of the checkout.
        env = {**_environment(), "PATH": self.sandbox.programs.search_path(), **env}
        done = await self.sandbox.run(argv, env=env, input=data, timeout=GIT_SECONDS)
        if done.clipped:
            raise GitError("Too many files have changed to list: delete those that are not meant to be committed.")
        if done.exit_code not in ok:
            raise failure(done.stderr)
        return done.output


def names(output: bytes) -> list[str]:
    return [name for name in os.fsdecode(output).split("\0") if name]


@cache
def _script() -> str:
    return Path(__file__).with_suffix(".sh").read_text()


@cache
def _environment() -> dict[str, str]:
    places: dict[str, PurePosixPath] = {"OURS": OURS, "OWN": OWN, "SOURCE": SOURCE, "HOME": OURS}
    env = {**NO_USER_CONFIG, **IDENTITY, "LC_ALL": "C", **{name: str(path) for name, path in places.items()}}
    for number, (key, value) in enumerate(OUR_SETTINGS.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    sections = (key.rpartition(".") + (value,) for key, value in AGENTS_SETTINGS.items())  # noqa: RUF005
    settings = "\n".join(f"[{section}]\n\t{name} = {value}" for section, _, name, value in sections)
    return env | {"GIT_CONFIG_COUNT": str(len(OUR_SETTINGS)), "SETTINGS": settings}


def _as_pattern(path: str) -> str:
    """The ignore pattern that matches just this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path).replace("\n", "?").replace("\r", "?")
