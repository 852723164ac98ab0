"""The organisation as a tree to draw. A large one is folded, and opens where a person looks."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from retinue.adapters.store import Transaction
from retinue.adapters.store.browsing import Reach
from retinue.domain.config.team import Node, Position
from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import LONG_WAIT
from retinue.operations.admin.listing import model_wait
from retinue.operations.room.pagination import numbered

DRAWN = 60
"""About how many positions are drawn before the rest is folded."""
MEMBERS = 8
WIDE = 24
STATUS = {"dispatched": "working", "running": "working", "waiting": "waiting", "escalated": "waiting"}
STUCK = ("blocked", "decision")
"""The waits that mean something has gone wrong, and nothing moves until somebody acts."""
MOODS = ("stuck", "failed", "waiting", "working", "delegated", "queued")
"""What a position's Tickets may be doing, the most pressing first."""
DAY = 24 * 3600
LISTED = 8
RUNNING = 200


@dataclass
class Seat:
    position: Position
    in_view: bool = True
    """False for a colleague or a superior, of whom only the name is shown."""
    load: Counter[str] = field(default_factory=Counter)
    """Its open Tickets and those that failed within a day, by mood."""
    usd: float = 0
    tokens: int = 0

    @property
    def status(self) -> str:
        return next((status for status in MOODS if self.load[status]), "idle")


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
        if position in found and (mood := STATUS.get(state, "queued")) != "waiting":
            found[position].load[mood] += count
    for position, wait, count in tx.browsing.waiting_counts():
        if position in found:
            found[position].load["stuck" if wait in STUCK else "delegated" if wait == "children" else "waiting"] += (
                count
            )
    for ticket in _without_model(tx, found):
        found[ticket.position].load.update(stuck=1, working=-1)
    for position, state, count in tx.browsing.ended_counts(None, DAY):
        if position in found and state == "failed":
            found[position].load["failed"] += count
    for (position,), usage in tx.ledger.totals(tx.now.date().replace(day=1), "position").items():
        if position in found:
            found[position].usd, found[position].tokens = usage.usd, usage.tokens
    return found


def _without_model(tx: Transaction, positions: Collection[str]) -> list[Ticket]:
    """The running Tickets at these positions that have waited long for their model."""
    running = tx.browsing.tickets(Reach(positions), ("running",), None, RUNNING)
    return [ticket for ticket in running if (wait := model_wait(tx, ticket)) and wait.kind == LONG_WAIT]


def known(caller: Caller) -> list[Position]:
    """The positions that the caller may know of: those in view, their colleagues and their superiors."""
    org, near = caller.org, set[str]()
    for held in filter(None, map(org.position, caller.held)):
        near.update(org.superiors(held.id), () if held.restricted else org.colleagues(held.id))
    return [position for position in org.team.positions if position.id in near or caller.sees(position.id)]


def stuck(tx: Transaction, top: Unit) -> list[Ticket]:
    """The Tickets under a node that have been stuck the longest. They are listed even where the chart is folded."""
    positions = [seat.position.id for seat in top.seats if seat.load["stuck"]]
    return [*tx.browsing.waiting_on(STUCK, positions, LISTED), *_without_model(tx, positions)][:LISTED]


def chart(tx: Transaction, caller: Caller, focus: str, page: int) -> tuple[list[Node], Unit | None, int | None]:
    """The nodes above the one in focus, that one with all below it, and its next page."""
    org, by_node = tx.org, defaultdict[str, list[Seat]](list)
    nodes = {node.id: node for node in org.team.nodes}
    in_view = seats(tx, caller)
    for position in known(caller):
        by_node[org.node_of(position.id)].append(in_view.get(position.id) or Seat(position, in_view=False))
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
