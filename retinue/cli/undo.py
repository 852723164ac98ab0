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
        self._before_edit: int | None = None
        presets = [home.presets_folder / packaged.name for packaged in PACKAGED_ROLES.glob("*.yml")]
        ours = [*(home.path / name for name in (*FILES, *CACHES)), *presets, home.presets_folder]
        # Each path comes before its folder.
        self._absent = [path for path in (*ours, home.path, *home.path.parents) if not os.path.lexists(path)]

    @property
    def possible(self) -> bool:
        """False once a channel is saved. Its app exists by then, and platforms show a secret only once."""
        return self._home.settings().channels == self._channels

    def expect_edit(self) -> None:
        """Note that the next version of team.yml will be this command's."""

        def adopt(tx: Transaction) -> int:
            versions.adopt_own_file(tx)
            return tx.teams.version()

        self._before_edit = run(lambda runtime: runtime.write(adopt), self._home)

    def perform(self) -> None:
        if not self.possible or not self._home.path.exists():
            return
        with suppress(RetinueError, OSError):  # The failure that led here is the one to report.
            if run(lambda runtime: runtime.write(self._take_back), self._home):
                self._remove_new_paths()

    def _take_back(self, tx: Transaction) -> bool:
        """Undo the edit of team.yml, and return whether the new paths hold nobody else's work."""
        version = tx.teams.version()
        ours = self._before_edit is not None and version == self._before_edit + 1
        if ours and not versions.unapplied(tx):
            versions.apply(tx, tx.teams.text(version - 1), undoes_to=tx.teams.undoes_to(version - 1))
        is_new = self._home.path / "retinue.db" in self._absent
        return not tx.tickets.has_any() and not (is_new and version > 1 + ours)

    def _remove_new_paths(self) -> None:
        if server_file.running(self._home):
            return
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
