"""Combining two people's edits of one text."""

from pathlib import Path
from tempfile import TemporaryDirectory

from retinue.adapters.git.command import git
from retinue.adapters.threads import to_its_end

CONFLICT = "<<<<<<< "
# git exits with the number of conflicts, up to this.
MAX_CONFLICTS = 127


async def merged(base: str, mine: str, theirs: str, labels: tuple[str, str]) -> str:
    """Both edits of `base`. Where they clash, both are there between git's markers, under these labels."""
    with TemporaryDirectory() as folder:
        for name, text in ("mine", mine), ("base", base), ("theirs", theirs):
            # Without a last newline, the last line would count as changed by whoever adds one.
            ended = text if text.endswith("\n") else f"{text}\n"
            await to_its_end(Path(folder, name).write_bytes, ended.encode())
        named = "-L", labels[0], "-L", "base", "-L", labels[1]
        result = await git(
            Path(folder), "merge-file", "-p", *named, "mine", "base", "theirs", ok=range(MAX_CONFLICTS + 1)
        )
    return result.decode()
