"""team.yml as values. Each checks its own shape; `validation` checks how they refer to each other."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from retinue.domain.config.actions import Action
from retinue.domain.config.policy import Policy
from retinue.domain.config.repository import Branch, Repository
from retinue.domain.config.schedule import ChannelName as ChannelName
from retinue.domain.config.schedule import Schedule, ScheduleName
from retinue.domain.config.section import Amount, Count, Identity, Section, Text, shaped
from retinue.domain.names import MAX_NAME

MailKind = Literal["task", "note", "result", "escalation"]
Scope = Literal["self", "team", "dept", "bg", "org"]

_SOLO = {
    "org": "team",
    "entry": "coder",
    "nodes": [{"id": "team", "kind": "org", "orchestratorPosition": "operator"}],
    "positions": [
        {
            "id": "operator",
            "title": "Operator",
            "occupant": {"kind": "human", "im": {"channel": "local", "userId": "operator"}},
        },
        {"id": "coder", "title": "Coder", "teamId": "team", "occupant": {"kind": "agent", "preset": "coder"}},
    ],
}
_PRESET_ALIASES = {f"orgos-{name}": name for name in ("analyst", "assistant", "coder", "orchestrator", "reviewer")}


TRIAL = "trial:"
"""What the id of a position starts with if it exists only for trials. It may be followed by any preset."""


def preset_id(written: str) -> str:
    """A preset's real id. Files written for dsh-orgos name the built-in presets with a prefix."""
    return _PRESET_ALIASES.get(written, written)


def or_solo(data: dict[str, Any]) -> dict[str, Any]:
    """Add the default team, the operator and one coder, to a file that describes no organisation."""
    if any(data.get(key) is not None for key in ("org", "nodes", "positions")):
        return data
    return _SOLO | {key: value for key, value in data.items() if value is not None}


PresetId = Annotated[
    str,
    shaped(
        r"\w[\w.-]{0,59}(@\S{1,130})?",
        "This cannot name a preset.",
        "Use the name of a file in presets/, without .yml, or PRESET@MODEL.",
    ),
    AfterValidator(preset_id),
]
Label = Annotated[
    str, shaped(r"[a-z0-9][a-z0-9-]{0,39}", "This is not a label.", "Use up to 40 small letters, digits or -.")
]


class Node(Section):
    id: Text
    kind: Literal["org", "bg", "dept", "team"]
    title: str = ""
    orchestrator_position: Text | None = None
    children: tuple[Text, ...] = ()


class Account(Section):
    channel: ChannelName
    user_id: Text


class Occupant(Section):
    kind: Literal["agent", "human"]
    preset: PresetId | None = None
    im: tuple[Account, ...] = ()
    """One person's accounts. A single one may be written without the list."""

    @field_validator("im", mode="before")
    @classmethod
    def _one_or_many(cls, im: Any) -> Any:
        return _listed(im)

    @property
    def identities(self) -> tuple[str, ...]:
        """A person's identities.

        An agent has none, so that an `im` left in the file does not keep that person's rights.
        """
        return tuple(f"{each.channel}:{each.user_id}" for each in self.im) if self.kind == "human" else ()


class Handover(Section):
    inherit_memory: Literal["private", "team", "org"] = "team"
    reassign_open_tasks: Literal["transfer", "keep", "cancel"] = "transfer"


class Position(Section):
    id: Text
    title: str = ""
    team_id: Text | None = None
    """A member's node. An orchestrator is placed by its node's `orchestrator_position` instead."""
    restricted: bool = False
    capability_profile: tuple[Text, ...] = ()
    occupant: Occupant
    handover: Handover = Field(default_factory=Handover)
    monthly_usd: Amount | None = None
    """What its model calls may cost in a calendar month."""
    runs_on: Label | None = None
    """The label that a worker must have to run this position's turns and checks."""


class Route(Section):
    channel: ChannelName
    peer_id: Text
    target: Text
    open: bool = False
    """Whether everyone in this chat is admitted."""
    repository: Text | None = None
    base: Branch | None = None


class CrossTeam(Section):
    from_: Annotated[Text, Field(alias="from")]
    to: Text
    scopes: Annotated[tuple[MailKind, ...], Field(min_length=1)]


class Block(Section):
    to: Text


class Acl(Section):
    allow_cross_team: tuple[CrossTeam, ...] = ()
    block: tuple[Block, ...] = ()
    delegation_depth_max: Count = 3
    member_concurrency_max: Annotated[Count, Field(le=100_000)] = 2


class Role(Section):
    """Overrides for the positions that use one preset. What is empty keeps the position's default."""

    visibility: Annotated[Scope | None, BeforeValidator(lambda scope: scope or None)] = None
    authority: Annotated[Scope | None, BeforeValidator(lambda scope: scope or None)] = None
    memory: tuple[Literal["private", "team", "dept", "bg", "org"], ...] = ()
    subscription: tuple[Scope, ...] = ()


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[
    str, shaped(rf"\S.{{0,{MAX_NAME - 1}}}", "This is not a name.", f"Use one line of up to {MAX_NAME} characters.")
]


class Team(Section):
    org: Text
    """The root node."""
    entry: Text | None = None
    """The node or position that takes requests which no route claims."""
    nodes: tuple[Node, ...]
    positions: tuple[Position, ...] = ()
    names: dict[Name, Annotated[tuple[Identity, ...], BeforeValidator(_listed)]] = Field(default_factory=dict)
    """What to call people: each name, with its person's identity or identities. A name grants nothing."""
    routes: tuple[Route, ...] = ()
    acl: Acl = Field(default_factory=Acl)
    roles: dict[PresetId, Role] = Field(default_factory=dict)
    policy: Policy = Field(default_factory=Policy)
    repositories: dict[Text, Repository] = Field(default_factory=dict)
    actions: dict[Text, Action] = Field(default_factory=dict)
    schedules: dict[ScheduleName, Schedule] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _solo_by_default(cls, data: Any) -> Any:
        return or_solo(data) if isinstance(data, dict) else data
