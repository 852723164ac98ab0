"""Which tasks can share one install. It is made at the oldest of them, so it holds nothing of any one's future."""

from collections.abc import Iterable, Sequence

from retinue.adapters.git import Mirror
from retinue.adapters.workspace.snapshot_builder import MAX_DRIFT
from retinue.domain.dependencies import dependencies, may_list_dependencies
from retinue.domain.trial import Task

MANIFEST_CHARACTERS = 10_000_000


async def shared(mirror: Mirror, tasks: Sequence[Task], prepare: str) -> tuple[Task, ...]:
    """The tasks, which come newest first, each with the oldest base in its past that has the same dependencies."""
    found: list[Task] = []
    for task in reversed(tasks):
        shares = found and await _can_share(mirror, found[-1], task, prepare)
        found.append(task.but(installed=found[-1].installed if shares else task.base))
    return tuple(reversed(found))


async def _can_share(mirror: Mirror, older: Task, task: Task, prepare: str) -> bool:
    changed = await mirror.changed(older.installed, task.base)
    return (
        len(changed) <= MAX_DRIFT
        and await mirror.descends(task.base, older.installed)
        and not await moves_a_submodule(mirror, older.installed, task.base)
        and not await changed_dependencies(mirror, older.installed, task.base, prepare, changed)
    )


async def moves_a_submodule(mirror: Mirror, old: str, new: str) -> bool:
    return (await mirror.files(old)).submodules != (await mirror.files(new)).submodules


async def changed_dependencies(mirror: Mirror, old: str, new: str, prepare: str, among: Iterable[str]) -> list[str]:
    """The files that ask for other packages in the one commit than in the other."""

    async def wanted(commit: str, path: str) -> object:
        return dependencies(path, await mirror.read(commit, path, MANIFEST_CHARACTERS))

    manifests = (path for path in among if may_list_dependencies(path, prepare))
    return [path for path in manifests if await wanted(old, path) != await wanted(new, path)]
