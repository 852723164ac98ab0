"""The command that deletes the transcripts of old Tickets."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.terminal import is_down, run, say
from retinue.domain.errors import RetinueError

if TYPE_CHECKING:
    from retinue.operations.runtime import Runtime

app = typer.Typer()
Days = Annotated[
    float | None,
    typer.Option("--older-than", metavar="DAYS", help="How long ago a Ticket ended; by default `retentionDays`."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count the Tickets, and delete nothing.")]


@app.command()
def prune(days: Days = None, dry_run: DryRun = False) -> None:
    """Delete the transcripts, stored commits and files of old Tickets. Their results and the audit stay."""
    run(lambda runtime: _prune(runtime, days, dry_run))


async def _prune(runtime: "Runtime", days: float | None, dry_run: bool) -> None:
    import asyncio

    from retinue.adapters.config.settings import MAX_RETENTION_DAYS
    from retinue.adapters.store import space
    from retinue.domain.values import OPERATOR
    from retinue.operations.admin import housekeeping, pruning

    settings = runtime.home.settings()
    days = settings.retention_days if days is None else days
    if days is None or not 0 <= days <= MAX_RETENTION_DAYS:
        raise RetinueError(f"Say how old a Ticket must be, in 0 to {MAX_RETENTION_DAYS:,} days: --older-than 90.")
    before = datetime.now(UTC) - timedelta(days=days)
    count = await pruning.prune(runtime, before, OPERATOR, dry_run=dry_run)
    done = "Would prune" if dry_run else "Pruned"
    say(f"{done} {count:,} Ticket(s) that ended before {before.astimezone():%Y-%m-%d %H:%M}.")
    if dry_run:
        return
    await housekeeping.tidy(runtime, "", timedelta(minutes=settings.worker.keep_minutes), before, thorough=True)
    if not await housekeeping.forget_runs(runtime, before):
        say("Temporal is not running, so it keeps their histories. To delete those too, prune while Retinue is up.")
    if space.cannot_shrink(runtime.store):
        if is_down(runtime):
            await asyncio.to_thread(space.rewrite, runtime.store)
        else:
            say("retinue.db will reuse the space. To let it shrink, prune once while Retinue is stopped.")
