"""A preset's skills. They are read from the home, so listing them starts no sandbox."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.workspaces import LocalWorkspaceBackend
from pydantic_ai_harness.skills import Skills

from retinue.adapters.config import Home, Preset
from retinue.adapters.programs import cache_folder
from retinue.domain.config.section import did_you_mean, quoted
from retinue.domain.errors import Blocked

_NAME = re.compile(r"\A\s*---\s*\n(?:(?!---).*\n)*?name:[ \t]*[\"']?([\w-]{1,64})[\"']?[ \t]*(?:#.*)?$", re.MULTILINE)


async def skills(home: Home, preset: Preset) -> list[AbstractCapability[None]]:
    """Load the preset's skills. Raises `Blocked` for one that is missing or broken, which the harness would skip."""
    if not preset.skills:
        return []
    names = {file.parent: _own_name(file) for file in sorted(home.skills_folder.glob("*/SKILL.md"))}
    folders = {names[folder]: folder for folder in (_folder(home, preset, wanted, names) for wanted in preset.skills)}
    links = _linked(folders)
    library = Skills[None](links, workspace=LocalWorkspaceBackend(links), read_files=True)
    if skipped := (await library.load()).skipped:
        causes = [
            each.message.removeprefix(f"Skipping {each.path}: ").replace(str(link), str(folders[link.name]))
            for each in skipped
            for link in [Path(each.path).parent]
        ]
        raise Blocked("\n".join([f"Fix these skills of the preset {preset.id}:", *causes]))
    return [library]


def _own_name(file: Path) -> str:
    found = _NAME.search(file.read_text("utf-8-sig", errors="replace"))
    return found[1] if found else file.parent.name


def _folder(home: Home, preset: Preset, wanted: str, names: dict[Path, str]) -> Path:
    """The folder that is called `wanted`, or else the only one whose skill is."""
    match [each for each in names if each.name == wanted] or [each for each in names if names[each] == wanted]:
        case [folder]:
            return folder
        case []:
            raise Blocked(
                f"There is no skill {quoted(wanted)}. {did_you_mean(wanted, list(names.values()))}"
                f"Create {home.skills_folder / wanted / 'SKILL.md'}, or take it out of the preset {preset.id}."
            )
        case several:
            listed = ", ".join(each.name for each in several)
            raise Blocked(f"The skill {quoted(wanted)} is in {listed}. Name one of these in the preset {preset.id}.")


def _linked(folders: dict[str, Path]) -> Path:
    """A folder of links to these skills, each under its own name.

    The harness takes a skill only from a folder of that name, and published ones come as `NAME-1.0.0`.
    """
    links = cache_folder() / "skills" / hashlib.sha256(repr(sorted(folders.items())).encode()).hexdigest()[:16]
    links.mkdir(parents=True, exist_ok=True)
    for name, folder in folders.items():
        with suppress(FileExistsError):
            (links / name).symlink_to(folder.absolute())
    return links
