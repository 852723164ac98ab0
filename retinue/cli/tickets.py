"""Asking for work, following it and steering it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from retinue.cli.repositories import URL, Base, Id, Prepare
from retinue.cli.terminal import Json, dump, is_down, run, say, warn
from retinue.domain.errors import RetinueError

if TYPE_CHECKING:
    from retinue.operations.runtime import Runtime

app = typer.Typer()
Wait = Annotated[bool, typer.Option("--wait", help="Show progress, and exit 0 only if it completes.")]
SaveTo = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Where --wait saves the files that are sent; by default ./retinue-ID."),
]
Files = Annotated[list[Path] | None, typer.Option("--file", metavar="PATH", help="A file to read; may be repeated.")]
STILL_OPEN = 3


@app.command()
def ask(
    text: str,
    to: Annotated[str | None, typer.Option(metavar="POSITION", help="Who takes it; by default the entry.")] = None,
    repo: Annotated[str | None, typer.Option(metavar="NAME_OR_PATH", help="The repository to work in.")] = None,
    verify: Annotated[str | None, typer.Option(metavar="CMD", help="A command that must pass.")] = None,
    prepare: Prepare = None,
    base: Base = None,
    protect: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A path or glob that must not change; may be repeated.")
    ] = None,
    file: Files = None,
    key: Annotated[str | None, typer.Option(help="The same key gives the same Ticket.")] = None,
    wait: Wait = False,
    save_to: SaveTo = None,
    json: Json = False,
) -> None:
    """Open a Ticket."""
    from pydantic import ValidationError

    from retinue.adapters.config.shapes import in_words
    from retinue.operations.intake import receive
    from retinue.operations.team import versions
    from retinue.operations.tickets import uploads
    from retinue.operations.tickets.repository_choice import NO_REPOSITORY

    async def command(runtime: "Runtime") -> int:
        await runtime.write(versions.adopt_own_file)
        named = repo in (None, NO_REPOSITORY) or repo in await runtime.read(lambda tx: tx.org.team.repositories)
        try:
            where = repo if named else _absolute(repo)
            asked = receive.Ask(
                text=text, to=to, repo=where, verify=verify, prepare=prepare, base=base, protect=protect or (), key=key
            )
        except ValidationError as error:
            raise typer.BadParameter(in_words(error.errors())) from None
        given = _read(file)
        ticket = await runtime.write(lambda tx: receive.ask(tx, asked.but(files=uploads.keep_all(tx, given))))
        if ticket.repository:
            await _warn_of_uncommitted(runtime, ticket.repository)
        return await _report(runtime, ticket.id, wait=wait, save_to=save_to, json=json)

    raise typer.Exit(run(command))


@app.command()
def tickets(
    only_open: Annotated[bool, typer.Option("--open", help="Leave out those that have ended.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The latest this many.")] = 1000,
    json: Json = False,
) -> None:
    """List Tickets, children included."""
    from retinue.cli.listing import listing
    from retinue.operations.admin.listing import tickets

    found = run(lambda runtime: runtime.read(tickets, limit, only_open))
    dump(found) if json else say(listing(found) if found else 'No Tickets; open one with `retinue ask "…"`.')


@app.command()
def show(id: Id, json: Json = False) -> None:
    """Show a Ticket: its result, checks, cost, children and timeline."""
    from retinue.cli import rendering
    from retinue.operations.admin import views

    ticket = run(lambda runtime: runtime.read(views.show, id))
    dump(ticket) if json else say(rendering.detail(ticket))


@app.command()
def save(
    id: Id,
    to: Annotated[Path | None, typer.Option(metavar="FOLDER", help="By default ./retinue-ID.")] = None,
    json: Json = False,
) -> None:
    """Save the files that a Ticket has sent. Nothing is overwritten."""
    from retinue.cli import files, rendering
    from retinue.operations.admin import views

    async def command(runtime: "Runtime") -> None:
        await files.save(runtime, id, to)
        saved = await runtime.read(views.artifacts, id)
        dump(saved) if json else say("\n".join(map(rendering.artifact, saved)) or f"{id} has sent no files.")

    run(command)


@app.command()
def reply(
    id: Id, text: str, file: Files = None, wait: Wait = False, save_to: SaveTo = None, json: Json = False
) -> None:
    """Answer a Ticket's question, retry it with instructions, steer it, or wake it if it has ended."""
    from retinue.domain.values import OPERATOR
    from retinue.operations.intake import replies
    from retinue.operations.tickets import uploads

    async def command(runtime: "Runtime") -> int:
        given = _read(file)
        warn(
            await runtime.write(
                lambda tx: replies.reply(tx, id, OPERATOR, text, files=uploads.keep_all(tx, given)).said
            )
        )
        return await _report(runtime, id, wait=wait, save_to=save_to, json=json)

    raise typer.Exit(run(command))


@app.command()
def stop(id: Id) -> None:
    """Stop a Ticket and everything under it."""
    import asyncio

    from retinue.domain.values import OPERATOR
    from retinue.operations.tickets import follow_ups

    async def command(runtime: "Runtime") -> None:
        await runtime.write(follow_ups.stop, id, OPERATOR)
        for _ in range(0 if _warn_if_down(runtime) else 150):
            if (ticket := await runtime.read(lambda tx: tx.tickets.get(id))).ended:
                return say(f"{id} is {ticket.state}.")
            await asyncio.sleep(0.2)
        return say(f"{id} will stop; `retinue show {id}` says when it has.")

    run(command)


@app.command()
def why(id: Id, json: Json = False) -> None:
    """Show the chain from a person's message to the Mandate to each approval."""
    from retinue.cli import rendering
    from retinue.operations.admin import views

    chain = run(lambda runtime: runtime.read(views.why, id))
    dump(chain) if json else say(rendering.why(chain))


@app.command()
def inbox(json: Json = False) -> None:
    """List the Requests that wait on a person."""
    from retinue.cli import rendering
    from retinue.operations.admin import views

    waiting = run(lambda runtime: runtime.read(views.inbox))
    dump(waiting) if json else say("\n\n".join(map(rendering.request, waiting)) or "Nothing waits on a person.")


@app.command()
def answer(
    request: str, words: Annotated[list[str], typer.Argument(metavar="allow|deny|TEXT")], file: Files = None
) -> None:
    """Answer a Request from the inbox."""
    from retinue.domain.text import cards
    from retinue.domain.values import OPERATOR
    from retinue.operations.intake import card_files

    async def command(runtime: "Runtime") -> None:
        answered = await runtime.write(card_files.answer, request, OPERATOR, " ".join(words), _read(file))
        outcome = await runtime.read(lambda tx: cards.outcome(tx.voice.speaking("en"), answered))
        say(f"Asked again as {answered.id}." if answered.state == "open" else outcome)
        _warn_if_down(runtime)

    run(command)


@app.command()
def decisions(
    kind: Annotated[str | None, typer.Option(help="Such as accept, would-accept, ignore or unavailable.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The latest this many.")] = 50,
    json: Json = False,
) -> None:
    """List what each message became, and why."""
    from retinue.cli import rendering
    from retinue.domain.assessment import DecisionKind
    from retinue.operations.admin import views

    if kind and kind not in get_args(DecisionKind):
        raise typer.BadParameter(f"--kind is one of {', '.join(get_args(DecisionKind))}.")
    found = run(lambda runtime: runtime.read(views.decisions, limit, kind))
    dump(found) if json else say("\n".join(map(rendering.decision, found)) or "No decisions.")


@app.command()
def pause() -> None:
    """Hold new work, actions and messages; running turns finish."""
    from retinue.operations.tickets import pause

    run(lambda runtime: runtime.write(pause.pause))
    say("Paused. What arrives is stored, and goes on at `retinue resume`.")


@app.command()
def resume() -> None:
    """Go on after a pause."""
    from retinue.operations.tickets import pause

    run(lambda runtime: runtime.write(pause.resume))
    say("Resumed.")


async def _report(runtime: "Runtime", id: str, *, wait: bool, save_to: Path | None, json: bool) -> int:
    import asyncio

    from retinue.cli import listing, rendering
    from retinue.operations.admin import views

    if await runtime.read(lambda tx: tx.paused):
        warn("Retinue is paused; this goes on at `retinue resume`.")
    if not wait:
        ticket = await runtime.read(views.show, id)
        dump(ticket) if json else say(f"{ticket.id}  {listing.state(ticket)}  {ticket.position}  {ticket.title}")
        _warn_if_down(runtime)
        return 0

    from retinue.cli import files
    from retinue.cli.wait import follow, keyboard

    try:
        ticket = await follow(runtime, id, keyboard if sys.stdin.isatty() else None)
    except asyncio.CancelledError:
        warn(f"{id} is still open, and goes on whenever Retinue runs; `retinue stop {id}` ends it.")
        raise
    if ticket.artifacts:
        try:
            await files.save(runtime, id, save_to)
        except RetinueError as error:
            warn(str(error))
        ticket = ticket.but(artifacts=await runtime.read(views.artifacts, id))
    dump(ticket) if json else say(f"\n{rendering.outcome(ticket)}")
    return {"completed": 0, "failed": 1, "cancelled": 1}.get(ticket.state, STILL_OPEN)


def _read(paths: list[Path] | None) -> list[tuple[str, bytes]]:
    from retinue.operations.tickets import uploads

    files = []
    # One more than the limit, in number or in size, is enough to be refused.
    for path in (paths or [])[: uploads.MAX_FILES + 1]:
        try:
            with path.expanduser().open("rb") as file:
                files.append((path.name, file.read(uploads.MAX_BYTES + 1)))
        except OSError as error:
            raise RetinueError(f"{path} cannot be read ({error.strerror}); give --file the path of a file.") from None
    return files


def _absolute(path: str | None) -> str:
    if path and URL.match(path):
        raise RetinueError("--repo takes a name or a folder; give that URL a name with `retinue repo add URL`.")
    return str(Path(path or ".").expanduser().absolute())


def _warn_if_down(runtime: "Runtime") -> bool:
    if down := is_down(runtime):
        warn("That is stored, but Retinue is not running; it goes on once you run `retinue up`.")
    return down


async def _warn_of_uncommitted(runtime: "Runtime", name: str) -> None:
    from retinue.adapters.git import uncommitted
    from retinue.operations.repositories.lookup import repository

    path = Path((await runtime.read(repository, name)).url)
    if (path / ".git").exists() and await uncommitted(path):
        warn(f"{path} has uncommitted changes, which the Ticket will not see; commit them first if they matter.")
