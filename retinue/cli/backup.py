"""Commands that back an installation up to a file, and restore it."""

from pathlib import Path
from typing import Annotated

import typer

from retinue.cli.terminal import run, say

app = typer.Typer()
File = Annotated[Path, typer.Argument(metavar="FILE")]
Moved = Annotated[
    bool, typer.Option("--moved", help="The source was paused before the backup, and is stopped for good.")
]


@app.command()
def backup(file: File) -> None:
    """Write the store, the team, presets and skills to a file. Retinue may be running."""
    from retinue.operations.admin.backup import back_up

    manifest = run(lambda runtime: runtime.read(back_up, file))
    say(f"Wrote {file}, with {manifest.tables['tickets']} Ticket(s). It does not hold .env: keep the secrets yourself.")


@app.command()
def restore(file: File, moved: Moved = False) -> None:
    """Put a backup into an installation that has no Tickets, on either database."""
    from retinue.operations.admin.restore import SETTINGS_COPY, restore_backup

    done = run(lambda runtime: restore_backup(runtime, file, moved=moved))
    tickets, at = done.manifest.tables["tickets"], done.manifest.at.astimezone()
    say(f"Restored {tickets} Ticket(s), {done.open} of them open, as of {at:%Y-%m-%d %H:%M}.")
    if done.replaced:
        say(f"The files that it replaced are in {done.replaced}.")
    if count := done.uncertain_actions:
        say(f"{count} action(s) may have run since, and need approval to run here: see `retinue inbox`.")
    if done.missing_channels:
        missing = ", ".join(done.missing_channels)
        say(f"retinue.yml is missing the channel(s) {missing}: copy them from {SETTINGS_COPY}, and their secrets.")
    if done.paused:
        say("Retinue is paused. Once the old installation has stopped, run `retinue resume`.")
