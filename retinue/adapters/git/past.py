"""A mirror of a repository as it once was. No later object or ref is in it, so none can reach a sandbox."""

from pathlib import Path

from retinue.adapters.git.command import GitError, git
from retinue.adapters.git.mirror import Branches, Mirror, PushRejected

FOLDER = "past"


class PastMirror(Mirror):
    def __init__(self, of: Mirror, commit: str, branch: str, root: Path | None = None) -> None:
        self.whole: Mirror = of.whole if isinstance(of, PastMirror) else of
        self._commit, self._branch = commit, branch
        super().__init__(root or self.whole.path.parent / FOLDER / commit, of.url, of.authorization)

    async def fetch(self, base: str | None = None, *, if_gone: str | None = None) -> Branches:
        """Copy the commit's history as the only branch, with the tags that point into it."""
        commit, ref = self._commit, f"refs/heads/{self._branch}"
        if not await self.has(commit):
            await self.whole.ensure_commit(commit, commit, None)
            async with self._writing():
                options = ("--quiet", "--update-shallow", "--no-write-fetch-head", "--no-auto-gc")
                try:
                    await git(self.source, "--git-dir=.", "fetch", *options, self.whole.source, f"+{commit}:{ref}")
                except GitError:
                    # No branch of the source leads to it any more.
                    await git(self.source, "--git-dir=.", "fetch", *options, self.whole.path, f"+{commit}:{ref}")
                self._follow_cuts()
        return Branches({self._branch: commit}, {self._branch: commit}, self._branch, commit)

    async def take(self, commit: str) -> str:
        """Copy the files of any commit of the whole mirror, as one on top of the past. No other sandbox sees it."""
        await self.fetch()
        if commit == self._commit:
            return commit
        copy = await self.whole.commit(commit, [self._commit], "Files of another commit")
        await self.ensure_commit(self._commit, copy, await self.whole.bundle(self._commit, copy))
        return copy

    async def shows(self, commit: str) -> bool:
        return await self.has(commit) and await self.descends(self._commit, commit)

    async def tip(self, ref: str = "HEAD") -> str:
        return (await self.fetch()).base_tip

    async def publish(self, commit: str, branch: str) -> None:
        raise PushRejected("Work on a repository's past is never pushed.")
