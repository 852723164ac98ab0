"""A backup's file: a ZIP with a manifest, each table as lines of JSON, and files of the home."""

import json
import shutil
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from alembic.util import CommandError
from pydantic import AfterValidator, Field
from sqlalchemy import Connection, LargeBinary, Table
from sqlalchemy.exc import OperationalError, StatementError

from retinue.adapters.config.files import replacing
from retinue.adapters.store import copying
from retinue.adapters.store.schema import REVISION
from retinue.domain.errors import RetinueError
from retinue.domain.values import Value

MANIFEST = "retinue-backup.json"
MAX_MANIFEST_BYTES = 10_000_000
FOLDERS = ("presets", "skills")
# Which one is raised depends on which bytes are wrong.
DAMAGE = (BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError, TypeError, StatementError, CommandError)


def _in_home(name: str) -> str:
    first, *rest = name.split("/")
    inside = first in FOLDERS and rest and not {"", ".", "..", ".env"} & set(rest) and "\0" not in name
    if not inside and name not in ("team.yml", "retinue.yml"):
        raise ValueError("not a file that a backup holds")
    return name


class Manifest(Value):
    format: Literal[1] = 1
    revision: str = Field(pattern=r"^\d{4}$")
    at: datetime
    paused: bool
    channels: tuple[str, ...]
    tables: dict[str, int]
    """The number of rows in each table."""
    files: dict[Annotated[str, AfterValidator(_in_home)], bool]
    """Each file's name, and whether it is executable."""


def is_backup(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except BadZipFile:
        return False


def write(path: Path, sql: Connection, files: Mapping[str, Path | str], **about: object) -> Manifest:
    copying.extend_idle_timeout(sql)
    with replacing(path) as unfinished, ZipFile(unfinished, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, content in files.items():
            if isinstance(content, Path):
                archive.write(content, name)
            else:
                archive.writestr(name, content)
        executable = {
            name: isinstance(file, Path) and bool(file.stat().st_mode & 0o100) for name, file in files.items()
        }
        counts = {table.name: _write_table(archive, sql, table) for table in copying.TABLES}
        manifest = Manifest.model_validate({"revision": REVISION, "tables": counts, "files": executable, **about})
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _write_table(archive: ZipFile, sql: Connection, table: Table) -> int:
    count = 0
    with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as lines:
        for row in copying.rows(sql, table):
            lines.write(json.dumps(row, default=lambda data: b64encode(data).decode()).encode() + b"\n")
            count += 1
    return count


def unpack(path: Path, sql: Connection, folder: Path) -> Manifest:
    """Validate a backup, and unpack it into an empty database and folder. The database ends at today's schema."""
    try:
        with ZipFile(path) as archive:
            with archive.open(MANIFEST) as text:
                manifest = Manifest.model_validate_json(text.read(MAX_MANIFEST_BYTES))
            if manifest.revision > REVISION:
                raise RetinueError(
                    f"{path} has schema {manifest.revision}, newer than this Retinue's {REVISION}; upgrade Retinue."
                )
            for table in copying.migrate(sql, manifest.revision).values():
                copying.fill(sql, table, _read_table(archive, table, manifest.tables[table.name]))
            for name, executable in manifest.files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).touch(mode=0o700 if executable else 0o600)
                with archive.open(name) as packed, (folder / name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except OperationalError:  # A full disk, and no fault of the backup's.
        raise
    except DAMAGE:
        raise RetinueError(
            f"{path} is damaged, cut short or not made by `retinue backup`; copy it again, or use another backup."
        ) from None
    copying.migrate(sql, REVISION)
    return manifest


def _read_table(archive: ZipFile, table: Table, expected: int) -> Iterator[copying.Row]:
    binary = [column.name for column in table.c if isinstance(column.type, LargeBinary)]
    names = set(table.c.keys())
    with archive.open(f"tables/{table.name}.jsonl") as lines:
        for row in map(json.loads, lines):
            if set(row) != names:
                raise ValueError("other columns")
            yield row | {name: b64decode(row[name]) for name in binary if row[name] is not None}
            expected -= 1
    if expected:
        raise ValueError("other rows")
