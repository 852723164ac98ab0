"""The locks that let writers work side by side on PostgreSQL, and still read and then write without a race.

Operations take no lock themselves. Each query locks what it is about before it runs, and locks last until the commit.
A query that names no lock needs the whole installation, so a new one is slow before it is wrong.

Most writes are a turn's checkpoints and its clock. Those lock only their Ticket's row.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from enum import IntEnum
from functools import wraps
from typing import Any, TypeVar, cast
from zlib import crc32

from sqlalchemy import Connection, bindparam, select

from retinue.adapters.store.schema import tickets
from retinue.domain.signals import THREAD_PREFIX, TRIAL_PREFIX
from retinue.domain.ticket import Ticket

INSTALLATION = 7470
ROOTS_KEPT = 10_000
WAIT_SECONDS = 5
"""How long a writer waits for a lock before it starts again.

A frozen process would otherwise be given the lock once for each of its waiting writers, and hold it until timed out.
"""

Query = TypeVar("Query", bound=Callable[..., Any])

_stored = select(tickets.c.data).filter_by(id=bindparam("id"))


class Kind(IntEnum):
    """What can be locked, in the order of locking. The installation's lock comes before them all."""

    THREAD = 1
    TREE = 2
    POSITION = 3


class RunAlone(BaseException):
    """The transaction must roll back and run again as the only writer. No `except Exception` may swallow this."""


class Locks:
    """The locks of a transaction that needs no more: a reader, or the only writer."""

    side_by_side = False

    def __init__(self) -> None:
        self.now = datetime.now(UTC)
        self.row_only = False
        """Whether a turn has locked its Ticket's row and nothing before it. It may then wait for no other lock."""

    def share(self) -> None:
        """Keep out whoever needs the whole installation."""

    def everything(self) -> None:
        """Keep out every other writer."""

    def thread(self, name: str) -> bool:
        """Lock a Thread. Like the others, it returns whether the lock is new, and so what was read before is stale."""
        return False

    def tree(self, ticket: Ticket) -> bool:
        return False

    def tree_of(self, ticket: str) -> bool:
        return False

    def position(self, name: str) -> bool:
        return False

    def workflow(self, id: str) -> bool:
        """Lock what a workflow reads."""
        if id.startswith(TRIAL_PREFIX):
            self.everything()
            return False
        return self.thread(id.removeprefix(THREAD_PREFIX)) if id.startswith(THREAD_PREFIX) else self.tree_of(id)


class AdvisoryLocks(Locks):
    """The locks of a writer that shares the installation's lock with others."""

    side_by_side = True

    def __init__(self, connection: Connection, roots: dict[str, str]) -> None:
        super().__init__()
        self._sql = connection
        self._roots = roots
        """Each Ticket's root, which never changes. It is shared by the process's transactions."""
        self._sharing = False
        self._held: set[tuple[Kind, str]] = set()

    def share(self) -> None:
        if not self._sharing:
            self._lock()

    def everything(self) -> None:
        # Two writers that both waited to upgrade their shared lock would deadlock.
        raise RunAlone

    def thread(self, name: str) -> bool:
        return self._take(Kind.THREAD, name)

    def tree(self, ticket: Ticket) -> bool:
        return self._take(Kind.TREE, self._remember(ticket.id, ticket.root))

    def tree_of(self, ticket: str) -> bool:
        if (root := self._roots.get(ticket)) is None:
            data = self._sql.scalar(_stored, {"id": ticket})
            root = self._remember(ticket, json.loads(data).get("root", ticket)) if data else ticket
        return self._take(Kind.TREE, root)

    def position(self, name: str) -> bool:
        return self._take(Kind.POSITION, name)

    def _remember(self, ticket: str, root: str) -> str:
        if len(self._roots) > ROOTS_KEPT:
            self._roots.clear()
        self._roots[ticket] = root
        return root

    def _take(self, kind: Kind, name: str) -> bool:
        """Wait for a lock that comes after all those held. Take any other only if it is free, so none deadlock."""
        if (kind, name) in self._held:
            return False
        key = f"{kind:d}, {crc32(name.encode(errors='replace')) >> 1}"
        if all(held < kind for held, _ in self._held):
            self._lock(f"pg_advisory_xact_lock({key})")
        elif not self._sql.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({key})").scalar():
            raise RunAlone
        self._held.add((kind, name))
        return True

    def _lock(self, *calls: str) -> None:
        if self.row_only:
            raise RunAlone
        limit = f"set_config('lock_timeout', '{WAIT_SECONDS}s', true)"
        first = () if self._sharing else (f"pg_advisory_xact_lock_shared({INSTALLATION})", limit)
        self._sql.exec_driver_sql(f"SELECT {', '.join((*first, *calls))}")
        self._sharing = True
        if not self._held:
            self.now = datetime.now(UTC)


def _locking(take: Callable[[Locks, Any], object]) -> Callable[[Query], Query]:
    """Make a decorator for queries. `take` gets the query's first argument."""

    def decorate(query: Query) -> Query:
        @wraps(query)
        def locked(rows: Any, /, *args: Any, **kwargs: Any) -> Any:
            if rows.locks.side_by_side:
                take(rows.locks, args[0] if args else None)
            return query(rows, *args, **kwargs)

        locked.names_its_lock = True  # type: ignore[attr-defined]
        return cast(Query, locked)

    return decorate


alone = _locking(lambda locks, _: locks.everything())
shared = _locking(lambda locks, _: locks.share())
"""For a query that is one atomic statement, reads what only changes `alone`, or takes further locks itself."""
in_thread = _locking(lambda locks, name: locks.thread(name))
in_tree = _locking(lambda locks, ticket: locks.tree_of(ticket) if isinstance(ticket, str) else locks.tree(ticket))
in_position = _locking(lambda locks, name: locks.position(name))
in_workflow = _locking(lambda locks, id: locks.workflow(id))
in_turn = _locking(lambda locks, ticket: locks.row_only or locks.tree_of(ticket))
"""As `in_tree`, but a turn that holds its Ticket's row needs no more. Whoever takes its lease waits for that row."""
shared_or_in_turn = _locking(lambda locks, _: None if locks.row_only else locks.share())
