"""Lists of Tickets, and one Ticket, as far as a person may see them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.adapters.store.browsing import Reach
from retinue.domain.config.policy import among
from retinue.domain.errors import Refused
from retinue.domain.request import Request
from retinue.domain.scope import Caller, Sight
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import Event
from retinue.domain.usage import Usage
from retinue.operations.room.pagination import PAGE, Page, numbered
from retinue.operations.tickets import follow_ups
from retinue.operations.tickets.requests import unanswered_requests

ANSWERS = 10
TICKET_ID = re.compile(r"t-\w{8}")
LINK = re.compile(r"https?://[^/\s]+/([^/\s]+/[^/\s]+)/\w+/(\d+)\S*")
ROUTINE = ("tool", "dispatched", "resumed", "paused", "started")


class Seen(NamedTuple):
    ticket: Ticket
    sight: Sight
    usage: Usage
    depth: int = 0


def seen(tx: Transaction, caller: Caller, id: str, at_least: Sight = Sight.EXISTS) -> Ticket:
    ticket = tx.tickets.find(id)
    if ticket is None or not (sight := caller.sight(ticket)):
        raise Refused("TICKET_NOT_FOUND", tx.phrase("not in view", ticket=id[:40]))
    if sight < at_least:
        raise Refused("PERMISSION_DENIED", tx.phrase("not yours to read", ticket=id))
    return ticket


def listing(
    tx: Transaction, caller: Caller, states: Sequence[str] = (), position: str = "", before: str = "", size: int = PAGE
) -> Page[Seen]:
    reach = Reach([position] if caller.sees(position) else []) if position else reach_of(caller)
    return _page(tx, caller, tx.browsing.tickets(reach, states, tx.tickets.find(before), size + 1), size, Sight.EXISTS)


def search(tx: Transaction, caller: Caller, text: str, before: str = "") -> Page[Seen]:
    """Find Tickets by id or by words. A private one is not found by its words, since that would reveal them."""
    if named := [ticket for id in TICKET_ID.findall(text.lower())[:PAGE] if (ticket := tx.tickets.find(id))]:
        return _page(tx, caller, named, PAGE, Sight.EXISTS)
    # A link to an issue or a pull request comes down to its repository and its number.
    words, cursor = LINK.sub(r"\1 \2", text), tx.tickets.find(before)
    readable: list[Ticket] = []
    while len(readable) <= PAGE and (found := tx.browsing.search(reach_of(caller), words, cursor, PAGE + 1)):
        readable += [ticket for ticket in found if caller.sight(ticket) >= Sight.OUTCOME]
        cursor = found[-1]
    return _page(tx, caller, readable, PAGE, Sight.OUTCOME)


def reach_of(caller: Caller) -> Reach | None:
    positions = (position.id for position in caller.org.team.positions)
    return None if caller.owner else Reach([id for id in positions if caller.sees(id)], caller.name)


def _page(tx: Transaction, caller: Caller, found: list[Ticket], size: int, at_least: Sight) -> Page[Seen]:
    sighted = [(ticket, sight) for ticket in found[:size] if (sight := caller.sight(ticket)) >= at_least]
    items = [Seen(ticket, sight, tx.tickets.usage(ticket.id)) for ticket, sight in sighted]
    return Page(items, found[size - 1].id if len(found) > size else None)


def tree(tx: Transaction, caller: Caller, ticket: Ticket, page: int) -> Page[Seen]:
    """The Ticket's whole delegation tree, depth first."""
    found: list[Seen] = []
    stack = [(tx.tickets.get(ticket.root), 0)]
    while stack and len(found) <= page * PAGE:
        member, depth = stack.pop()
        if sight := caller.sight(member):
            found.append(Seen(member, sight, tx.tickets.usage(member.id), depth))
        stack += [(child, depth + bool(sight)) for child in reversed(tx.tickets.children(member.id))]
    return numbered(found, page, PAGE)


def timeline(tx: Transaction, caller: Caller, ticket: Ticket, before: int | None) -> Page[Event]:
    members = [member.id for member in tx.tickets.family(ticket) if caller.sight(member) >= Sight.OUTCOME]
    rows = tx.browsing.timeline(ticket.root, members, ROUTINE, before, 2 * PAGE + 1)
    return Page([event for _, event in rows[: 2 * PAGE]][::-1], rows[-2][0] if len(rows) > 2 * PAGE else None)


def awaited(tx: Transaction, caller: Caller, ticket: Ticket) -> list[Request]:
    """The Requests that the Ticket waits on and the caller may read. A shared one may be another Ticket's."""
    return [request for request in unanswered_requests(tx, ticket) if _may_read(tx, caller, request)]


def settled(tx: Transaction, caller: Caller, ticket: Ticket, page: int) -> Page[Request]:
    """The settled Requests of the Ticket and its descendants, the latest first."""
    asked = (request for member in tx.tickets.family(ticket) for request in tx.requests.of_ticket(member.id))
    found = [request for request in asked if request.state != "open" and _may_read(tx, caller, request)]
    return numbered(sorted(found, key=lambda request: request.settled_at or tx.now, reverse=True), page, ANSWERS)


def _may_read(tx: Transaction, caller: Caller, request: Request) -> bool:
    return request.names(caller.name) or caller.sight(tx.tickets.get(request.ticket or "")) >= Sight.OUTCOME


def may_steer(caller: Caller, ticket: Ticket) -> bool:
    over = among(caller.name, ticket.requesters) or caller.commands(ticket.position)
    return over and caller.sight(ticket) >= Sight.OUTCOME


def reply(tx: Transaction, caller: Caller, id: str, text: str) -> None:
    if not may_steer(caller, seen(tx, caller, id)):
        raise Refused("PERMISSION_DENIED", tx.phrase("not yours to steer", ticket=id))
    follow_ups.follow_up(tx, id, caller.name, text)


def stop(tx: Transaction, caller: Caller, id: str) -> None:
    follow_ups.stop(tx, seen(tx, caller, id).id, caller.name)
