"""How an Act's outcome reads to a person. Agents and the API get it as JSON."""

from collections.abc import Mapping

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE, AuditRow
from retinue.domain.board import Task
from retinue.domain.config.team import Position
from retinue.domain.letter import Letter
from retinue.domain.memory import Memory
from retinue.domain.scope import Caller
from retinue.domain.text import prompts, status
from retinue.domain.text.voice import Voice
from retinue.domain.ticket import Ticket
from retinue.domain.values import Value, clip_middle
from retinue.operations.acts import Outcome, Summarised
from retinue.operations.messages import letters
from retinue.operations.organisation import oversight
from retinue.operations.organisation.board import tasks_in_view, title_for


def as_text(voice: Voice, outcome: Outcome) -> str:
    values = [outcome] if isinstance(outcome, str | Value) else outcome
    summary = [outcome.summary] if isinstance(outcome, Summarised) else []
    return "\n".join([*(_line(voice, each) for each in values), *summary])


def _line(voice: Voice, value: Value | str) -> str:
    match value:
        case Task():
            return letters.task_line(voice, value)
        case Letter():
            route = voice.phrase("letter", kind=voice.word(value.kind), sender=value.sender, position=value.recipient)
            refs = f" ({', '.join(value.refs)})" if value.refs else ""
            return f"{value.at:%m-%d %H:%M}  {route}{refs}: {letters.body_for(voice, value)}"
        case Memory():
            kind, _, holder = value.shelf.partition(":")
            shelf = voice.phrase(f"shelf {kind}", who=holder)
            words = voice.say(value.content) if value.kind == "handover" else value.content
            return f"{value.id}  {shelf}  {voice.phrase('by', kind=voice.word(value.kind), who=value.author)}: {words}"
        case AuditRow():
            parts = voice.word(value.op), voice.identified(value.by), value.position or "-"
            return "  ".join([f"{value.at:%Y-%m-%d %H:%M}", *parts, voice.word(" ".join(value.note.split()))])
        case oversight.Audit():
            totals = voice.phrase("audit", events=_counts(voice, value.events), tickets=_counts(voice, value.tickets))
            return "\n".join([totals, *(_line(voice, row) for row in value.rows)])
    return voice.say(str(value))


def _counts(voice: Voice, counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {voice.word(name)}" for name, count in counts.items()) or voice.phrase("none")


def standing(tx: Transaction, ticket: Ticket, *, named: bool = True) -> str:
    """Where a Ticket stands and, if `named`, whom it waits for."""
    requests = [wait.request for wait in tx.waits.of(ticket.id) if wait.request.state == "open"]
    words = tx.phrase(status.phase(ticket, requests)).rstrip(".。")
    people = [who for request in requests for who in request.responders]
    return f"{words} ({tx.voice.people(people)})" if named and people else words


def team(tx: Transaction, caller: Caller, id: str | None) -> str:
    """`/team`: what an agent's `team_status` says, with people's names and no codes."""
    if id:
        ticket, readable = oversight.reported(tx, caller, id)
        head = f"{ticket.id} · {ticket.position} · {standing(tx, ticket)}"
        result = ticket.result or ""
        result = clip_middle(result if ticket.outcome else tx.voice.say(result), 40_000)
        body = [prompts.brief(ticket.brief, tx.voice.word), result] if readable else [tx.voice.word(PRIVATE)]
        return "\n\n".join(filter(None, [head, *body]))
    load = tx.tickets.load()
    positions = [found for found in tx.org.team.positions if caller.sees(found.id)]
    count, tickets = oversight.open_tickets(tx, caller)
    overdue = list(tasks_in_view(caller, tx.tasks.overdue()))
    return "\n".join(
        [
            tx.phrase("positions", count=len(positions)),
            *(_position_line(tx, each, load.get(each.id, 0)) for each in positions[: oversight.LISTED]),
            f"\n{tx.phrase('open tickets', count=count)}",
            *(ticket_line(tx, each, title_for(caller, each)) for each in tickets),
            f"\n{tx.phrase('overdue tasks', count=len(overdue))}",
            *(letters.task_line(tx.voice, each) for each in overdue[: oversight.LISTED]),
        ]
    )


def ticket_line(tx: Transaction, ticket: Ticket, title: str) -> str:
    return " · ".join([ticket.id, ticket.position, standing(tx, ticket), tx.voice.kept(title)])


def _position_line(tx: Transaction, position: Position, load: int) -> str:
    people, preset = position.occupant.identities, position.occupant.preset
    occupant = tx.voice.people(people) if people else tx.voice.word(f"the agent {preset}")
    return tx.phrase("position load", position=position.id, occupant=occupant, count=load)
