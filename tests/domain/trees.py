"""Random organisations, and what the rules say about them, worked out by walking the tree instead of by `Org`."""

from dataclasses import dataclass

from hypothesis import strategies as st

from retinue.domain.config import validation
from retinue.domain.config.team import Team
from retinue.domain.org import Org

WIDTH = {"self": 0, "team": 1, "dept": 2, "bg": 3, "org": 4}
PRESETS = ["coder", "orchestrator", "reviewer"]
PEOPLE = ["chat:1", "chat:2", "chat:3", "chat:4"]
MEMORY = ["private", "team", "dept", "bg", "org"]


@dataclass
class Seat:
    node: str
    leads: bool
    restricted: bool
    occupant: str

    @property
    def human(self):
        return self.occupant in PEOPLE


@dataclass
class Tree:
    parents: dict[str, str | None]
    kinds: dict[str, str]
    seats: dict[str, Seat]
    roles: dict[str, dict]
    owners: list[str]
    blocked: list[str]
    depth_max: int

    def org(self):
        data = {
            "org": "n0",
            "nodes": [self._node(id) for id in self.parents],
            "positions": [_position(id, seat) for id, seat in self.seats.items()],
            "roles": self.roles,
            "policy": {"owners": self.owners},
            "acl": {"block": [{"to": id} for id in self.blocked], "delegationDepthMax": self.depth_max},
        }
        assert validation.faults(data) == []
        return Org(Team.model_validate(data))

    def _node(self, id):
        children = [child for child, parent in self.parents.items() if parent == id]
        return {"id": id, "kind": self.kinds[id], "orchestratorPosition": self.lead(id), "children": children}

    def lead(self, node):
        return next((id for id, seat in self.seats.items() if seat.leads and seat.node == node), None)

    def upward(self, node):
        return [node, *self.upward(self.parents[node])] if node else []

    def line(self, position):
        """Its superiors, nearest first."""
        return [lead for lead in map(self.lead, self.upward(self.seats[position].node)) if lead not in (None, position)]

    def scope(self, position, dimension):
        seat = self.seats[position]
        level = self.kinds[seat.node] if seat.leads else "self"
        if seat.restricted:
            return ["private"] if dimension == "memory" else "self"
        default = MEMORY[: max(2, WIDTH[level] + 1)] if dimension == "memory" else level
        return self.roles.get(seat.occupant, {}).get(dimension) or default

    def sees_node(self, viewer, node):
        return self.scope(viewer, "visibility") != "self" and self.seats[viewer].node in self.upward(node)

    def sees(self, viewer, position):
        return viewer == position or self.sees_node(viewer, self.seats[position].node)

    def commands(self, superior, position):
        width = WIDTH[self.scope(superior, "authority")]
        whole = width >= WIDTH[self.kinds[self.seats[superior].node]]
        return width > 0 and superior in self.line(position)[: None if whole else 1]


def _position(id, seat):
    channel, _, user = seat.occupant.partition(":")
    person = {"kind": "human", "im": {"channel": channel, "userId": user}}
    occupant = person if seat.human else {"kind": "agent", "preset": seat.occupant}
    return {"id": id, "teamId": None if seat.leads else seat.node, "restricted": seat.restricted, "occupant": occupant}


@st.composite
def trees(draw):
    nodes = [f"n{number}" for number in range(draw(st.integers(1, 8)))]
    # Counted back from the newest node, so that deep trees are as common as flat ones.
    parents = {id: nodes[n - draw(st.integers(1, n))] if n else None for n, id in enumerate(nodes)}
    kinds = {id: draw(st.sampled_from(["team", "dept", "bg", "org"])) for id in nodes}
    places = [(node, True) for node in nodes if draw(st.integers(0, 3)) < 3]
    places += [(node, False) for node in draw(st.lists(st.sampled_from(nodes), min_size=1, max_size=7))]
    occupants = st.sampled_from(PRESETS * 3 + PEOPLE)
    seats = {f"p{n}": Seat(*place, draw(st.integers(0, 5)) == 5, draw(occupants)) for n, place in enumerate(places)}
    scope = st.none() | st.sampled_from(list(WIDTH))
    memory = st.lists(st.sampled_from(MEMORY), unique=True)
    role = st.fixed_dictionaries({"visibility": scope, "authority": scope, "memory": memory})
    roles = draw(st.dictionaries(st.sampled_from(PRESETS), role))
    owners = draw(st.lists(st.sampled_from(PEOPLE), max_size=2, unique=True))
    blocked = draw(st.lists(st.sampled_from([*nodes[1:], *seats]), max_size=1))
    return Tree(parents, kinds, seats, roles, owners, blocked, draw(st.integers(1, 5)))
