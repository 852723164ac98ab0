"""What every command shares: the runtime, and printing."""

import gc
import logging
import os
import re
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from retinue.domain.errors import Blocked

if TYPE_CHECKING:
    import asyncio

    from retinue.adapters.config import Home
    from retinue.operations.runtime import Runtime

Result = TypeVar("Result")
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]

# Text from users and models must not move the cursor or reorder what an approver reads.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# Given a handler, this takes what would have been printed.
output_log = logging.getLogger("retinue.cli")


def run(
    command: "Callable[[Runtime], Awaitable[Result]]", home: "Home | None" = None, *, service: bool = False
) -> Result:
    """Run a command with a Runtime.

    Ctrl-C and SIGTERM cancel the command, which cleans up. For a service, that is the usual way to end.
    """
    import asyncio

    from retinue.adapters.config import Home
    from retinue.adapters.store import Outage
    from retinue.cli.logs import keep_log
    from retinue.operations.runtime import Runtime

    async def main() -> Result:
        for number in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, _interrupt, asyncio.current_task())
        located = home or Home.locate()
        keep_log(located, structured=service and located.settings().telemetry.logs == "json")
        runtime = Runtime(located, service=service)
        try:
            return await command(runtime)
        except Outage as outage:
            raise Blocked(str(outage)) from None
        finally:
            await runtime.close()

    if not gc.isenabled():
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
    try:
        return asyncio.run(main())
    except (KeyboardInterrupt, asyncio.CancelledError):
        raise typer.Exit(0 if service else 130) from None


def is_down(runtime: "Runtime") -> bool:
    """Whether the embedded server is down. Always False with a Temporal of one's own, whose workers may be anywhere."""
    from retinue.adapters import server_file

    return not runtime.home.settings().temporal.address and server_file.running(runtime.home) is None


def _interrupt(task: "asyncio.Task[Any] | None") -> None:
    if task is None or task.cancelling():
        # Asked twice. Retinue is built to be killed, and its sandboxes and Temporal go with it.
        os._exit(130)
    task.cancel()


def say(text: str = "") -> None:
    if output_log.handlers:
        output_log.info(text)
    else:
        print(CONTROL.sub("", text), flush=True)


def warn(text: str) -> None:
    """Print a warning or progress on standard error, which keeps standard output for the result."""
    if output_log.handlers:
        output_log.warning(text)
    else:
        print(CONTROL.sub("", text), file=sys.stderr, flush=True)


def dump(value: object) -> None:
    from pydantic_core import to_json

    print(to_json(value, indent=2).decode())


def indented(text: str, spaces: int = 4) -> str:
    return "\n".join(" " * spaces + line for line in text.strip().splitlines())


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
