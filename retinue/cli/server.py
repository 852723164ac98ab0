"""Everything in one process: embedded Temporal, a worker and the API."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from socket import create_server, socket

from retinue.adapters import server_file
from retinue.adapters.config import read_text
from retinue.adapters.programs import ensure_sandbox
from retinue.adapters.server_file import Server
from retinue.adapters.temporal.embedded import embedded_temporal
from retinue.cli.terminal import warn
from retinue.domain.errors import Blocked, RetinueError
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions


@asynccontextmanager
async def all_in_one(
    runtime: Runtime, host: str, port: int, *, drain: bool = True
) -> AsyncIterator[tuple[Server, asyncio.Event]]:
    """Run everything. Yields the addresses, and an event that is set if the embedded Temporal dies."""
    home, died = runtime.home, asyncio.Event()
    async with AsyncExitStack() as stack:
        stack.enter_context(server_file.claim(home))
        # Whatever can be refused at once is refused before anything slow starts.
        listener = stack.enter_context(bind(host, port))
        await runtime.write(versions.adopt_file)
        server = Server(
            pid=os.getpid(), api=f"http://{host}:{listener.getsockname()[1]}", ui=home.settings().temporal.ui
        )
        loading = asyncio.create_task(asyncio.to_thread(_import_slow_modules))
        if not home.settings().temporal.address:
            temporal = await stack.enter_async_context(embedded_temporal(home.path / "temporal", warn))
            server = server.but(temporal=temporal.address, ui=temporal.ui)
            stack.callback(asyncio.create_task(_set_after(temporal.wait(), died)).cancel)
        server_file.announce(home, server)
        runtime.temporal.forget()
        await loading
        await prepare_worker(runtime)

        from retinue.api import serving
        from retinue.worker import working

        await stack.enter_async_context(working(runtime, drain=drain))
        await stack.enter_async_context(serving(runtime, listener))
        stack.callback(asyncio.create_task(_follow_team_file(runtime)).cancel)
        yield server, died


@asynccontextmanager
async def observed(runtime: Runtime, *, worker: bool) -> AsyncIterator[None]:
    """Turn on what `telemetry` asks for, before anything connects to Temporal."""
    from retinue.adapters.telemetry import sdk_runtime

    settings = runtime.home.settings().telemetry
    metrics, structured = settings.metrics if worker else None, settings.logs == "json"
    if metrics or structured:
        runtime.temporal.observe(runtime=sdk_runtime(metrics, forward_logs=structured))
    if not settings.traces:
        yield
        return
    try:
        from retinue.adapters.telemetry.traces import tracing
    except ImportError:
        raise Blocked("`telemetry.traces` needs OpenTelemetry; install Retinue with the `otel` extra.") from None
    async with tracing(settings.traces, runtime.home.environment()) as interceptor:
        runtime.temporal.observe(interceptors=[interceptor])
        yield


def bind(host: str, port: int) -> socket:
    try:
        return create_server((host, port))
    except OSError:
        raise Blocked(f"Port {port} on {host} is in use or not allowed; choose another with --port.") from None


async def prepare_worker(runtime: Runtime) -> None:
    """Warn now, and not at the first Ticket, if the model or the sandbox is missing.

    Work that does not need it goes on.
    """
    _import_slow_modules()
    from retinue.adapters.models import open_model

    try:
        open_model(runtime.home, "pro")
    except Blocked as error:
        warn(str(error))
    await install_sandbox()


async def install_sandbox() -> None:
    try:
        await ensure_sandbox(warn)
    except Blocked as error:
        warn(str(error))


def _import_slow_modules() -> None:
    """Import the slow modules while Temporal starts.

    In the middle of a turn, that would hold up every activity heartbeat.
    """
    import retinue.adapters.executors.builtin
    import retinue.worker  # noqa: F401


async def _set_after(awaited: Awaitable[None], event: asyncio.Event) -> None:
    await awaited
    event.set()


async def _follow_team_file(runtime: Runtime) -> None:
    """Apply each edit of team.yml once the file has stayed the same for a second, since editors save in steps."""
    adopted = seen = 0
    while True:
        with suppress(FileNotFoundError):
            seen, before = runtime.home.team_file.stat().st_mtime_ns, seen
            if adopted != seen == before:
                adopted = seen
                try:
                    applied = await runtime.write(lambda tx: versions.replace(tx, read_text(tx.home.team_file)))
                    for consequence in applied.consequences:
                        warn(consequence)
                except RetinueError as error:
                    warn(f"{error}\nThe version before this edit stays in force.")
        await asyncio.sleep(1)
