"""A Ticket's commits, and what Retinue's own checks found in them."""

from typing import Literal

from pydantic import Field

from retinue.domain.checks import CheckResult
from retinue.domain.proof import Proof
from retinue.domain.values import Value
from retinue.domain.warnings import WorkWarning


class Work(Value):
    """Where a Ticket's commits stand. The commits themselves are a bundle in the store."""

    base: str
    """The latest commit of the base branch that the work has taken in. The bundle builds on it."""
    base_branch: str | None = None
    base_change: Literal["base gone", "base rewritten", "new base"] | None = None
    """What became of that branch, if it no longer has `base`. `new base` means that the work was moved onto it."""
    start: str
    """The commit that this Ticket's changes are measured from."""
    head: str
    """The latest commit. Its history is private: a delivery publishes only its files."""
    onto: str | None = None
    """The commit that the next delivery builds on, if that is not the last one or the start."""
    published: str | None = None
    """The last commit that reached the repository."""
    pushing: str | None = None
    """The commit whose push has begun. It is stored first, so that neither a stop nor a crash can hide a push."""
    unreported: bool = False
    """Whether no result has mentioned the published commit yet."""
    landed: bool = False
    """Whether the published commit was merged into the base, and the work has continued from there."""
    conflicts: tuple[str, ...] = ()
    """Files left with conflict markers by the last merge."""
    rewrites: int = 0
    """How often someone has forced a push to the branch. Each time the work starts in a new workspace."""
    warnings: tuple[WorkWarning, ...] = ()
    """The warnings about the files, as of the last commit."""
    preview: str = ""
    """The start of its diff, for whoever must decide about it."""

    @property
    def undelivered(self) -> bool:
        return self.head not in (self.start, self.published)

    @property
    def all_warnings(self) -> tuple[WorkWarning, ...]:
        of_base = [WorkWarning(kind=self.base_change, subject=self.base_branch or "HEAD")] if self.base_change else []
        return *of_base, *self.warnings

    @property
    def public(self) -> str:
        """The latest commit of this line that the repository has."""
        return self.onto or self.published or self.start

    def for_child(self) -> "Work":
        return Work(base=self.base, base_branch=self.base_branch, start=self.head, head=self.head)

    @property
    def changed(self) -> bool:
        return self.head != self.start


class Delivery(Value):
    """A branch that a Ticket has pushed."""

    repository: str
    branch: str
    url: str | None = None
    """The address of its pull request."""


class Evidence(Value):
    """What Retinue itself saw of the latest report."""

    checks: tuple[CheckResult, ...] = ()
    files: tuple[str, ...] = ()
    updates: bool = False
    """Whether the work moves a branch that others can see. That is a change even with no files of its own."""
    repeats: bool = False
    """Whether the files are the same as in the last delivery."""
    elsewhere: tuple[Delivery, ...] = ()
    """What its descendants have delivered to other repositories."""
    proof: Proof = Field(default_factory=Proof)
    warnings: tuple[WorkWarning, ...] = ()
    old_failures: tuple[str, ...] = ()
    test_edits: str = ""
    """A digest of the changes to the tests. Delivering anyway accepts these, and the `old_failures`."""
