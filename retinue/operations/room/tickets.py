"""Lists of Tickets, and one Ticket, as far as a person may see them."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.adapters.store.browsing import Reach
from retinue.domain.chat import Trigger
from retinue.domain.config.policy import among
from retinue.domain.errors import Refused
from retinue.domain.request import Request
from retinue.domain.scope import Caller, Sight
from retinue.domain.text.prompts import TRY_AGAIN
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import Event
from retinue.domain.usage import Usage
from retinue.operations.admin.listing import model_wait
from retinue.operations.intake import replies
from retinue.operations.room.pagination import PAGE, Page, numbered
from retinue.operations.tickets import follow_ups
from retinue.operations.tickets.requests import unanswered_requests
from retinue.operations.tickets.uploads import Uploads, keep_all, or_names

ANSWERS = 10
TICKET_ID = re.compile(r"t-\w{8}")
LINK = re.compile(r"https?://[^/\s]+/([^/\s]+/[^/\s]+)/\w+/(\d+)\S*")


class Seen(NamedTuple):
    ticket: Ticket
    sight: Sight
    usage: Usage
    depth: int = 0
    model_wait: Event | None = None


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
    for anywhere in False, True:
        at, look = cursor, partial(tx.browsing.search, reach_of(caller), words, anywhere=anywhere)
        while len(readable) <= PAGE and (found := look(at, PAGE + 1)):
            readable += [ticket for ticket in found if caller.sight(ticket) >= Sight.OUTCOME]
            at = found[-1]
        if readable:
            break
    return _page(tx, caller, readable, PAGE, Sight.OUTCOME)


def reach_of(caller: Caller) -> Reach | None:
    positions = (position.id for position in caller.org.team.positions)
    return None if caller.owner else Reach([id for id in positions if caller.sees(id)], caller.name)


def _page(tx: Transaction, caller: Caller, found: list[Ticket], size: int, at_least: Sight) -> Page[Seen]:
    sighted = [(ticket, sight) for ticket in found[:size] if (sight := caller.sight(ticket)) >= at_least]
    items = [Seen(ticket, sight, tx.tickets.usage(ticket.id), 0, model_wait(tx, ticket)) for ticket, sight in sighted]
    return Page(items, found[size - 1].id if len(found) > size else None)


def tree(tx: Transaction, caller: Caller, ticket: Ticket, page: int) -> Page[Seen]:
    """The Ticket's whole delegation tree, depth first."""
    found: list[Seen] = []
    stack = [(tx.tickets.get(ticket.root), 0)]
    while stack and len(found) <= page * PAGE:
        member, depth = stack.pop()
        if sight := caller.sight(member):
            found.append(Seen(member, sight, tx.tickets.usage(member.id), depth, model_wait(tx, member)))
        stack += [(child, depth + bool(sight)) for child in reversed(tx.tickets.children(member.id))]
    return numbered(found, page, PAGE)


def awaited(tx: Transaction, caller: Caller, ticket: Ticket) -> list[Request]:
    """The Requests that the Ticket waits on and the caller may read. A shared one may be another Ticket's."""
    return [request for request in unanswered_requests(tx, ticket) if _may_read(tx, caller, request)]


def settled(tx: Transaction, caller: Caller, ticket: Ticket, page: int) -> Page[Request]:
    """The settled Requests of the Ticket and its descendants, the latest first."""
    asked = tx.requests.of_ticket(*(member.id for member in tx.tickets.family(ticket)))
    found = [request for request in asked if request.state != "open" and _may_read(tx, caller, request)]
    return numbered(sorted(found, key=lambda request: request.settled_at or tx.now, reverse=True), page, ANSWERS)


def _may_read(tx: Transaction, caller: Caller, request: Request) -> bool:
    return request.names(caller.name) or caller.sight(tx.tickets.get(request.ticket or "")) >= Sight.OUTCOME


def may_steer(caller: Caller, ticket: Ticket) -> bool:
    over = among(caller.name, ticket.requesters) or caller.commands(ticket.position)
    return over and caller.sight(ticket) >= Sight.OUTCOME


def destination(tx: Transaction, caller: Caller, ticket: Ticket) -> replies.Destination | None:
    """Where the caller's reply would go. None if they may not reply."""
    return replies.destination(tx, ticket, caller.name) if may_steer(caller, ticket) else None


def is_unread(tx: Transaction, caller: Caller, ticket: Ticket) -> bool:
    """Whether the Ticket has yet to read a message of the caller's."""
    return any(entry.sender == caller.name for entry in tx.inputs.unread(ticket.id, "message").values())


def reply(
    tx: Transaction,
    caller: Caller,
    id: str,
    text: str,
    trigger: Trigger | None = None,
    awaited: str | None = None,
    files: Uploads = (),
) -> replies.Replied:
    if not may_steer(caller, seen(tx, caller, id)):
        raise Refused("PERMISSION_DENIED", tx.phrase("not yours to steer", ticket=id))
    replied = replies.reply(tx, id, caller.name, or_names(tx, text, files), trigger, awaited, keep_all(tx, files))
    if not (replied.taken or trigger):
        # Outside the chat, the answer has no other place to be shown.
        raise Refused("STATUS_ONLY", replied.said)
    return replied


def retry(tx: Transaction, caller: Caller, id: str) -> None:
    """Wake a Ticket that has failed. If someone else was quicker, there is nothing left to do."""
    if seen(tx, caller, id).state == "failed":
        reply(tx, caller, id, TRY_AGAIN)


def stop(tx: Transaction, caller: Caller, id: str) -> None:
    follow_ups.stop(tx, seen(tx, caller, id).id, caller.name)
