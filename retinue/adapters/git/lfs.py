"""Git LFS, on the host: fetching a commit's large files, and pushing those that a Ticket has added.

Until it is delivered, new content travels in the Ticket's own history, as blobs named by their LFS ids in a commit
to one side. So bundles carry it to other machines, and since that history is never published, nobody else sees it.
"""

import hashlib
import logging
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from retinue.adapters.git.command import GitError, git, redact
from retinue.adapters.git.mirror import Mirror, PushRejected
from retinue.adapters.programs import ensure_git_lfs

logger = logging.getLogger(__name__)

POINTER = "^oid sha256:[0-9a-f]{64}$"


def stored_at(id: str) -> str:
    return f"lfs/objects/{id[:2]}/{id[2:4]}/{id}"


async def supply(mirror: Mirror, commit: str, base: str, folder: Path) -> list[str]:
    """Put the commit's large files within a sandbox's reach, its own in `folder`. Returns the paths still missing."""
    if not (await mirror.files(commit)).has_lfs:
        return []
    for id in await _unpack(mirror, commit, base):
        (folder / stored_at(id)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(mirror.path / stored_at(id), folder / stored_at(id))
    pointers = await _pointers(mirror, commit)

    def missing() -> list[str]:
        places = (mirror.source, folder)
        return [path for path, id in pointers.items() if not any((at / stored_at(id)).exists() for at in places)]

    if missing():
        with suppress(GitError):
            await _lfs(mirror, "fetch", "origin", commit)
        for path in missing():
            place = stored_at(pointers[path])
            (mirror.source / place).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, FileExistsError):
                (mirror.source / place).hardlink_to(mirror.path / place)
    for id in pointers.values():
        _note_use(mirror.source / stored_at(id))
    return missing()


async def push(mirror: Mirror, commit: str, base: str) -> None:
    """Send the content that `commit` adds. It must arrive before the branch that points to it."""
    if not (await mirror.files(commit)).has_lfs:
        return
    if new := set(await _unpack(mirror, commit, base)) & set((await _pointers(mirror, commit)).values()):
        try:
            await _lfs(mirror, "push", "--object-id", "origin", *sorted(new))
        except GitError as error:
            raise PushRejected(f"{redact(mirror.url)} did not accept the LFS files:\n{error}") from None


async def _pointers(mirror: Mirror, commit: str) -> dict[str, str]:
    found = await git(mirror.path, "grep", "-z", "-I", "-E", POINTER, commit, ok=(0, 1))
    return dict(re.findall(rf"(?s){commit}:([^\0]+)\0oid sha256:(\w+)\n", os.fsdecode(found)))


async def _unpack(mirror: Mirror, commit: str, base: str) -> list[str]:
    objects = os.fsdecode(await git(mirror.path, "rev-list", "--objects", commit, f"^{base}"))
    carried = re.findall(r"(?m)^(\w{40}) ([0-9a-f]{64})$", objects)
    for blob, id in carried:
        _note_use(file := mirror.path / stored_at(id))
        if not file.exists():
            content = await git(mirror.path, "cat-file", "-p", blob)
            if hashlib.sha256(content).hexdigest() == id:
                file.parent.mkdir(parents=True, exist_ok=True)
                (unfinished := file.with_suffix(f".{os.getpid()}")).write_bytes(content)
                unfinished.replace(file)
    return [id for _, id in carried if (mirror.path / stored_at(id)).exists()]


def _note_use(file: Path) -> None:
    """Renew a file's date, since `upkeep` goes by when it was last used."""
    with suppress(FileNotFoundError, PermissionError):
        os.utime(file)


async def _lfs(mirror: Mirror, *arguments: str) -> None:
    url = Path(mirror.url).as_uri() if mirror.is_local else mirror.url
    env = {
        "PATH": os.pathsep.join([str((await ensure_git_lfs(logger.info)).parent), *os.get_exec_path()]),
        # git-lfs reads objects itself, and does not follow a relative path to them.
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(mirror.source / "objects"),
    }
    try:
        await mirror.talk("-c", f"remote.origin.url={url}", "-c", "lfs.locksverify=false", "lfs", *arguments, env=env)
    finally:
        # On an error it writes down its environment, which holds a forge's token.
        shutil.rmtree(mirror.path / "lfs/logs", ignore_errors=True)
