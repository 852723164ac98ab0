"""Finding teams, positions and tasks by parts of their names, and the work of the teams and positions found."""

from itertools import islice
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.adapters.store.browsing import Reach
from retinue.domain.board import Task
from retinue.domain.config.team import Node, Position
from retinue.domain.names import folded
from retinue.domain.scope import Caller
from retinue.operations.admin.listing import model_wait
from retinue.operations.organisation import board
from retinue.operations.room import chart
from retinue.operations.room.pagination import Page
from retinue.operations.room.tickets import Seen

LISTED = 12


class Named(NamedTuple):
    teams: list[Node]
    positions: list[Position]
    tasks: list[Task]
    work: Page[Seen]
    """The latest Tickets of those teams and positions."""


def named(tx: Transaction, caller: Caller, text: str) -> Named:
    org, words = tx.org, [folded(word) for word in text.split()]

    def matches(*names: str | None) -> bool:
        written = " ".join(folded(name) for name in names if name)
        return bool(words) and all(word in written for word in words)

    known = chart.known(caller)
    homes = {org.node_of(position.id) for position in known}
    teams = [
        node for node in org.team.nodes if matches(node.id, node.title) and any(org.under(h, node.id) for h in homes)
    ]
    positions = [
        each
        for each in known
        if matches(each.id, each.title, each.occupant.preset, *map(tx.name_of, each.occupant.identities))
    ]
    live = board.tasks_in_view(caller, tx.tasks.listed(only_live=True, newest_first=True))
    tasks = list(islice((task for task in live if matches(task.title) or task.id == text), LISTED))
    members = (each for each in known if any(org.within(each.id, team.id) for team in teams[:LISTED]))
    reach = Reach({each.id for each in (*positions, *members) if caller.sees(each.id)})
    latest = tx.browsing.tickets(reach, (), None, LISTED) if reach.positions else []
    work = [
        Seen(ticket, caller.sight(ticket), tx.tickets.usage(ticket.id), 0, model_wait(tx, ticket)) for ticket in latest
    ]
    return Named(teams[:LISTED], positions[:LISTED], tasks[::-1], Page(work))
