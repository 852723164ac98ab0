"""Opening the database, and its transactions.

An operation may read and then write without a race: on SQLite writers take turns, and on PostgreSQL they take `locks`.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from retinue.adapters.config import Home
from retinue.adapters.folder_lock import locked
from retinue.adapters.store.locks import INSTALLATION, AdvisoryLocks, Locks, RunAlone
from retinue.adapters.store.schema import REVISION
from retinue.adapters.store.transaction import Transaction
from retinue.domain.errors import Blocked
from retinue.domain.org import Org

Result = TypeVar("Result")

# Statements that begin a transaction: to read, and to be the only writer.
BEGIN = {
    "sqlite": ("BEGIN", "BEGIN IMMEDIATE"),
    "postgresql": ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", f"SELECT pg_advisory_xact_lock({INSTALLATION})"),
}
READERS = 4
WRITERS = {"sqlite": 1, "postgresql": 8}
"""How many transactions of one process run at once."""
DEADLOCK, LOCK_TIMEOUT = "40P01", "55P03"
DISK_FULL = ("SQLITE_FULL", "53100")

POSTGRESQL = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
# By the start of SQLite's name or PostgreSQL's code for an error: busy, unreachable, out of space or shutting down.
TRANSIENT_ERRORS = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "08", "25006", "53", "57", "58")


class Outage(Exception):
    """The database is unavailable for now. It is no `RetinueError`, which would count as an answer."""

    def __init__(self, cause: str, *, undone: bool, full: bool = False) -> None:
        super().__init__(
            f"The database's disk is full ({cause}); work continues when there is room."
            if full
            else f"The database is unavailable ({cause}); work continues when it is back."
        )
        self.cause = cause
        self.undone = undone
        """Whether it is certain that nothing of the transaction was stored."""


class Store:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.engine = _engine(home)
        self._to_read, self._to_write = BEGIN[self.engine.name]
        # Queueing here is faster than SQLite's own sleep-and-retry.
        self._writer = threading.Lock()
        self._orgs: dict[int, Org] = {}
        self._roots: dict[str, str] = {}
        try:
            self._migrate()
        except (DBAPIError, Outage) as error:
            cause = error.cause if isinstance(error, Outage) else _cause(error)
            raise Blocked(f"The database cannot be opened ({cause}); check `database` in retinue.yml.") from None

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._begin(self._to_read) as connection:
            yield Transaction(connection, Locks(), self.home, self._orgs)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """A transaction that is the only writer, but for running turns that write to their own rows."""
        with self._writer, self._begin(self._to_write) as connection:
            yield Transaction(connection, Locks(), self.home, self._orgs)

    def change(self, operation: Callable[[Transaction], Result]) -> Result:
        """Run an operation beside other writers. If it needs more than it can lock, undo it and run it alone."""
        alone = self.engine.name != "postgresql"
        while True:
            try:
                with self.write() if alone else self._beside_others() as tx:
                    return operation(tx)
            except RunAlone:
                alone = True
            except DBAPIError as error:
                if _code(error) not in (DEADLOCK, LOCK_TIMEOUT):
                    raise
                alone |= _code(error) == DEADLOCK

    @contextmanager
    def _beside_others(self) -> Iterator[Transaction]:
        with self._begin(None) as connection:
            yield Transaction(connection, AdvisoryLocks(connection, self._roots), self.home, self._orgs)

    @contextmanager
    def _begin(self, statement: str | None) -> Iterator[Connection]:
        committing = False
        try:
            with self.engine.begin() as connection:
                if statement:
                    connection.exec_driver_sql(statement)
                yield connection
                committing = statement != self._to_read
        except DBAPIError as error:
            if _is_transient(error):
                raise Outage(_cause(error), undone=not committing, full=_code(error) in DISK_FULL) from None
            raise

    def _migrate(self) -> None:
        with self._begin(self._to_read) as connection:
            versioned = inspect(connection).has_table("alembic_version")
            found = connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() if versioned else None
        if found == REVISION:
            return
        if found and found > REVISION:
            raise Blocked(f"The database has schema {found}, newer than this Retinue's {REVISION}; upgrade Retinue.")
        from retinue.adapters.store import migrations

        with self._begin(self._to_write) as connection:
            migrations.upgrade(connection, "head")


def _engine(home: Home) -> Engine:
    url = URL.create("sqlite", database=str(home.path / "retinue.db"))
    if variable := home.settings().database.url_env:
        try:
            url = make_url(home.secret(variable))
        except ArgumentError:
            raise Blocked(f"{variable} is not a database URL; write postgresql://USER:PASSWORD@HOST/NAME.") from None
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, hide_parameters=True)
        event.listen(engine, "connect", _tune_sqlite)
        return engine
    try:
        url = url.set(drivername="postgresql+psycopg")
        size = READERS + WRITERS["postgresql"]
        engine = create_engine(url, connect_args=POSTGRESQL, pool_size=size, pool_pre_ping=True, hide_parameters=True)
    except ImportError:
        raise Blocked("PostgreSQL needs its driver; install Retinue with the `postgres` extra.") from None
    event.listen(engine, "connect", _tune_postgresql)
    event.listen(engine, "before_cursor_execute", _replace_nul, retval=True)
    return engine


def _code(error: DBAPIError) -> str | None:
    return getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)


def _is_transient(error: DBAPIError) -> bool:
    code = _code(error)
    return error.connection_invalidated or (
        code.startswith(TRANSIENT_ERRORS) if code else isinstance(error, OperationalError)
    )


def _cause(error: DBAPIError) -> str:
    return str(error.orig).partition("\n")[0]


def _replace_nul(_: Connection, __: object, statement: str, parameters: Any, *___: object) -> tuple[str, Any]:
    """Replace NUL with its symbol in parameters, since PostgreSQL's text cannot hold it.

    JSON has it escaped, and keeps it.
    """

    def spelled(row: dict[str, Any]) -> dict[str, Any]:
        return {name: value.replace("\0", "␀") if isinstance(value, str) else value for name, value in row.items()}

    return statement, spelled(parameters) if isinstance(parameters, dict) else [*map(spelled, parameters)] or parameters


def _tune_postgresql(connection: Any, _: Any) -> None:
    # A process that froze while it held a lock would hold up the others.
    connection.execute("SET idle_in_transaction_session_timeout = '15s'")
    connection.commit()


def _tune_sqlite(connection: Any, _: Any) -> None:
    if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
        # Of two processes that set up a new file at once, SQLite would turn one away without waiting.
        with locked(Path(connection.execute("PRAGMA database_list").fetchone()[2]).parent, wait=True):
            # Only a new file can take this, and on any other it would wait for the writer.
            if connection.execute("PRAGMA page_count").fetchone() == (0,):
                connection.execute("PRAGMA auto_vacuum=INCREMENTAL")
            connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA journal_size_limit=8000000")
    # A platform is told that a message is stored as soon as its commit returns.
    connection.execute("PRAGMA synchronous=FULL")
