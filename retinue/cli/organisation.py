"""The organisation's commands. Each only names an Act and its arguments."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from retinue.cli.terminal import Json, dump, run, say

if TYPE_CHECKING:
    from retinue.operations.runtime import Runtime

app = typer.Typer()
mail, task, memory, doc = (typer.Typer(no_args_is_help=True) for _ in range(4))
app.add_typer(mail, name="mail", help="Read and send mail.")
app.add_typer(task, name="task", help="Use the task board.")
app.add_typer(memory, name="memory", help="Search, add to and correct what is remembered.")
app.add_typer(doc, name="doc", help="Read and write the team's documents.")

As = Annotated[str | None, typer.Option("--as", metavar="POSITION", help="Act within that position's scope.")]
Node = Annotated[str | None, typer.Option(metavar="NODE", help="The team that it belongs to.")]
All = Annotated[bool, typer.Option("--all")]
NULL = object()
"""An argument that is to be null. One that is None is left out."""


def _do(name: str, position: str | None, json: bool, /, **arguments: Any) -> None:
    from retinue.operations.acts import Outcome
    from retinue.operations.organisation.wording import as_text
    from retinue.operations.team import versions
    from retinue.operations.tools import operator

    async def command(runtime: "Runtime") -> Outcome:
        await runtime.write(versions.adopt_first_file)
        given = {key: None if value is NULL else value for key, value in arguments.items() if value is not None}
        outcome = await operator.as_operator(runtime, operator.ALL[f"team_{name}"].parse(given), position)
        return outcome if json else await runtime.read(lambda tx: as_text(tx.voice.speaking("en"), outcome))

    outcome = run(command)
    dump(outcome) if json else say(str(outcome) or "Nothing.")


@app.command()
def status(position: As = None, json: Json = False) -> None:
    """Show the positions, open Tickets and overdue tasks."""
    _do("status", position, json)


@app.command()
def audit(limit: int = 50, position: As = None, json: Json = False) -> None:
    """Show who did what, newest first."""
    _do("run", position, json, limit=limit)


@app.command()
def costs(
    by: Annotated[str, typer.Option(metavar="position|model|week")] = "position",
    days: Annotated[int | None, typer.Option(help="By default the last 30, as in the room.")] = None,
    weeks: Annotated[int | None, typer.Option(help="ISO weeks instead of days.")] = None,
    position: As = None,
    json: Json = False,
) -> None:
    """Show what has been spent."""
    _do("costs", position, json, by=by, days=days, weeks=weeks)


@app.command()
def replace(
    seat: Annotated[str, typer.Argument(metavar="POSITION")],
    occupant: Annotated[str, typer.Argument(metavar="PRESET|CHANNEL:USER|LEAD")],
    position: As = None,
    json: Json = False,
) -> None:
    """Put another agent or person in a position, or give its requests to a lead's team."""
    _do("replace", position, json, position=seat, occupant=occupant)


@app.command()
def announce(body: str, scope: Annotated[str, typer.Option(metavar="org|team")] = "org", position: As = None) -> None:
    """Tell everyone something."""
    _do("announce", position, False, scope=scope, body=body)


@mail.command("read")
def read_mail(all: All = False, position: As = None, json: Json = False) -> None:
    """Read the unread mail; with --all, the latest in view."""
    _do("mail_recv", position, json, all=all)


@mail.command("send")
def send_mail(to: str, body: str, kind: str = "note", position: As = None, json: Json = False) -> None:
    """Send mail to a position."""
    _do("mail_send", position, json, to=to, body=body, kind=kind)


@task.command("list")
def list_tasks(all: All = False, position: As = None, json: Json = False) -> None:
    """List open tasks and Tickets; with --all, ended ones too."""
    _do("task_list", position, json, all=all)


@task.command("add")
def add_task(
    assignee: str,
    title: str,
    deadline: Annotated[str | None, typer.Option(help="As in 2030-01-31T17:00; UTC unless it says.")] = None,
    after: Annotated[list[str] | None, typer.Option(help="A task that it depends on.")] = None,
    position: As = None,
    json: Json = False,
) -> None:
    """Put a task on the board."""
    _do("task_create", position, json, assignee=assignee, title=title, deadline_at=deadline, deps=after)


@task.command("edit")
def edit_task(
    id: str,
    title: str | None = None,
    deadline: Annotated[str | None, typer.Option(help="As in 2030-01-31T17:00, UTC unless it says; or none.")] = None,
    after: Annotated[
        list[str] | None, typer.Option(help="A task that it depends on, or none. They replace the rest.")
    ] = None,
    position: As = None,
    json: Json = False,
) -> None:
    """Change a task's title, deadline or dependencies."""
    deps = after and [each for each in after if not _means_none(each)]
    due = NULL if deadline is not None and _means_none(deadline) else deadline
    _do("task_edit", position, json, task_id=id, title=title, deadline_at=due, deps=deps)


def _means_none(word: str) -> bool:
    return word.strip().lower() in ("none", "")


def _add_mark(command: str, act: str) -> None:
    @task.command(command, help=f"Mark a task: {command}.")
    def mark(id: str, revision: int | None = None, position: As = None, json: Json = False) -> None:
        _do(f"task_{act}", position, json, task_id=id, expected_revision=revision)


for _names in ("claim", "claim"), ("done", "complete"), ("cancel", "cancel"), ("remove", "remove"), ("undo", "undo"):
    _add_mark(*_names)


@memory.command("list")
def list_memory(query: Annotated[str, typer.Argument()] = "", position: As = None, json: Json = False) -> None:
    """Search memory; with no query, the newest."""
    _do("memory_recall", position, json, query=query)


@memory.command("add")
def add_memory(
    content: str,
    level: Annotated[str, typer.Option(metavar="private|team|org")] = "team",
    team: Node = None,
    position: As = None,
    json: Json = False,
) -> None:
    """Remember something."""
    _do("memory_save", position, json, level=level, content=content, team_id=team)


@memory.command()
def correct(id: str, content: str, position: As = None, json: Json = False) -> None:
    """Replace what a memory says."""
    _do("memory_correct", position, json, id=id, content=content)


@memory.command()
def forget(id: str, position: As = None) -> None:
    """Delete a memory."""
    _do("memory_forget", position, False, id=id)


@doc.command("list")
def list_documents(
    provider: str | None = None, limit: int | None = None, position: As = None, json: Json = False
) -> None:
    """List documents."""
    _do("doc_list", position, json, provider=provider, limit=limit)


@doc.command()
def search(
    query: str, provider: str | None = None, limit: int | None = None, position: As = None, json: Json = False
) -> None:
    """Search documents."""
    _do("doc_search", position, json, query=query, provider=provider, limit=limit)


@doc.command("read")
def read_document(id: str, provider: str | None = None, position: As = None, json: Json = False) -> None:
    """Print a document."""
    _do("doc_read", position, json, doc_id=id, provider=provider)


@doc.command()
def create(
    provider: str, title: str, body: str = "", team: Node = None, position: As = None, json: Json = False
) -> None:
    """Create a document."""
    _do("doc_create", position, json, provider=provider, title=title, body=body, team_id=team)


@doc.command()
def update(
    id: str,
    provider: str | None = None,
    title: str | None = None,
    body: str | None = None,
    version: Annotated[str | None, typer.Option(help="Refuse unless it is still at this version.")] = None,
    position: As = None,
    json: Json = False,
) -> None:
    """Change a document."""
    _do("doc_update", position, json, doc_id=id, provider=provider, title=title, body=body, expected_version=version)
