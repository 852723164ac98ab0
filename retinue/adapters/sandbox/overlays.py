"""Whether this machine lets an ordinary user mount an overlay. A container often does not."""

import asyncio
import logging
import tempfile
from pathlib import Path
from subprocess import DEVNULL

from retinue.adapters.git.trees import remove_tree
from retinue.adapters.programs import ensure_sandbox

logger = logging.getLogger(__name__)

# Replacing a folder needs extended attributes, which some file systems lack although the mount succeeds.
TRIAL = "cd /tmp && rmdir folder && mkdir folder"

_known: dict[tuple[Path, int], bool] = {}


async def overlays_work(folder: Path) -> bool:
    """Whether an overlay can keep its writes in this folder."""
    key = (await ensure_sandbox(logger.info)).bubblewrap, folder.stat().st_dev  # noqa: ASYNC240
    if key not in _known:
        scratch = Path(tempfile.mkdtemp(prefix=".overlay-", dir=folder))
        below, above, work = scratch / "below", scratch / "above", scratch / "work"
        try:
            for part in (below / "folder", above, work):
                part.mkdir(parents=True)
            mounts = ("--ro-bind", "/", "/", "--overlay-src", below, "--overlay", above, work, "/tmp")
            trial = await asyncio.create_subprocess_exec(
                key[0], "--unshare-user", *mounts, "/bin/sh", "-c", TRIAL, stdin=DEVNULL, stderr=DEVNULL
            )
            _known[key] = await trial.wait() == 0
        finally:
            remove_tree(scratch)
    return _known[key]
