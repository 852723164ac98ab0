"""The trusted copy of a source repository. Every commit passes through it, and no sandbox can write to it.

It has two parts. One holds the source's branches and tags, and every sandbox may read it. The other builds on that,
and holds the work of Tickets, which is not for one another to see.
"""

import asyncio
import hashlib
import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from retinue.adapters.git.command import NO_USER_CONFIG, UNSIGNED, Committer, GitError, git, redact, require_recent_git
from retinue.adapters.git.files import Files, list_files
from retinue.adapters.git.trees import remove_tree, seal
from retinue.adapters.threads import to_its_end
from retinue.domain import base_branch
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.values import clip, printable

READ_CHARACTERS = 32_000
READ_BYTES = 10_000_000
HEAD = "refs/source/HEAD"
LISTED = ("refs/heads", "refs/upstream", HEAD)


class PushRejected(RetinueError):
    """The source did not take the branch. The commit is still in the mirror."""


@dataclass(frozen=True)
class Merge:
    commit: str
    conflicts: tuple[str, ...] = ()
    """The files that could not be merged. `commit` holds them with conflict markers."""


@dataclass(frozen=True)
class Commit:
    id: str
    parents: list[str]
    message: str
    files: list[str]


@dataclass(frozen=True)
class Branches:
    """The source's branches, as last fetched."""

    tips: Mapping[str, str]
    known: Mapping[str, str]
    """The same, with those that a person's clone knows only as its origin's."""
    base: str | None
    """The name of the branch that was asked for, or else HEAD's. None if HEAD is detached."""
    base_tip: str

    @property
    def base_is_gone(self) -> bool:
        return self.base is not None and self.base not in self.known


class Mirror:
    """Bare repositories under `root`, named after `url`, and shared by all Tickets and processes."""

    def __init__(self, root: Path, url: str, authorization: Callable[[], Awaitable[str]] | None = None) -> None:
        self.url = url
        self.authorization = authorization
        self.path = root.absolute() / f"{hashlib.sha256(os.fsencode(url)).hexdigest()[:16]}.git"
        self.source = self.path.with_suffix(".source")

    @property
    def is_local(self) -> bool:
        return Path(self.url).is_absolute()

    async def fetch(self, base: str | None = None, *, if_gone: str | None = None) -> Branches:
        """Fetch every branch and tag. `if_gone` stands for the tip of a base that has been deleted."""
        wanted = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", *([] if base else [f"+HEAD:{HEAD}"])]
        if self.is_local:
            # A person's clone knows most branches only as their origin's.
            wanted.append("+refs/remotes/origin/*:refs/upstream/*")
        async with self._writing():
            await self._fetch(self.source, "--prune", "--", self.url, *wanted)
            self._follow_cuts()
            listing = await git(self.source, "for-each-ref", "--format=%(refname) %(objectname)", *LISTED)
        refs = dict(line.split(" ") for line in os.fsdecode(listing).split("\n") if line)
        upstream, tips = (
            {ref.removeprefix(folder): tip for ref, tip in refs.items() if ref.startswith(folder)}
            for folder in ("refs/upstream/", "refs/heads/")
        )
        known = upstream | tips
        if base is None:
            named = [name for name, tip in tips.items() if tip == refs[HEAD]]
            name = await self._head_name() if len(named) > 1 else next(iter(named), None)
            return Branches(tips, known, name, refs[HEAD])
        base = base if base in known else base.removeprefix("origin/")
        if not (tip := known.get(base, if_gone)):
            raise base_branch.missing(base, known)
        return Branches(tips, known, base, tip)

    def _follow_cuts(self) -> None:
        """Let the private part know where a shallow source's history ends."""
        if (shallow := self.source / "shallow").exists():
            with (self.path / "shallow").open("a+") as cuts:
                cuts.seek(0)
                cuts.writelines(set(shallow.read_text().splitlines(keepends=True)) - set(cuts))

    async def _head_name(self) -> str | None:
        said = os.fsdecode(await self.talk("ls-remote", "--symref", "--", self.url, "HEAD"))
        found = re.search(r"^ref: refs/heads/(.+)\tHEAD$", said, re.MULTILINE)
        return found[1] if found else None

    async def _fetch(self, into: Path, *arguments: str) -> None:
        options = ("--quiet", "--update-shallow", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")
        try:
            await self.talk("fetch", *options, *arguments, folder=into)
        except GitError as error:
            raise Blocked(self._why_unreadable(str(error))) from None

    async def tip(self, ref: str = "HEAD") -> str:
        """Fetch one of the source's refs or commits, and return its commit."""
        async with self._writing():
            await self._fetch(self.path, "--", self.url, f"+{ref}:refs/source/fetched")
            commit = await self._text("rev-parse", "refs/source/fetched")
            if not self._is_kept(commit):
                await self._git("update-ref", f"refs/kept/{commit}", commit)
        return commit

    async def ensure_commit(self, base: str, head: str, bundle: bytes | None) -> None:
        """Make sure that `head` is here, given the source's commit `base` and a bundle of what came after it."""
        if await self.has(head):
            return
        if not await self.has(base):
            with suppress(Blocked):
                await self.fetch()
        if not await self.has(base):
            await self.tip(base)  # The source's branches have left it behind.
        if bundle is not None:
            await self.receive(base, head, bundle)
        elif not await self.has(head):
            raise GitError(f"Commit {head} is not in {redact(self.url)}, and no bundle holds it.")

    async def receive(self, base: str, head: str, bundle: bytes) -> None:
        """Take `head` from a bundle that may be hostile: its objects must be sound, and descend from `base`."""
        # An older `git fetch` does not check a bundle's objects, so index the pack that follows its header.
        await self._git("index-pack", "--strict", "--fix-thin", "--stdin", stdin=bundle.partition(b"\n\n")[2])
        if not await self.has(head) or not await self.descends(head, base):
            raise GitError(f"The bundle holds no commit {head} that descends from {base}.")
        await self._keep(head)

    async def bundle(self, base: str, head: str) -> bytes:
        return await self._git("bundle", "create", "--quiet", "-", await self._keep(head), f"^{base}")

    async def copy_history(self, commit: str, folder: Path, *, since: str | None) -> None:
        """Add to `folder/objects` what `commit` has beyond the source's branches, and nothing of another Ticket's."""
        packs = folder / "objects" / "pack"
        packs.mkdir(parents=True, exist_ok=True)
        shallow = self.path / "shallow"
        if shallow.exists():
            (folder / "shallow").write_bytes(shallow.read_bytes())
        known = ("--not", "--alternate-refs", *([since] if since else []))
        if not (objects := await self._git("rev-list", "--objects", "--no-object-names", commit, *known)):
            return
        # Swapping the stores keeps git's temporary file on the file system where the pack will be.
        stores = {
            "GIT_OBJECT_DIRECTORY": str(packs.parent),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(self.path / "objects"), ensure_ascii=False),
        }
        await git(self.path, "pack-objects", "--quiet", packs / "pack", stdin=objects, env=NO_USER_CONFIG | stores)

    async def files(self, commit: str) -> Files:
        return await list_files(self.path, commit)

    async def read(self, commit: str, path: str, limit: int = READ_CHARACTERS) -> str | None:
        """The start of a file's text, following links within the commit. None if it is missing or enormous."""
        found = await self._git("cat-file", "--batch-check", "--follow-symlinks", stdin=f"{commit}:{path}\n".encode())
        match found.decode(errors="replace").split():
            case [blob, "blob", size] if size.isdigit() and int(size) <= READ_BYTES:
                return clip((await self._git("cat-file", "blob", blob)).decode(errors="replace"), limit)
        return None

    async def changed(self, old: str, new: str) -> list[str]:
        return list(await self.changes(old, new))

    async def changes(self, old: str, new: str) -> dict[str, str]:
        """Each changed path, with git's letter for how: A for added, D for deleted, M or T for modified."""
        fields = _names(await self._git("diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new))
        return dict(zip(fields[1::2], fields[::2], strict=True))

    async def diff(self, old: str, new: str) -> bytes:
        """A patch that `git apply` takes."""
        return await self._git("diff-tree", "-r", "-p", "-M", "--binary", old, new)

    async def preview(self, old: str, new: str, limit: int, *paths: str, listed: int = 30) -> str:
        """A list of the first changed files and then the diff, for reading."""
        settings = ("-c", f"core.bigFileThreshold={READ_BYTES}", "-c", "core.quotePath=false", "--literal-pathspecs")
        options = ("-r", "-M", "--stat=100", f"--stat-count={listed}", "-p")
        patch = await self._git(*settings, "diff-tree", *options, old, new, "--", *paths)
        return clip(patch[: 4 * limit + 4].decode(errors="replace").replace("\0", ""), limit)

    async def mentioning(self, old: str, new: str, pattern: str) -> list[str]:
        """The files in which a changed line matches."""
        return _names(await self._git("diff-tree", "-r", "-z", "--name-only", f"-G{pattern}", old, new))

    async def with_files(self, commit: str, other: str, paths: Sequence[str]) -> str:
        """A commit like the first, but with these paths as they are in the other."""
        fields, wanted = _names(await self._git("diff-tree", "-r", "-z", "--no-renames", commit, other)), set(paths)
        changes = ((change.split(), path) for change, path in zip(fields[::2], fields[1::2], strict=True))
        entries = "".join(f"{change[1]} {change[3]}\t{path}\0" for change, path in changes if path in wanted)
        with tempfile.TemporaryDirectory() as scratch:
            index = NO_USER_CONFIG | {"GIT_INDEX_FILE": f"{scratch}/index"}
            await git(self.path, "read-tree", commit, env=index)
            await git(
                self.path, "update-index", "-z", "--replace", "--index-info", stdin=os.fsencode(entries), env=index
            )
            tree = (await git(self.path, "write-tree", env=index)).decode().strip()
        return await self.commit(tree, [commit], "Files of another commit")

    async def patch(self, old: str, new: str, path: str) -> str:
        """What changed in one file. An enormous one counts as binary."""
        options = (
            "-c",
            f"core.bigFileThreshold={READ_BYTES}",
            "--literal-pathspecs",
            "diff-tree",
            "-p",
            "--no-renames",
        )
        return (await self._git(*options, old, new, "--", path)).decode(errors="replace")

    async def merge(self, ours: str, theirs: str, message: str) -> Merge:
        """Merge two commits. Doing it again gives the same commit."""
        common = await self.common(ours, theirs)
        if common in (ours, theirs):
            return Merge(theirs if common == ours else ours)
        tree, conflicts = await self._merged_tree(ours, theirs)
        return Merge(await self.commit(tree, [ours, theirs], message), conflicts)

    async def replay(self, since: str, ours: str, onto: str, message: str) -> Merge:
        """Merge as if `onto` descended from `since`, which a squash has hidden from git."""
        if onto == since:
            return Merge(ours)
        tree, conflicts = await self._merged_tree(ours, await self.commit(onto, [since], message))
        if not conflicts and tree == await self.tree(onto):
            return Merge(onto)
        return Merge(await self.commit(tree, [onto, ours], message), conflicts)

    async def commit(self, content: str, parents: Sequence[str], message: str, by: Committer = UNSIGNED) -> str:
        """Commit a tree, or another commit's. It is dated like the latest of these, so again gives the same commit."""
        date = await self._text("log", "-1", "--format=%cI", *parents, content)
        env = NO_USER_CONFIG | by.environment | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        lineage = (word for parent in dict.fromkeys(parents) for word in ("-p", parent))
        signed = [f"--gpg-sign={by.signing_key}"] if by.signing_key else []
        command = ("-c", f"gpg.format={by.signing_format}", "commit-tree", *signed, f"{content}^{{tree}}", *lineage)
        try:
            made = await git(self.path, *command, stdin=message.encode(errors="replace"), env=env)
        except GitError as error:
            if not signed:
                raise
            fix = "The work is kept; give `commits.signingKey` a key that needs no passphrase, and retry."
            raise Blocked(f"git could not sign the commit. {fix} {error}") from None
        await self._keep(commit := made.decode().strip())
        return commit

    async def tree(self, commit: str) -> str:
        return await self._text("rev-parse", f"{commit}^{{tree}}")

    async def log(self, fields: str, *revisions: str) -> list[str]:
        said = await self._git("--literal-pathspecs", "log", f"--format={fields}", *revisions)
        return said.decode(errors="replace").split("\n")[:-1]

    async def history(self, tip: str, limit: int) -> list[Commit]:
        """The latest commits along the first parents, each with the files that it changed."""
        options = ("--first-parent", "--diff-merges=first-parent", "--no-renames", "--name-only", "-z", f"-{limit}")
        said = (await self._git("log", *options, "--format=%x00%x00%x01%H %P%n%B", tip)).decode(errors="replace")
        commits = []
        for record in said.split("\0\0\1")[1:]:
            text, *files = record.split("\0")
            ids, _, message = text.partition("\n")
            id, *parents = ids.split()
            commits.append(Commit(id, parents, message, [file.removeprefix("\n") for file in files if file]))
        return commits

    async def includes(self, commit: str, change: str) -> bool:
        """Whether merging `change` would add nothing to `commit`."""
        return await self._merged_tree(commit, change) == (await self.tree(commit), ())

    async def _merged_tree(self, ours: str, theirs: str) -> tuple[str, tuple[str, ...]]:
        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        tree, *conflicts = _names(await git(self.path, "merge-tree", *options, ours, theirs, ok=(0, 1)))
        if not re.fullmatch(r"[0-9a-f]{40}", tree):
            raise GitError(f"git could not merge {theirs} into {ours}.")
        return tree, tuple(map(printable, conflicts))

    async def unresolved(self, commit: str, paths: Sequence[str]) -> list[str]:
        """Those of `paths` that still hold conflict markers."""
        if not paths:
            return []
        search = ("--literal-pathspecs", "grep", "-l", "-z", "-E", "^(<{7}|>{7}) ", commit, "--", *paths)
        return [name.removeprefix(f"{commit}:") for name in _names(await git(self.path, *search, ok=(0, 1)))]

    async def publish(self, commit: str, branch: str) -> None:
        """Create or advance `branch` in the source, never by force."""
        options = ["--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
        if self.is_local:
            # Whatever the repository's own settings, leave its work tree alone and start no housekeeping in it.
            options.append("--receive-pack=git -c receive.denyCurrentBranch=refuse -c receive.autogc=0 receive-pack")
        try:
            await self.talk("push", *options, "--", self.url, f"{commit}:refs/heads/{branch}")
        except GitError as error:
            raise PushRejected(f"{redact(self.url)} did not accept the branch {branch}:\n{error}") from None

    async def export(self, commit: str, folder: Path) -> None:
        """Write `commit` to `folder` as a read-only tree without `.git`. `remove_tree` removes it."""
        await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
        # Not `git archive`: it obeys the commit's own `export-ignore`, which could hide files from an action.
        with tempfile.TemporaryDirectory() as scratch:
            checkout = NO_USER_CONFIG | {"GIT_INDEX_FILE": f"{scratch}/index"}
            await git(
                folder, f"--git-dir={self.path}", "--work-tree=.", "read-tree", "--reset", "-u", commit, env=checkout
            )
        await to_its_end(seal, folder)

    async def talk(self, *arguments: str, folder: Path | None = None, env: Mapping[str, str] | None = None) -> bytes:
        """Run git against the source: with the user's own credentials, or else with a forge's and nothing of theirs."""
        env = dict(env or {})
        if self.authorization:
            # In the environment, where no process listing shows it, and for this one address.
            header = f"Authorization: {await self.authorization()}"
            key = f"http.{self.url}.extraHeader"
            env |= {**NO_USER_CONFIG, "GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": key, "GIT_CONFIG_VALUE_0": header}
        return await git(folder or self.path, "--git-dir=.", *arguments, env=env)

    def _why_unreadable(self, said: str) -> str:
        source = redact(self.url)
        if "couldn't find remote ref HEAD" in said:
            return f"{source} has no commits on its current branch: make a first commit there."
        if self.is_local and not Path(self.url).exists():
            return f"{source} does not exist: correct the repository's path."
        if self.is_local and "does not appear to be a git repository" in said:
            return f"{source} is not a git repository: name the top folder of one, or run `git init` and commit there."
        cause, _, _ = said.partition("\n")
        return f"Could not fetch {source} ({cause}): check its address and git's access to it."

    async def has(self, commit: str) -> bool:
        """Whether the commit is here with all its history, which an interrupted fetch does not promise."""
        if self._is_kept(commit):
            return True
        async with self._writing():
            try:
                known = ("--not", "--all", "--alternate-refs")
                await self._git("rev-list", "--quiet", "--objects", f"{commit}^{{commit}}", *known)
            except GitError:
                return False
            # The caller will rely on it, so it must outlast the next upkeep.
            if re.fullmatch(r"[0-9a-f]{40}", commit):
                await self._git("update-ref", f"refs/kept/{commit}", commit)
        return True

    async def shows(self, commit: str) -> bool:
        """Whether a sandbox of this mirror's may see what was made from the commit."""
        return await self.has(commit)

    async def common(self, one: str, other: str) -> str:
        """The latest commit that both descend from, or nothing."""
        if one == other:
            return one
        return (await git(self.path, "merge-base", one, other, ok=(0, 1))).decode().strip()

    async def descends(self, commit: str, ancestor: str) -> bool:
        return await self.common(commit, ancestor) == ancestor

    def _is_kept(self, commit: str) -> bool:
        """Whether a ref keeps the commit. Its date is renewed, since `upkeep` goes by when it was last used."""
        if not (ref := self.path / "refs/kept" / commit).is_file():
            return False
        with suppress(FileNotFoundError):
            os.utime(ref)
            return self.source.exists()
        return False

    async def _keep(self, commit: str) -> str:
        ref = f"refs/kept/{commit}"
        if not self._is_kept(commit):
            async with self._writing():
                await self._git("update-ref", ref, commit)
        return ref

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[None]:
        """Be the only one to change refs, in a repository that exists."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(self.path.with_suffix(".lock")):
            for part in (self.path, self.source):
                if not part.exists():
                    await self._create(part)
                for left_by_a_crash in (*part.glob("*.lock"), *part.glob("*.new"), *part.glob("refs/**/*.lock")):
                    left_by_a_crash.unlink(missing_ok=True)
            os.utime(self.path / "HEAD")
            yield

    async def _create(self, part: Path) -> None:
        await require_recent_git()
        unfinished = part.with_suffix(".unfinished")
        remove_tree(unfinished)
        await git(unfinished.parent, "init", "--quiet", "--bare", "--template=", unfinished)
        private = self.path if part == self.source else unfinished
        (private / "objects/info/alternates").write_text(f"../../{self.source.name}/objects\n")
        unfinished.rename(part)

    async def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return await git(self.path, *arguments, stdin=stdin)

    async def _text(self, *arguments: str) -> str:
        return (await self._git(*arguments)).decode().strip()


def _names(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0") if name]
