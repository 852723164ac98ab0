"""Seeing the organisation: its status, its audit and its health, each within the caller's view."""

from collections import Counter

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE, AuditRow
from retinue.domain.delegation import check_delegation
from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.domain.text import prompts
from retinue.domain.ticket import ENDED, Ticket
from retinue.domain.values import Value, clip_middle
from retinue.operations.acts import Act
from retinue.operations.organisation.board import tasks_in_view, tickets_in_view, title_for

LISTED, COUNTED = 100, 1000


class Status(Act):
    """The positions, open Tickets and overdue tasks in your view; or one Ticket's full report."""

    name, only_reads = "team_status", True

    ticket: str | None = None

    def run(self, tx: Transaction, caller: Caller) -> str:
        if self.ticket:
            return _report(tx, caller, self.ticket)
        load = tx.tickets.load()
        positions = [
            f"{found.id}: {found.occupant.preset if found.occupant.kind == 'agent' else 'a person'}, "
            f"{load.get(found.id, 0)} open"
            for found in tx.org.team.positions
            if caller.sees(found.id)
        ]
        count, oldest = open_tickets(tx, caller)
        tickets = [
            f"{ticket.id} {ticket.position} {' '.join(filter(None, [ticket.state, ticket.waiting_on]))}: "
            + title_for(caller, ticket)
            for ticket in oldest
        ]
        overdue = list(map(str, tasks_in_view(caller, tx.tasks.overdue())))
        sections = {
            f"Positions ({len(positions)})": positions,
            f"Open Tickets ({count})": tickets,
            f"Overdue tasks ({len(overdue)})": overdue,
        }
        return "\n\n".join("\n".join([heading, *rows[:LISTED]]) for heading, rows in sections.items())


def open_tickets(tx: Transaction, caller: Caller) -> tuple[int, list[Ticket]]:
    """How many Tickets are open in the caller's view, and the oldest of them."""
    ids = list(tickets_in_view(tx, caller, only_open=True))
    return len(ids), tx.browsing.in_order(ids[:LISTED])


def reported(tx: Transaction, caller: Caller, id: str) -> tuple[Ticket, bool]:
    """A Ticket in the caller's view, and whether the caller may read its words."""
    ticket = tx.tickets.find(id)
    if ticket is None or not caller.sees(ticket.position, ticket.delegator):
        raise Refused("DELEGATION_NOT_FOUND", f"There is no Ticket {id} in your view; leave the id out for a list.")
    return ticket, title_for(caller, ticket) != PRIVATE


def _report(tx: Transaction, caller: Caller, id: str) -> str:
    ticket, readable = reported(tx, caller, id)
    if not readable:
        return f"{ticket.state}, with {ticket.position}. {PRIVATE}"
    return f"{ticket.state}\n{prompts.brief(ticket.brief)}\n\n{clip_middle(ticket.result or '', 40_000)}"


class AuditRowView(AuditRow):
    """A row as it is shown. It never says whose direct chat it came from; the key stays because the JSON is public."""

    private_to: str | None = Field(None, alias="confidant")


class Audit(Value):
    events: dict[str, int]
    tickets: dict[str, int]
    rows: tuple[AuditRowView, ...]


class Run(Act):
    """The latest audit rows in your view, newest first, with totals."""

    name, only_reads = "team_run", True

    limit: int = Field(50, ge=1, le=10_000)

    def run(self, tx: Transaction, caller: Caller) -> Audit:
        rows = [
            AuditRowView(
                op=row.op,
                at=row.at,
                by=row.by,
                position=row.position,
                note=row.note if caller.reads(row.position or "", row.private_to) else PRIVATE,
            )
            for row in tx.audit.latest(self.limit, caller.sees)
        ]
        latest = tickets_in_view(tx, caller, only_open=False, latest=COUNTED)
        states = (state if state in ENDED else "in flight" for state in latest.values())
        return Audit(events=Counter(row.op for row in rows), tickets=Counter(states), rows=tuple(rows))


class Doctor(Act):
    """Faults in the part of the organisation that is in your view."""

    name, only_reads = "team_doctor", True

    def run(self, tx: Transaction, caller: Caller) -> str:
        return "\n".join(faults(tx, caller)) or "No faults."


def faults(tx: Transaction, caller: Caller) -> list[str]:
    org = tx.org
    targets = (None, *(route.target for route in org.team.routes), *(s.position for s in org.team.schedules.values()))
    reached = [id for id in dict.fromkeys(map(org.resolve, targets)) if id]
    seen = set(reached)
    for lead in reached:
        below = [id for id in org.subordinates(lead) if id not in seen and check_delegation(org, lead, id).allowed]
        reached += below
        seen.update(below)
    found = [] if reached else ["Nobody takes requests; give a node an orchestrator, or set `entry`."]
    found += [
        f"No route, schedule or delegation reaches {position.id}; add a route, or a lead above it."
        for position in org.team.positions
        # A lead still decides on the failures below it.
        if position.id not in seen and not org.leads(position.id) and caller.sees(position.id)
    ]
    found += [
        f"{id} is blocked; `retinue inbox` says on what."
        for id in tickets_in_view(tx, caller, only_open=True, waiting_on="blocked", latest=COUNTED)
    ]
    return found
