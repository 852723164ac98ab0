"""The organisation, with indexes that answer questions about it without searching."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, Self

from retinue.domain.config.policy import among
from retinue.domain.config.team import TRIAL, Occupant, Position, Route, Team
from retinue.domain.errors import Refused
from retinue.domain.names import folded
from retinue.domain.values import OPERATOR, Value


class Ruling(Value):
    """What the rules decide, and which rule decided it."""

    allowed: bool
    code: str | None = None
    position: str | None = None
    reason: str

    @classmethod
    def allow(cls, position: str, reason: str) -> Self:
        return cls(allowed=True, position=position, reason=reason)

    @classmethod
    def refuse(cls, code: str, reason: str) -> Self:
        return cls(allowed=False, code=code, reason=reason)

    def enforce(self) -> str:
        """The position that the rules allow; raises `Refused` if there is none."""
        if not self.allowed or self.position is None:
            raise Refused(self.code or "REFUSED", self.reason)
        return self.position


class Org:
    """An index of a validated Team.

    A Ticket may outlive its position, so only `node_of` and `depth` need a known id.
    """

    def __init__(self, team: Team, vouched_for: Iterable[str] = ()) -> None:
        self.team = team
        owners = [owner for owner in team.policy.owners if not among(owner, [OPERATOR])]
        self.owners: tuple[str, ...] = (*{owner.casefold(): owner for owner in owners}.values(), OPERATOR)
        self._owners = {owner.casefold() for owner in self.owners}
        self._allowed = {identity.casefold() for identity in (*team.policy.allowed, *vouched_for)}
        self._routes = {(route.channel, route.peer_id): route for route in reversed(team.routes)}
        self._nodes = {node.id: node for node in team.nodes}
        self._positions = {position.id: position for position in team.positions}
        self._led = {node.orchestrator_position: node.id for node in team.nodes if node.orchestrator_position}
        self._members: dict[str, list[str]] = defaultdict(list)
        self._held: dict[str, list[str]] = defaultdict(list)
        for position in team.positions:
            if position.team_id:
                self._members[position.team_id].append(position.id)
            for identity in {identity.casefold() for identity in position.occupant.identities}:
                self._held[identity].append(position.id)
        self._index_tree()
        self._index_names()

    def _index_names(self) -> None:
        """A name for one of an occupant's accounts is the name of the others too."""
        self._names = {each.casefold(): name for name, identities in self.team.names.items() for each in identities}
        for identity, name in list(self._names.items()):
            for position in self.positions_of(identity):
                for other in self._positions[position].occupant.identities:
                    self._names.setdefault(other.casefold(), name)

    def _index_tree(self) -> None:
        """Number the nodes depth first, which makes every subtree one range of numbers."""
        self._order: list[str] = []
        self._parent: dict[str, str] = {}
        self._depth: dict[str, int] = {}
        self._nearest_lead: dict[str, str | None] = {}
        self._blocked = {rule.to: rule.to for rule in self.team.acl.block}
        self._blocked_above: dict[str, str | None] = {}
        stack = [(self.team.org, "")]
        while stack:
            id, parent = stack.pop()
            node = self._nodes[id]
            self._order.append(id)
            self._parent[id] = parent
            self._depth[id] = self._depth.get(parent, -1) + 1
            self._nearest_lead[id] = node.orchestrator_position or self._nearest_lead.get(parent)
            self._blocked_above[id] = self._blocked.get(id) or self._blocked_above.get(parent)
            stack.extend((child, id) for child in reversed(node.children))
        self._span: dict[str, range] = {}
        for number, id in reversed(list(enumerate(self._order))):
            children = self._nodes[id].children
            self._span[id] = range(number, self._span[children[-1]].stop if children else number + 1)
        self._first_lead = next(filter(None, map(self._nearest_lead.get, self._order)), None)

    def position(self, id: str) -> Position | None:
        if id.startswith(TRIAL):
            agent = Occupant.model_construct(kind="agent", preset=id.removeprefix(TRIAL))
            return Position.model_construct(id=id, occupant=agent, restricted=True)
        return self._positions.get(id)

    def is_node(self, id: str) -> bool:
        return id in self._nodes

    def title_of(self, node_id: str) -> str:
        return (node_id in self._nodes and self._nodes[node_id].title) or node_id

    def node_of(self, position_id: str) -> str:
        return self._positions[position_id].team_id or self._led[position_id]

    def depth(self, node_id: str) -> int:
        return self._depth[node_id]

    def within(self, position_id: str, node_id: str) -> bool:
        """Whether the position sits on that node or anywhere below it."""
        known = position_id in self._positions and self.is_node(node_id)
        return known and self.under(self.node_of(position_id), node_id)

    def kind(self, node_id: str) -> Literal["org", "bg", "dept", "team"]:
        return self._nodes[node_id].kind

    def under(self, node_id: str, above_id: str) -> bool:
        """Whether a node is that one or anywhere below it."""
        return node_id in self._span and self._span[node_id].start in self._span[above_id]

    def members(self, node_id: str) -> tuple[str, ...]:
        return tuple(self._members.get(node_id, ()))

    def lead_above(self, position_id: str) -> str | None:
        node = self.node_of(position_id)
        return self._nearest_lead.get(self._parent[node] if self.leads(position_id) else node)

    def leads(self, position_id: str) -> bool:
        return position_id in self._led

    def is_above(self, superior_id: str, position_id: str) -> bool:
        return (
            superior_id != position_id and self.leads(superior_id) and self.within(position_id, self._led[superior_id])
        )

    def superiors(self, position_id: str) -> tuple[str, ...]:
        """The orchestrators above a position, nearest first."""
        if position_id not in self._positions:
            return ()
        lead, chain = self.lead_above(position_id), []
        while lead:
            chain.append(lead)
            lead = self.lead_above(lead)
        return tuple(chain)

    def colleagues(self, position_id: str) -> tuple[str, ...]:
        """The other members of a position's node. An orchestrator is not a member."""
        if position_id not in self._positions:
            return ()
        return tuple(member for member in self.members(self.node_of(position_id)) if member != position_id)

    def subordinates(self, position_id: str) -> tuple[str, ...]:
        """Everyone in the subtree that a position leads, depth first."""
        if not self.leads(position_id):
            return ()
        nodes = (self._nodes[self._order[number]] for number in self._span[self._led[position_id]])
        seated = (id for node in nodes for id in (node.orchestrator_position, *self.members(node.id)))
        return tuple(id for id in seated if id and id != position_id)

    def blocked_by(self, position_id: str) -> str | None:
        """The entry of `acl.block` that covers a position: itself, its node or a node above."""
        if position_id not in self._positions:
            return None
        return self._blocked.get(position_id) or self._blocked_above[self.node_of(position_id)]

    def resolve(self, target: str | None) -> str | None:
        """The position that takes work sent to `target`: for a node, the nearest orchestrator on or above it."""
        target = self.team.entry if target is None else target
        if target is None:
            return self._first_lead
        return target if target in self._positions else self._nearest_lead.get(target)

    def route(self, channel: str, peer: str) -> Route | None:
        return self._routes.get((channel, peer))

    def is_owner(self, identity: str) -> bool:
        return identity.casefold() in self._owners

    def is_allowed(self, identity: str) -> bool:
        return identity.casefold() in self._allowed

    def positions_of(self, identity: str) -> tuple[str, ...]:
        return tuple(self._held.get(identity.casefold(), ()))

    def name_given(self, identity: str) -> str | None:
        return self._names.get(identity.casefold())

    def uses_name(self, name: str) -> bool:
        """Whether team.yml calls a person or an agent by a name that reads the same."""
        return folded(name) in self._names_in_use

    @cached_property
    def _names_in_use(self) -> set[str]:
        agents = (position.id for position in self.team.positions if position.occupant.kind == "agent")
        return {*map(folded, self.team.names), *map(folded, agents)}

    def admits(self, identity: str) -> bool:
        return self.is_owner(identity) or self.is_allowed(identity) or identity.casefold() in self._held
