"""Giving SQLite's free pages and its write-ahead log back to the file system. PostgreSQL reuses its own space."""

import sqlite3
import time
from contextlib import closing, suppress

from retinue.adapters.store.database import Store
from retinue.domain.errors import Blocked

PAGES_AT_ONCE = 1000
PAUSE_SECONDS = 0.1
"""The longest that SQLite's waiting writers sleep, so that each gets its turn between two short transactions."""


def shrink(store: Store) -> None:
    """Shrink the files while others write. What cannot be had without holding them up is left for the next time."""
    if store.engine.name != "sqlite":
        return
    with closing(_connect(store, wait=1)) as database, suppress(sqlite3.OperationalError):
        if _pragma(database, "auto_vacuum"):
            for _ in range(0, _pragma(database, "freelist_count"), PAGES_AT_ONCE):
                database.executescript(f"BEGIN IMMEDIATE; PRAGMA incremental_vacuum({PAGES_AT_ONCE}); COMMIT")
                time.sleep(PAUSE_SECONDS)
        # Most of the copying first, which holds up no writer.
        database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        database.execute("PRAGMA busy_timeout=200")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def cannot_shrink(store: Store) -> bool:
    """Whether the file was made by an older release, and so only reuses its free pages until it is rewritten."""
    if store.engine.name != "sqlite":
        return False
    with closing(_connect(store, wait=30)) as database:
        return not _pragma(database, "auto_vacuum")


def rewrite(store: Store) -> None:
    """Rewrite the file as one that can shrink. Nothing else can write meanwhile."""
    with closing(_connect(store, wait=30)) as database:
        try:
            database.executescript("PRAGMA auto_vacuum=INCREMENTAL; VACUUM")
        except sqlite3.OperationalError as error:
            raise Blocked(
                f"retinue.db is pruned, but could not be rewritten to shrink it ({error}). "
                "That needs free space of twice its size; until then new work reuses its free pages."
            ) from None


def _connect(store: Store, wait: float) -> sqlite3.Connection:
    return sqlite3.connect(store.engine.url.database or "", timeout=wait, isolation_level=None)


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])
