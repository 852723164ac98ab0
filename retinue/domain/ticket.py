"""The Ticket: one unit of work. `transitions` says how it moves."""

import re
from datetime import datetime
from typing import ClassVar, Literal

from pydantic import Field

from retinue.domain.audit import PRIVATE
from retinue.domain.brief import Brief
from retinue.domain.chat import Address, Attachment, PullRequest
from retinue.domain.checks import CheckResult
from retinue.domain.mandate import Mandate
from retinue.domain.proof import Proof, Verdict
from retinue.domain.report import Claim, Outcome
from retinue.domain.setup import Setup
from retinue.domain.values import Value, clip
from retinue.domain.warnings import WorkWarning

State = Literal["queued", "dispatched", "running", "waiting", "escalated", "completed", "failed", "cancelled"]
WaitingOn = Literal["children", "answer", "approval", "review", "blocked", "task", "decision"]
ENDED: tuple[State, ...] = ("completed", "failed", "cancelled")
OPEN: tuple[State, ...] = ("queued", "dispatched", "running", "waiting", "escalated")

MAX_CORRECTIONS = 3


class Work(Value):
    """Where a Ticket's commits stand. The commits themselves are a bundle in the store."""

    base: str
    """The latest commit of the base branch that the work has taken in. The bundle builds on it."""
    base_branch: str | None = None
    start: str
    """What this Ticket's changes are measured from."""
    head: str
    """Its history is private: a delivery publishes only its files."""
    onto: str | None = None
    """The commit that the next delivery builds on, if that is not the last one or the start."""
    published: str | None = None
    """The last commit that reached the repository."""
    untold: bool = False
    """No result has told of that commit yet."""
    landed: bool = False
    """The base has taken that in, and the work has gone on from there."""
    conflicts: tuple[str, ...] = ()
    """Files left with conflict markers by the last merge."""
    rewrites: int = 0
    """How often someone has forced a push to the branch. Each time the work starts in a new workspace."""
    warnings: tuple[WorkWarning, ...] = ()
    """About the files, as of the last commit."""
    preview: str = ""
    """The start of its diff, for whoever must decide about it."""

    @property
    def undelivered(self) -> bool:
        return self.head not in (self.start, self.published)

    @property
    def public(self) -> str:
        """The latest commit of this line that the repository has."""
        return self.onto or self.published or self.start

    def for_child(self) -> "Work":
        return Work(base=self.base, base_branch=self.base_branch, start=self.head, head=self.head)

    @property
    def changed(self) -> bool:
        return self.head != self.start


class Evidence(Value):
    """What Retinue itself saw of the latest report."""

    checks: tuple[CheckResult, ...] = ()
    files: tuple[str, ...] = ()
    updates: bool = False
    """It moves a branch that others can see, which is a change even with no files of its own."""
    repeats: bool = False
    """The files are those of its last delivery."""
    proof: Proof = Proof()
    warnings: tuple[WorkWarning, ...] = ()
    old_failures: tuple[str, ...] = ()
    test_edits: str = ""
    """With `old_failures`, what a person accepts by delivering this anyway."""


class Ticket(Value):
    id: str
    title: str
    root: str
    parent: str | None = None
    delegator: str | None = None
    origin: Address | None = None
    """The conversation that asked; none for the terminal and the API."""
    thread: str | None = None
    """The Thread whose Trigger opened it."""
    venue: Address | None = None
    """Where the present round of work was asked for, if elsewhere or later."""
    mandate: Mandate
    requesters: tuple[str, ...]
    """Who answers its questions and may stop it: whoever asked for it or woke it."""
    brief: Brief
    position: str
    deciders: tuple[str, ...]
    """Who is asked when an attempt fails, nearest first. After the last come the owners."""
    repository: str | None = None
    setup: Setup = Setup()
    work: Work | None = None
    started_on: PullRequest | None = None
    """The pull request where it was asked for, whose commits it starts from."""
    pull: PullRequest | None = None
    """The pull request that it delivers to."""
    cleared: str | None = None
    """The commit of a fork that an owner has allowed into the repository."""
    recalled: tuple[str, tuple[str, ...]] | None = None
    """What was looked up in memory for its agent, and the ids of what it is shown."""
    agents_checks: dict[str, str] = Field(default_factory=dict)
    """The Brief's checks that an agent wrote, each with that agent's position."""
    corrections: int = 0
    domains: tuple[str, ...] = ()
    """What people have opened the sandbox to."""
    permits: tuple[str, ...] = ()
    """Tool calls that an owner has allowed, and that have yet to be made."""

    worker: str | None = None
    """The one that has its workspace."""
    lodging: str = ""
    """Made up afresh each time that it leaves a workspace behind."""
    pinned: bool = False
    """The store lacks some of its files, so it stays with its worker for as long as that lives."""

    state: State = "queued"
    stage: Literal["work", "check", "decide", "review"] = "work"
    """Where the attempt stands, and so where it goes on after a wait."""
    waiting_on: WaitingOn | None = None
    attempt: int = 0
    retries: int = 0
    """Attempts used since it was opened or last woken."""
    crashes: int = 0
    """Of the present step."""
    level: int = 0
    """Index into `deciders`."""
    round: int = 0
    """How often it has gathered its children's receipts."""
    parent_round: int = 0
    counted_from: int = 0
    """The first round since a person last spoke to it."""
    wakings: int = 0
    """How often it has been woken: by a follow-up if it is a root, by a merge conflict if it is a child."""
    machine_rounds: int = 0
    """How often failing checks or bots have sent it back to work since a person last spoke."""
    passed_over: tuple[str, ...] = ()
    """People's positions that it was taken from for silence."""

    owes_reply: bool = False
    """A message interrupted its wait for its children, so the next turn's words are for the person who wrote."""

    report: str = ""
    """The occupant's word; it becomes the result only once checked."""
    claim: Claim = "answered"
    dropped: str | None = None
    """The head that its agent gave up. It is not delivered until it changes, or is reported as done."""
    elsewhere: bool = False
    """Its work is not in its files: it is an action's, a person's, or a child's in another repository."""
    verdict: Verdict | None = None
    """If it was a review."""
    plain_words: str = ""
    """What its agent has been asked to declare. It is kept, as a weak model's next words are only about being asked."""
    failure: str = ""
    diagnosis: str = ""
    """What deciders have said of the failure in passing it up."""
    evidence: Evidence = Evidence()
    inherited: tuple[WorkWarning, ...] = ()
    """The warnings of the children whose work it has merged."""
    result: str | None = None
    told: str | None = None
    """The last result that was delivered."""
    handed_back: bool = False
    """It has returned a follow-up to Eval since then."""
    final: bool = False
    """It was stopped, or could only fail again: a follow-up opens a new Ticket instead of waking it."""

    revision: int = 0
    created_at: datetime
    woken_at: datetime | None = None
    changed_at: datetime
    """When its state last changed."""

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def round_began(self) -> datetime:
        return self.woken_at or self.created_at

    @property
    def outcome(self) -> Outcome | None:
        """What a completed Ticket, or one up for review, has come to since it was last woken."""
        if self.state != "completed" and (self.stage != "review" or self.ended):
            return None
        merged = self.pull is not None and self.pull.state == "merged"
        if merged or self.elsewhere or ((self.evidence.files or self.evidence.updates) and not self.evidence.repeats):
            return "changed"
        return "answered" if self.claim in ("answered", "undeclared") else "nothing"

    @property
    def unchecked(self) -> bool:
        return any(warning.kind == "unchecked" for warning in self.warnings)

    @property
    def warnings(self) -> tuple[WorkWarning, ...]:
        by = self.work and self.setup.waived.get(self.work.head)
        waived = [WorkWarning(kind="unchecked", subject=by)] if by else []
        own = self.work.warnings if self.work else ()
        return tuple(dict.fromkeys([*waived, *self.inherited, *own, *self.evidence.warnings]))

    def may_correct(self, check: str, position: str | None) -> bool:
        return position is not None and self.agents_checks.get(check) == position and self.corrections < MAX_CORRECTIONS

    @property
    def resting(self) -> bool:
        """Only a follow-up would set it working again."""
        return self.ended or self.stage == "review"

    @property
    def on_fork(self) -> bool:
        """Its commits rest on a stranger's, none of which are in the repository yet."""
        on = None if self.parent else self.started_on
        return bool(on and on.fork and self.work and not self.work.published)

    @property
    def confidant(self) -> str | None:
        """The person whose direct chat it comes from. What it holds is for nobody else."""
        return next((chat.confidant for chat in self.home), None)

    @property
    def public_title(self) -> str:
        """The title for places that the whole team can read, such as the Temporal UI."""
        return PRIVATE if self.confidant else self.title

    @property
    def conversation(self) -> Address | None:
        return self.venue or self.origin

    @property
    def home(self) -> list[Address]:
        """The conversation that first asked, if any did."""
        return [address for address in (self.origin, self.venue) if address][:1]

    @property
    def everywhere(self) -> list[Address]:
        return list({address.thread: address for address in (self.origin, self.venue) if address}.values())

    @property
    def short_name(self) -> str:
        words = re.findall(r"[a-z0-9]+", self.title.lower())[:4]
        return "-".join([*(word[:12] for word in words), self.id])

    @property
    def branch(self) -> str:
        return (self.started_on and self.started_on.branch) or f"retinue/{self.short_name}"

    @property
    def workspace(self) -> str:
        """A new name after each move and each forced push, so that old files never come back."""
        mark = self.lodging + "+" * (self.work.rewrites if self.work else 0)
        return f"{self.short_name}.{mark}" if mark else self.short_name

    @property
    def check_workspace(self) -> str:
        return f"{self.short_name}.check"

    @staticmethod
    def id_in(name: str) -> str:
        """That of a branch or a workspace."""
        return "-".join(name.removeprefix("retinue/").split("-")[-2:]).partition(".")[0]

    @property
    def decider(self) -> str | None:
        """The position that decides on the latest failure, or none once it is for the owners."""
        return self.deciders[self.level] if self.level < len(self.deciders) else None


class Input(Value):
    """Something a Ticket must read. Stored in order and never overwritten."""

    FOR_THE_OCCUPANT: ClassVar = ("message", "feedback", "context", "note", "notice")

    kind: Literal["message", "feedback", "context", "note", "notice", "receipt", "stop"]
    """A `message` is an admitted person's, `feedback` a trusted machine's, and a `note` Retinue's own.

    Anyone else's words are `context`. That, and Retinue's `notice`, wake nothing.
    """
    sender: str
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    address: Address | None = None
    trigger: str | None = None
    pull: PullRequest | None = None
    """For a stop: the pull request whose merge or close is the cause."""


class Event(Value):
    """One line of a Ticket's timeline."""

    ticket: str
    at: datetime
    kind: str
    by: str
    note: str = ""


def title_of(task: str) -> str:
    return clip(" ".join(task.strip().partition("\n")[0].split()), 80)
