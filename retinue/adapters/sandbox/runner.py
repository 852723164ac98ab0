"""Serves commands and file operations inside the sandbox. It runs as a script, on the standard library alone.

Requests and replies are lines of JSON on the standard streams, matched by `id`. One runner lasts as long as its
sandbox, so that a server which one command starts is still there for the next.
A stream is a request that exchanges `data` both ways before its reply: a long-running program, or a connection.
"""

import base64
import contextlib
import errno
import itertools
import json
import os
import queue
import resource
import selectors
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

FILE_LIMIT = 64 * 2**20
OUTPUT_LIMIT = 8 * 2**20
JOB_OUTPUT = 16_000
REPORT_SECONDS = 0.5
PIPE_CAPACITY = 2**20
MARK = "RETINUE_STREAM"
PROXY_PORT = 3128
THREADS_PER_PROCESS = 8

_replying = threading.Lock()


def reply(request: int, **fields: Any) -> None:
    line = json.dumps({"id": request, **fields}, default=lambda data: base64.b64encode(data).decode())
    with _replying:
        print(line, flush=True)


def fail(request: int, error: Exception) -> None:
    if isinstance(error, OSError) and error.errno:
        reply(request, errno=error.errno, error=error.strerror, path=error.filename and str(error.filename))
    else:
        reply(request, error=str(error))


class Output(bytearray):
    """A stream's first and last bytes."""

    clipped = False

    def add(self, data: bytes) -> None:
        self.extend(data)
        if len(self) > OUTPUT_LIMIT:
            self.clipped = True
            del self[OUTPUT_LIMIT // 4 : -OUTPUT_LIMIT // 4]


def kill_reasons() -> str:
    """The gateway's reasons for the processes that it has killed since the last command ended."""
    try:
        return os.read(int(sys.argv[3]), 2000).decode(errors="replace")
    except BlockingIOError:
        return ""


class Commands:
    def __init__(self, work: Path) -> None:
        self.work = work
        self.groups: dict[int, int] = {}

    def run(
        self, request: int, argv: list[str], env: dict[str, str], interleave: bool, input: str | None, watched: bool
    ) -> None:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT if interleave else subprocess.PIPE}
        try:
            with os.fdopen(os.memfd_create("input"), "w+b", buffering=0) as stdin:
                stdin.write(base64.b64decode(input or ""))
                stdin.seek(0)
                process = self._start(request, argv, env, stdin=stdin if input else subprocess.DEVNULL, **streams)
        except (FileNotFoundError, PermissionError) as error:
            code = 127 if isinstance(error, FileNotFoundError) else 126  # As a shell would.
            reply(request, result={"exit_code": code, "output": b"", "stderr": f"{argv[0]}: {error.strerror}\n"})
        else:
            in_background(self._collect, request, process, watched)

    def job(self, request: int, command: str, seconds: float, service: bool) -> None:
        """Run a shell command with its output in a file, and leave it running if it takes longer than `seconds`."""
        log = Path(f"/tmp/.jobs/{request}.log")
        log.parent.mkdir(exist_ok=True)
        with log.open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = self._start(request, ["/bin/bash", "-c", command], {}, **streams)
        in_background(self._follow, request, process, log, seconds, service)

    def _start(self, request: int, argv: list[str], env: dict[str, str], **streams: Any) -> "subprocess.Popen[bytes]":
        self.work.mkdir(parents=True, exist_ok=True)  # An earlier command may have removed it.
        env = {**os.environ, "PWD": str(self.work), **env}
        process = subprocess.Popen(argv, cwd=self.work, env=env, start_new_session=True, **streams)
        self.groups[request] = process.pid
        return process

    def _follow(
        self, request: int, process: "subprocess.Popen[bytes]", log: Path, seconds: float, service: bool
    ) -> None:
        exit = in_background(process.wait)
        if service:
            _wait_until_serving(process, seconds)
        else:
            _report_until(exit, time.monotonic() + seconds, request, log)
        code = process.returncode
        size, tail = _end_of(log)
        text = tail + kill_reasons()
        result = {"pid": process.pid, "log": str(log), "output": text, "left_out": max(0, size - JOB_OUTPUT)}
        reply(request, result={**result, "exit_code": None if code is None else _as_shell(code)})
        if code is None:
            exit.join()
            with contextlib.suppress(OSError), log.open("a") as end:
                end.write(f"\n[exit code {_as_shell(process.returncode)}]\n")

    def kill(self, request: int) -> None:
        with contextlib.suppress(KeyError, OSError):
            os.killpg(self.groups[request], signal.SIGKILL)

    def _collect(self, request: int, process: "subprocess.Popen[bytes]", watched: bool) -> None:
        """Reply when the command exits, and drain its pipes for as long as its background jobs keep them open."""
        stdout, stderr = Output(), Output()
        exited, exiting = os.pipe()
        in_background(_close_after, process, exiting)
        with selectors.DefaultSelector() as selector:
            selector.register(exited, selectors.EVENT_READ)
            for pipe, output in ((process.stdout, stdout), (process.stderr, stderr)):
                if pipe:
                    selector.register(os.dup(pipe.fileno()), selectors.EVENT_READ, output)
                    pipe.close()
            due, sent = time.monotonic() + REPORT_SECONDS, 0
            while process.returncode is None:
                _read(selector, REPORT_SECONDS if watched else None)
                if watched and time.monotonic() >= due and len(stdout) != sent:
                    reply(request, so_far=stdout[-JOB_OUTPUT:].decode(errors="replace"))
                    due, sent = time.monotonic() + REPORT_SECONDS, len(stdout)
            _read(selector, 0)  # What it wrote last is in the pipes by now, and one read empties a pipe.
            result = {
                "exit_code": _as_shell(process.returncode),
                "output": stdout,
                "stderr": stderr.decode(errors="replace") + (kill_reasons() if process.returncode else ""),
                "clipped": stdout.clipped or stderr.clipped,
            }
            reply(request, result=result)
            while selector.get_map():
                _read(selector, None)


class Streams:
    def __init__(self, work: Path) -> None:
        self.work = work
        self._unsent: dict[int, queue.SimpleQueue[bytes]] = {}
        self._connections = itertools.count(-1, -1)  # The host numbers its requests upward.

    def spawn(self, request: int, argv: list[str], env: dict[str, str]) -> None:
        env = {**os.environ, "PWD": str(self.work), **env, MARK: str(request)}
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            argv, cwd=self.work, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self._unsent[request] = unsent = queue.SimpleQueue[bytes]()
        in_background(self._supervise, request, process, unsent)

    def listen(self, request: int) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        reply(request, result=listener.getsockname()[1])
        in_background(self._accept, listener)

    def write(self, request: int, data: str) -> None:
        """Queue data for a stream. Empty data ends the stream."""
        if unsent := self._unsent.get(request):
            unsent.put(base64.b64decode(data))
        if not data and request >= 0:
            _kill_marked(request)

    def _supervise(self, request: int, process: Any, unsent: "queue.SimpleQueue[bytes]") -> None:
        stderr = bytearray()

        def keep_last(data: bytes) -> None:
            stderr[:] = (stderr + data)[-4000:]

        def send(data: bytes) -> None:
            process.stdin.write(data)
            process.stdin.flush()

        in_background(_pump, unsent.get, send)
        readers = [
            in_background(_pump, process.stdout.read1, lambda data: reply(request, data=data)),
            in_background(_pump, process.stderr.read1, keep_last),
        ]
        code = process.wait()
        _kill_marked(request)
        for reader in readers:
            reader.join(2)
        self._unsent.pop(request).put(b"")
        errors = stderr.decode(errors="replace") + kill_reasons()
        reply(request, result={"exit_code": _as_shell(code), "output": b"", "stderr": errors})

    def _accept(self, listener: socket.socket) -> None:
        while True:
            in_background(self._relay, listener.accept()[0], next(self._connections))

    def _relay(self, connection: socket.socket, request: int) -> None:
        def send() -> None:
            _pump(unsent.get, connection.sendall)
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

        with connection:
            self._unsent[request] = unsent = queue.SimpleQueue[bytes]()
            reply(request, accepted=connection.getsockname()[1])
            sender = in_background(send)
            _pump(lambda: connection.recv(2**16), lambda data: reply(request, data=data))
            reply(request, data=b"")
            self._unsent.pop(request).put(b"")
            sender.join()


def _report_until(exit: threading.Thread, deadline: float, request: int, log: Path) -> None:
    """Wait for a job, and send the end of its log whenever that has grown. A quick job sends nothing."""
    sent = 0
    while True:
        exit.join(max(0, min(REPORT_SECONDS, deadline - time.monotonic())))
        if not exit.is_alive() or time.monotonic() >= deadline:
            return
        size, tail = _end_of(log)
        if size != sent:
            reply(request, so_far=tail)
            sent = size


def _end_of(log: Path) -> tuple[int, str]:
    """A log's size, and its last bytes as text."""
    try:
        with open(log, "rb", opener=_regular) as output:
            output.seek(max(0, (size := output.seek(0, os.SEEK_END)) - JOB_OUTPUT))
            return size, output.read(JOB_OUTPUT).decode(errors="replace")
    except OSError:
        return 0, ""


def _pump(read: Callable[[], bytes], write: Callable[[bytes], object]) -> None:
    with contextlib.suppress(OSError):
        while data := read():
            write(data)


def _kill_marked(request: int) -> None:
    """Kill a stream's processes.

    They are found by their environment, since agents give each command a process group of its own.
    """
    for process in Path("/proc").iterdir():
        with contextlib.suppress(OSError, ValueError):
            if f"{MARK}={request}".encode() in (process / "environ").read_bytes().split(b"\0"):
                os.killpg(os.getpgid(int(process.name)), signal.SIGKILL)


def _as_shell(code: int) -> int:
    return code if code >= 0 else 128 - code


def _wait_until_serving(process: "subprocess.Popen[bytes]", seconds: float) -> None:
    """Wait until the command and all that it started have ended, daemons aside, or one of them listens on a port."""
    deadline = time.monotonic() + seconds
    while not process.returncode and time.monotonic() < deadline:
        members, sockets = 0, set()
        for each in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.getpgid(int(each.name)) == process.pid:
                    members += 1
                    sockets |= {str(descriptor.readlink()) for descriptor in (each / "fd").iterdir()}
        rows = [row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()]
        if any(row[3] == "0A" and f"socket:[{row[9]}]" in sockets for row in rows):
            # The command may have more to do once its server is up, such as creating a database.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)
            return
        if not members and process.returncode is not None:
            return
        time.sleep(0.03)


def _close_after(process: "subprocess.Popen[bytes]", descriptor: int) -> None:
    process.wait()
    os.close(descriptor)


def _read(selector: selectors.BaseSelector, timeout: float | None) -> None:
    for key, _ in selector.select(timeout):
        if data := os.read(key.fd, PIPE_CAPACITY):
            key.data.add(data)
        else:
            selector.unregister(key.fd)
            os.close(key.fd)


def _regular(path: str, flags: int) -> int:
    """Open a file without waiting on a FIFO or reading a device for ever."""
    descriptor = os.open(path, flags | os.O_NONBLOCK, 0o666)
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", path)
    return descriptor


def read_bytes(path: Path) -> bytes:
    with open(path, "rb", opener=_regular) as file:
        if os.fstat(file.fileno()).st_size > FILE_LIMIT:
            raise OSError(errno.EFBIG, f"Larger than {FILE_LIMIT >> 20} MiB, so read a part with a command", path)
        return file.read(FILE_LIMIT)


def read_own(path: Path, limit: int) -> tuple[str, bytes]:
    """A file's real path and its bytes, if it lies in the working directory or in the sandbox's own /tmp.

    The open file is what is checked, so a link that is changed meanwhile cannot lead elsewhere.
    """
    with open(path, "rb", opener=_regular) as file:
        real, before = Path(f"/proc/self/fd/{file.fileno()}").readlink(), os.fstat(file.fileno())
        # A toolchain of the host's may show under /tmp.
        borrowed = os.fstatvfs(file.fileno()).f_flag & os.ST_RDONLY
        if borrowed or not (real.is_relative_to(sys.argv[1]) or real.is_relative_to("/tmp")):
            raise ValueError(f"It is outside your workspace, which is {sys.argv[1]} and /tmp")
        if before.st_size > limit:
            raise ValueError(f"It is over {limit >> 20} MB. Compress it, or send a part")
        data, after = file.read(limit), os.fstat(file.fileno())
    if (len(data), before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise ValueError("It changed while it was read. Wait for the command that writes it")
    return str(real), data


def files_since(top: Path, since: float, skipped: list[str], limit: int) -> list[str]:
    """The files under a folder that were written after a time, except links and what is hidden, cloned or installed."""
    found = []
    for folder, folders, names in os.walk(top):
        borrowed = Path(folder) != top and (".git" in folders or "pyvenv.cfg" in names)
        kept = {name for name in folders + names if not (borrowed or any(fnmatch(name, s) for s in (".*", *skipped)))}
        folders[:] = sorted(kept.intersection(folders))
        for path in (Path(folder, name) for name in sorted(kept.intersection(names))):
            with contextlib.suppress(OSError):
                if stat.S_ISREG((status := path.lstat()).st_mode) and status.st_size and status.st_mtime >= since:
                    found.append(str(path.relative_to(top)))
        if len(found) >= limit:
            break
    return found[:limit]


def write_bytes(path: Path, data: str) -> None:
    with contextlib.suppress(FileExistsError):  # If the parent is a file, opening reports that better.
        path.parent.mkdir(parents=True)
    with open(path, "wb", opener=_regular) as file:
        file.write(base64.b64decode(data))


def entry(path: Path) -> dict[str, Any]:
    status = path.stat()
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return {"name": path.name, "path": str(path), "is_dir": stat.S_ISDIR(status.st_mode), "size": size}


def list_dir(path: Path) -> list[dict[str, Any]]:
    entries = []
    for child in sorted(path.iterdir()):
        try:
            entries.append(entry(child))
        except OSError:  # A link that dangles or loops.
            entries.append({"name": child.name, "path": str(child), "is_dir": False, "size": None})
    return entries


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink()
    elif Path(sys.argv[1]).is_relative_to(path.resolve()):
        raise ValueError(f"{path} is or holds the working directory, and cannot be removed.")
    else:
        shutil.rmtree(path)


def stamps(folder: Path, names: list[str]) -> list[list[int] | None]:
    """Each file's size and modification time, which tell whether it has been written since."""

    def stamp(name: str) -> list[int] | None:
        try:
            status = (folder / name).lstat()
        except OSError:
            return None
        return [status.st_size, status.st_mtime_ns]

    return [stamp(name) for name in names]


FILE_OPERATIONS: dict[str, Callable[..., Any]] = {
    "read_bytes": read_bytes,
    "read_own": read_own,
    "files_since": files_since,
    "write_bytes": write_bytes,
    "stat": entry,
    "stamps": stamps,
    "list_dir": list_dir,
    "make_dir": lambda path: path.mkdir(parents=True, exist_ok=True),
    "remove": remove,
    "exists": os.path.exists,
    "realpath": os.path.realpath,
}


def on_file(request: int, operation: str, path: str, **arguments: Any) -> None:
    try:
        reply(request, result=FILE_OPERATIONS[operation](Path(sys.argv[1], path), **arguments))
    except Exception as error:
        fail(request, error)


def in_background(function: Callable[..., object], *arguments: Any, **keywords: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, kwargs=keywords, daemon=True)
    thread.start()
    return thread


def set_up(processes: int, file_bytes: int, user_packages: list[str]) -> None:
    """Hand the gateway what it needs, and set what every command inherits."""
    gateway = socket.socket(fileno=int(sys.argv[3]))
    with socket.create_server(("127.0.0.1", PROXY_PORT), backlog=1024) as proxy:
        proc = os.open("/proc", os.O_DIRECTORY)
        socket.send_fds(gateway, [b"!"], [proxy.fileno(), proc])
        os.close(proc)
    os.set_blocking(gateway.detach(), False)
    # When the machine runs out of memory, the kernel kills the sandbox and not Retinue.
    Path("/proc/self/oom_score_adj").write_text("1000")
    for kind, limit in ((resource.RLIMIT_NPROC, processes * THREADS_PER_PROCESS), (resource.RLIMIT_FSIZE, file_bytes)):
        with contextlib.suppress(ValueError):  # The machine's own limit is lower.
            resource.setrlimit(kind, (limit, limit))
    Path.home().mkdir(exist_ok=True)
    # Links that exist, and a home that an earlier command has spoiled, are left as they are.
    with contextlib.suppress(OSError):
        for packages in map(Path, user_packages):
            own = Path.home().joinpath(*packages.parts[-4:])
            own.mkdir(parents=True, exist_ok=True)
            if not (own / "user.pth").exists():
                (own / "user.pth").write_text(f"{packages}\n")
        (Path.home() / ".local/bin").mkdir(parents=True, exist_ok=True)
        # `corepack enable` puts its programs beside the first `corepack` on the PATH.
        if corepack := shutil.which("corepack"):
            (Path.home() / ".local/bin/corepack").symlink_to(corepack)


def serve(work: Path) -> None:
    # Outlive an agent's `pkill python`. Unlike ignoring the signal, a handler is not passed on to commands.
    signal.signal(signal.SIGTERM, lambda *_: None)
    work.mkdir(exist_ok=True)
    commands, streams = Commands(work), Streams(work)
    for line in sys.stdin.buffer:
        arguments = json.loads(line)
        request, operation = arguments.pop("id"), arguments.pop("operation")
        try:
            if operation in ("run", "job", "kill"):
                getattr(commands, operation)(request, **arguments)
            elif operation in ("spawn", "listen", "write"):
                getattr(streams, operation)(request, **arguments)
            else:
                in_background(on_file, request, operation, **arguments)
        except (OSError, ValueError, TypeError) as error:
            fail(request, error)
    os._exit(0)


if __name__ == "__main__":
    set_up(*json.loads(sys.argv[2]))
    serve(Path(sys.argv[1]))
