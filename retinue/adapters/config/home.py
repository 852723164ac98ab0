"""The home: the folder that holds one installation's configuration."""

import logging
import os
import re
import shutil
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Self

from dotenv import set_key
from platformdirs import user_data_path

from retinue.adapters.config.agents import Agent, agent_names
from retinue.adapters.config.editing import with_channel
from retinue.adapters.config.files import read_text, replace_text
from retinue.adapters.config.presets import PACKAGED_ROLES, Preset, read_preset
from retinue.adapters.config.settings import Settings, read_settings
from retinue.adapters.config.variables import read_variables
from retinue.domain.config.section import VARIABLE, did_you_mean, quoted
from retinue.domain.config.team import preset_id
from retinue.domain.errors import Blocked, RetinueError

logger = logging.getLogger(__name__)

_settings = lru_cache(maxsize=8)(read_settings)
_variables = lru_cache(maxsize=8)(read_variables)


class Home:
    """The home's files. They are read on each use, so a key or preset that someone has just fixed applies at once."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser().absolute()
        self.team_file = self.path / "team.yml"
        self.settings_file = self.path / "retinue.yml"
        self.env_file = self.path / ".env"
        self.presets_folder = self.path / "presets"
        self.skills_folder = self.path / "skills"
        self._last_valid: Settings | None = None
        self._fault = ""

    @classmethod
    def locate(cls) -> Self:
        return cls(os.environ.get("RETINUE_HOME") or user_data_path("retinue", appauthor=False))

    def seed(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise RetinueError(
                f"Cannot create the home {self.path}: {error.strerror}. Set RETINUE_HOME to a folder you can write."
            ) from None
        for packaged in PACKAGED_ROLES.glob("*.yml"):
            if not os.path.lexists(copy := self.presets_folder / packaged.name):
                replace_text(copy, read_text(packaged))

    def write_team(self, text: str) -> None:
        replace_text(self.team_file, text)

    def set_team_aside(self) -> Path:
        """Copy team.yml to a name that no other file has, before it is overwritten."""
        names = (self.path / f"team.unapplied-{number}.yml" for number in count(1))
        kept = next(name for name in names if not os.path.lexists(name))
        try:
            shutil.copy(self.team_file, kept)
        except OSError as error:
            raise RetinueError(f"Cannot keep a copy of {self.team_file}: {error.strerror}. Move it away.") from None
        return kept

    def settings(self) -> Settings:
        """retinue.yml. If an edit breaks it, a process that is running goes on with what it last read."""
        try:
            self._last_valid, self._fault = _settings(_text_if_any(self.settings_file), str(self.settings_file)), ""
        except RetinueError as error:
            if self._last_valid is None:
                raise
            if self._fault != str(error):
                self._fault = str(error)
                logger.warning("The earlier settings stay in force, because %s", error)
        return self._last_valid

    def settings_fault(self) -> str:
        """What is wrong with retinue.yml, if anything."""
        self.settings()
        return self._fault

    def set_channel(self, name: str, options: Mapping[str, Any]) -> None:
        replace_text(self.settings_file, with_channel(_text_if_any(self.settings_file), name, options))

    def environment(self) -> dict[str, str]:
        """The process's variables over those of `.env`."""
        return dict(os.environ) | self.stored_variables()

    def stored_variables(self) -> dict[str, str]:
        """Those of `.env` that the process does not have. An empty one, as Compose passes for unset, hides nothing."""
        stored = _variables(_text_if_any(self.env_file), str(self.env_file))
        return {name: value for name, value in stored.items() if value and not os.environ.get(name)}

    def secret(self, name: str) -> str:
        if value := self.environment().get(name):
            return value
        raise Blocked(f"{name} is not set. Add the line {name}=… to {self.env_file}.")

    def set_secret(self, name: str, value: str) -> None:
        if not re.fullmatch(VARIABLE, name):
            raise RetinueError("A secret's name may hold only letters, digits and _, such as TELEGRAM_BOT_TOKEN.")
        # Rewriting it first makes the file private before the secret is in it.
        replace_text(self.env_file, _text_if_any(self.env_file))
        set_key(self.env_file.resolve(), name, value)

    def preset(self, id: str) -> Preset:
        """A preset by its file's name or an outside agent's, and with `@MODEL` on that model."""
        # Looked up among the files that exist, so an id is never joined to a path.
        files, (id, _, model) = self._preset_files(), id.partition("@")
        if file := files.get(preset_id(id)):
            return read_preset(file).on(model)
        if id in agent_names():
            return read_preset(files["coder"]).but(id=id, agent=Agent(name=id), skills=(), mcp={}).on(model)
        raise Blocked(
            f"There is no preset {quoted(id)}. {did_you_mean(id, files)}"
            f"Create {self.presets_folder}{os.sep}{id}.yml, or change the position's preset in team.yml."
        )

    def preset_ids(self) -> list[str]:
        return sorted({*self._preset_files(), *agent_names()})

    def _preset_files(self) -> dict[str, Path]:
        return _packaged_presets() | _presets_in(self.presets_folder)


def _presets_in(folder: Path) -> dict[str, Path]:
    return {file.stem: file for file in folder.glob("*.yml")}


@cache
def _packaged_presets() -> dict[str, Path]:
    return _presets_in(PACKAGED_ROLES)


def _text_if_any(path: Path) -> str:
    return read_text(path) if path.exists() else ""
