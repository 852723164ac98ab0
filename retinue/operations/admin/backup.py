"""Backing up: one snapshot of the store, and the files that describe the team. Nothing has to stop."""

from collections.abc import Iterator
from pathlib import Path

from retinue.adapters.store import Transaction, archive
from retinue.domain.errors import Refused, RetinueError
from retinue.operations.team import versions


def back_up(tx: Transaction, path: Path) -> archive.Manifest:
    home = tx.home
    if not tx.teams.version():
        raise Refused("NOTHING_TO_BACK_UP", f"Retinue has never run on {home.path}; check RETINUE_HOME.")
    try:
        if path.exists() and not archive.is_backup(path):
            raise Refused("NOT_A_BACKUP", f"{path} exists and is not a backup; name another file.")
        files: dict[str, Path | str] = {"team.yml": versions.editable(tx)}
        found = [home.settings_file, *(file for name in archive.FOLDERS for file in _files(home.path / name))]
        for file in found:
            if file.is_file() and file.resolve() != home.env_file.resolve():
                files[file.relative_to(home.path).as_posix()] = file
        channels = tuple(home.settings().channels)
        return archive.write(path, tx.teams.sql, files, at=tx.now, paused=tx.paused, channels=channels)
    except OSError as error:
        where = error.filename or path
        raise RetinueError(f"No backup was made ({where}: {error.strerror}); check the path and the space.") from None


def _files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file under a folder, except `.env`.

    Links are followed, since their targets will not be on the next machine. Cycles are skipped.
    """
    if folder.is_dir() and (real := folder.resolve()) not in above:
        for entry in sorted(folder.iterdir()):
            if entry.name != ".env":
                yield from _files(entry, (*above, real)) if entry.is_dir() else [entry]
