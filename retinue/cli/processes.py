"""Commands that keep running."""

from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.terminal import is_down, run, say, warn
from retinue.domain.errors import Blocked, RetinueError

if TYPE_CHECKING:
    import asyncio

    from retinue.operations.runtime import Runtime

app = typer.Typer()
Port = Annotated[int, typer.Option(min=0, max=65535, help="The API's port.")]
Host = Annotated[str, typer.Option(help="The API's address.")]
PORT = 7470


@app.command()
def up(port: Port = PORT, host: Host = "127.0.0.1") -> None:
    """Run Temporal, a worker and the API, installing what is missing."""
    from retinue.cli.server import all_in_one, observed
    from retinue.domain.values import OPERATOR
    from retinue.operations.room.overview import set_up
    from retinue.operations.team.sign_in import offer_link

    async def command(runtime: "Runtime") -> None:
        async with observed(runtime, worker=True), all_in_one(runtime, host, port) as (server, died):
            say(f"Retinue is up.\n  Home         {runtime.home.path}\n  API          {server.api}")
            # Structured logs are collected, and read by people who are not the operator.
            if runtime.home.settings().telemetry.logs == "text":
                say(f"  Team room    {await runtime.write(offer_link, OPERATOR, minutes=60)}")
            if server.ui:
                say(f"  Temporal UI  {server.ui}")
            done = await runtime.read(set_up)
            ready = done.pop("model") and any(done.values())
            say('In another terminal: retinue ask "…" --wait' if ready else "In another terminal: retinue setup")
            await _work_until(runtime, died)
            raise Blocked(f"Temporal has stopped; see its log in {runtime.home.path}, and run `retinue up` again.")

    run(command, service=True)


@app.command()
def worker(
    label: Annotated[list[str] | None, typer.Option(help="Also take the positions that run on this label.")] = None,
) -> None:
    """Run a worker against the Temporal named in retinue.yml."""
    import asyncio

    from retinue.cli.server import observed, prepare_worker
    from retinue.operations.team import versions

    labels = tuple(map(_label, label or ()))

    async def command(runtime: "Runtime") -> None:
        async with observed(runtime, worker=True):
            await runtime.write(versions.adopt_own_file)
            _require_temporal(runtime)
            from retinue.worker import working  # Slow, so it comes after whatever can be refused.

            await prepare_worker(runtime)
            async with working(runtime, labels):
                say("The worker is running.")
                await _work_until(runtime, asyncio.Event())

    run(command, service=True)


@app.command()
def api(port: Port = PORT, host: Host = "127.0.0.1") -> None:
    """Run the API and the channel listeners against the Temporal named in retinue.yml."""
    import asyncio

    from retinue.api import serving
    from retinue.cli.server import bind, observed
    from retinue.operations.team import versions

    async def command(runtime: "Runtime") -> None:
        async with observed(runtime, worker=False):
            with bind(host, port) as listener:
                await runtime.write(versions.adopt_own_file)
                _require_temporal(runtime)
                await runtime.temporal.ping()
                async with serving(runtime, listener):
                    say(f"The API is at http://{host}:{listener.getsockname()[1]}")
                    await asyncio.Event().wait()

    run(command, service=True)


@app.command()
def room() -> None:
    """Print a link that signs you in to the team room. It works once."""
    from retinue.domain.values import OPERATOR
    from retinue.operations.team.sign_in import offer_link

    async def command(runtime: "Runtime") -> None:
        if is_down(runtime):
            raise Blocked("Retinue is not running; `retinue up` starts it, and prints a link.")
        say(await runtime.write(offer_link, OPERATOR))

    run(command)


@app.command()
def mcp() -> None:
    """Serve MCP on standard input and output, so that your own coding agent can hand Retinue a job."""
    from retinue.endpoints.hand_off import server

    run(lambda runtime: server(runtime, lambda: is_down(runtime)).run_stdio_async())


def _require_temporal(runtime: "Runtime") -> None:
    if is_down(runtime):
        raise Blocked(f"Set temporal.address in {runtime.home.settings_file}, or run everything with `retinue up`.")


def _label(text: str) -> str:
    from pydantic import TypeAdapter, ValidationError

    from retinue.domain.config.section import quoted
    from retinue.domain.config.team import Label

    try:
        return TypeAdapter(Label).validate_python(text)
    except ValidationError as error:
        raise RetinueError(f"{quoted(text)} is not a label. {error.errors()[0]['ctx']['error'].fix}") from None


async def _work_until(runtime: "Runtime", event: "asyncio.Event") -> None:
    import asyncio

    from retinue.operations.admin.doctor import try_sandbox

    seconds = runtime.home.settings().worker.drain_seconds
    try:
        try:
            await try_sandbox(runtime)
        except RetinueError as error:
            warn(str(error))
        await event.wait()
    except asyncio.CancelledError:
        say(f"Finishing the steps under way, for up to {seconds:g} seconds. Press Ctrl-C to stop at once.")
        raise
