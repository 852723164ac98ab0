"""Holding a sandbox to its limits on memory, processes and disk.

An ordinary user cannot count on having cgroups, so this looks several times a second and kills what is over.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

MB = 2**20
POLL_SECONDS = 0.1
RESERVE_MB = 256
"""How much of the disk is kept free for Retinue's own database."""
QUIET_SECONDS = 300
"""How long files go unmeasured while the disk's free space holds.

Measuring lists every folder, which a snapshot would take for `prepare` having listed them.
"""
OURS = 2
"""Processes up to this number are bubblewrap and the runner."""


class Monitor:
    def __init__(
        self, proc: int, runner: socket.socket, folders: Sequence[str], memory_mb: int, processes: int, disk_mb: int
    ) -> None:
        """`proc` is the sandbox's own /proc, opened. `runner` is sent the reason when something is killed."""
        self._proc = proc
        self._runner = runner
        self._folders = folders
        self._memory_mb = memory_mb
        self._processes = processes
        self._disk_mb = disk_mb
        self._most_free = self._free_mb()
        self._used_mb: int | None = None
        self._measure_at = time.monotonic() + QUIET_SECONDS

    def watch(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with contextlib.suppress(OSError):
                self._enforce()

    def _enforce(self) -> None:
        running = self._running()
        if len(running) > self._processes:
            self._kill_all(f"it ran more than {self._processes} processes (limits.processes)")
        # Resident size counts shared pages once for each process, but is far cheaper to ask for.
        elif sum(self._mb(pid, "status", "VmRSS") for pid in running) > self._memory_mb:
            shares = {pid: self._mb(pid, "smaps_rollup", "Pss") or self._mb(pid, "status", "VmRSS") for pid in running}
            if sum(shares.values()) > self._memory_mb:
                self._report(f"it used more than {self._memory_mb} MB of memory (limits.memoryMb)")
                self._signal([max(shares, key=shares.__getitem__)], signal.SIGKILL)
        self._enforce_disk()

    def _enforce_disk(self) -> None:
        """Enforce the disk limit. Only growth is stopped, so that a command which deletes files can still run."""
        free, began = self._free_mb(), time.monotonic()
        self._most_free = max(self._most_free, free)
        if began < self._measure_at and self._most_free - free < min(self._disk_mb, free) / 8:
            return
        sizes = subprocess.run(["du", "-smc", "--", *self._folders], capture_output=True).stdout
        before, self._used_mb = self._used_mb, int(sizes.splitlines()[-1].split()[0])
        grew = self._most_free > free if before is None else self._used_mb > before
        pause = 1 if self._used_mb > self._disk_mb / 2 or free < 2 * RESERVE_MB else QUIET_SECONDS
        self._most_free, self._measure_at = free, began + max(pause, 20 * (time.monotonic() - began))
        if grew and self._used_mb > self._disk_mb:
            self._kill_all(f"its files took more than {self._disk_mb} MB (limits.diskMb)")
        elif grew and free < RESERVE_MB:
            self._kill_all(f"No space left on device: under {RESERVE_MB} MB of the disk is free")

    def _kill_all(self, reason: str) -> None:
        self._report(reason)
        # Stopped first, or they could fork as fast as they are killed.
        stopped = set[str]()
        while new := set(self._running()) - stopped:
            self._signal(new, signal.SIGSTOP)
            stopped |= new
        self._signal(stopped, signal.SIGKILL)

    def _report(self, reason: str) -> None:
        with contextlib.suppress(OSError):
            self._runner.send(f"\nRetinue stopped processes in the sandbox: {reason}.\n".encode(), socket.MSG_DONTWAIT)

    def _running(self) -> list[str]:
        return [name for name in os.listdir(self._proc) if name.isdigit() and int(name) > OURS]  # noqa: PTH208

    def _free_mb(self) -> float:
        disk = os.statvfs(self._folders[0])
        return disk.f_bavail * disk.f_frsize / MB

    def _mb(self, pid: str, file: str, field: str) -> float:
        with contextlib.suppress(OSError), open(f"{pid}/{file}", "rb", opener=partial(os.open, dir_fd=self._proc)) as f:
            if found := re.search(rf"^{field}:\s+(\d+)".encode(), f.read(), re.MULTILINE):
                return int(found[1]) / 1024
        return 0

    def _signal(self, pids: Iterable[str], number: signal.Signals) -> None:
        for pid in pids:
            with contextlib.suppress(OSError), self._opened(pid) as process:
                signal.pidfd_send_signal(process, number)

    @contextlib.contextmanager
    def _opened(self, pid: str) -> Iterator[int]:
        """Open a process's /proc folder, to signal it. Its id is valid only inside the sandbox."""
        descriptor = os.open(pid, os.O_DIRECTORY, dir_fd=self._proc)
        try:
            yield descriptor
        finally:
            os.close(descriptor)
