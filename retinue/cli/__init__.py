"""The command line. Commands work on the store directly, so most need no server, and import only what they use."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from retinue.adapters import machine
from retinue.cli import (
    backup,
    config,
    connect,
    demo,
    explain,
    organisation,
    processes,
    prune,
    repositories,
    service,
    setup,
    tickets,
    trials,
)
from retinue.cli.terminal import say, warn
from retinue.domain.errors import RetinueError

app = typer.Typer(
    help="A durable organisation of AI agents and people.",
    no_args_is_help=True,
    add_completion=False,
    # Tracebacks with local variables would print secrets.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in processes.app, demo.app, tickets.app, repositories.app, organisation.app, config.app, connect.app:
    app.add_typer(commands)
app.add_typer(setup.app)
app.add_typer(trials.app)
app.add_typer(backup.app)
app.add_typer(prune.app)
app.add_typer(service.app, name="service")
app.add_typer(explain.app, name="explain")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"retinue {version('retinue')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # A command's time goes into imports, which leave no garbage. `run` turns collection on when they are done.
    gc.disable()
    atexit.register(gc.freeze)
    # Otherwise pydantic reads the entry points of every installed package, for plug-ins that Retinue has no use for.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    machine.settle()
    try:
        app()
    except RetinueError as error:
        warn(str(error))
        sys.exit(1)
