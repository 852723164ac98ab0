"""Temporal's single-process server, run on loopback for as long as we run."""

import asyncio
import os
import re
import socket
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from filelock import AsyncFileLock
from temporalio.api.workflowservice.v1 import UpdateNamespaceRequest
from temporalio.client import Client

from retinue.adapters.programs import TEMPORAL_SERVER, Progress, ensure_temporal
from retinue.adapters.sandbox.tether import StillRunning, Tether
from retinue.domain.errors import Blocked
from retinue.domain.plan import SEARCH_ATTRIBUTES

HOST = "127.0.0.1"
USUAL_PORTS = (7233, 8233)
RETENTION = timedelta(days=90)
START_SECONDS = 60
DATABASE = f"temporal-{TEMPORAL_SERVER}.db"
ANY_DATABASE = re.compile(r"temporal-[\d.]+\.db(-wal|-shm|-journal)?")

# Without these a step waits about 50 ms on a polling throttle, and each write on a rollback journal.
TUNING = (
    "--dynamic-config-value=history.transferProcessorMaxPollRPS=1000",
    "--dynamic-config-value=system.enableActivityEagerExecution=true",
    "--sqlite-pragma=journal_mode=WAL",
)
# Without these its files stay at the largest size that they ever had. The first holds for new files only.
SHRINKING = ("--sqlite-pragma=auto_vacuum=FULL", "--sqlite-pragma=journal_size_limit=8000000")
# By default it reads its search attributes from its database twenty times for each Ticket, in case one is new.
KNOWN_ATTRIBUTES = (
    *(f"--search-attribute={name}=Keyword" for name in SEARCH_ATTRIBUTES),
    "--dynamic-config-value=system.forceSearchAttributesCacheRefreshOnRead=false",
)
GROWTH_PERCENT = "300"
"""How far its heap grows between garbage collections. Go's default of 100 saves memory, and costs processor time."""
MAX_LOG_BYTES = 10_000_000


@dataclass(frozen=True)
class Embedded:
    address: str
    ui: str
    _tether: Tether

    async def wait(self) -> None:
        """Return when the server has exited."""
        await self._tether.process.wait()


@asynccontextmanager
async def embedded_temporal(folder: Path, progress: Progress) -> AsyncIterator[Embedded]:
    program = await ensure_temporal(progress)
    server = await _start(program, await asyncio.to_thread(_prepared, folder))
    try:
        request = UpdateNamespaceRequest(namespace="default")
        request.config.workflow_execution_retention_ttl.FromTimedelta(RETENTION)
        client = await Client.connect(server.address)
        await client.workflow_service.update_namespace(request, retry=True)
        yield server
    finally:
        await server._tether.stop()


def rotate_log(folder: Path) -> None:
    """Keep the server's log and one before it. The server holds the file open, so it is copied and emptied."""
    if (log := folder / "temporal.log").exists() and log.stat().st_size > MAX_LOG_BYTES:
        with log.open("rb+") as file:
            file.seek(-MAX_LOG_BYTES, os.SEEK_END)
            latest = file.read()
            file.truncate(0)
        log.with_suffix(".log.1").write_bytes(latest)


def _prepared(folder: Path) -> Path:
    """The folder, without the databases of other versions of the server once their histories would have expired."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in folder.iterdir():
        replaced = ANY_DATABASE.fullmatch(file.name) and not file.name.startswith(DATABASE)
        if replaced and time.time() - file.stat().st_mtime > RETENTION.total_seconds():
            file.unlink()
    return folder.resolve()


async def _start(program: Path, folder: Path) -> Embedded:
    log = folder / "temporal.log"
    # The server cannot be handed a socket. Ours take turns, so that no two choose one port; when some other
    # program takes the port first, we choose again.
    async with AsyncFileLock(f"/tmp/retinue-ports-{os.getuid()}.lock"):
        for _ in range(3):
            if server := await _attempt(program, folder, log):
                return server
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise Blocked(
        f"The embedded Temporal server did not start ({last_line}): see {log}, and if its database is damaged, "
        "delete that folder, since Tickets are rebuilt from the store."
    )


async def _attempt(program: Path, folder: Path, log: Path) -> Embedded | None:
    # The server sets up its schema in new files only: it neither migrates an old one nor finishes a half-made one.
    database = folder / DATABASE
    unfinished = database.with_suffix(".unfinished")
    if unfinished.exists() or not database.exists():
        unfinished.touch()
        for suffix in ("", "-wal", "-shm", "-journal"):
            database.with_name(database.name + suffix).unlink(missing_ok=True)

    port, ui_port = _free_ports()
    options = [f"--ip={HOST}", f"--port={port}", f"--ui-port={ui_port}", f"--db-filename={database}", *TUNING]
    options += [*SHRINKING, *KNOWN_ATTRIBUTES]
    with log.open("ab") as output:
        offset = output.tell()
        try:
            tether = await Tether.start(
                [program, "server", "start-dev", "--disable-config-file", *options],
                lock=folder / "temporal.lock",
                evict=False,
                env={"HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1", "GOGC": GROWTH_PERCENT},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except StillRunning:
            raise Blocked(f"Another Retinue is running Temporal in {folder}: stop it, or use another home.") from None
    ready = False
    try:
        ready = await _announced(tether, log, offset, f":{ui_port}")
    finally:
        if not ready:
            await tether.stop()
    if not ready:
        return None
    unfinished.unlink(missing_ok=True)
    return Embedded(f"{HOST}:{port}", f"http://{HOST}:{ui_port}", tether)


async def _announced(tether: Tether, log: Path, offset: int, ui_port: str) -> bool:
    """Wait for the server to log that it is up. An answer on its port could come from another program."""
    for _ in range(START_SECONDS * 50):
        if tether.process.returncode is not None:
            break
        lines = _read_from(log, offset).splitlines()
        if any("UI:" in line and line.endswith(ui_port) for line in lines):
            return True
        await asyncio.sleep(0.02)
    return False


def _read_from(log: Path, offset: int) -> str:
    with log.open("rb") as file:
        file.seek(offset)
        return file.read().decode(errors="replace")


def _free_ports() -> list[int]:
    ports = []
    with ExitStack() as held:
        for usual in USUAL_PORTS:
            try:
                listener = socket.create_server((HOST, usual))
            except OSError:
                listener = socket.create_server((HOST, 0))
            ports.append(held.enter_context(listener).getsockname()[1])
    return ports
