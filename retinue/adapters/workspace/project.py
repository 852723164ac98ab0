"""What a view of a repository is made from."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from retinue.adapters.git import Mirror
from retinue.adapters.git.past import PastMirror
from retinue.adapters.git.submodules import OpenMirror
from retinue.adapters.sandbox.policy import Policy
from retinue.domain.config.repository import Repository
from retinue.domain.timeline import EventKind

SOURCE, OWN = PurePosixPath("/history/source"), PurePosixPath("/history/own")


async def _plain_mirror(root: Path, url: str) -> Mirror:
    return Mirror(root, url)


async def _quietly(*_: str) -> None:
    pass


@dataclass(frozen=True)
class Install:
    """Where a Trial's snapshot comes from, in place of the trusted commit."""

    past: str
    """The last commit that is in sight while the snapshot is made."""
    commit: str
    stands_for: str | None
    """A later commit for which the snapshot counts as prepared, whatever has changed on the way there."""


@dataclass(frozen=True)
class Project:
    mirror: Mirror
    repository: Repository
    """The repository's settings, with the `prepare` that is in force, whoever chose it."""
    snapshots: Path
    """The folder that holds this worker's snapshots."""
    branch: str
    head: str
    trusted: str
    """A commit that no agent wrote, from which snapshots are made."""
    base_branch: str | None = None
    base_tip: str | None = None
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The secrets that `prepare` gets while it makes a snapshot."""
    released: tuple[str, ...] = ()
    """Files to commit although they would be held back."""
    lineage: tuple[str, str] | None = None
    """The public commit and the base on which a sandbox sees the head's files, in place of their own history."""
    round: str = ""
    """Names a round of work, within which a `prepare` that has failed on the trusted commit is not tried again."""
    only_warms: bool = False
    """Whether `prepare` only warms caches.

    Then a view needs it again only for a changed manifest, whatever else it has read.
    """
    family: str = ""
    """Keeps these snapshots apart from others of the same repository."""
    install: Install | None = None
    snapshots_gb: float = 20
    open_mirror: OpenMirror = _plain_mirror
    progress: Callable[[EventKind, str], Awaitable[None]] = _quietly
    """Adds a kind of event and its note to the Ticket's timeline."""
    tell: Callable[[str], Awaitable[None]] = _quietly
    """Gives the agent something to read before its next step."""

    def at(self, commit: str) -> "Project":
        return self if commit == self.head else replace(self, head=commit, lineage=None)

    async def for_snapshot(self, commit: str | None = None) -> "Project":
        """The project from which its snapshots are made, or a snapshot of this commit."""
        if not self.install:
            return replace(self, trusted=commit or self.trusted)
        past, commit = commit or self.install.past, commit or self.install.commit
        await (mirror := PastMirror(self.mirror, past, self.base_branch or "main")).fetch()
        return replace(self.at(commit), mirror=mirror, trusted=commit, base_tip=past, install=None)

    def unprepared(self) -> "Project":
        return replace(self, repository=self.repository.but(prepare=None), secrets={})

    def confine(self, policy: Policy) -> Policy:
        """The policy, with this repository's history, settings and limits."""
        return replace(
            policy,
            private=[*policy.private, *([Path(self.mirror.url)] if self.mirror.is_local else [])],
            domains=[*policy.domains, *self.repository.domains],
            env=self.repository.env,
            limits=self.repository.limits,
            readable={**policy.readable, SOURCE: self.mirror.source, OWN: policy.folder / "history"},
        )
