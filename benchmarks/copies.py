"""Copying a waiting Ticket's rows, in the store and in Temporal's database, while Retinue is stopped.

Opening 50,000 through the API takes an hour. The copies differ from the original only in their ids and numbers, and
Retinue and Temporal treat them as any other: `crowds` answers some, and sees their workflows complete.
"""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from string import ascii_lowercase
from uuid import UUID

# Not the queues of tasks that are done and only wait to be deleted.
TEMPORAL_TABLES = (
    "executions",
    "current_executions",
    "history_tree",
    "history_node",
    "timer_info_maps",
    "timer_tasks",
    "executions_visibility",
)
FAR = 2**40
"""Added to a copy's numbers, so that they meet no real one."""

Row = dict[str, object]
Names = dict[bytes, bytes]
"""Each id of the original, with the copy's. They are as long, so that Temporal's encoded records stay valid."""


def copy_ticket(home: Path, id: str, run: str, times: int) -> list[str]:
    """Returns the ids of the copies."""
    [temporal_file] = home.glob("temporal/temporal-*.db")
    with closing(sqlite3.connect(home / "retinue.db")) as store, closing(sqlite3.connect(temporal_file)) as temporal:
        own = "SELECT id FROM triggers WHERE ticket = :id UNION SELECT id FROM requests WHERE ticket = :id"
        ids = [
            id,
            *(
                found
                for (found,) in store.execute(f"{own} UNION SELECT key FROM effects WHERE workflow = :id", {"id": id})
            ),
        ]
        random = Random(0)
        copies = [_new_names(ids, UUID(run), random) for _ in range(times)]
        _copy_in_store(store, copies)
        _copy_in_temporal(temporal, copies)
    return [names[id.encode()].decode() for names in copies]


def _new_names(ids: list[str], run: UUID, random: Random) -> Names:
    names = {id: id[:-8] + "".join(random.choices(ascii_lowercase, k=8)) for id in ids}
    new_run = UUID(int=random.getrandbits(128), version=4)
    names[str(run)] = str(new_run)
    return {old.encode(): new.encode() for old, new in names.items()} | {run.bytes: new_run.bytes}


def _copy_in_store(store: sqlite3.Connection, copies: list[Names]) -> None:
    [request] = _naming(_rows(store, "requests"), copies[0])

    def renumber(table: str, row: Row, number: int) -> Row:
        match table:
            case "requests":
                return {"seq": FAR + number}
            case "inboxes":
                return {"request": FAR + number}
            case "posts":
                return {"message": str(FAR + number)}
        return {"seq": None} if "seq" in row else {}

    tables = [name for (name,) in store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    originals = {table: _naming(_rows(store, table), copies[0]) for table in tables if table != "cursors"}
    originals["inboxes"] = [row for row in _rows(store, "inboxes") if row["request"] == request["seq"]]
    _insert(store, originals, copies, renumber)


def _copy_in_temporal(temporal: sqlite3.Connection, copies: list[Names]) -> None:
    originals = {table: _naming(_rows(temporal, table), copies[0]) for table in TEMPORAL_TABLES}
    # The timeouts of finished steps are due at once, and do nothing. The reminder's timer stays.
    soon = f"{datetime.now(UTC) + timedelta(minutes=15):%Y-%m-%d %H:%M}"
    originals["timer_tasks"] = [row for row in originals["timer_tasks"] if str(row["visibility_timestamp"]) > soon]
    assert originals["timer_tasks"]
    _insert(temporal, originals, copies, lambda table, _, n: {"task_id": FAR + n} if table == "timer_tasks" else {})


def _rows(database: sqlite3.Connection, table: str) -> list[Row]:
    """A table's rows, without the columns that are computed."""
    columns = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
    listed = ", ".join(f'"{name}"' for name in columns)
    return [dict(zip(columns, row, strict=True)) for row in database.execute(f"SELECT {listed} FROM {table}")]


def _naming(rows: Iterable[Row], names: Names) -> list[Row]:
    return [row for row in rows if any(_renamed(value, names) != value for value in row.values())]


def _renamed(value: object, names: Names) -> object:
    if not isinstance(value, str | bytes):
        return value
    data = value.encode() if isinstance(value, str) else value
    for old, new in names.items():
        data = data.replace(old, new)
    return data.decode() if isinstance(value, str) else data


def _insert(
    database: sqlite3.Connection,
    originals: dict[str, list[Row]],
    copies: list[Names],
    renumber: Callable[[str, Row, int], Row],
) -> None:
    with database:
        for table, rows in originals.items():
            if not rows:
                continue
            columns, values = (", ".join(map(form.format, rows[0])) for form in ('"{}"', ":{}"))
            copied = (
                {name: _renamed(value, names) for name, value in row.items()} | renumber(table, row, number)
                for number, names in enumerate(copies)
                for row in rows
            )
            database.executemany(f"INSERT INTO {table} ({columns}) VALUES ({values})", copied)
