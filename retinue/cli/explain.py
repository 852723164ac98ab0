"""`explain`: what the rules decide, and which rule, without doing anything."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from retinue.cli.terminal import Json, dump, run, say

if TYPE_CHECKING:
    from retinue.domain.org import Org, Ruling
    from retinue.operations.runtime import Runtime

app = typer.Typer(help="Say what the rules decide, and which rule.", no_args_is_help=True)
TeamFile = Annotated[Path | None, typer.Option("--team", metavar="FILE", help="Instead of the team in force.")]
From = Annotated[str, typer.Argument(metavar="FROM")]


# A Telegram group's id is negative, and would be taken for an option.
@app.command(context_settings={"ignore_unknown_options": True})
def route(
    channel: str,
    peer: str,
    sender: Annotated[str, typer.Option(metavar="ID")],
    direct: Annotated[bool, typer.Option("--direct", help="A direct chat, not a group.")] = False,
    mention: bool = True,
    team: TeamFile = None,
    json: Json = False,
) -> None:
    """Whether a message is heard, and which position gets it."""
    from retinue.domain import routing

    _print_ruling(routing.route(_org(team), channel, peer, sender, direct=direct, mentioned=mention), json)


@app.command()
def delegate(source: From, to: str, team: TeamFile = None, json: Json = False) -> None:
    """Whether one position may delegate to another."""
    from retinue.domain.delegation import check_delegation

    _print_ruling(check_delegation(_org(team), source, to), json)


@app.command()
def mail(
    source: From,
    to: str,
    kind: Literal["task", "note", "result", "escalation"] = "note",
    team: TeamFile = None,
    json: Json = False,
) -> None:
    """Whether one position may send mail to another."""
    from retinue.domain.mail import check_mail

    _print_ruling(check_mail(_org(team), source, to, kind), json)


def _org(file: Path | None) -> "Org":
    from retinue.adapters.config import read_team, read_text
    from retinue.domain.org import Org

    if file:
        return Org(read_team(read_text(file)).require())

    from retinue.operations.team import versions

    async def in_force(runtime: "Runtime") -> Org:
        await runtime.write(versions.adopt_own_file)
        return await runtime.read(lambda tx: tx.org)

    return run(in_force)


def _print_ruling(ruling: "Ruling", json: bool) -> None:
    verdict = f"Allowed: {ruling.position}" if ruling.allowed else f"Refused: {ruling.code}"
    dump(ruling) if json else say(f"{verdict}\n{ruling.reason}")
