"""Finding the snapshot that a project needs, or making it."""

import asyncio
import os
import re
import stat
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

from filelock import AsyncFileLock

from retinue.adapters.folder_lock import locked
from retinue.adapters.git.trees import remove_tree
from retinue.adapters.sandbox.client import Sandbox
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.secrets import spellings
from retinue.adapters.threads import to_its_end
from retinue.adapters.workspace import snapshots
from retinue.adapters.workspace.checkout import Checkout
from retinue.adapters.workspace.commands import SetupFailed, is_current, prepare
from retinue.adapters.workspace.project import Project
from retinue.adapters.workspace.snapshots import Snapshot
from retinue.domain.checks import TIMED_OUT, shown
from retinue.domain.errors import Blocked, DiskFull
from retinue.domain.preparation import Preparation

MAX_DRIFT = 1000
"""How many files may differ from a snapshot before a new one is cheaper. Each view writes out those files."""
REMEMBERED_FAILURES = 100

_failed: dict[str, SetupFailed] = {}


async def find(project: Project, held: ExitStack) -> Snapshot | None:
    """A snapshot that is up to date for the trusted commit, if there is one. It is kept until `held` closes."""
    project = await project.for_snapshot()
    trusted = project.at(project.trusted)
    for snapshot in snapshots.recent(project):
        if (
            await _is_near(snapshot, project)
            and await is_current(snapshot.preparation, trusted)
            and snapshot.hold(held)
        ):
            return snapshot
    return None


async def for_reading(project: Project, policy: Policy, held: ExitStack) -> Snapshot:
    """A snapshot to read from. One prepared for an earlier commit will do, and making one runs no `prepare`."""
    project = await project.for_snapshot()
    for snapshot in snapshots.recent(project):
        if await _is_near(snapshot, project) and snapshot.hold(held):
            return snapshot
    return await obtain(project.unprepared(), policy, held)


async def obtain(project: Project, policy: Policy, held: ExitStack) -> Snapshot:
    """Find or make a prepared snapshot.

    Raises `SetupFailed` if `prepare` fails on the trusted commit, or already has for this round of work.
    """
    project = await project.for_snapshot()
    if found := await find(project, held):
        return found
    if failure := _failed.get(key := _attempt(project, policy)):
        raise failure
    try:
        return await _make(project, policy, held)
    except SetupFailed as failure:
        if len(_failed) >= REMEMBERED_FAILURES:
            _failed.clear()
        if project.round:
            _failed[key] = failure
        raise


def forget_failure(project: Project, policy: Policy) -> None:
    """Let `prepare` be tried again, because a person is about to be asked to fix it."""
    _failed.pop(_attempt(project, policy), None)


def _attempt(project: Project, policy: Policy) -> str:
    return f"{project.round} {snapshots.name_prefix(project)} {project.trusted} {policy.domains} {project.repository}"


async def _make(project: Project, policy: Policy, held: ExitStack) -> Snapshot:
    project.snapshots.mkdir(parents=True, exist_ok=True)
    # Whoever comes second waits, and then finds the first one's.
    async with AsyncFileLock(f"{snapshots.name_prefix(project)}.lock"):
        if found := await find(project, held):
            return found
        with ExitStack() as seeding:
            seed = await _seed(project, seeding)
            try:
                return await build(project, policy, held, seed if seed and await seed.is_sound() else None)
            except SetupFailed as failure:
                if seed is None or failure.result.exit_code == TIMED_OUT:
                    raise
        # What the last run left may have been in the way.
        return await build(project, policy, held, None)


async def _seed(project: Project, held: ExitStack) -> Snapshot | None:
    """The latest snapshot, for its caches. One of a later commit than a Trial's would hold what must not be seen."""
    for snapshot in snapshots.recent(project):
        if await project.mirror.shows(snapshot.commit) and snapshot.hold(held):
            return snapshot
    return None


async def build(project: Project, policy: Policy, held: ExitStack, seed: Snapshot | None) -> Snapshot:
    folder, project = (
        snapshots.new_folder(project),
        replace(project, head=project.trusted, lineage=None, branch="retinue/prepare"),
    )
    try:
        folder.mkdir(parents=True)
        held.enter_context(locked(folder, shared=True))
        if seed:
            await copy_tree(seed.files, folder / "box")
        inside = project.confine(replace(policy, folder=folder, readable={}, offline=False))
        preparation = await _fill(project, inside, seed)
        await asyncio.to_thread(remove_tree, inside.tmp)
        # Without this, a power cut could leave a record of files that never reached the disk.
        await _call("sync", "--file-system", folder)
        born = seed.born if seed else time.time()
        snapshot = await to_its_end(Snapshot.seal, folder, project.head, preparation, born)
    except BaseException as error:
        await asyncio.to_thread(remove_tree, folder)
        if isinstance(error, DiskFull):
            await asyncio.to_thread(snapshots.evict, project.snapshots, 0)
        raise
    await asyncio.to_thread(snapshots.evict, project.snapshots, project.snapshots_gb)
    return snapshot


async def copy_tree(source: Path, target: Path) -> None:
    """Copy a folder. It uses no hard links, through which one copy could change the other."""
    await _call("cp", "--archive", "--reflink=auto", "--no-target-directory", source, target)


async def _fill(project: Project, policy: Policy, seed: Snapshot | None) -> Preparation:
    preparation = seed.preparation if seed else Preparation(command=project.repository.prepare, read=())
    (policy.folder / "history/objects").mkdir(parents=True)
    sandbox = await Sandbox.start(policy)
    try:
        checkout = Checkout(sandbox, policy.folder / "history")
        checkout.exclude(preparation.installed, ())
        if seed:
            await checkout.script("refresh")
        await checkout.move(project)
        # git reads a file again for as long as its index dates from the second in which the file was written.
        await asyncio.sleep(1.02 - time.time() % 1 if project.repository.prepare else 0)
        await checkout.script("refresh")
        await checkout.adopt(project)
        if command := project.repository.prepare:
            began = time.monotonic()
            await project.progress("preparing", shown(command))
            preparation, result = await prepare(
                checkout, project, preparation, project.secrets, on_host=policy.box / "work"
            )
            if not result.passed:
                await project.progress("prepare failed", result.output)
                raise SetupFailed("prepare", result)
            await project.progress("prepared", f"{project.head[:10]}, in {time.monotonic() - began:.0f} s")
        await sandbox.run(["git", "pack-refs", "--all"])
    finally:
        await sandbox.close()
    await _blank_secrets(project, policy.box, sandbox.programs.ripgrep)
    return preparation


async def _blank_secrets(project: Project, box: Path, ripgrep: Path) -> None:
    """Overwrite the secrets that tools copied into their settings, logs and caches.

    Each keeps its length, so no file's format breaks.
    """
    found = [os.fsencode(each) for secret in project.secrets.values() for each in spellings(secret)]
    if not found:
        return
    search = ("--no-config", "--files-with-matches", "--null", "-uuu", "--text", "--encoding=none", "-F", "-f", "-")
    lines = b"\n".join(each for each in found if b"\n" not in each)
    pattern = re.compile(b"|".join(map(re.escape, sorted(found, key=len, reverse=True))))

    def overwrite(file: Path) -> None:
        was = file.stat()
        file.chmod(was.st_mode | stat.S_IWUSR)
        file.write_bytes(pattern.sub(lambda secret: b"x" * len(secret[0]), file.read_bytes()))
        file.chmod(was.st_mode)
        os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))

    for name in filter(None, (await _call(ripgrep, *search, box, stdin=lines, ok=(0, 1))).split(b"\0")):
        await to_its_end(overwrite, Path(os.fsdecode(name)))


async def _is_near(snapshot: Snapshot, project: Project) -> bool:
    if snapshot.commit == project.trusted:
        return True
    mirror = project.mirror
    return (
        await mirror.shows(snapshot.commit) and len(await mirror.changes(snapshot.commit, project.trusted)) <= MAX_DRIFT
    )


async def _call(*command: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
    environment = {**os.environ, "LC_ALL": "C"}
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment)
    try:
        output, errors = await process.communicate(stdin)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode not in ok:
        said = errors.decode(errors="replace").partition("\n")[0]
        raise DiskFull(said) if "No space left" in said else Blocked(f"A snapshot could not be made or copied: {said}")
    return output
