"""Storing and finding Tickets."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Select, bindparam, exists, func, insert, or_, select, tuple_

from retinue.adapters.store.locks import in_thread, in_tree, shared
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import inputs, requests, ticket_terms, tickets, waits
from retinue.domain.chat import Address, Followed
from retinue.domain.config.team import TRIAL
from retinue.domain.errors import Refused
from retinue.domain.memory import terms
from retinue.domain.signals import WorkflowRef
from retinue.domain.ticket import OPEN, State, Ticket
from retinue.domain.usage import Usage

INDEXED = 1000

_data = select(tickets.c.data)
_oldest_first = (tickets.c.created_at, tickets.c.id)
_newest_first = tuple(column.desc() for column in _oldest_first)
OF_THE_TEAM = ~tickets.c.position.startswith(TRIAL)
"""Leaves out the Tickets of Trials."""
_open = tickets.c.state.in_(OPEN)
_children = _data.where(tickets.c.parent == bindparam("parent")).order_by(*_oldest_first)
_children_of_any = _data.where(tickets.c.parent.in_(bindparam("parents"))).order_by(*_oldest_first)
_family = select(tickets.c.id).where(tickets.c.id == bindparam("ticket")).cte("family", recursive=True)
_family = _family.union_all(select(tickets.c.id).where(tickets.c.parent == _family.c.id))
IN_FAMILY = tickets.c.id.in_(select(_family.c.id))
"""Picks the Ticket that is bound as `ticket`, and its descendants."""
_states_in_family = select(tickets.c.id, tickets.c.state).where(IN_FAMILY)
_latest = _data.filter_by(thread=bindparam("thread")).order_by(*_newest_first).limit(1)
_senders_latest = _latest.filter_by(sender=bindparam("sender"))
_usage = select(tickets.c.tokens, tickets.c.usd).filter_by(id=bindparam("id"))
_indexed = (
    select(ticket_terms.c.term)
    .filter_by(created_at=bindparam("created_at"), id=bindparam("id"))
    .where(ticket_terms.c.term.in_(bindparam("words")))
)


def _recent(limit: int, *, only_open: bool = False) -> Select[str]:
    return _data.where(OF_THE_TEAM, *([_open] if only_open else [])).order_by(*_newest_first).limit(limit)


def ended_roots(since: float, limit: int) -> Select[str]:
    return _recent(limit).where(tickets.c.created_at >= since, tickets.c.parent.is_(None), ~_open)


def has_thread_on(place: str) -> ColumnElement[bool]:
    """Whether the Ticket has a Thread on a channel, or among the topics of `channel:peer`."""
    threads = tickets.c.thread, tickets.c.pull_thread
    return or_(*(column.startswith(f"{place}:", autoescape=True) for column in threads))


def _unless_damaged(data: str) -> Ticket | None:
    """For work on many Tickets, which one must not hold up. Its own workflow tells the owners of the damage."""
    try:
        return Ticket.model_validate_json(data)
    except ValidationError:
        return None


class Place(NamedTuple):
    """Where a Ticket stands in a walk of the open ones."""

    state: State
    created_at: float
    id: str


class Superseded(Exception):
    """Another process has moved the Ticket or Effect on, so this one may change nothing."""


class Tickets(Rows):
    _last: Ticket | None = None
    """The one that was last read or saved. Operations ask for it again and again, and nobody else can change it."""

    @in_tree
    def find(self, id: str) -> Ticket | None:
        if self._last is None or self._last.id != id:
            self._last = self._one(Ticket, tickets, id=id)
        return self._last

    @in_tree
    def get(self, id: str) -> Ticket:
        if ticket := self.find(id):
            return ticket
        raise Refused("TICKET_NOT_FOUND", f"There is no Ticket {id}; `retinue tickets` lists them.")

    @shared
    def whole(self, ids: Iterable[str]) -> Iterator[Ticket]:
        """These Tickets, without the damaged ones."""
        for id in ids:
            self.locks.tree_of(id)
            if ticket := _unless_damaged(self._value(tickets.c.data, id=id)):
                yield ticket

    @in_tree
    def unchanged(self, began: Ticket) -> Ticket:
        """The Ticket as it is now. Raises `Superseded` if its revision has changed, as when another step claims it."""
        if (ticket := self.get(began.id)).revision != began.revision:
            raise Superseded(ticket.id)
        return ticket

    @in_tree
    def add(self, ticket: Ticket) -> None:
        self._insert(
            tickets,
            id=ticket.id,
            parent=ticket.parent,
            thread=ticket.thread,
            sender=ticket.mandate.sender,
            created_at=ticket.created_at.timestamp(),
            **self._columns(ticket),
        )

    @in_tree
    def index(self, ticket: Ticket, text: str) -> None:
        """Add these words to the Ticket's search index."""
        if ticket.trial:
            return
        key = {"created_at": ticket.created_at.timestamp(), "id": ticket.id}
        words = list(terms(text[:INDEXED]))
        if new := set(words) - set(self.sql.scalars(_indexed, {**key, "words": words})):
            self.sql.execute(insert(ticket_terms), [{"term": term, **key} for term in new])

    @in_tree
    def save(self, ticket: Ticket) -> Ticket:
        """Save a Ticket with its next revision. Raises `Superseded` if the stored revision has changed."""
        return self._swap(ticket.revision, ticket.but(revision=ticket.revision + 1))

    @in_tree
    def amend(self, ticket: Ticket) -> None:
        """Save a Ticket under the revision that it has, so that the step under way is not superseded."""
        self._swap(ticket.revision, ticket)

    def _swap(self, revision: int, ticket: Ticket) -> Ticket:
        if not self._set(tickets, {"id": ticket.id, "revision": revision}, **self._columns(ticket)):
            raise Superseded(ticket.id)
        self._last = ticket
        return ticket

    def _columns(self, ticket: Ticket) -> dict[str, object]:
        return {
            "pull_thread": ticket.pull.address.thread if ticket.pull else None,
            "position": ticket.seat,
            "state": ticket.state,
            "revision": ticket.revision,
            "changed_at": ticket.changed_at.timestamp(),
            "pruned_at": ticket.pruned_at.timestamp() if ticket.pruned_at and ticket.pruned else None,
            "data": stored(ticket),
        }

    @in_tree
    def children(self, id: str) -> list[Ticket]:
        return self._all(Ticket, _children, parent=id)

    @in_tree
    def open_in_family(self, id: str) -> list[str]:
        """The ids of those that are open among a Ticket and its descendants. None is loaded, so one may be damaged."""
        return [each for each, state in self.sql.execute(_states_in_family, {"ticket": id}) if state in OPEN]

    @in_tree
    def open_children(self, id: str) -> list[Ticket]:
        return [child for child in self.children(id) if not child.ended]

    @in_tree
    def working_children(self, id: str) -> list[Ticket]:
        """The children that a parent waits for. One whose own pull request is up for review has given its receipt."""
        return [child for child in self.children(id) if not child.resting]

    @in_tree
    def family(self, ticket: Ticket) -> list[Ticket]:
        """The Ticket and all its descendants, a generation at a time."""
        members = [ticket]
        level = self.children(ticket.id)
        while level:
            members += level
            places = {member.id: place for place, member in enumerate(level)}
            below = self._all(Ticket, _children_of_any, parents=list(places))
            level = sorted(below, key=lambda child: places[child.parent or ""])
        return members

    @shared
    def recent(self, limit: int, *, only_open: bool = False, thread: str | None = None) -> list[Ticket]:
        query = _recent(limit, only_open=only_open)
        if thread:
            self.locks.thread(thread)
        else:
            self.locks.everything()
        return self._locked(Ticket, self.locks.tree, query.where(tickets.c.thread == thread) if thread else query)

    def with_usage(self, limit: int, *, only_open: bool) -> list[tuple[Ticket, Usage]]:
        """The team's latest Tickets, newest first, each with what it and its descendants have used."""
        query = _recent(limit, only_open=only_open).add_columns(tickets.c.tokens, tickets.c.usd)
        rows = self.sql.execute(query).all()
        return [(Ticket.model_validate_json(data), Usage(tokens=tokens, usd=usd)) for data, tokens, usd in rows]

    def has_any(self) -> bool:
        return self.sql.scalar(select(tickets.c.id).where(OF_THE_TEAM).limit(1)) is not None

    @in_thread
    def latest(self, thread: str, sender: str | None = None) -> Ticket | None:
        query = _senders_latest if sender else _latest
        return next(iter(self._locked(Ticket, self.locks.tree, query, thread=thread, sender=sender)), None)

    @in_thread
    def delivering_to(self, thread: str) -> list[Ticket]:
        return self._locked(
            Ticket, self.locks.tree, _data.where(tickets.c.pull_thread == thread).order_by(*_newest_first)
        )

    def followed_on(self, place: str, seconds: float) -> list[Followed]:
        """The Threads of the Tickets there that are open, or ended in the last `seconds`.

        Only the addresses are read, since there may be tens of thousands.
        """
        alive = has_thread_on(place), _open | (tickets.c.changed_at > self.now - seconds)
        field = partial(self._field, tickets)
        query = select(field("chats", "origin"), field("pull", "address"), field("pull", "state"))
        threads: dict[str, Followed] = {}
        for origin, pull, state in self.sql.execute(query.where(*alive)).all():
            if origin and (address := Address.model_validate_json(origin)).thread not in threads:
                threads[address.thread] = Followed(address=address)
            if pull and state != "merged":
                address = Address.model_validate_json(pull)
                threads[address.thread] = Followed(address=address, owned=True)
        return [followed for thread, followed in threads.items() if thread.startswith(f"{place}:")]

    def open_roots_on(self, channel: str) -> list[str]:
        """Those that changed last come last."""
        query = select(tickets.c.id).where(_open, tickets.c.parent.is_(None), has_thread_on(channel))
        return list(self.sql.scalars(query.order_by(tickets.c.changed_at)))

    def open_at(self, position: str) -> list[Ticket]:
        found = self.sql.scalars(_data.where(_open, tickets.c.position == position).order_by(*_oldest_first)).all()
        return list(filter(None, map(_unless_damaged, found)))

    def open_or_changed_since(self, when: float, each: int) -> tuple[list[Ticket], dict[str, int]]:
        """The oldest of the team's Tickets that are open or have changed, `each` for a position, and its full count."""
        position = tickets.c.position
        number = func.row_number().over(partition_by=position, order_by=_oldest_first).label("number")
        total = func.count().over(partition_by=position).label("total")
        ranked = (
            select(tickets.c.id, number, total).where(OF_THE_TEAM, _open | (tickets.c.changed_at > when)).subquery()
        )
        query = select(tickets.c.data, position, ranked.c.total).join(ranked, ranked.c.id == tickets.c.id)
        rows = self.sql.execute(query.where(ranked.c.number <= each).order_by(*_oldest_first)).all()
        whole = filter(None, (_unless_damaged(row.data) for row in rows))
        return list(whole), {row.position: row.total for row in rows}

    def completed_at(self, position: str, limit: int) -> list[Ticket]:
        query = _data.where(tickets.c.state == "completed", tickets.c.position == position)
        return self._all(Ticket, query.order_by(*_newest_first).limit(limit))

    def ended_requests(self, since: float, limit: int) -> Iterator[tuple[Ticket, str | None, Usage]]:
        """The team's roots that were opened since then and have ended, each with its model and its tree's usage."""
        query = ended_roots(since, limit).add_columns(tickets.c.model, tickets.c.tokens, tickets.c.usd)
        return (
            (Ticket.model_validate_json(data), model, Usage(tokens=tokens, usd=usd))
            for data, model, tokens, usd in self.sql.execute(query).all()
        )

    @shared
    def workflow_of(self, id: str) -> WorkflowRef:
        """A Ticket's workflow, with no lock on its tree. A damaged Ticket has one too, which tells the owners."""
        ticket = _unless_damaged(self._value(tickets.c.data, id=id))
        return WorkflowRef.ticket(ticket) if ticket else WorkflowRef(workflow=id, summary=id)

    def open_ids(self) -> list[str]:
        return list(self.sql.scalars(select(tickets.c.id).where(_open)))

    def open_and_able(self) -> list[str]:
        """The open Tickets that may have a step to take: they have left the queue, and nobody is still to answer."""
        answered = waits.c.ticket == tickets.c.id, waits.c.request == requests.c.id, requests.c.state + "" != "open"
        unread = inputs.c.ticket == tickets.c.id, ~inputs.c.read, inputs.c.kind == "pull"
        able = self._field(tickets, "waitingOn").is_(None) | exists().where(*answered) | exists().where(*unread)
        return list(self.sql.scalars(select(tickets.c.id).where(_open, tickets.c.state != "queued", able)))

    def admissions(self) -> list[tuple[str, str, str]]:
        """Each open Ticket's id, with the sender of its Mandate and the rule that admitted them."""
        query = select(tickets.c.id, tickets.c.sender, self._field(tickets, "mandate", "rule")).where(_open)
        return list(self.sql.execute(query))

    def first_opened(self) -> list[datetime]:
        """For each open state, when the oldest Ticket in it was opened."""
        oldest = (self.sql.scalar(select(func.min(tickets.c.created_at)).filter_by(state=state)) for state in OPEN)
        return [datetime.fromtimestamp(at, UTC) for at in oldest if at]

    def open_among(self, ids: Collection[str]) -> list[str]:
        found = self.sql.execute(select(tickets.c.id, tickets.c.state).where(tickets.c.id.in_(ids)))
        return [id for id, state in found if state in OPEN]

    def open_after(self, place: Place | None, limit: int) -> list[Place]:
        """The next open Tickets, in an order that an index has, so that the cost does not depend on how many are."""
        found: list[Place] = []
        for state in OPEN[OPEN.index(place.state) :] if place else OPEN:
            query = select(tickets.c.state, *_oldest_first).where(tickets.c.state == state).order_by(*_oldest_first)
            if place and state == place.state:
                query = query.where(tuple_(*_oldest_first) > (place.created_at, place.id))
            found += (Place(*row) for row in self.sql.execute(query.limit(limit - len(found))))
        return found

    @shared
    def load(self) -> dict[str, int]:
        """The number of open Tickets at each position. Other writers may change it, so it is only a guide."""
        counts = select(tickets.c.position, func.count()).where(_open).group_by(tickets.c.position)
        return dict(self.sql.execute(counts).all())

    @in_tree
    def usage(self, id: str) -> Usage:
        """What the Ticket and all its descendants have used."""
        tokens, usd = self.sql.execute(_usage, {"id": id}).one()
        return Usage(tokens=tokens, usd=usd)
