"""Commands for team.yml and the installation's health."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.terminal import Json, dump, indented, is_down, run, say, warn

if TYPE_CHECKING:
    from retinue.adapters.config import Checked
    from retinue.operations.admin.doctor import Finding
    from retinue.operations.runtime import Runtime

app = typer.Typer()
File = Annotated[Path | None, typer.Argument(metavar="FILE", help="By default, the home's team.yml.")]


@app.command()
def init(template: Annotated[str, typer.Argument(metavar="solo|small|dept|group")] = "solo") -> None:
    """Start team.yml from a template."""
    from retinue.operations.team import versions

    async def command(runtime: "Runtime") -> None:
        await runtime.write(versions.initialise, template)
        then = "Edit it as you like, then run `retinue up`." if is_down(runtime) else "It is in force."
        say(f"Wrote {runtime.home.team_file}. {then}")

    run(command)


@app.command()
def check(file: File = None, json: Json = False) -> None:
    """Check a team.yml, and list every problem with its line and fix."""
    path, _, checked = _read(file)
    if json:
        dump(checked)
    else:
        say("\n".join([*_remarks(path, checked), _summary(checked)]))
    raise typer.Exit(0 if checked.ok else 1)


@app.command()
def apply(file: File = None) -> None:
    """Put a team.yml in force. A file with a problem changes nothing."""
    from retinue.operations.team import versions

    path, text, checked = _read(file)
    for remark in _remarks(path, checked):
        warn(remark)
    if not checked.ok:
        warn(f"{_summary(checked)} Nothing was changed.")
        raise typer.Exit(1)
    applied = run(lambda runtime: runtime.write(versions.replace, text))
    say("\n".join([f"Version {applied.version} is in force. {_summary(checked)}", *applied.consequences]))


@app.command()
def history(limit: Annotated[int, typer.Option(min=1)] = 20, json: Json = False) -> None:
    """List the versions of team.yml, and what each changed."""
    from retinue.operations.team import versions

    found = run(lambda runtime: runtime.read(versions.history, limit))
    by = run(lambda runtime: runtime.read(lambda tx: {v.by: tx.voice.speaking("en").identified(v.by) for v in found}))
    lines = (f"{v.version}  {v.at.astimezone():%Y-%m-%d %H:%M}  {by[v.by]}\n{indented(v.diff[:2000])}" for v in found)
    dump(found) if json else say("\n".join(lines) or "No versions yet.")


@app.command()
def rollback(version: Annotated[int | None, typer.Argument(help="By default, the one before.")] = None) -> None:
    """Put an earlier team.yml back in force."""
    from retinue.operations.team import versions

    applied = run(lambda runtime: runtime.write(versions.rollback, version))
    say("\n".join([f"The text of version {applied.version} is back in force.", *applied.consequences]))


@app.command()
def schema() -> None:
    """Print team.yml's JSON Schema, for an editor."""
    from retinue.adapters.config import json_schema

    dump(json_schema())


@app.command()
def doctor(json: Json = False) -> None:
    """Try the model, sandbox, channels and actions, and run each repository's prepare and verify."""
    from contextlib import suppress

    from retinue.cli.server import install_sandbox
    from retinue.domain.errors import RetinueError
    from retinue.operations.admin.doctor import doctor
    from retinue.operations.team import versions

    async def command(runtime: "Runtime") -> "list[Finding]":
        # A file with problems is one of the findings.
        with suppress(RetinueError):
            await runtime.write(versions.adopt_own_file)
        await install_sandbox()
        return await doctor(runtime)

    findings = run(command)
    lines = (f"{'ok  ' if each.ok else 'FAIL'}  {each.name}: {indented(each.detail, 6).lstrip()}" for each in findings)
    dump(findings) if json else say("\n".join(lines))
    raise typer.Exit(0 if all(each.ok for each in findings) else 1)


def _read(file: Path | None) -> "tuple[Path, str, Checked]":
    from retinue.adapters.config import Checked, Home, Problem, read_team, read_text
    from retinue.domain.errors import RetinueError

    home = Home.locate()
    path = file or home.team_file
    try:
        text = read_text(path)
    except RetinueError as error:
        unwritten = file is None and not path.exists()
        fix = "Start one with `retinue init`." if unwritten else "Name a readable UTF-8 file of at most 10 MB."
        problem = Problem(path="$", line=1, message=str(error), fix=fix)
        return path, "", Checked(ok=False, problems=[problem])
    return path, text, read_team(text, home.preset_ids())


def _remarks(path: Path, checked: "Checked") -> list[str]:
    kinds = (("", checked.problems), ("warning: ", checked.warnings))
    return [f"{path}:{p.line}: {kind}{p.path}: {p.message}\n    {p.fix}" for kind, found in kinds for p in found]


def _summary(checked: "Checked") -> str:
    if checked.ok:
        return f"{checked.nodes} node(s), {checked.positions} position(s), no problems."
    return f"{len(checked.problems)} problem(s)."
