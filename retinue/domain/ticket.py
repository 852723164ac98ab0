"""The Ticket: one unit of work. `transitions` says how it moves."""

import re
from datetime import datetime
from typing import Literal

from pydantic import Field

from retinue.domain.audit import PRIVATE
from retinue.domain.brief import Brief
from retinue.domain.chat import Address, PullRequest
from retinue.domain.config.team import TRIAL
from retinue.domain.mandate import Mandate
from retinue.domain.report import Outcome
from retinue.domain.review import Reviewing
from retinue.domain.setup import Setup
from retinue.domain.ticket_parts import (
    AgentChecks,
    Attempt,
    Begun,
    Chats,
    Described,
    Grants,
    LastReport,
    OnTrial,
    Placement,
    RecalledMemories,
    Replies,
    Rounds,
)
from retinue.domain.values import Value, clip
from retinue.domain.warnings import WorkWarning
from retinue.domain.work import Evidence, Work

State = Literal["queued", "dispatched", "running", "waiting", "escalated", "completed", "failed", "cancelled"]
WaitingOn = Literal["children", "answer", "approval", "review", "blocked", "task", "decision"]
ENDED: tuple[State, ...] = ("completed", "failed", "cancelled")
OPEN: tuple[State, ...] = ("queued", "dispatched", "running", "waiting", "escalated")


class Ticket(Value):
    """One unit of work, and everything that is needed to go on with it on any worker."""

    # What was asked, and by whom
    id: str
    title: str
    brief: Brief
    mandate: Mandate
    requesters: tuple[str, ...]
    """Who answers its questions and may stop it: whoever asked for it or woke it."""
    thread: str | None = None
    """The Thread whose Trigger opened it."""
    chats: Chats = Field(default_factory=Chats)
    trial: OnTrial | None = None

    # Its place in the organisation
    root: str
    parent: str | None = None
    delegator: str | None = None
    position: str
    deciders: tuple[str, ...]
    """Who is asked when an attempt fails, nearest first. After the last come the owners."""
    unresponsive: tuple[str, ...] = ()
    """Positions that it was taken from, because the people in them did not answer."""

    # Where it stands
    state: State = "queued"
    stage: Literal["work", "check", "decide", "review"] = "work"
    """Where the attempt stands, and so where it goes on after a wait."""
    waiting_on: WaitingOn | None = None
    attempt: Attempt = Field(default_factory=Attempt)
    begun: Begun | None = None
    rounds: Rounds = Field(default_factory=Rounds)
    report: LastReport = Field(default_factory=LastReport)
    evidence: Evidence = Field(default_factory=Evidence)
    result: str | None = None
    replies: Replies = Field(default_factory=Replies)
    final: bool = False
    """Whether it can never be woken, because it was stopped or could only fail again.

    A follow-up then opens a new Ticket.
    """

    # What its occupant works with
    repository: str | None = None
    setup: Setup = Field(default_factory=Setup)
    work: Work | None = None
    placement: Placement = Field(default_factory=Placement)
    grants: Grants = Field(default_factory=Grants)
    agent_checks: AgentChecks = Field(default_factory=AgentChecks)
    memories: RecalledMemories | None = None

    # Pull requests
    started_on: PullRequest | None = None
    """The pull request where it was asked for, whose commits it starts from."""
    pull: PullRequest | None = None
    """The pull request that it delivers to."""
    described: Described = Field(default_factory=Described)
    feedback_rounds: int = 0
    """How often failing checks, bots or conflicts have sent it back to work since a person last spoke."""
    reviewing: Reviewing | None = None

    revision: int = 0
    created_at: datetime
    changed_at: datetime
    """When its state last changed."""
    woken_at: datetime | None = None
    times_woken: int = 0
    """How often it was woken after it ended: a root by a follow-up, a child by a merge conflict."""
    pruned_at: datetime | None = None
    """When its conversation, commits and files were last deleted. It may have been woken since."""

    def with_attempt(self, **changes: object) -> "Ticket":
        """Like `but`, for the fields of one part. The next few methods do the same for other parts."""
        return self.but(attempt=self.attempt.but(**changes))

    def with_chats(self, **changes: object) -> "Ticket":
        return self.but(chats=self.chats.but(**changes))

    def with_grants(self, **changes: object) -> "Ticket":
        return self.but(grants=self.grants.but(**changes))

    def with_placement(self, **changes: object) -> "Ticket":
        return self.but(placement=self.placement.but(**changes))

    def with_replies(self, **changes: object) -> "Ticket":
        return self.but(replies=self.replies.but(**changes))

    def with_report(self, **changes: object) -> "Ticket":
        return self.but(report=self.report.but(**changes))

    def with_rounds(self, **changes: object) -> "Ticket":
        return self.but(rounds=self.rounds.but(**changes))

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def pruned(self) -> bool:
        return self.ended and self.pruned_at is not None and self.pruned_at > self.changed_at

    @property
    def seat(self) -> str:
        """The position whose slots it takes and whose costs it adds to. A Trial's are apart from the team's."""
        return TRIAL + self.position.removeprefix(TRIAL) if self.trial else self.position

    @property
    def is_bare(self) -> bool:
        return self.trial is not None and self.trial.bare

    @property
    def round_began(self) -> datetime:
        return self.woken_at or self.created_at

    @property
    def outcome(self) -> Outcome | None:
        """What a completed Ticket, or one in review, has achieved since it was last woken."""
        if self.state != "completed" and (self.stage != "review" or self.ended):
            return None
        merged = self.pull is not None and self.pull.state == "merged"
        if (
            merged
            or self.report.outside_files
            or ((self.evidence.files or self.evidence.updates) and not self.evidence.repeats)
        ):
            return "changed"
        return "answered" if self.report.claim in ("answered", "undeclared") else "nothing"

    @property
    def unchecked(self) -> bool:
        return any(warning.kind == "unchecked" for warning in self.warnings)

    @property
    def is_draft(self) -> bool:
        """Whether its pull request is a draft: it has a check, and that has not passed."""
        return self.unchecked or any(warning.kind == "cannot verify" for warning in self.warnings)

    @property
    def reviewed(self) -> str | None:
        """The commit of which this Ticket has given a review."""
        return self.reviewing.commit if self.reviewing and self.outcome == "answered" else None

    @property
    def warnings(self) -> tuple[WorkWarning, ...]:
        by = self.work and self.setup.waived.get(self.work.head)
        waived = [WorkWarning(kind="unchecked", subject=by)] if by else []
        own = self.work.all_warnings if self.work else ()
        return tuple(dict.fromkeys([*waived, *self.rounds.child_warnings, *own, *self.evidence.warnings]))

    @property
    def resting(self) -> bool:
        """Whether it has ended or is in review, so that only a follow-up would start more work."""
        return self.ended or self.stage == "review"

    @property
    def on_fork(self) -> bool:
        """Whether its commits build on a fork's, none of which are in the repository yet."""
        on = None if self.parent else self.started_on
        return bool(on and on.fork and self.work and not self.work.published)

    @property
    def places(self) -> list[Address]:
        """The conversation that asked, and that of its pull request."""
        both = (*self.chats.first, *([self.pull.address] if self.pull else []))
        return list({address.thread: address for address in both}.values())

    @property
    def private_to(self) -> str | None:
        """The person whose direct chat it comes from. Nobody else may read its content."""
        return next((chat.private_to for chat in self.chats.first), None)

    @property
    def public_title(self) -> str:
        """The title for places that the whole team can read, such as the Temporal UI."""
        return PRIVATE if self.private_to else self.title

    @property
    def short_name(self) -> str:
        words = re.findall(r"[a-z0-9]+", self.title.lower())[:4]
        return "-".join([*(word[:12] for word in words), self.id])

    @property
    def branch(self) -> str:
        return (self.started_on and self.started_on.branch) or f"retinue/{self.short_name}"

    @property
    def workspace(self) -> str:
        """The name of its workspace. It changes after each move and forced push, so old files never come back."""
        mark = self.placement.suffix + "+" * (self.work.rewrites if self.work else 0)
        return f"{self.short_name}.{mark}" if mark else self.short_name

    @property
    def check_workspace(self) -> str:
        return f"{self.short_name}.check"

    @staticmethod
    def id_in(name: str) -> str:
        """The id of the Ticket that a branch or a workspace is named after."""
        return "-".join(name.removeprefix("retinue/").split("-")[-2:]).partition(".")[0]

    @property
    def decider(self) -> str | None:
        """The position that decides on the latest failure, or none once it is for the owners."""
        level = self.attempt.escalations
        return self.deciders[level] if level < len(self.deciders) else None


def title_of(task: str) -> str:
    return clip(" ".join(task.strip().partition("\n")[0].split()), 80)
