"""The commands that prepare and check a repository. They come from a person, its own files, or else an agent."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from retinue.domain.checks import CheckResult
from retinue.domain.config.repository import Repository
from retinue.domain.values import Value


class Found(Value):
    """What a repository's own files say about running it."""

    prepare: str | None = None
    """The shell command that installs the dependencies."""
    verify: str | None = None
    """The shell command that runs the tests."""
    sources: tuple[str, ...] = ()
    """The files that the commands were chosen from, to show to people."""
    only_warms: bool = False
    """Whether `prepare` only warms caches: any check builds the code again if it must."""


class Setup(Value):
    """What one Ticket adds to its repository's settings. Children in the same repository inherit it."""

    base: str | None = None
    route_base: str | None = None
    """The base for a request that names none: that of the pull request that it follows, or its route's."""
    prepare: str | None = None
    own_check: bool = False
    """Whether a person has said how this work is checked. Then no check is detected in the repository."""
    only_own_check: bool = False
    """Whether they said so on a card. Then their check also replaces the repository's."""
    proposed_prepare: str | None = None
    """The whole `prepare` command that an agent proposed and Retinue tested. No other tree of Tickets uses it."""
    proposed_checks: tuple[str, ...] = ()
    released: tuple[str, ...] = ()
    """Files that were held back, and that a person wants delivered."""
    waived: dict[str, str] = Field(default_factory=dict)
    """Commits to deliver unchecked, each with the person who said so."""
    accepted: tuple[str, ...] = ()
    """Changes to the tests that a person has accepted."""

    def merged_with_child(self, child: "Setup") -> "Setup":
        return self.but(
            proposed_prepare=child.proposed_prepare or self.proposed_prepare,
            proposed_checks=tuple(dict.fromkeys(self.proposed_checks + child.proposed_checks)),
            waived=self.waived | child.waived,
            accepted=tuple(dict.fromkeys(self.accepted + child.accepted)),
            released=tuple(dict.fromkeys(self.released + child.released)),
        )


@dataclass(frozen=True)
class Commands:
    """The commands in force for a Ticket. What a person wrote comes first, and an agent only adds to the checks."""

    repository: Repository
    setup: Setup
    found: Found

    @property
    def written_prepare(self) -> str | None:
        return self.setup.prepare or self.repository.prepare

    @property
    def prepare(self) -> str | None:
        return self.written_prepare or self.setup.proposed_prepare or self.found.prepare

    @property
    def prepare_is_proposed(self) -> bool:
        return bool(self.setup.proposed_prepare and not self.written_prepare)

    @property
    def prepare_only_warms(self) -> bool:
        return self.found.only_warms and self.prepare == self.found.prepare

    @property
    def all_written(self) -> bool:
        return bool(self.written_prepare and (self.repository.verify or self.setup.own_check))

    @property
    def found_check(self) -> str | None:
        return None if self.repository.verify or self.setup.own_check else self.found.verify

    @property
    def checks(self) -> tuple[str, ...]:
        """The checks for any change, besides the Brief's own."""
        written = None if self.setup.only_own_check else self.repository.verify
        return tuple(filter(None, [written, self.found_check, *self.setup.proposed_checks]))


class Proved(Value):
    """The result of running a repository's commands on a commit of its base."""

    prepare: str | None
    verify: str | None
    commit: str
    at: datetime
    setup_failure: CheckResult | None = None
    result: CheckResult | None = None

    @property
    def runs(self) -> bool:
        """Whether the commands work. Failing tests do not count against them: fixing those may be the request."""
        return not (self.setup_failure or (self.result and self.result.tests_nothing))

    @property
    def verdict(self) -> str:
        if self.setup_failure:
            return f"`{self.setup_failure.command}` exits with {self.setup_failure.exit_code}"
        if self.result is None:
            return "is set up, with no check"
        if self.result.passed:
            return "passes"
        return f"{'runs, but fails' if self.runs else 'cannot run'} (exit code {self.result.exit_code})"


class Remembered(Value):
    """What is known of a repository between Tickets."""

    proved: Proved | None = None
    suggested_prepare: str | None = None
    suggested_verify: str | None = None
    """The check that an agent proposed in a Ticket that then passed.

    Only a person can put it in force. The same goes for `suggested_prepare`.
    """
    accepted: tuple[str, ...] = ()
    """Failures of the base that a person has accepted."""
