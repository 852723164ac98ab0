"""The instructions that a repository keeps for agents."""

from posixpath import basename

from retinue.adapters.git import Mirror
from retinue.domain.text import prompts

NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules")
"""The instruction files, in order of preference. The others are usually copies of the first, or point to it."""
MAX_CHARACTERS = 32_000
MAX_POINTERS = 30


async def repository_instructions(mirror: Mirror, commit: str) -> str:
    """The text of the main instruction file, and the paths of the others."""
    paths = (await mirror.files(commit)).paths
    main = next((name for name in NAMES if name in paths), None)
    text = await mirror.read(commit, main, MAX_CHARACTERS + 1) if main else None
    others = sorted(
        (p for p in paths if p != main and (p in NAMES or basename(p) in NAMES[:2])), key=lambda p: (len(p), p)
    )
    return prompts.repository_instructions(main, text or "", MAX_CHARACTERS, others[:MAX_POINTERS])
