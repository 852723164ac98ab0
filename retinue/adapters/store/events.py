"""The Tickets' timelines."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from retinue.adapters.store.locks import in_tree, in_turn
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import events, tickets
from retinue.adapters.store.tickets import ended_roots, has_thread_on
from retinue.domain.timeline import Event

MAX_SKIPPED, COMMIT_SECONDS = 10_000, 120

_events_after = select(events.c.seq, events.c.root).where(
    (events.c.seq > bindparam("last")) | events.c.seq.in_(bindparam("skipped"))
)


class Bookmark(NamedTuple):
    """How far the events have been read. Writers commit out of order, so a skipped number may still arrive."""

    last: int
    skipped: dict[int, float]
    """When each was first missed."""


class Events(Rows):
    @in_turn
    def add(self, root: str, event: Event) -> None:
        self._insert(events, root=root, ticket=event.ticket, kind=event.kind, data=stored(event))

    @in_tree
    def of_tree(self, root: str) -> list[Event]:
        return self._all(Event, select(events.c.data).where(events.c.root == root).order_by(events.c.seq))

    @in_tree
    def latest(self, root: str, limit: int, kinds: Collection[str]) -> list[Event]:
        """A tree's last events of these kinds, oldest first."""
        newest = select(events.c.data).where(events.c.root == root, events.c.kind.in_(kinds))
        return self._all(Event, newest.order_by(events.c.seq.desc()).limit(limit))[::-1]

    def of_requests(self, since: float, limit: int, kinds: Collection[str]) -> dict[str, list[Event]]:
        """The events of these kinds, by root, for the trees that `Tickets.ended_requests` finds."""
        roots = ended_roots(since, limit).with_only_columns(tickets.c.id)
        query = select(events.c.root, events.c.data).where(events.c.root.in_(roots), events.c.kind.in_(kinds))
        found: dict[str, list[Event]] = {}
        for root, data in self.sql.execute(query.order_by(events.c.seq)).all():
            found.setdefault(root, []).append(Event.model_validate_json(data))
        return found

    def bookmark(self) -> Bookmark:
        return Bookmark(self.sql.scalar(select(func.max(events.c.seq))) or 0, {})

    def roots_changed(self, since: Bookmark, channel: str) -> tuple[Bookmark, set[str]]:
        """The roots on this channel that have had an event since the bookmark, and the next bookmark."""
        found = dict(self.sql.execute(_events_after, {"last": since.last, "skipped": list(since.skipped)}).all())
        last = max([since.last, *found])
        skipped = since.skipped | dict.fromkeys(range(max(since.last, last - MAX_SKIPPED) + 1, last), self.now)
        awaited = {seq: at for seq, at in skipped.items() if seq not in found and at > self.now - COMMIT_SECONDS}
        here = select(tickets.c.id).where(tickets.c.id.in_(set(found.values())), has_thread_on(channel))
        return Bookmark(last, awaited), set(self.sql.scalars(here) if found else ())
