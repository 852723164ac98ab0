"""How real work has gone, by position and model."""

from collections import defaultdict
from datetime import timedelta
from statistics import median
from typing import NamedTuple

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


class _Outcome(NamedTuple):
    """What counts of one request. Holding thousands of whole Tickets would take far more time and memory."""

    merged: bool
    accepted: bool
    rounds: int
    seconds: float | None
    interruptions: int
    usage: Usage


def track_record(tx: Transaction, days: int) -> list[Record]:
    since = tx.now - timedelta(days=days)
    events = tx.events.of_requests(since.timestamp(), MAX_REQUESTS, (*RESULTS, *ROUNDS, "asked"))
    groups: dict[tuple[str, str], list[_Outcome]] = defaultdict(list)
    for ticket, model, usage in tx.tickets.ended_requests(since.timestamp(), MAX_REQUESTS):
        groups[ticket.position, model or ""].append(_outcome(ticket, usage, events.get(ticket.id, [])))
    return [_record(*key, requests) for key, requests in sorted(groups.items())]


def _outcome(ticket: Ticket, usage: Usage, events: list[Event]) -> _Outcome:
    own = [event for event in events if event.ticket == ticket.id]
    return _Outcome(
        merged=bool(ticket.pull and ticket.pull.state == "merged"),
        accepted=_is_accepted(ticket),
        rounds=sum(event.kind in ROUNDS for event in own),
        seconds=next(((event.at - ticket.created_at).total_seconds() for event in own if event.kind in RESULTS), None),
        interruptions=sum(event.kind == "asked" for event in events),
        usage=usage,
    )


def _record(position: str, model: str, requests: list[_Outcome]) -> Record:
    count, usd = len(requests), sum(each.usage.usd for each in requests)
    merged, accepted = sum(each.merged for each in requests), sum(each.accepted for each in requests)
    times = [each.seconds for each in requests if each.seconds is not None]
    return Record(
        position=position,
        model=model or None,
        requests=count,
        merged=merged,
        accepted=accepted,
        share=(merged + accepted) / count,
        rounds=sum(each.rounds for each in requests) / count,
        seconds=median(times) if times else None,
        interruptions=sum(each.interruptions for each in requests) / count,
        usd=usd,
        tokens=sum(each.usage.tokens for each in requests),
        usd_per_merged=usd / merged if merged else None,
    )


def _is_accepted(ticket: Ticket) -> bool:
    useful = ticket.outcome in ("changed", "answered") and ticket.report.claim != "undeclared"
    return useful and not (ticket.pull or ticket.unchecked)
