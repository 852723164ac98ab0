"""Pages of long lists, newest first. Each walks an index from where the last ended, so no page costs more with age."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    Table,
    exists,
    func,
    or_,
    select,
    tuple_,
)

from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import (
    audit,
    checkpoints,
    effects,
    events,
    teams,
    ticket_terms,
    tickets,
    trials,
    triggers,
)
from retinue.adapters.store.terms import terms_with
from retinue.adapters.store.tickets import IN_FAMILY, OF_THE_TEAM
from retinue.domain.chat import Trigger
from retinue.domain.effect import Effect
from retinue.domain.memory import terms
from retinue.domain.ticket import OPEN, State, Ticket
from retinue.domain.timeline import Event

WAITING = ("waiting", "escalated")
FEW = 24
MAX_WORDS = 8
NEAR = 500

_live_in_family = select(tickets.c.live).where(IN_FAMILY).order_by(tickets.c.id)


def _end_of(table: Table) -> tuple[Select[Any], ...]:
    """A table's last number, and how many rows are near it, since a writer may commit after one with a later number."""
    last = select(func.max(table.c.seq))
    return last, select(func.count()).where(table.c.seq > last.correlate(None).scalar_subquery() - NEAR)


_ends = [each for table in (events, effects, triggers, audit) for each in _end_of(table)]


@dataclass(frozen=True)
class Reach:
    """A filter for Tickets: those of these positions, and those that this person asked for."""

    positions: Collection[str]
    sender: str | None = None

    @property
    def conditions(self) -> list[ColumnElement[bool]]:
        """The filter as SQL conditions, any of which may match.

        A few positions each get their own, to use an index. Many share one: they cover so much that one scan soon fills
        a page.
        """
        few = len(self.positions) <= FEW
        held = [tickets.c.position == id for id in self.positions] if few else [tickets.c.position.in_(self.positions)]
        return [*held, *([(tickets.c.sender == self.sender) & tickets.c.parent.is_(None)] if self.sender else [])]


class Browsing(Rows):
    def tickets(self, reach: Reach | None, states: Sequence[str], before: Ticket | None, limit: int) -> list[Ticket]:
        found: list[tuple[float, str]] = []
        query = _page(select(tickets.c.created_at, tickets.c.id).where(OF_THE_TEAM), before, limit)
        if states and set(states) <= set(OPEN):
            # What is open is little, however much has ended. `IS TRUE` keeps the planner from the other indexes.
            query = query.where(tickets.c.id.in_(select(tickets.c.id).where(tickets.c.state.in_(states))))
            branches = [query.where(or_(False, *reach.conditions).is_(True))] if reach else [query]
        elif reach:
            ended = [(tickets.c.state + "").in_(states)] if states else []
            branches = [query.where(condition, *ended) for condition in reach.conditions]
        else:
            branches = [query.where(tickets.c.state == state) for state in states] or [query]
        for branch in branches:
            found += self.sql.execute(branch)
        return self.in_order([id for _, id in sorted(set(found), reverse=True)[:limit]])

    def search(
        self, reach: Reach | None, text: str, before: Ticket | None, limit: int, *, anywhere: bool = False
    ) -> list[Ticket]:
        """The Tickets in which every word of the text begins a word, or with `anywhere` is in one.

        The query starts from the rarest word.
        """
        typed = terms(text, query=True)[:MAX_WORDS]
        words = sorted(
            (terms_with(self.sql, ticket_terms.c.term, w, anywhere=anywhere) for w in typed), key=self._frequency
        )
        if not words:
            return []
        other, found = ticket_terms.alias(), set[tuple[float, str]]()
        query = select(ticket_terms.c.created_at, ticket_terms.c.id)
        for spellings in words[1:]:
            same = (other.c.created_at == ticket_terms.c.created_at) & (other.c.id == ticket_terms.c.id)
            query = query.where(exists().where(other.c.term.in_(spellings), same))
        if reach:
            query = query.where(exists().where(tickets.c.id == ticket_terms.c.id, or_(False, *reach.conditions)))
        for term in words[0]:
            found.update(self.sql.execute(_page(query.where(ticket_terms.c.term == term), before, limit)))
        return self.in_order([id for _, id in sorted(found, reverse=True)[:limit]])

    def _frequency(self, spellings: list[str]) -> int:
        some = select(ticket_terms.c.id).where(ticket_terms.c.term.in_(spellings)).limit(200).subquery()
        return self.sql.scalar(select(func.count()).select_from(some)) or 0

    def involving(
        self, positions: Collection[str] | None, *, only_open: bool, latest: int | None, waiting_on: str | None
    ) -> dict[str, State]:
        """The states of the Tickets that these positions have or delegated, by id and oldest first. None is all."""
        query = select(tickets.c.id, tickets.c.state).where(OF_THE_TEAM)
        if positions is not None:
            delegated = tickets.c.parent.is_not(None) & self._field(tickets, "delegator").in_(positions)
            query = query.where((tickets.c.position.in_(positions) | delegated).is_(True))
        if only_open:
            query = query.where(tickets.c.state.in_(OPEN))
        if waiting_on:
            query = query.where(self._field(tickets, "waitingOn") == waiting_on)
        newest = query.order_by(tickets.c.created_at.desc(), tickets.c.id.desc()).limit(latest)
        return dict(self.sql.execute(newest).all()[::-1])

    def in_order(self, ids: list[str]) -> list[Ticket]:
        found = {ticket.id: ticket for ticket in self._all(Ticket, select(tickets.c.data).where(tickets.c.id.in_(ids)))}
        return [found[id] for id in ids]

    def open_counts(self, reach: Reach | None = None) -> list[tuple[str, str, int]]:
        """Count the open Tickets by position and state."""
        keys = (tickets.c.state, tickets.c.position)
        rows = self.sql.execute(
            select(*keys, _count(reach)).where(tickets.c.state.in_(OPEN), OF_THE_TEAM).group_by(*keys)
        )
        return [(position, state, count) for state, position, count in rows]

    def waiting_counts(self) -> list[tuple[str, str | None, int]]:
        """Count the Tickets that wait, by position and by what they wait on."""
        rows = select(tickets.c.position, self._field(tickets, "waitingOn").label("on")).where(
            tickets.c.state.in_(WAITING)
        )
        position, on = rows.subquery().c
        return [
            (id, wait, count)
            for id, wait, count in self.sql.execute(select(position, on, func.count()).group_by(position, on))
        ]

    def waiting_on(self, waits: Collection[str], positions: Collection[str], limit: int) -> list[Ticket]:
        """The Tickets at these positions with one of these waits, the longest waiting first."""
        wanted = (
            tickets.c.state.in_(WAITING),
            tickets.c.position.in_(positions),
            self._field(tickets, "waitingOn").in_(waits),
        )
        return self._all(Ticket, select(tickets.c.data).where(*wanted).order_by(tickets.c.changed_at).limit(limit))

    def ended_counts(self, reach: Reach | None, seconds: float) -> list[tuple[str, str, int]]:
        """Count the Tickets that ended in the last `seconds`, by position and state."""
        # Grouped by bare columns, SQLite would walk every Ticket to save a sort.
        keys = (tickets.c.position + "", tickets.c.state + "")
        lately = (
            select(*keys, _count(reach)).where(tickets.c.changed_at > self.now - seconds, OF_THE_TEAM).group_by(*keys)
        )
        return [(position, state, count) for position, state, count in self.sql.execute(lately) if state not in OPEN]

    def timeline(
        self, root: str, members: Collection[str], without: Collection[str], before: int | None, limit: int
    ) -> list[tuple[int, Event]]:
        wanted = events.c.root == root, events.c.ticket.in_(members), events.c.kind.not_in(without)
        return [(seq, Event.model_validate_json(data)) for seq, data in self._latest(events, before, limit, *wanted)]

    def places_in_timeline(self, ticket: Ticket, kinds: Collection[str]) -> dict[int, str]:
        """The kinds of the Ticket's own events among these, by serial number, in order."""
        wanted = events.c.root == ticket.root, events.c.ticket == ticket.id, events.c.kind.in_(kinds)
        return dict(self.sql.execute(select(events.c.seq, events.c.kind).where(*wanted).order_by(events.c.seq)).all())

    def transcript(self, ticket: str, before: int | None, limit: int, after: int = 0) -> list[tuple[int, bool, str]]:
        """Checkpoints, the latest first, each with its number and whether it holds the whole conversation."""
        seq = checkpoints.c.seq
        query = select(seq, checkpoints.c.whole, checkpoints.c.data).where(checkpoints.c.ticket == ticket, seq > after)
        rows = self.sql.execute(query.where(*([seq < before] if before else [])).order_by(seq.desc()).limit(limit))
        return [(seq, whole, data) for seq, whole, data in rows]

    def heard(self, thread: str, limit: int) -> list[Trigger]:
        rows = self._latest(triggers, None, limit, triggers.c.thread == thread)
        return [Trigger.model_validate_json(data) for _, data in rows]

    def said(self, thread: str, limit: int) -> list[Effect]:
        rows = self._latest(effects, None, limit, effects.c.thread == thread)
        return [Effect.model_validate_json(data) for _, data in rows]

    def _latest(
        self, table: Table, before: int | None, limit: int, *where: ColumnElement[bool]
    ) -> list[tuple[int, str]]:
        query = select(table.c.seq, table.c.data).where(*where, *([table.c.seq < before] if before else []))
        return [(seq, data) for seq, data in self.sql.execute(query.order_by(table.c.seq.desc()).limit(limit))]

    def change_marker(self, ticket: str) -> tuple[object, ...]:
        """A value that changes whenever something happens that a page may show."""
        newest = list(_ends)
        newest += [select(func.max(teams.c.version)), select(func.max(checkpoints.c.seq)).filter_by(ticket=ticket)]
        newest.append(select(func.sum(func.length(trials.c.data))).where(trials.c.open))
        marker = tuple(self.sql.execute(select(*(each.scalar_subquery() for each in newest))).one())
        return (*marker, *self.sql.execute(_live_in_family, {"ticket": ticket})) if ticket else marker


def _count(reach: Reach | None) -> ColumnElement[int]:
    # As a WHERE, the reach would draw the planner to indexes that span all history.
    return func.count().filter(or_(False, *reach.conditions)) if reach else func.count()


def _page(query: Select[float, str], before: Ticket | None, limit: int) -> Select[float, str]:
    at, id = query.selected_columns
    if before:
        query = query.where(tuple_(at, id) < (before.created_at.timestamp(), before.id))
    return query.order_by(at.desc(), id.desc()).limit(limit)
