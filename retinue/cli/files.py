"""Saving a Ticket's files on this machine. No file that is there already is ever changed."""

from pathlib import Path

from retinue.domain.artifact import Artifact, numbered
from retinue.domain.errors import RetinueError
from retinue.domain.values import printable
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import artifacts


async def save(runtime: Runtime, id: str, folder: Path | None) -> None:
    """Save the Ticket's files, and record where.

    By default they get a folder of their own, because a model chose their names: `conftest.py` or `Makefile` in the
    current one would be run.
    """
    for file in await runtime.read(lambda tx: tx.artifacts.of(tx.tickets.get(id).id)):
        _, data = await runtime.read(artifacts.read, id, file.id)
        try:
            path = _write(_make(folder, id), file, data)
        except OSError as error:
            raise RetinueError(
                f"{file.name} could not be saved ({error.filename or file.name}: {error.strerror}). "
                f"It is kept: run `retinue save {id} --to FOLDER`."
            ) from None
        await runtime.write(lambda tx, *saved: tx.artifacts.note_saved(*saved), id, file.id, printable(str(path)))


def _make(folder: Path | None, id: str) -> Path:
    place = (folder.expanduser() if folder else Path(f"retinue-{id}")).absolute()
    if not place.is_dir():
        place.mkdir(parents=True)
        if not folder:
            # The current folder is often a checkout.
            (place / ".gitignore").write_text("*\n")
    return place


def _write(folder: Path, file: Artifact, data: bytes) -> Path:
    """Write under the first name that is free, unless an earlier one holds these very bytes."""
    names = numbered(file.name)
    while True:
        path = folder / next(names)
        try:
            new = path.open("xb")
        except FileExistsError:
            if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
                return path
            continue
        try:
            with new:
                new.write(data)
        except BaseException:
            path.unlink()
            raise
        return path
