"""The list of a commit's files, which several steps of one Ticket ask for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from retinue.adapters.git.command import git

REMEMBERED = 8


@dataclass(frozen=True)
class Files:
    paths: frozenset[str]
    submodules: Mapping[str, str]
    """Each submodule's commit, by its path."""
    has_lfs: bool


_recent: dict[str, Files] = {}


async def list_files(repository: Path, commit: str) -> Files:
    if found := _recent.get(commit):
        return found
    listing = os.fsdecode(await git(repository, "ls-tree", "-r", "-z", commit))
    entries = {path: facts for facts, _, path in (line.partition("\t") for line in listing.split("\0") if line)}
    attributes = "".join(f"{facts[-40:]}\n" for path, facts in entries.items() if path.endswith(".gitattributes"))
    found = _recent[commit] = Files(
        paths=frozenset(entries),
        submodules={path: facts[-40:] for path, facts in entries.items() if facts.startswith("160000")},
        has_lfs=bool(attributes)
        and b"filter=lfs" in await git(repository, "cat-file", "--batch", stdin=attributes.encode()),
    )
    while len(_recent) > REMEMBERED:
        del _recent[next(iter(_recent))]
    return found
