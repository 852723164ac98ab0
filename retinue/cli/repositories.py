"""Commands for repositories, and for a Ticket's changes to one."""

import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.terminal import Json, dump, indented, run, say, table, warn

if TYPE_CHECKING:
    from retinue.adapters.store import Transaction
    from retinue.operations.admin.repositories import RepositoryDetail
    from retinue.operations.runtime import Runtime

app = typer.Typer()
repo = typer.Typer(help="Add repositories, and see how they are set up.", no_args_is_help=True)
app.add_typer(repo, name="repo")

Id = Annotated[str, typer.Argument(metavar="ID", help="A Ticket's id.")]
Prepare = Annotated[str | None, typer.Option(metavar="CMD", help="Installs the dependencies; by default it is found.")]
Base = Annotated[str | None, typer.Option(metavar="BRANCH", help="The branch to start from and deliver against.")]
URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


@app.command()
def diff(id: Id) -> None:
    """Print a Ticket's changes so far, as a patch."""
    from retinue.operations.repositories import diffs

    patch = run(lambda runtime: diffs.diff(runtime, id))
    if not patch:
        warn(f"{id} has changed no files.")
    elif sys.stdout.isatty():
        say(patch.decode(errors="replace").rstrip("\n"))
    else:
        sys.stdout.buffer.write(patch)


@app.command()
def checkout(
    id: Id, folder: Annotated[Path | None, typer.Argument(help="A new folder; by default one named after it.")] = None
) -> None:
    """Put a Ticket's work so far in a new clone."""
    from retinue.operations.repositories import diffs

    say(str(run(lambda runtime: diffs.check_out(runtime, id, folder))))


@repo.command()
def add(
    source: Annotated[str, typer.Argument(metavar="PATH_OR_URL")],
    name: Annotated[str | None, typer.Option(help="By default, the end of its path.")] = None,
    prepare: Prepare = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="Runs the tests; by default it is found.")] = None,
    base: Base = None,
    json: Json = False,
) -> None:
    """Add a repository to team.yml, then set it up and run its tests to see that this works."""
    shown = add_and_prove(source, name, {"base": base, "prepare": prepare, "verify": verify})
    dump(shown) if json else say(described(shown))
    raise typer.Exit(0 if shown.proved and shown.proved.runs else 1)


def add_and_prove(
    source: str,
    name: str | None,
    settings: dict[str, str | None],
    on_edit: "Callable[[Transaction], None] | None" = None,
) -> "RepositoryDetail":
    from retinue.operations.admin import repositories

    async def command(runtime: "Runtime") -> "RepositoryDetail":
        url = source if URL.match(source) else _absolute(source)
        given = {key: value for key, value in settings.items() if value}
        added = await repositories.add(runtime, name, url, given, on_edit)
        warn(f"{added} is in team.yml. Setting it up and running its check; the first time may take minutes.")
        return await repositories.show(runtime, added, prove=True)

    return run(command)


@repo.command("list")
def list_(json: Json = False) -> None:
    """List the repositories in team.yml, and others that Tickets have set up."""
    from retinue.operations.admin import repositories
    from retinue.operations.team import versions

    async def command(runtime: "Runtime") -> "list[repositories.RepositoryView]":
        await runtime.write(versions.adopt_first_file)
        return await runtime.read(repositories.listing)

    found = run(command)
    rows = [(each.name or "-", each.url, each.verify or "-") for each in found]
    text = (
        table([("NAME", "WHERE", "CHECK"), *rows])
        if found
        else "No repositories; add one with `retinue repo add PATH`."
    )
    dump(found) if json else say(text)


@repo.command()
def show(name: Annotated[str, typer.Argument(metavar="NAME_OR_PATH")], json: Json = False) -> None:
    """Show how a repository is set up and checked, and how that went."""
    from retinue.operations.admin import repositories
    from retinue.operations.team import versions

    async def command(runtime: "Runtime") -> "RepositoryDetail":
        await runtime.write(versions.adopt_first_file)
        return await repositories.show(runtime, await runtime.read(repositories.resolve, name, _absolute(name)))

    shown = run(command)
    dump(shown) if json else say(described(shown))


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def described(shown: "RepositoryDetail") -> str:
    from retinue.domain.values import clip_middle

    lines = [f"{shown.name}  {shown.url}" if shown.name else shown.url, f"Base     {shown.base or 'HEAD'}"]
    for key, command in ("prepare", shown.prepare), ("verify", shown.verify):
        origin = f"  (found in {', '.join(shown.found_in)})" if key in shown.found else ""
        lines.append(f"{key.capitalize():8} {command or f'none was found; set one with --{key}'}{origin}")
    lines += [f"Start    {command}" for command in shown.start]
    lines += [f"Protect  {', '.join(shown.protect)}"] if shown.protect else []
    if proved := shown.proved:
        lines.append(f"Proved   on {proved.commit[:10]}, {proved.at.astimezone():%Y-%m-%d %H:%M}: {proved.verdict}")
        if (result := proved.setup_failure or proved.result) and not result.passed:
            lines.append(indented(clip_middle(result.output, 1500), 9))
    else:
        lines.append("Proved   not yet; the first check does that, as does `retinue repo add`")
    lines.append(f"Kept     {shown.snapshot_bytes / 1e6:,.0f} MB of snapshots")
    suggested = {"--prepare": shown.suggested_prepare, "--verify": shown.suggested_verify}
    if options := [word for option, command in suggested.items() if command for word in (option, command)]:
        lines += ["An agent proposed commands that worked. Read them, and to use them for every Ticket:"]
        lines += [indented(shlex.join(["retinue", "repo", "add", shown.url, *options]))]
    return "\n".join(lines)
