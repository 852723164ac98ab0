"""Scope: what a caller may see, command, remember and subscribe to. Every interface asks this module."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, get_args

from retinue.domain.config.policy import among
from retinue.domain.config.team import TRIAL, Role, Scope
from retinue.domain.errors import Refused
from retinue.domain.org import Org
from retinue.domain.ticket import Ticket
from retinue.domain.values import OPERATOR

LEVELS: tuple[Scope, ...] = get_args(Scope)


class Sight(IntEnum):
    """How much of a Ticket a person may see."""

    NONE = 0
    EXISTS = 1
    OUTCOME = 2
    """The Ticket's Brief, timeline, changes and result."""
    ALL = 3
    """The occupant's transcript too."""


class Scopes(NamedTuple):
    """Four of a position's five scopes. The fifth, tools, belongs to the preset."""

    visibility: Scope
    authority: Scope
    memory: tuple[str, ...]
    subscription: tuple[str, ...]


NOTHING = Scopes("self", "self", ("private",), ("self",))


def scopes(org: Org, position: str | None) -> Scopes:
    found = org.position(position or "")
    if found is None or found.restricted:
        return NOTHING
    level: Scope = org.kind(org.node_of(found.id)) if org.leads(found.id) else "self"
    upward = LEVELS[2 : LEVELS.index(level) + 1]
    role = role_of(org, found.id)
    return Scopes(
        role.visibility or level,
        role.authority or level,
        role.memory or ("private", "team", *upward),
        role.subscription or (("team", *upward) if upward else ("self", "team")),
    )


def role_of(org: Org, position: str) -> Role:
    found = org.position(position)
    preset = found.occupant.preset if found and found.occupant.kind == "agent" else None
    return org.team.roles.get((preset or "").partition("@")[0], Role())


def commands(org: Org, superior: str, position: str) -> bool:
    """Whether `superior` has authority over `position`.

    Authority follows the tree. A narrower scope limits it to direct reports, or with `self` to nobody.
    """
    authority = scopes(org, superior).authority
    if authority == "self" or not org.is_above(superior, position):
        return False
    full = LEVELS.index(authority) >= LEVELS.index(org.kind(org.node_of(superior)))
    return full or org.lead_above(position) == superior


@dataclass(frozen=True)
class Caller:
    """The person or agent who performs an operation. It comes from the runtime, never from arguments."""

    org: Org
    name: str
    """The caller's name in the audit: a person's identity, or an agent's position."""
    position: str | None
    owner: bool = False
    agent: bool = False
    private_to: str | None = None
    """The person in whose direct chat this happens."""

    @classmethod
    def person(cls, org: Org, identity: str, *, direct: bool = False) -> "Caller":
        """The Caller for a person.

        An owner acts as the root's orchestrator, and anyone else as the position they hold that leads the most.
        """
        owner = org.is_owner(identity)
        held = sorted(org.positions_of(identity), key=lambda id: (not org.leads(id), org.depth(org.node_of(id))))
        own = next(iter(held), None)
        position = (org.resolve(org.team.org) or own or org.resolve(None)) if owner else own
        return cls(org, identity, position, owner=owner, private_to=identity.casefold() if direct else None)

    @classmethod
    def of_ticket(cls, org: Org, ticket: Ticket) -> "Caller":
        return cls(org, ticket.position, ticket.position, agent=True, private_to=ticket.private_to)

    @property
    def scopes(self) -> Scopes:
        return scopes(self.org, self.position)

    @property
    def seat(self) -> str:
        """The caller's position, for an act that needs one. Raises `Refused` if there is none."""
        if self.position is None or self.org.position(self.position) is None:
            raise Refused("NO_POSITION", f"{self.name} holds no position; an owner can give one in team.yml.")
        return self.position

    @property
    def reads_own_mail(self) -> bool:
        """Whether the mailbox is the caller's own, so that reading marks mail as read.

        A private Ticket could do nothing with the mail, so it leaves it unread.
        """
        return not self.private_to if self.agent else self.position in self.org.positions_of(self.name)

    @cached_property
    def held(self) -> dict[str, Scopes]:
        """The caller's positions, each with its scopes.

        A person has every position that they hold. The operator, when acting as a position, has only that one.
        """
        alone = self.agent or (self.name == OPERATOR and not self.owner)
        others = () if alone else self.org.positions_of(self.name)
        return {id: scopes(self.org, id) for id in (self.position, *others) if id}

    def holds(self, position: str | None) -> bool:
        return position in self.held

    def sees_node(self, node: str) -> bool:
        wide = (id for id, scope in self.held.items() if scope.visibility != "self")
        return self.owner or any(self.org.under(node, self.org.node_of(id)) for id in wide)

    def sees(self, *parties: str | None) -> bool:
        """Whether the caller may see something between these positions: it holds one, or has one in its view."""
        if self.owner or any(map(self.holds, parties)):
            return True
        return any(
            party
            and not party.startswith(TRIAL)
            and self.org.position(party)
            and self.sees_node(self.org.node_of(party))
            for party in parties
        )

    def reads(self, position: str, private_to: str | None = None) -> bool:
        """Whether the caller may read the text of a position's work, and not only see that the work exists."""
        if private_to and private_to != self.private_to:
            return False
        found = self.org.position(position)
        if not self.agent or (found and found.occupant.kind == "agent"):
            return True
        if found is None or self.org.position(self.position or "") is None:
            return False
        mine, theirs = self.org.node_of(self.seat), self.org.node_of(position)
        return mine != theirs and self.org.under(theirs, mine)

    def sight(self, ticket: Ticket) -> Sight:
        """How much of a Ticket the caller may see. The operator has the database, so nothing is hidden from them."""
        if ticket.trial and not self.agent:
            return Sight.ALL if self.owner else Sight.NONE
        sees = self.sees(ticket.position, ticket.delegator)
        if self.name == OPERATOR or (sees and self.reads(ticket.position, ticket.private_to)):
            return Sight.ALL
        asked = ticket.parent is None and among(self.name, ticket.requesters)
        if asked or ticket.position in self.org.positions_of(self.name):
            return Sight.OUTCOME
        return Sight.EXISTS if sees else Sight.NONE

    def commands(self, position: str) -> bool:
        return self.owner or any(commands(self.org, id, position) for id in self.held)

    def remembers(self, level: str, node: str | None = None) -> bool:
        if self.owner or level == "private":
            return self.owner or level in self.scopes.memory
        able = (id for id, scope in self.held.items() if level in scope.memory)
        return any(level != "team" or self.org.under(node or "", self.org.node_of(id)) for id in able)

    def require_public(self, what: str) -> None:
        """Refuse an agent that would share something from a direct chat. The person can share it themselves."""
        if self.agent and self.private_to:
            raise Refused(
                "PRIVATE_CONVERSATION",
                f"This work comes from a direct chat, so you may not {what}. "
                "Ask the person to do it, or to ask in a group.",
            )
