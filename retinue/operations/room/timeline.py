"""A Ticket's timeline, grouped by attempt."""

import re
from bisect import bisect_right
from itertools import groupby
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.domain.scope import Caller, Sight
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import Event, EventKind
from retinue.operations.room.pagination import PAGE, Page

ROUTINE: tuple[EventKind, ...] = ("tool", "dispatched", "resumed", "paused", "started", "requeued")
BEGINNINGS: tuple[EventKind, ...] = ("retried", "woken", "revisited")
"""The moves that begin a new stretch of work."""
CAUSES: tuple[EventKind, ...] = ("message", "feedback", "revised")
"""What is logged just before such a move, and belongs with the attempt that it brings about."""
ENDINGS: tuple[EventKind, ...] = ("attempt failed", "completed", "proposed", "failed", "cancelled")
SETTLED: tuple[EventKind, ...] = ("answered", "expired", "withdrawn")


class Attempt(NamedTuple):
    """One stretch of work: from the opening, a retry or a follow-up that woke the Ticket, until the next."""

    place: int
    number: int
    """The Ticket's attempt, counted from 1. A follow-up uses none."""
    follows_up: bool
    current: bool
    events: list[Event]
    """Its own, and those of the Tickets under it in that time."""
    ending: Event | None


def timeline(tx: Transaction, caller: Caller, ticket: Ticket, before: int | None) -> Page[Attempt]:
    members = [member.id for member in tx.tickets.family(ticket) if caller.sight(member) >= Sight.OUTCOME]
    found = tx.browsing.timeline(ticket.root, members, ROUTINE, before, 2 * PAGE + 1)
    rows = found[: 2 * PAGE][::-1]
    beginnings = tx.browsing.places_in_timeline(ticket, BEGINNINGS)
    places, kinds = list(beginnings), ["opened", *beginnings.values()]
    stretches = [bisect_right(places, seq) for seq, _ in rows]
    for index in reversed(range(len(rows) - 1)):
        event, following = rows[index][1], rows[index + 1][1]
        if (
            event.kind in CAUSES
            and event.ticket == ticket.id
            and (event.at == following.at or following.kind == "revisited")
        ):
            stretches[index] = stretches[index + 1]
    attempts = []
    for place, group in groupby(zip(stretches, rows, strict=True), key=lambda each: each[0]):
        events = [_without_id(event) for _, (_, event) in group]
        endings = (event for event in reversed(events) if event.kind in ENDINGS and event.ticket == ticket.id)
        number, follows_up = kinds[: place + 1].count("retried") + 1, kinds[place] in ("woken", "revisited")
        attempts.append(Attempt(place, number, follows_up, place == len(places), events, next(endings, None)))
    return Page(attempts, rows[0][0] if len(found) > len(rows) else None)


def _without_id(event: Event) -> Event:
    """The note of a settled Request opens with its id, which is for typing in a terminal."""
    return event.but(note=re.sub(r"^r-\w+ ?", "", event.note)) if event.kind in SETTLED else event
