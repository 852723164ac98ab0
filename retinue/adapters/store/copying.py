"""Moving every row out of a database or into one, a batch at a time, whichever kind it is."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import URL, Connection, LargeBinary, MetaData, Table, create_engine, delete, func, insert, select

from retinue.adapters.store import migrations, schema

Row = dict[str, Any]

# Which machines are running is true of one installation only.
TABLES = [table for table in schema.metadata.sorted_tables if table.name != "workers"]


def extend_idle_timeout(sql: Connection) -> None:
    """Raise PostgreSQL's idle timeout for this transaction, which stays idle while a large file is packed."""
    if sql.dialect.name == "postgresql":
        sql.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")


def rows(sql: Connection, table: Table) -> Iterator[Row]:
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_batch(table))
    with sql.execute(query) as found:
        yield from map(dict, found.mappings())


def fill(sql: Connection, table: Table, new: Iterable[Row]) -> None:
    new = iter(new)
    while batch := list(islice(new, _batch(table))):
        sql.execute(insert(table), batch)


def _batch(table: Table) -> int:
    return 1 if any(isinstance(column.type, LargeBinary) for column in table.c) else 100


@contextmanager
def scratch(folder: Path) -> Iterator[Connection]:
    """An empty database, where a backup is checked and migrated while the real one stays in use."""
    with TemporaryDirectory(dir=folder, prefix=".restoring-") as temporary:
        engine = create_engine(URL.create("sqlite", database=f"{temporary}/scratch.db"), hide_parameters=True)
        try:
            with engine.connect() as sql:
                sql.exec_driver_sql("PRAGMA synchronous=OFF")
                yield sql
        finally:
            engine.dispose()


def migrate(sql: Connection, revision: str) -> dict[str, Table]:
    """Migrate a database to a revision, and return its tables."""
    migrations.upgrade(sql, revision)
    found = MetaData()
    found.reflect(sql, only=lambda name, _: name not in ("alembic_version", "workers"))
    return dict(found.tables)


def holds_work(sql: Connection) -> bool:
    """Whether the database has data that someone would miss. An idle installation also fills some tables."""
    kept = (
        select(schema.tickets),
        select(schema.trials),
        select(schema.tasks),
        select(schema.memories),
        select(schema.mail).where(schema.mail.c.kind != "heartbeat"),
        select(schema.triggers).where(schema.triggers.c.decision.is_(None)),
    )
    return any(sql.scalar(select(query.exists())) for query in kept)


def replace(target: Connection, source: Connection) -> None:
    """Replace all the target's rows with the source's.

    The tables stay, so processes that are reading the target see the whole change at the commit.
    """
    extend_idle_timeout(target)
    for table in TABLES:
        target.execute(delete(table))
        fill(target, table, rows(source, table))
        if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            # Only ever forward, since a rollback does not put a sequence back.
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.greatest(func.max(serial), func.nextval(sequence)))))
    # Their holders are elsewhere.
    target.execute(schema.tickets.update().values(lease=None))
    target.execute(schema.channels.update().values(holder=None, held_until=None))
