"""Commands that compare agents: on a repository's history, and on the work that they have really done."""

import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.terminal import Json, dump, run, say, table, warn
from retinue.domain.errors import Refused

if TYPE_CHECKING:
    from retinue.domain.trial import Trial
    from retinue.operations.runtime import Runtime
    from retinue.operations.trials.results import TrialView

app = typer.Typer()

POLL_SECONDS = 0.3


@app.command()
def trial(
    candidate: Annotated[
        list[str], typer.Option(metavar="NAME", help="A preset, PRESET@MODEL, an outside agent or a position.")
    ],
    repo: Annotated[str | None, typer.Option(metavar="NAME_OR_PATH")] = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="Runs the tests; by default it is found.")] = None,
    prepare: Annotated[str | None, typer.Option(metavar="CMD", help="Installs; by default it is found.")] = None,
    tasks: Annotated[int, typer.Option(min=1, max=500, help="How many tasks to look for.")] = 20,
    budget: Annotated[float, typer.Option(metavar="USD", min=0.0001, max=1e6, help="The most to spend.")] = 20,
    test_minutes: Annotated[
        float | None,
        typer.Option(min=0.01, max=600, help="The longest that a run of the tests may take; 10 by default."),
    ] = None,
    bare: Annotated[bool, typer.Option("--bare", help="Add each agent alone: one attempt, no checks.")] = False,
    position: Annotated[str | None, typer.Option(help="Take the tasks from its merged Tickets.")] = None,
    set_: Annotated[str | None, typer.Option("--set", metavar="TRIAL", help="Use an earlier trial's tasks.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before spending.")] = False,
    json: Json = False,
) -> None:
    """Score agents, models or teams on tasks from a repository's own history."""
    from retinue.operations.team import versions
    from retinue.operations.trials import opening

    async def draft(runtime: "Runtime") -> "Trial":
        await runtime.write(versions.adopt_first_file)
        named = repo is None or repo in await runtime.read(lambda tx: tx.org.team.repositories)
        given = {"verify": verify, "prepare": prepare, "bare": bare, "position": position, "set": set_}
        limits = {"tasks": tasks, "budget": budget, "test_minutes": test_minutes}
        wanted = opening.Wanted(repo=repo if named else _absolute(repo or ""), candidates=candidate, **limits, **given)
        return await runtime.read(opening.drafted, wanted)

    drafted = run(draft)
    warn(
        f"Up to {drafted.wanted} tasks for {len(drafted.candidates)} candidates. It stops at ${budget:g}; "
        "a model with no known price is limited only by each Ticket's tokens."
    )
    if not (yes or _confirmed()):
        raise Refused("NOT_CONFIRMED", "Nothing was spent. To go ahead without being asked, add --yes.")

    async def command(runtime: "Runtime") -> "TrialView":
        return await _follow(runtime, (await runtime.write(opening.start, drafted)).id)

    _show(run(command), json)


@app.command()
def trials(
    id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End it, and score what is finished.")] = False,
    json: Json = False,
) -> None:
    """List the trials, or follow one to its result."""
    from retinue.operations.trials import opening, results

    async def one(runtime: "Runtime") -> "TrialView":
        if stop:
            await runtime.write(opening.stop, id or "")
        return await _follow(runtime, id or "")

    if id or stop:
        _show(run(one), json)
        return
    found = run(lambda runtime: runtime.read(lambda tx: [results.view(tx, each.id) for each in tx.trials.recent(50)]))
    rows = [(each.id, each.repository, each.winner or "-", each.progress) for each in found]
    text = table([("ID", "REPOSITORY", "WINNER", "PROGRESS"), *rows]) if found else "No trials; see `retinue trial`."
    dump(found) if json else say(text)


@app.command()
def report(days: Annotated[int, typer.Option(min=1, max=3660)] = 30, json: Json = False) -> None:
    """Show how real requests have gone, by position and model."""
    from retinue.operations.admin.track_record import track_record

    found = run(lambda runtime: runtime.read(track_record, days))
    head = ("POSITION", "MODEL", "REQUESTS", "MERGED OR ACCEPTED", "ROUNDS", "TO A RESULT", "ASKED", "PER MERGE")
    rows = [
        (
            *(each.position, each.model or "-", str(each.requests), f"{each.share:.0%}", f"{each.rounds:.1f}"),
            "-" if each.seconds is None else _duration(each.seconds),
            f"{each.interruptions:.1f}",
            "-" if each.usd_per_merged is None else _money(each.usd_per_merged, each.tokens),
        )
        for each in found
    ]
    period = f"the last {days} days"
    text = f"Requests of {period} that have ended:\n{table([head, *rows])}" if found else f"None has ended in {period}."
    dump(found) if json else say(text)


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def _confirmed() -> bool:
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


async def _follow(runtime: "Runtime", id: str) -> "TrialView":
    import asyncio

    from retinue.cli.wait import serve_if_nobody_does
    from retinue.operations.trials import results

    told, serving = "", bool(runtime.home.settings().database.url_env)
    async with AsyncExitStack() as stack:
        while not (shown := await runtime.read(results.view, id)).ended:
            if not told:
                warn(f"{id} outlives this command: `retinue trials {id}` follows it, and --stop ends it.")
            if told != (told := f"{shown.progress} ${shown.usd:.2f} spent."):
                warn(told)
            serving = serving or await serve_if_nobody_does(runtime, stack, warn)
            await asyncio.sleep(POLL_SECONDS)
    return shown


def _show(shown: "TrialView", json: bool) -> None:
    rows = [
        (
            *(each.name, f"{each.solved}/{shown.tasks}", "{:.0%} to {:.0%}".format(*each.interval)),
            *(str(each.false_done), _money(each.usd, each.tokens), f"{each.tokens:,}", _duration(each.seconds)),
        )
        for each in shown.candidates
    ]
    scores = table([("CANDIDATE", "SOLVED", "95% INTERVAL", "FALSE DONE", "COST", "TOKENS", "TIME"), *rows])
    again = f"Each task's diff and transcript are in the room. To run these tasks again, add --set {shown.id}."
    winner = f"To put {shown.winner} to work:\n{shown.command}" if shown.command else ""
    parts = [scores, "\n".join(shown.findings), again, winner] if rows else ["\n".join(shown.findings)]
    dump(shown) if json else say("\n\n".join(filter(None, parts)))
    raise typer.Exit(0 if rows else 1)


def _money(usd: float, tokens: int) -> str:
    return "no price" if tokens and not usd else f"${usd:.2f}"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
