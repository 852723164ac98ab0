"""Counts for monitoring. Each reads an index or the open rows, so its cost does not grow with what has ended."""

from collections import Counter

from sqlalchemy import ColumnElement, func, select

from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import effects, metadata, requests, tickets
from retinue.adapters.store.tickets import OF_THE_TEAM
from retinue.domain.request import FORMS
from retinue.domain.ticket import OPEN

UNSENT = ("pending", "failed", "unknown")
SET_UP = ("teams", "audit", "repositories", "runs")
"""The tables that `setup` writes to before it saves a channel."""


class Figures(Rows):
    def anything_but_set_up(self) -> bool:
        tables = (table for table in metadata.tables.values() if table.name not in SET_UP)
        return any(self.sql.scalar(select(1).select_from(table).limit(1)) for table in tables)

    def postgresql_bytes(self) -> int | None:
        """The size of the database's files, or None on SQLite."""
        if self.sql.dialect.name != "postgresql":
            return None
        return int(self.sql.scalars(select(func.pg_database_size(func.current_database()))).one())

    def open_tickets(self) -> dict[str, tuple[int, float]]:
        """For each open state: how many Tickets, and the longest time in seconds that one has been unchanged."""
        query = select(tickets.c.state, func.count(), func.min(tickets.c.changed_at)).where(
            tickets.c.state.in_(OPEN), OF_THE_TEAM
        )
        rows = self.sql.execute(query.group_by(tickets.c.state))
        return dict.fromkeys(OPEN, (0, 0.0)) | {state: (count, self.now - at) for state, count, at in rows}

    def waits(self) -> Counter[str]:
        waiting = tickets.c.state.in_(("waiting", "escalated")), OF_THE_TEAM
        return self._counts(self._field(tickets, "waitingOn"), *waiting)

    def unanswered_requests(self) -> Counter[str]:
        by_purpose = self._counts(self._field(requests, "subject", "purpose"), requests.c.state == "open")
        return sum((Counter({form.kind: by_purpose[purpose]}) for purpose, form in FORMS.items()), Counter())

    def _counts(self, field: ColumnElement[str], *where: ColumnElement[bool]) -> Counter[str]:
        """Count rows by a field of their value, in SQL. Loading 50,000 at each scrape would take seconds."""
        [value] = select(field.label("value")).where(*where).subquery().c
        return Counter(dict(self.sql.execute(select(value, func.count()).group_by(value)).all()))

    def unsent_effects(self) -> dict[str, int]:
        query = select(effects.c.state, func.count()).where(effects.c.state.in_(UNSENT)).group_by(effects.c.state)
        return dict.fromkeys(UNSENT, 0) | dict(self.sql.execute(query).all())
