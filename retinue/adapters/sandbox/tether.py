"""Run a program that cannot outlive this process, even after `kill -9`.

A small watcher stands between us and the program and holds one end of a pipe. However we end, the kernel closes
our end, and the watcher kills the program with all that it started.
"""

import asyncio
import fcntl
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
"""The command that runs a standard-library script, with nothing from the environment or a virtualenv."""

LOCK_SECONDS = 10


class StillRunning(Exception):
    """Another tethered program holds the lock."""


@dataclass
class Tether:
    process: asyncio.subprocess.Process
    """The watcher. It shares the program's standard streams, and exits when all its processes are gone."""
    _lifeline: IO[bytes]

    @classmethod
    async def start(
        cls, command: Sequence[str | Path], *, lock: Path, evict: bool, env: Mapping[str, str], **streams: Any
    ) -> Self:
        """Start `command` once the last holder of `lock` has gone; with `evict`, make it go.

        It runs in a throwaway folder, which is also its TMPDIR, and in a session that Ctrl-C does not reach.
        """
        with lock.open("ab", buffering=0) as claim:
            await acquire(claim, evict)
            # Not under our own TMPDIR: programs keep unix sockets here, whose paths end at about 100 bytes.
            scratch = tempfile.mkdtemp(prefix="retinue-", dir="/tmp")
            theirs, ours = os.pipe()
            lifeline = os.fdopen(ours, "wb")
            watcher = [*PYTHON, str(Path(__file__).with_name("watcher.py")), str(theirs), str(claim.fileno()), scratch]
            try:
                process = await asyncio.create_subprocess_exec(
                    *watcher, *command, env=env, pass_fds=(theirs, claim.fileno()), start_new_session=True, **streams
                )
            except BaseException:
                lifeline.close()
                shutil.rmtree(scratch, ignore_errors=True)
                raise
            finally:
                os.close(theirs)
        return cls(process, lifeline)

    def cut(self) -> None:
        self._lifeline.close()

    async def stop(self) -> None:
        self.cut()
        await self.process.wait()


async def acquire(claim: IO[bytes], evict: bool) -> None:
    # A bare flock, because the watcher inherits it and must keep it after we have closed our copy, or died.
    for _ in range(LOCK_SECONDS * 20):
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if evict:
                claim.write(b"!")
            await asyncio.sleep(0.05)
        else:
            claim.truncate(0)
            return
    raise StillRunning
