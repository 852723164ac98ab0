"""One branch of a repository, read and written by plumbing in a private mirror."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from filelock import AsyncFileLock

from retinue.adapters.documents.base import MAX_DOCUMENTS
from retinue.adapters.git import GitError, Mirror, PushRejected
from retinue.adapters.git.command import NO_USER_CONFIG, git, redact
from retinue.domain.errors import Blocked

FILE_BYTES = 1_000_000
TOTAL_BYTES = 50_000_000


class Branch:
    def __init__(self, mirror: Mirror, name: str) -> None:
        self._mirror, self.name = mirror, name

    @classmethod
    async def open(cls, mirrors: Path, source: str, base: Path, name: str) -> Self:
        """Opens a branch.

        For a checkout, its `origin` is used, because its own branch cannot move without its files.
        """
        source = _address(source, base)
        if _is_checkout(source):
            origin = await git(Path(source), "config", "--local", "--get", "remote.origin.url", env={}, ok=(0, 1))
            source = _address(os.fsdecode(origin).strip(), Path(source)) if origin else source
        return cls(Mirror(mirrors, source), name)

    def __str__(self) -> str:
        return f"the branch {self.name} of {redact(self._mirror.url)}"

    def write_lock(self) -> AsyncFileLock:
        """The lock on which this home's writers queue, so that only an outsider's push can come before theirs."""
        self._mirror.path.parent.mkdir(parents=True, exist_ok=True)
        return AsyncFileLock(self._mirror.path.with_suffix(".writing"))

    async def tip(self) -> str | None:
        try:
            return await self._mirror.tip(f"refs/heads/{self.name}")
        except Blocked as error:
            if "couldn't find remote ref" in str(error):
                return None
            raise

    async def entries(self, commit: str | None, folder: str) -> dict[str, str | None]:
        """Every path under a folder, with its blob if it is a plain file that is small enough to read."""
        if commit is None:
            return {}
        listing = await self._git("--literal-pathspecs", "ls-tree", "-r", "-l", "-z", commit, "--", folder or ".")
        entries: dict[str, str | None] = {}
        for line in filter(None, listing.decode(errors="replace").split("\0")):
            facts, _, path = line.partition("\t")
            mode, _, blob, size = facts.split()
            entries[path] = blob if mode.startswith("100") and int(size) <= FILE_BYTES else None
        return entries

    async def texts(self, blobs: Mapping[str, str]) -> dict[str, str]:
        wanted = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        sizes = [
            int(size) for size in (await self._git("cat-file", "--batch-check=%(objectsize)", stdin=wanted)).split()
        ]
        if len(sizes) > MAX_DOCUMENTS or sum(sizes) > TOTAL_BYTES:
            raise Blocked(
                f"There are more than {MAX_DOCUMENTS} pages or {TOTAL_BYTES // 10**6} MB of them on {self}. "
                "In retinue.yml, set docsDir to a smaller folder."
            )
        output, at, texts = await self._git("cat-file", "--batch", stdin=wanted), 0, {}
        for path, size in zip(blobs, sizes, strict=True):
            start = output.index(b"\n", at) + 1
            texts[path], at = output[start : start + size].decode(errors="replace"), start + size + 1
        return texts

    async def same(self, path: str, one: str, other: str) -> bool:
        asked = f"{one}:{path}\n{other}:{path}\n".encode()
        first, second = (await self._git("cat-file", "--batch-check", stdin=asked)).splitlines()
        return first == second

    async def commit(self, parent: str | None, path: str, text: str, was: str | None, message: str) -> str:
        blob = (await self._git("hash-object", "-w", "--stdin", stdin=text.encode())).decode().strip()
        changes = (f"0 {'0' * len(blob)}\t{was}\0" if was else "") + f"100644 {blob}\t{path}\0"
        with tempfile.TemporaryDirectory() as scratch:
            here, index = self._mirror.path, NO_USER_CONFIG | {"GIT_INDEX_FILE": f"{scratch}/index"}
            await git(here, "read-tree", parent or "--empty", env=index)
            await git(here, "update-index", "-z", "--index-info", stdin=changes.encode(), env=index)
            tree = (await git(here, "write-tree", env=index)).decode().strip()
        parents = ("-p", parent) if parent else ()
        return (await self._git("commit-tree", tree, *parents, stdin=message.encode())).decode().strip()

    async def push(self, commit: str) -> None:
        """Pushes the commit, never by force. The push is therefore a compare-and-swap."""
        if not _is_checkout(self._mirror.url):
            return await self._mirror.publish(commit, self.name)
        settings = f"-c core.hooksPath={os.devnull} -c receive.denyCurrentBranch=refuse -c receive.autogc=0"
        try:
            target = (self._mirror.url, f"{commit}:refs/heads/{self.name}")
            await git(self._mirror.path, "push", f"--receive-pack=git {settings} receive-pack", "--", *target, env={})
        except GitError as error:
            if "checked out" not in str(error):
                raise PushRejected(f"Could not push to {self}: {error}") from None
            raise PushRejected(
                f"Cannot write to {self}: it is checked out there, and Retinue leaves working trees alone. "
                "Give that repository an origin, or in retinue.yml name a bare repository or another branch."
            ) from None

    async def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return await git(self._mirror.path, *arguments, stdin=stdin)


def _address(source: str, base: Path) -> str:
    remote = ":" in source.partition("/")[0] or "://" in source  # git's own rule.
    return source if remote else str((base / Path(source).expanduser()).resolve())


def _is_checkout(source: str) -> bool:
    return Path(source).is_absolute() and (Path(source) / ".git").exists()
