"""What a Request is about. Each kind of subject holds the data that is needed to act on the answer."""

import json
from typing import Annotated, Literal

from pydantic import Field

from retinue.domain.config.actions import Action
from retinue.domain.usage import BudgetScope
from retinue.domain.values import Value

Purpose = Literal[
    "action", "domain", "tool", "fork", "setup", "file", "repository", "question", "stuck", "task", "review",
    "failure", "unproven", "blocked", "budget", "rounds", "unknown", "admission",
]  # fmt: skip


class _Subject(Value):
    @property
    def label(self) -> str:
        """The subject's name in messages. Empty if it has none."""
        return ""


class ActionCall(_Subject):
    """One run of an action: exactly what its approval covers."""

    purpose: Literal["action"] = "action"
    name: str
    definition: Action
    arguments: dict[str, str]
    commit: str | None = None

    @property
    def label(self) -> str:
        return self.name


class Domain(_Subject):
    """A host that an agent wants its sandbox to reach."""

    purpose: Literal["domain"] = "domain"
    host: str

    @property
    def label(self) -> str:
        return self.host


class ToolCall(_Subject):
    """One call of a tool that reaches past the sandbox."""

    purpose: Literal["tool"] = "tool"
    shown: str
    """The tool and its arguments, as the approver sees them but with English labels. It is also the grant's key."""

    @property
    def label(self) -> str:
        return self.shown


class ForkCommit(_Subject):
    """A commit from a fork, which is to be pushed to the repository."""

    purpose: Literal["fork"] = "fork"
    commit: str


class TeamEdit(_Subject):
    """An agent's change to team.yml."""

    purpose: Literal["setup"] = "setup"
    arguments: dict[str, str]
    """The arguments of the agent's `team_setup` call."""

    @property
    def label(self) -> str:
        return json.dumps(self.arguments, separators=(",", ":"))


class HeldFile(_Subject):
    """A file that was held back from the commit, and that an agent wants delivered."""

    purpose: Literal["file"] = "file"
    path: str

    @property
    def label(self) -> str:
        return self.path


class Failure(_Subject):
    """A failed attempt. The reason is in the Ticket."""

    purpose: Literal["failure"] = "failure"
    for_owners: bool = False
    """Whether the owners decide, because no decider is left. A tree of Tickets asks them this only once."""


class Blocker(_Subject):
    """Something that only the owners can fix, such as a missing key."""

    purpose: Literal["blocked"] = "blocked"
    cause: str


class BudgetLimit(_Subject):
    """A budget that is used up."""

    purpose: Literal["budget"] = "budget"
    account: str
    scope: BudgetScope
    position: str | None = None
    """Whose budget it is, for a monthly one."""
    reason: str
    """What was spent, in words. A Ticket that stops here gives this as its reason."""


class RoundLimit(_Subject):
    """Work that has gone to one position too many times."""

    purpose: Literal["rounds"] = "rounds"
    reason: str
    """The limit, in words. A Ticket that gets no answer gives this as its reason for ending."""


class UnknownOutcome(_Subject):
    """An action or a tool call that may or may not have run."""

    purpose: Literal["unknown"] = "unknown"
    name: str

    @property
    def label(self) -> str:
        return self.name


class Stranger(_Subject):
    """Someone who addressed Retinue and is not admitted."""

    purpose: Literal["admission"] = "admission"
    identity: str
    trigger: str | None = None
    """The id of their message."""


class TheWork(_Subject):
    """The Ticket's work itself. The answer needs no data besides the Ticket."""

    purpose: Literal["repository", "question", "stuck", "task", "review", "unproven"]


Subject = Annotated[
    ActionCall | Domain | ToolCall | ForkCommit | TeamEdit | HeldFile | Failure | Blocker | BudgetLimit | RoundLimit
    | UnknownOutcome | Stranger | TheWork,
    Field(discriminator="purpose"),
]  # fmt: skip
