"""`demo`: the whole of the main job, with no account or key."""

import os
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.terminal import run, say

if TYPE_CHECKING:
    from retinue.operations.runtime import Runtime

app = typer.Typer()

INTRODUCTION = """\
Only the model is scripted here. Temporal, the sandbox, git, the check and the approval are real.
A lead delegates a bug to a coder, whose first fix fails the check. The lead revises the Brief, the second fix
passes, and the lead asks you to approve an action.
"""


@app.command()
def demo(yes: Annotated[bool, typer.Option("--yes", help="Allow the action without asking.")] = False) -> None:
    """Watch a small team fix a bug. Needs no account or key, and leaves your home alone."""
    from retinue.adapters.config import Home
    from retinue.adapters.scripted_model import ScriptedModel
    from retinue.cli import demo_story, rendering
    from retinue.cli.wait import follow, keyboard
    from retinue.operations.admin.doctor import try_sandbox
    from retinue.operations.intake import receive
    from retinue.operations.team import versions

    folder = Path(tempfile.mkdtemp(prefix="retinue-demo-"))

    async def command(runtime: "Runtime") -> int:
        await try_sandbox(runtime)
        await demo_story.make_repository(folder / "shop")
        await runtime.write(versions.apply, demo_story.TEAM)
        opened = await runtime.write(receive.ask, receive.Ask(text=demo_story.REQUEST))
        ticket = await follow(runtime, opened.id, (lambda: "allow") if yes else keyboard, say)
        say(f"\n{rendering.outcome(ticket)}\n\nSee for yourself:")
        say(f"    git -C {folder / 'shop'} diff main {ticket.branch}")
        say(f"    RETINUE_HOME={runtime.home.path} retinue why {ticket.id}")
        return 0 if ticket.state == "completed" else 1

    say(INTRODUCTION)
    with ScriptedModel(demo_story.script) as model:
        # The story's check runs on the Python that runs this.
        os.environ.update(model.environment, PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        raise typer.Exit(run(command, Home(folder / "home")))
