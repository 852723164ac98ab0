"""The process behind a `Tether`. It runs as a script, on the standard library alone.

Usage: watcher.py LIFELINE_FD LOCK_FD SCRATCH_FOLDER COMMAND...
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys

PR_SET_CHILD_SUBREAPER = 36


def wanted(lifeline: int, lock: int) -> bool:
    """Whether the program should keep running.

    False once the owner has died or let go, or a successor has asked for the lock by writing to it.
    """
    poll = select.poll()
    poll.register(lifeline, select.POLLIN)
    return not poll.poll(100) and os.fstat(lock).st_size == 0


def watch(lifeline: int, lock: int, scratch: str, command: list[str]) -> None:
    if sys.platform == "linux":
        # Adopt orphans, so as to wait for them. A sandbox's first process ends only after all its others.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(command, cwd=scratch, env={**os.environ, "TMPDIR": scratch}, process_group=0)
        while child.poll() is None and wanted(lifeline, lock):
            pass
        # There is no polite stop: both programs must survive a crash anyway, and one way out is easier to trust.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
    finally:
        # Not `shutil.rmtree`, which fails on a very deep tree.
        remove = 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
        subprocess.run(["/bin/sh", "-c", remove, scratch], stderr=subprocess.DEVNULL, check=False)


if __name__ == "__main__":
    watch(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4:])
