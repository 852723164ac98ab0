"""Turns a checkout's files into a commit: what goes in, what is held back, and the warnings about both."""

import errno
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from retinue.adapters.git import GitError, lfs
from retinue.adapters.git.submodules import declared
from retinue.adapters.sandbox.runner import FILE_LIMIT
from retinue.adapters.workspace.checkout import OURS, Checkout, names
from retinue.adapters.workspace.project import Project
from retinue.domain import warnings
from retinue.domain.errors import RetinueError
from retinue.domain.preparation import Preparation, Stamp
from retinue.domain.values import printable
from retinue.domain.warnings import Kind, WorkWarning

EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
PLACEHOLDER = ".retinue-placeholder"
PATHS_AT_ONCE = 500


class CommitFailed(RetinueError):
    """The files cannot be committed as they are. They are kept, and the agent can fix them."""

    @classmethod
    def over(cls, error: GitError) -> "CommitFailed":
        return cls(f"The work could not be committed; fix or remove what git names:\n{error}")


@dataclass(frozen=True)
class Edits:
    """A checkout's changes, as the sandbox gave them. The mirror checks the bundle when it takes it."""

    parent: str
    commit: str
    bundle: bytes = b""
    warnings: tuple[WorkWarning, ...] = ()
    conflicts: tuple[str, ...] = ()


@dataclass
class Status:
    """How the files differ from a commit."""

    new: list[str] = field(default_factory=list)
    deleted: dict[str, str] = field(default_factory=dict)
    """The deleted paths, each with its old blob."""
    modified: dict[str, str] = field(default_factory=dict)
    """The modified paths, each with its old blob unless its mode has changed too."""
    submodules: dict[str, str] = field(default_factory=dict)
    """The changed submodules, with git's flags: C for another commit, M for modified files, U for new ones."""

    @classmethod
    def parse(cls, output: bytes) -> "Status":
        status = cls()
        for entry in names(output):
            if entry.startswith("? "):
                status.new.append(entry[2:])
                continue
            _, change, flags, mode, _, mode_now, blob, _, path = entry.split(" ", 8)
            if change[1] == "D":
                status.deleted[path] = blob
            elif flags.startswith("S") and change[1] == "M":
                status.submodules[path] = flags
            else:
                status.modified[path] = blob if mode == mode_now != "120000" else ""
        return status


class Committing:
    """Makes one commit on `parent`. The agent's own repository does not notice."""

    def __init__(self, checkout: Checkout, project: Project, parent: str, preparation: Preparation) -> None:
        self._checkout = checkout
        self._project = project
        self._parent = parent
        self._preparation = preparation
        self._warnings: list[WorkWarning] = []
        self._base: str | None = None
        """A newer base commit that the agent has merged or rebased on."""
        self._from_base = set[str]()
        """The paths that the newer base changes, for which the agent is not responsible."""

    async def commit(self, written: Collection[str], date: str) -> Edits:
        """Make the commit. `written` are the files that the agent wrote by name: leaving one out gives a warning."""
        try:
            indexed, conflicts = await self._intentions()
            base, staged = self._base, await self._stage(indexed, written)
            tree = await self._text("write-tree")
            if not base and tree == await self._text("rev-parse", f"{self._parent}^{{tree}}"):
                return Edits(self._parent, self._parent, warnings=tuple(self._warnings))
            env = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date, "BASE_TIP": base or ""}
            parents = filter(None, [self._parent, base, await self._large_files(staged)])
            commit = (await self._checkout.script("commit", tree, *parents, env=env)).decode(errors="replace").strip()
            if not re.fullmatch(r"[0-9a-f]{40}", commit):
                raise GitError("git named no commit.")
        except GitError as error:
            raise CommitFailed.over(error) from None
        return Edits(
            self._parent, commit, await self._bundle(), tuple(self._warnings), tuple(map(printable, conflicts))
        )

    async def _intentions(self) -> tuple[dict[str, str], list[str]]:
        """The files that the agent has added to git or removed from it, and those that may hold conflict markers."""
        project, mirror = self._project, self._project.mirror
        said = await self._checkout.script("intentions", self._parent, project.base_tip or self._parent, project.branch)
        found, index, unmerged, states = said.split(b"\0\0\0", 3)
        if b"unfinished" in states:
            raise CommitFailed("A rebase or cherry-pick is only half done: continue it to its end, or abort it.")
        if b"elsewhere" in states:
            raise CommitFailed(f"HEAD lacks commits of {project.branch}: switch back to that branch, or merge it.")
        self._warn("stash", ["git stash"] if b"stash" in states else [])
        base, conflicts = found.decode(errors="replace").strip(), names(unmerged)
        if re.fullmatch(r"[0-9a-f]{40}", base) and not await mirror.descends(self._parent, base):
            common = await mirror.common(self._parent, base) or self._parent
            self._base, self._from_base = base, set(await mirror.changed(common, base))
            conflicts += self._from_base.intersection(await mirror.changed(common, self._parent))
        return dict(zip(names(index)[1::2], names(index)[::2], strict=False)), conflicts

    async def _stage(self, indexed: dict[str, str], written: Collection[str]) -> list[str]:
        status = Status.parse(await self._checkout.script("status", self._parent))
        status, links = await self._nested_repositories(status)
        added, removed = ([path for path, how in indexed.items() if how == letter] for letter in "AD")
        forced, untracked = await self._ignored("--others", added), await self._ignored("--cached", removed)
        new = [*self._not_installed([path for path in status.new if path not in written]), *forced]
        new += [path for path in status.new if path in written]
        found = await self._checkout.stamps([*new, *await self._really_modified(status.modified)])
        made, wanted = self._preparation.made, set(added)
        chosen = [path for path in found if (made.get(path) != found[path] or path in wanted) and path not in untracked]
        chosen = [path for path in chosen if await self._fits(path, found[path], status)]
        await self._update("--force-remove", [*status.deleted, *untracked])
        await self._update("--add", [*chosen, *links, *await self._moved_submodules(status.submodules)])
        leaking = [path for path in await self._with_new_secrets(chosen) if await self._is_secret(path, status)]
        for some in _batches(leaking):
            await self._checkout.git("--literal-pathspecs", "reset", "--quiet", self._parent, "--", *some)
        chosen = [path for path in chosen if path not in leaking]

        own = set(chosen) - self._from_base
        self._warn("forced", own.intersection(forced))
        self._warn("tool wrote", own.intersection([*made, *self._preparation.rewritten]).difference(written))
        self._warn("ignored", await self._ignored("--others", list(written)))
        return chosen

    def _not_installed(self, new: list[str]) -> list[str]:
        """The new files, without installed ones.

        What `prepare` made counts as installed even if .gitignore stops naming it.
        """
        own = [path for path in new if path not in self._from_base]
        places = [place for place in self._preparation.ignored if any(_lies_in(path, place) for path in own)]
        held = [place for place in {*places, *warnings.installed_folders(own)} if self._hold("installed", place)]
        return [path for path in new if not any(_lies_in(path, place) for place in held)]

    async def _fits(self, path: str, stamp: Stamp, status: Status) -> bool:
        if path in self._from_base:
            return True
        if stamp[0] > warnings.MAX_FILE_MB * 2**20 and self._hold("too large", path):
            return False
        suspect = path not in status.modified and warnings.SECRET_FILE.search(path)
        return not (suspect and await self._is_secret(path, status))

    async def _is_secret(self, path: str, status: Status) -> bool:
        """Whether a file that looks secret is held back. One that was only moved within the repository is not."""
        blob = (await self._checkout.git("hash-object", "--", path, ok=(0, 128))).decode().strip()
        return blob not in status.deleted.values() and self._hold("secret", path)

    def _hold(self, kind: Kind, path: str) -> bool:
        """Hold a path back with a warning, unless a person has released it. Returns whether it is held."""
        if held := printable(path) not in self._project.released:
            self._warn(kind, [path])
        return held

    def _warn(self, kind: Kind, paths: Collection[str]) -> None:
        self._warnings += [WorkWarning(kind=kind, subject=path) for path in sorted(paths)]

    async def _nested_repositories(self, status: Status) -> tuple[Status, list[str]]:
        """The status with the files of nested repositories in it, and the nested ones that are new submodules.

        git would record each as a pointer, and lose its files. It takes the folder for a plain one once the index has
        an entry in it.
        """
        links: list[str] = []
        seen = set[str]()
        while nested := {path for path in status.new if path.endswith("/")} - seen:
            seen |= nested
            listing = await self._checkout.git("config", "-f", ".gitmodules", "--list", "-z", ok=(0, 1, 128))
            for path in sorted(nested):
                if path[:-1] in declared(listing):
                    links.append(path[:-1])
                elif not (await self._within(path, "remote") and self._hold("clone", path)):
                    entry = f"100644,{EMPTY_BLOB},{path}{PLACEHOLDER}"
                    await self._checkout.git("update-index", "--add", "--replace", "--cacheinfo", entry)
            status = Status.parse(await self._checkout.script("list_changes"))
        status.new = [path for path in status.new if path not in seen]
        for path in links:
            self._warn("submodule", [path] if await self._within(path, "status", "--porcelain") else [])
        return status, [path for path in links if await self._is_published(path)]

    async def _moved_submodules(self, submodules: dict[str, str]) -> list[str]:
        self._warn("submodule", [path for path, flags in submodules.items() if "M" in flags or "U" in flags])
        # A merge moves a pointer without checking the submodule out.
        bumped = (await self._project.mirror.files(self._base)).submodules if self._base else {}
        for path in self._from_base.intersection(bumped):
            await self._checkout.git(
                "update-index", "--add", "--replace", "--cacheinfo", f"160000,{bumped[path]},{path}"
            )
        return [path for path, flags in submodules.items() if "C" in flags and await self._is_published(path)]

    async def _is_published(self, submodule: str) -> bool:
        """Whether the submodule's commit has been pushed. A pointer to one that was made here would lead nowhere."""
        unpushed = await self._within(submodule, "rev-list", "-1", "HEAD", "--not", "--remotes", "--alternate-refs")
        self._warn("submodule", [submodule] if unpushed else [])
        return not unpushed

    async def _within(self, folder: str, *arguments: str) -> bytes:
        place = (f"--git-dir={folder}/.git", f"--work-tree={folder}")
        return await self._checkout.git(*place, *arguments, ok=(0, 1, 128))

    async def _really_modified(self, modified: dict[str, str]) -> list[str]:
        """The files whose bytes have changed.

        Git also lists an untouched file if its line endings are not what .gitattributes asks for.
        """
        same = set[str]()
        for some in _batches([path for path, blob in modified.items() if blob]):
            blobs = (await self._text("hash-object", "--no-filters", "--", *some)).split()
            same |= {path for path, blob in zip(some, blobs, strict=True) if blob == modified[path]}
        return [path for path in modified if path not in same]

    async def _ignored(self, among: str, paths: list[str]) -> list[str]:
        """Those of `paths` that git would ignore, among the files that our index has or the others."""
        listing = ("--literal-pathspecs", "ls-files", "-z", "--ignored", "--exclude-standard", among, "--")
        return [path for some in _batches(paths) for path in names(await self._checkout.git(*listing, *some))]

    async def _update(self, how: str, paths: list[str]) -> None:
        if paths:
            await self._checkout.git("update-index", how, "--replace", "-z", "--stdin", paths=paths)

    async def _with_new_secrets(self, paths: list[str]) -> list[str]:
        """The files that add a secret.

        A key that the repository has already, as in a test's fixture, does not count.
        """
        found = await self._search(warnings.SECRET_TEXT, "--cached", paths)
        leaking = set[str]()
        for path, key in dict.fromkeys(found):
            if path in leaking or warnings.PLACEHOLDER.search(key):
                continue
            # Every private key begins alike, so only the same file can vouch for one.
            where = (path,) if key.startswith("-") else ()
            known = (
                "--literal-pathspecs",
                "grep",
                "-l",
                "-F",
                "-e",
                key,
                *filter(None, [self._parent, self._base]),
                "--",
                *where,
            )
            if not await self._checkout.git(*known, ok=(0, 1)):
                leaking.add(path)
        return sorted(leaking)

    async def _search(self, pattern: str, where: str, paths: list[str]) -> list[tuple[str, str]]:
        found = []
        for some in _batches(paths):
            search = ("--literal-pathspecs", "grep", "-z", "--text", "-o", "-E", "-e", pattern, where, "--", *some)
            found += re.findall(r"([^\0]+)\0(.*)\n", os.fsdecode(await self._checkout.git(*search, ok=(0, 1))))
        return found

    async def _large_files(self, staged: list[str]) -> str | None:
        """A commit that carries the content behind new LFS pointers."""
        entries = []
        for id in {pointer[-64:] for _, pointer in await self._search(lfs.POINTER, "--cached", staged)}:
            content = str(OURS / lfs.stored_at(id))
            if blob := await self._checkout.git("hash-object", "-w", "--no-filters", content, ok=(0, 128)):
                entries.append(f"100644 blob {blob.decode().strip()}\t{id}")
        if not entries:
            return None
        tree = (await self._checkout.git("mktree", "-z", paths=entries)).decode().strip()
        return await self._text("commit-tree", tree, "-m", "The content of LFS files")

    async def _bundle(self) -> bytes:
        try:
            return await self._checkout.sandbox.read_bytes(str(OURS / "bundle"))
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            raise CommitFailed(
                f"The changes take more than {FILE_LIMIT >> 20} MiB: delete the large files or list them in .gitignore."
            ) from None

    async def _text(self, *arguments: str) -> str:
        return (await self._checkout.git(*arguments)).decode(errors="replace").strip()


def _lies_in(path: str, place: str) -> bool:
    return path.startswith(place) if place.endswith("/") else path == place


def _batches(paths: list[str]) -> Iterator[list[str]]:
    """The paths in batches that fit on a command line."""
    return (paths[start : start + PATHS_AT_ONCE] for start in range(0, len(paths), PATHS_AT_ONCE))
