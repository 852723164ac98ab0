"""What the groups of queries share.

Building a statement costs several times what running it does, so those that only match columns are built once.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib import import_module
from inspect import isfunction
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    Delete,
    Executable,
    Insert,
    Select,
    Table,
    Update,
    bindparam,
    cast,
    delete,
    func,
    insert,
    literal_column,
    select,
    type_coerce,
    update,
)

from retinue.adapters.store.locks import Locks, alone

FIRST_BATCH = 25

Stored = TypeVar("Stored", bound=BaseModel)
Key = Mapping[str, Any]
"""Values that the columns of these names must equal."""


def stored(value: BaseModel) -> str:
    """A value's JSON, without the fields that are as empty as their defaults, which are over half of a Ticket.

    Any other default is written out, so that a release which changes one, such as a budget's, changes no stored value.
    """
    return value.model_dump_json(exclude=_empty_fields(value))


def _empty_fields(value: BaseModel) -> dict[str, Any]:
    defaults = _empty_defaults(type(value))
    return {
        name: _empty_fields(held) if held else True
        for name, held in vars(value).items()
        if (isinstance(held, BaseModel) if held else name in defaults and held == defaults[name])
    }


@cache
def _empty_defaults(kind: type[BaseModel]) -> dict[str, object]:
    return {name: field.default for name, field in kind.model_fields.items() if not field.default}


class Rows:
    def __init__(self, connection: Connection, locks: Locks) -> None:
        self.sql = connection
        self.locks = locks

    def __init_subclass__(cls) -> None:
        """Make each public query that names no lock run alone."""
        for name, query in vars(cls).items():
            if isfunction(query) and not name.startswith("_") and not hasattr(query, "names_its_lock"):
                setattr(cls, name, alone(query))

    @property
    def now(self) -> float:
        return self.locks.now.timestamp()

    def _all(self, kind: type[Stored], query: Select[Any], **values: Any) -> list[Stored]:
        """Fetch first. A damaged row would leave the cursor open, and SQLite's connection in the past with it."""
        return [kind.model_validate_json(data) for data in self.sql.scalars(query, values).all()]

    def _locked(
        self, kind: type[Stored], lock: Callable[[Stored], bool], query: Select[Any], **values: Any
    ) -> list[Stored]:
        """Find rows whose locks are not known beforehand, and read them again once those are held."""
        found = self._all(kind, query, **values)
        new = [lock(each) for each in found]
        return self._locked(kind, lock, query, **values) if any(new) else found

    def _batched(self, kind: type[Stored], query: Select[Any]) -> Iterator[Stored]:
        """Load an ordered query's rows only as far as the caller reads. Batches grow, so reading all stays linear."""
        start, size = 0, FIRST_BATCH
        while True:
            batch = self.sql.scalars(query.offset(start).limit(size)).all()
            yield from map(kind.model_validate_json, batch)
            if len(batch) < size:
                return
            start, size = start + size, size * 4

    def _first(self, kind: type[Stored], query: Select[Any]) -> Stored | None:
        return next(iter(self._all(kind, query.limit(1))), None)

    def _value(self, column: Column[Any], **key: Any) -> Any:
        return self.sql.scalar(_selecting(column, *key), _bound(key))

    def _field(self, table: Table, *path: str) -> ColumnElement[str]:
        """A field of the stored value. No index has it, so it only spares Python the rows that are not wanted."""
        if self.sql.dialect.name == "postgresql":
            # It reads no field of a document that has an escaped NUL anywhere.
            document: ColumnElement[object] = cast(func.replace(table.c.data, r"\u0000", r"\u2400"), JSON)
        else:
            document = type_coerce(table.c.data, JSON)
        field: ColumnElement[str] = document[path].as_string()
        return field

    def _one(self, kind: type[Stored], table: Table, **key: Any) -> Stored | None:
        return kind.model_validate_json(data) if (data := self._value(table.c.data, **key)) else None

    def _insert(self, table: Table, **values: Any) -> None:
        self.sql.execute(_inserting(table), values)

    def _set(self, table: Table, key: Key, **values: Any) -> bool:
        return self.sql.execute(_updating(table, *key), _bound(key) | values).rowcount > 0

    def _increase(self, table: Table, key: Key, **amounts: float) -> None:
        self.sql.execute(_increasing(table, tuple(key), *amounts), _bound({**key, **amounts}))

    def _update(self, table: Table, *where: ColumnElement[bool], **values: Any) -> bool:
        return self.sql.execute(update(table).where(*where).values(values)).rowcount > 0

    def _put(self, table: Table, key: Key, **values: Any) -> None:
        """Insert a row, or else set these values in the one that has its key."""
        self._upsert(table, key, values, adding=False)

    def _add(self, table: Table, key: Key, **amounts: float) -> None:
        self._upsert(table, key, amounts, adding=True)

    def _insert_new(self, table: Table, key: Key, **values: Any) -> bool:
        """Insert a row unless one has its key, and return whether it is new."""
        statement = _upserting(self.sql.dialect.name, table, tuple(key), (), False)
        return bool(self.sql.scalar(statement, {**key, **values}))

    def _upsert(self, table: Table, key: Key, values: Key, *, adding: bool) -> None:
        self.sql.execute(_upserting(self.sql.dialect.name, table, tuple(key), tuple(values), adding), {**key, **values})

    def _delete(self, table: Table, **key: Any) -> None:
        self.sql.execute(_deleting(table, *key), _bound(key))


def _bound(values: Key) -> dict[str, Any]:
    """Prefix the parameters' names, since an UPDATE reserves the column names for the new values."""
    return {f"given_{name}": value for name, value in values.items()}


def _matching(table: Table, names: tuple[str, ...]) -> list[ColumnElement[bool]]:
    return [table.c[name] == bindparam(f"given_{name}") for name in names]


@cache
def _selecting(column: Column[Any], *key: str) -> Select[Any]:
    return select(column).where(*_matching(column.table, key))


@cache
def _inserting(table: Table) -> Insert:
    return insert(table)


@cache
def _upserting(dialect: str, table: Table, key: tuple[str, ...], names: tuple[str, ...], adding: bool) -> Executable:
    new = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    changes = {name: table.c[name] + new.excluded[name] if adding else new.excluded[name] for name in names}
    statement: Executable = (
        new.on_conflict_do_update(index_elements=key, set_=changes)
        if changes
        else new.on_conflict_do_nothing(index_elements=key).returning(literal_column("1"))
    )
    return statement


@cache
def _updating(table: Table, *key: str) -> Update:
    return update(table).where(*_matching(table, key))


@cache
def _increasing(table: Table, key: tuple[str, ...], *names: str) -> Update:
    return _updating(table, *key).values({name: table.c[name] + bindparam(f"given_{name}") for name in names})


@cache
def _deleting(table: Table, *key: str) -> Delete:
    return delete(table).where(*_matching(table, key))
