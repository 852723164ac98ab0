"""A preset's skills. They are read from the home, so listing them starts no sandbox."""

from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.workspaces import LocalWorkspaceBackend
from pydantic_ai_harness.skills import Skills

from retinue.adapters.config import Home, Preset
from retinue.domain.config.section import did_you_mean, quoted
from retinue.domain.errors import Blocked


async def skills(home: Home, preset: Preset) -> list[AbstractCapability[None]]:
    """Load the preset's skills. Raises `Blocked` for one that is missing or broken, which the harness would skip."""
    if not preset.skills:
        return []
    folder = home.skills_folder
    known = [file.parent.name for file in folder.glob("*/SKILL.md")]
    for name in preset.skills:
        if name not in known:
            raise Blocked(
                f"There is no skill {quoted(name)}. {did_you_mean(name, known)}"
                f"Create {folder / name / 'SKILL.md'}, or take it out of the preset {preset.id}."
            )
    library = Skills[None](folder, include=preset.skills, workspace=LocalWorkspaceBackend(folder), read_files=True)
    if skipped := (await library.load()).skipped:
        causes = (each.message.removeprefix(f"Skipping {each.path}: ") for each in skipped)
        raise Blocked("\n".join([f"Fix these skills of the preset {preset.id}:", *causes]))
    return [library]
