"""How real work has gone, by position and model."""

from collections import defaultdict
from datetime import timedelta
from statistics import median

from retinue.adapters.store import Transaction
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import Event, EventKind
from retinue.domain.usage import Usage
from retinue.domain.values import Value

RESULTS: tuple[EventKind, ...] = ("proposed", "completed")
ROUNDS: tuple[EventKind, ...] = ("revisited", "woken")
MAX_REQUESTS = 20_000


class Record(Value):
    position: str
    model: str | None
    """The model of the request's own Ticket. None for a person."""
    requests: int
    """Those that have ended. One that is still open says nothing yet."""
    merged: int
    accepted: int
    """Requests with no pull request that ended with a checked change or an answer."""
    share: float
    rounds: float
    """How often, on average, a result was sent back by a review, a check or a follow-up."""
    seconds: float | None
    """The median time to the first result."""
    interruptions: float
    """How often, on average, a person was asked something."""
    usd: float
    tokens: int
    usd_per_merged: float | None
    """All that these requests cost, failures included, for each merged change."""


def track_record(tx: Transaction, days: int) -> list[Record]:
    since = tx.now - timedelta(days=days)
    events = tx.events.of_requests(since.timestamp(), (*RESULTS, *ROUNDS, "asked"))
    groups: dict[tuple[str, str], list[tuple[Ticket, Usage, list[Event]]]] = defaultdict(list)
    for ticket, model, usage in tx.tickets.ended_requests(since.timestamp(), MAX_REQUESTS):
        groups[ticket.position, model or ""].append((ticket, usage, events.get(ticket.id, [])))
    return [_record(*key, requests) for key, requests in sorted(groups.items())]


def _record(position: str, model: str, requests: list[tuple[Ticket, Usage, list[Event]]]) -> Record:
    tickets, count = [ticket for ticket, _, _ in requests], len(requests)
    merged = sum(bool(ticket.pull and ticket.pull.state == "merged") for ticket in tickets)
    accepted = sum(_is_accepted(ticket) for ticket in tickets)
    own = [(ticket, [event for event in events if event.ticket == ticket.id]) for ticket, _, events in requests]
    firsts = ([event.at - ticket.created_at for event in events if event.kind in RESULTS][:1] for ticket, events in own)
    times = [time.total_seconds() for first in firsts for time in first]
    usd = sum(usage.usd for _, usage, _ in requests)
    return Record(
        position=position,
        model=model or None,
        requests=count,
        merged=merged,
        accepted=accepted,
        share=(merged + accepted) / count,
        rounds=sum(event.kind in ROUNDS for _, events in own for event in events) / count,
        seconds=median(times) if times else None,
        interruptions=sum(event.kind == "asked" for _, _, events in requests for event in events) / count,
        usd=usd,
        tokens=sum(usage.tokens for _, usage, _ in requests),
        usd_per_merged=usd / merged if merged else None,
    )


def _is_accepted(ticket: Ticket) -> bool:
    useful = ticket.outcome in ("changed", "answered") and ticket.report.claim != "undeclared"
    return useful and not (ticket.pull or ticket.unchecked)
