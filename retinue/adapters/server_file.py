"""How commands find the `retinue up` that is running on a home."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from retinue.adapters.config import Home
from retinue.domain.errors import RetinueError
from retinue.domain.values import Value

PORT = 7470


class AlreadyRunning(RetinueError):
    pass


class Server(Value):
    pid: int
    temporal: str | None = None
    """Temporal's address, once it is up."""
    ui: str | None = None
    api: str | None = None


@contextmanager
def claim(home: Home) -> Iterator[None]:
    """Hold the lock that allows one server for each home. The kernel frees it however its holder ends."""
    lock = _lock(home)
    try:
        # Long enough to outlast another command's glance in `running`.
        lock.acquire(timeout=0.5)
    except Timeout:
        other = running(home)
        raise AlreadyRunning(
            f"Retinue is already running on {home.path}{f' as process {other.pid}' if other else ''}; "
            "use that one, stop it, or set RETINUE_HOME to another folder."
        ) from None
    try:
        announce(home, Server(pid=os.getpid()))
        yield
    finally:
        lock.release()


def announce(home: Home, server: Server) -> None:
    unfinished = home.path / "server.json.new"
    unfinished.write_text(server.model_dump_json())
    unfinished.replace(home.path / "server.json")


def running(home: Home) -> Server | None:
    try:
        with _lock(home).acquire(timeout=0):
            # Left by a server that was killed; its ports may be someone else's by now.
            (home.path / "server.json").unlink(missing_ok=True)
            return None
    except Timeout:
        file = home.path / "server.json"
        return Server.model_validate_json(file.read_bytes()) if file.exists() else None


def room_address(home: Home) -> str:
    """Where people reach the HTTP server."""
    server = running(home)
    local = (server and server.api) or f"http://127.0.0.1:{PORT}"
    return (home.settings().room.url or local.replace("//0.0.0.0:", "//127.0.0.1:")).rstrip("/")


def _lock(home: Home) -> FileLock:
    return FileLock(home.path / "server.lock")
