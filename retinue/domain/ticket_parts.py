"""The parts of a Ticket: small groups of fields that change together."""

from datetime import datetime

from pydantic import Field

from retinue.domain.chat import Address
from retinue.domain.proof import Verdict
from retinue.domain.report import Claim, Wording
from retinue.domain.values import Value
from retinue.domain.warnings import WorkWarning
from retinue.domain.work import Delivery

RETRIES = 3
MAX_CORRECTIONS = 3


class Chats(Value):
    """The conversations in which a Ticket is talked about. A child gets its parent's."""

    origin: Address | None = None
    """The conversation that asked for it. There is none for the terminal, the API, a schedule or an event."""
    latest: Address | None = None
    """The conversation of the latest follow-up, or the one that a schedule or an event reports to."""

    @property
    def current(self) -> Address | None:
        """Where the Ticket's messages go now."""
        return self.latest or self.origin

    @property
    def first(self) -> list[Address]:
        """The earliest conversation, as a list that is empty if there is none."""
        return [address for address in (self.origin, self.latest) if address][:1]

    @property
    def all(self) -> list[Address]:
        """Every conversation of the Ticket, without duplicates."""
        return list({address.thread: address for address in (self.origin, self.latest) if address}.values())


class Attempt(Value):
    """The present attempt, its failure, and how far up the decision about it has gone."""

    number: int = 0
    """The attempt's number, counted from 0 over the Ticket's whole life."""
    retries: int = 0
    """Attempts used since the Ticket was opened or last woken."""
    escalations: int = 0
    """How many levels up the decision has gone. It is an index into the Ticket's `deciders`."""
    failure: str = ""
    """Why the latest failed attempt failed. The next attempt is shown this."""
    diagnosis: str = ""
    """What deciders said about that failure when they passed it up."""
    crashes: int = 0
    """How often the present step has crashed."""

    def failed(self, reason: str) -> "Attempt":
        """This attempt after a failure. Once the retries are used up, each failure escalates one level."""
        exhausted = self.escalations > 0 or self.retries >= RETRIES
        return self.but(failure=reason, diagnosis="", escalations=self.escalations + exhausted)

    def passed_up(self) -> "Attempt":
        return self.but(escalations=self.escalations + 1)

    def retried(self) -> "Attempt":
        return self.but(number=self.number + 1, retries=self.retries + 1)

    def renewed(self) -> "Attempt":
        """This attempt with all its retries available again, for new work."""
        return self.but(retries=0, escalations=0)


class LastReport(Value):
    """What the occupant last said about the work. It becomes the result only after it is checked."""

    summary: str = ""
    claim: Claim = "answered"
    verdict: Verdict | None = None
    """The verdict, if the work was a review."""
    wording: Wording = Field(default_factory=Wording)
    dropped_commit: str | None = None
    """The head that the agent gave up. It is not delivered until it changes, or is reported as done."""
    outside_files: bool = False
    """Whether the work was done outside this Ticket's files.

    An action, a person, or a child in another repository did it.
    """
    undeclared_text: str = ""
    """Plain text that the agent has been asked to put in a report.

    It is kept because a weak model's next words are only about being asked.
    """


class Rounds(Value):
    """A parent's count of rounds. In each it delegates, waits for its children, and takes their receipts."""

    current: int = 0
    """How often this Ticket has taken its children's receipts."""
    counted_from: int = 0
    """The first round since a person last spoke. The limit on rounds counts from here."""
    of_parent: int = 0
    """The round in which its parent opened this Ticket."""
    child_warnings: tuple[WorkWarning, ...] = ()
    """The warnings of the children whose work it has merged."""


class Grants(Value):
    """What people have allowed this Ticket by answering its Requests."""

    domains: tuple[str, ...] = ()
    """The domains that its sandbox may reach. A child gets its parent's."""
    tool_calls: tuple[str, ...] = ()
    """Calls that are allowed once each, and have not been made yet."""
    fork_commit: str | None = None
    """The commit of a fork that may be pushed to the repository."""


class AgentChecks(Value):
    """The Brief's checks that agents wrote. An agent may correct only its own, and only a few times."""

    authors: dict[str, str] = Field(default_factory=dict)
    """For each check, the position that wrote it."""
    corrections: int = 0

    def may_correct(self, check: str, position: str | None) -> bool:
        return position is not None and self.authors.get(check) == position and self.corrections < MAX_CORRECTIONS

    def adding(self, checks: list[str], position: str) -> "AgentChecks":
        return self.but(authors=self.authors | dict.fromkeys(checks, position))

    def corrected(self) -> "AgentChecks":
        return self.but(corrections=self.corrections + 1)

    def replaced_by_person(self) -> "AgentChecks":
        return AgentChecks(corrections=self.corrections)


class Placement(Value):
    """Which worker holds the Ticket's workspace."""

    worker: str | None = None
    suffix: str = ""
    """The end of the workspace's name. It is new each time that a workspace is abandoned."""
    pinned: bool = False
    """Whether some files are missing from the store. Then the Ticket stays with this worker while the worker lives."""


class Begun(Value):
    """The latest step that a worker has begun."""

    activity: str | None
    """Its key, until its crash has been counted."""
    scheduled_at: datetime
    """By Temporal's clock, which puts the steps of all workers in one order."""


class Replies(Value):
    """What the requester has been sent, and is still owed."""

    last_result: str | None = None
    """The last result that was sent."""
    woken_by: str | None = None
    """The Trigger that last woke the Ticket. Its acknowledgement shows the status."""
    answered_through: int = 0
    """The last Input that a result has answered."""
    handed_back: bool = False
    """Whether the Ticket has returned a follow-up to Eval since that result."""
    owed: bool = False
    """Whether a person waits for a reply.

    Their message interrupted the wait for children, so the next turn's words go to them.
    """


class RecalledMemories(Value):
    """The memories that were found for the agent. Later turns show the same ones."""

    ids: tuple[str, ...]


class Described(Value):
    """What Retinue last wrote on the Ticket's pull request."""

    title: str = ""
    text: str = ""
    """The description of the whole change, in the repository's template."""
    length: int = 0
    """How many characters of it the agent wrote."""
    commit: str | None = None
    """The commit that `text` describes."""
    later: tuple[str, ...] = ()
    """The subjects of the commits since then."""
    draft: bool = False
    linked: tuple[Delivery, ...] = ()
    """The same request's other deliveries."""


class OnTrial(Value):
    """What marks a Ticket as a Trial's. It sees no later history, reaches nobody, and delivers nothing."""

    id: str
    prepare: str | None
    verify: str
    bare: bool
    usd: float
    """The whole Trial's budget."""
    installed: str = ""
    """The commit whose install its task shares, if it shares one."""
    packages_of: str = ""
    test_seconds: float | None = None
