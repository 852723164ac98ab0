"""The organisation as a tree to draw. A large one is folded, and opens where a person looks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from retinue.adapters.store import Transaction
from retinue.domain.config.team import Node, Position
from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.operations.room.pagination import numbered

DRAWN = 60
"""About how many positions are drawn before the rest is folded."""
MEMBERS = 8
WIDE = 24
STATUS = {"dispatched": "working", "running": "working", "waiting": "waiting", "escalated": "waiting"}


@dataclass
class Seat:
    position: Position
    load: Counter[str] = field(default_factory=Counter)
    """Open Tickets: working, waiting and queued."""
    usd: float = 0
    tokens: int = 0

    @property
    def status(self) -> str:
        return next((status for status in ("working", "waiting", "queued") if self.load[status]), "idle")


@dataclass
class Unit:
    node: Node
    lead: Seat | None
    members: list[Seat]
    children: list["Unit"]
    seats: list[Seat]
    """Everyone in its subtree."""
    folded: bool = True
    more: int = 0
    """How many members and children are shown only on the node's own page."""

    @property
    def load(self) -> Counter[str]:
        return sum((seat.load for seat in self.seats if seat.load), Counter())

    @property
    def branches(self) -> bool:
        """Whether any team is drawn under it."""
        return bool(self.children) and not self.folded

    @property
    def width(self) -> int:
        """How many cards stand side by side if it is drawn from the top down."""
        return 1 if self.folded else sum(child.width for child in self.children) or 1

    @property
    def usd(self) -> float:
        return sum(seat.usd for seat in self.seats)


def seats(tx: Transaction, caller: Caller) -> dict[str, Seat]:
    """The positions in the caller's view, with their load and what they have spent this month."""
    found = {position.id: Seat(position) for position in tx.org.team.positions if caller.sees(position.id)}
    for position, state, count in tx.browsing.open_counts():
        if position in found:
            found[position].load[STATUS.get(state, "queued")] += count
    for (position,), usage in tx.ledger.totals(tx.now.date().replace(day=1), "position").items():
        if position in found:
            found[position].usd, found[position].tokens = usage.usd, usage.tokens
    return found


def chart(tx: Transaction, caller: Caller, focus: str, page: int) -> tuple[list[Node], Unit | None, int | None]:
    """The nodes above the one in focus, that one with all below it, and its next page."""
    org, by_node = tx.org, defaultdict[str, list[Seat]](list)
    nodes = {node.id: node for node in org.team.nodes}
    for id, seat in seats(tx, caller).items():
        by_node[org.node_of(id)].append(seat)
    units: dict[str, Unit] = {}
    for node in sorted(nodes.values(), key=lambda node: -org.depth(node.id)):
        here, children = by_node[node.id], [units[child] for child in node.children if child in units]
        lead = next((seat for seat in here if seat.position.id == node.orchestrator_position), None)
        if below := [*here, *(seat for child in children for seat in child.seats)]:
            units[node.id] = Unit(node, lead, [seat for seat in here if seat is not lead], children, below)
    if focus and focus not in units:
        raise Refused("TEAM_NOT_FOUND", tx.phrase("not in view", ticket=focus[:40]))
    if (top := units.get(focus or org.team.org)) is None:
        return [], None, None
    members, below_top = numbered(top.members, page, 2 * WIDE), numbered(top.children, page, WIDE)
    top.members, top.children, top.folded = list(members.items), list(below_top.items), False
    _unfold(top)
    above = (node for node in nodes.values() if node is not top.node and org.under(top.node.id, node.id))
    return sorted(above, key=lambda node: org.depth(node.id)), top, page + 1 if members.next or below_top.next else None


def _unfold(top: Unit) -> None:
    """Unfold the chart level by level. A level opens whole or not at all, so that equal nodes look equal."""
    drawn, level = len(top.members) + len(top.children), top.children
    while level:
        drawn += sum(len(unit.members[:MEMBERS]) + len(unit.children[:MEMBERS]) for unit in level)
        if drawn > DRAWN:
            return
        for unit in level:
            unit.folded, unit.more = False, len(unit.members[MEMBERS:]) + len(unit.children[MEMBERS:])
            unit.members, unit.children = unit.members[:MEMBERS], unit.children[:MEMBERS]
        level = [child for unit in level for child in unit.children]
