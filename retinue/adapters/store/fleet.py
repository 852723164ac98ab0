"""What lets one machine take over from another: which workers there are, and the files of turns under way."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import delete, exists, select

from retinue.adapters.store.locks import in_tree, shared
from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import edits, tickets, workers
from retinue.domain.ticket import ENDED


class Workers(Rows):
    @shared
    def renew(self, id: str, labels: Sequence[str], seconds: float) -> None:
        self.sql.execute(delete(workers).where(workers.c.alive_until < self.now))
        self._put(workers, {"id": id}, labels=list(labels), alive_until=self.now + seconds)

    @shared
    def leave(self, id: str) -> None:
        self._delete(workers, id=id)

    @shared
    def alive(self) -> dict[str, list[str]]:
        """The labels of each worker that takes work."""
        query = select(workers.c.id, workers.c.labels).where(workers.c.alive_until > self.now)
        return dict(self.sql.execute(query).all())


class StoredEdits(NamedTuple):
    workspace: str
    """The workspace that the edits were taken from."""
    data: bytes
    """A bundle of `commit`, or with no repository an archive."""
    parent: str | None = None
    commit: str | None = None


class TurnEdits(Rows):
    @in_tree
    def put(self, ticket: str, stored: StoredEdits | None) -> None:
        if stored:
            self._put(edits, {"ticket": ticket}, **stored._asdict())
        else:
            self._delete(edits, ticket=ticket)

    @shared
    def expire(self, seconds: float) -> None:
        """Delete the scratch files of Tickets that ended over `seconds` ago. Edits to a repository are kept."""
        over = tickets.c.state.in_(ENDED) & (tickets.c.changed_at < self.now - seconds)
        self.sql.execute(
            delete(edits).where(edits.c.commit.is_(None), exists().where(tickets.c.id == edits.c.ticket, over))
        )

    @in_tree
    def from_another_workspace(self, ticket: str, workspace: str) -> StoredEdits | None:
        query = select(*(edits.c[name] for name in StoredEdits._fields))
        row = self.sql.execute(query.where(edits.c.ticket == ticket, edits.c.workspace != workspace)).first()
        return StoredEdits(*row) if row else None
