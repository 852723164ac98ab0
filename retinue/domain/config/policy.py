"""The `policy` of team.yml: who may ask, what work may cost, and how long Retinue waits for people."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from retinue.domain.config.hours import WorkingHours
from retinue.domain.config.section import Amount, Count, Identity, Minutes, Section, Text, shaped
from retinue.domain.values import Language


def among(identity: str, identities: Iterable[str]) -> bool:
    """Whether `identity` is one of `identities`, ignoring case.

    Identities keep their spelling, which a platform may need.
    """
    return identity.casefold() in map(str.casefold, identities)


class Budget(Section):
    """The first three limits cover a root Ticket with all its children; the daily ones, the installation."""

    usd: Amount = 5
    tokens: Count = 5_000_000
    tickets: Count = 25
    daily_usd: Amount = 50
    daily_tokens: Count = 50_000_000


class Chase(Section):
    """The steps after a person gets a task. Each is counted from the step before, in working time."""

    remind_minutes: Minutes = 240
    escalate_minutes: Minutes = 240
    reassign_minutes: Minutes = 480


class Rule(Section):
    """A kind of work that may be taken up without being asked for."""

    id: Annotated[
        str, shaped(r"[A-Za-z0-9_-]{1,80}", "This is not a rule id.", "Use up to 80 letters, digits, _ or -.")
    ]
    name: Annotated[str, Field(max_length=100)] = ""
    enabled: bool = True
    instruction: Annotated[Text, Field(max_length=2000)]


class Admission(Section):
    """How much a message counts when it is not a listed person addressing Retinue."""

    listed_unaddressed: Literal["inferred", "ignore"] = "inferred"
    unlisted_addressed: Literal["explicit", "inferred", "ignore"] = "ignore"
    unlisted_unaddressed: Literal["inferred", "ignore"] = "ignore"


class Policy(Section):
    owners: tuple[Identity, ...] = ()
    allowed: tuple[Identity, ...] = ()
    bots: tuple[Identity, ...] = ()
    """Machines whose comments on a pull request go back to its Ticket."""
    approval_timeout_minutes: Minutes = 10
    budget: Budget = Field(default_factory=Budget)
    mode: Literal["off", "observe", "auto"] = "observe"
    rules: tuple[Rule, ...] = (
        Rule(id="copy", name="Wording", instruction="Correct wording where the right text is given or obvious."),
        Rule(id="visual", name="Styling", instruction="Fix the styling of one element whose intended look is known."),
    )
    admission: dict[str, dict[str, Admission]] = Field(default_factory=dict)
    """The admission rules by channel, then by chat or kind of event."""
    language: Language = "en"
    rounds: Count = 3
    """How often a Ticket may go back to one position, or machines may send it back to work, until a person speaks."""
    heartbeat_minutes: Minutes = 30
    chase: Chase = Field(default_factory=Chase)
    working_hours: WorkingHours | None = None
    """When the team works. None means always."""
