"""A mirror of a repository as it once was. No later object or ref is in it, so none can reach a sandbox."""

from retinue.adapters.git.command import git
from retinue.adapters.git.mirror import Branches, Mirror, PushRejected

FOLDER = "past"


class PastMirror(Mirror):
    def __init__(self, whole: Mirror, commit: str, branch: str) -> None:
        super().__init__(whole.path.parent / FOLDER / commit, whole.url, whole.authorization)
        self._whole, self._commit, self._branch = whole, commit, branch

    async def fetch(self, base: str | None = None, *, if_gone: str | None = None) -> Branches:
        """Copy the commit's history as the only branch, with the tags that point into it."""
        commit, ref = self._commit, f"refs/heads/{self._branch}"
        if not await self.has(commit):
            await self._whole.ensure_commit(commit, commit, None)
            async with self._writing():
                options = ("--quiet", "--update-shallow", "--no-write-fetch-head", "--no-auto-gc")
                await git(self.source, "--git-dir=.", "fetch", *options, self._whole.source, f"+{commit}:{ref}")
                self._follow_cuts()
        return Branches({self._branch: commit}, {self._branch: commit}, self._branch, commit)

    async def tip(self, ref: str = "HEAD") -> str:
        return (await self.fetch()).base_tip

    async def publish(self, commit: str, branch: str) -> None:
        raise PushRejected("Work on a repository's past is never pushed.")
