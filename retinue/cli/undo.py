"""Putting the home back as it was when `setup` or `connect` stops half-way.

Only what the command itself did is undone. Whatever a person or a running Retinue did meanwhile stays.
"""

import os
from contextlib import suppress
from pathlib import Path

from retinue.adapters import server_file
from retinue.adapters.config import Home, read_text, template
from retinue.adapters.config.presets import PACKAGED_ROLES
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.store import Transaction
from retinue.cli.terminal import run
from retinue.domain.errors import RetinueError
from retinue.operations.team import versions

FILES = ("team.yml", "retinue.db", "retinue.log", "server.lock")
CACHES = ("mirrors", "snapshots", "workspaces")


class Undo:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._channels = home.settings().channels
        self._edit: tuple[int, list[str]] | None = None
        presets = [home.presets_folder / packaged.name for packaged in PACKAGED_ROLES.glob("*.yml")]
        ours = [*(home.path / name for name in (*FILES, *CACHES)), *presets, home.presets_folder]
        # Each path comes before its folder.
        self._absent = [path for path in (*ours, home.path, *home.path.parents) if not os.path.lexists(path)]
        self._is_new = home.path / "retinue.db" in self._absent and not home.settings().database.url_env

    @property
    def possible(self) -> bool:
        """False once a channel is saved. Its app exists by then, and platforms show a secret only once."""
        return self._home.settings().channels == self._channels

    def edited(self, tx: Transaction) -> None:
        """Note that the version of team.yml that was just added is this command's."""
        self._edit = _progress(tx)

    def perform(self) -> bool:
        """Returns whether the home is as it was. It is not if someone else has come to rely on what was made."""
        if not self.possible:
            return False
        if not self._home.path.exists():
            return True
        with suppress(RetinueError, OSError):  # The failure that led here is the one to report.
            taken_back, unused = run(lambda runtime: runtime.write(self._take_back), self._home)
            removed = unused and self._remove_new_paths()
            return taken_back and (removed or not self._is_new)
        return False

    def _take_back(self, tx: Transaction) -> tuple[bool, bool]:
        """Undo the edit of team.yml. Returns whether none is left, and whether the new paths hold nobody's work."""
        version = tx.teams.version()
        ours = self._edit == _progress(tx) and not versions.unapplied(tx)
        if ours:
            versions.apply(tx, tx.teams.text(version - 1), undoes_to=tx.teams.undoes_to(version - 1))
        used = (version > 1 + ours or tx.figures.anything_but_set_up()) if self._is_new else tx.tickets.has_any()
        return ours or self._edit is None, not used

    def _remove_new_paths(self) -> bool:
        # SQLite keeps this file for as long as any process has the database open.
        if (self._home.path / "retinue.db-wal").exists():
            return False
        # Holding the server's lock, so that none is running and none starts.
        with suppress(server_file.AlreadyRunning), server_file.claim(self._home):
            (self._home.path / "server.json").unlink()
            self._remove()
            return True
        return False

    def _remove(self) -> None:
        for path in self._absent:
            if path.parent == self._home.path and path.name in CACHES:
                remove_tree(path)
            elif path.is_dir():
                with suppress(OSError):  # Someone has put a file there.
                    path.rmdir()
            elif path.exists() and not self._is_edited(path):
                path.unlink()

    def _is_edited(self, file: Path) -> bool:
        if file == self._home.team_file:
            return read_text(file) != template("solo")
        return file.parent == self._home.presets_folder and read_text(file) != read_text(PACKAGED_ROLES / file.name)


def _progress(tx: Transaction) -> tuple[int, list[str]]:
    """The version in force and the newest Ticket. A later one of either may rest on an edit."""
    return tx.teams.version(), [ticket.id for ticket in tx.tickets.recent(1)]
