"""A Trial's long steps. Each stores its own result, and does nothing if that is there already."""

import logging

from retinue.adapters.models import Meter, model_name
from retinue.adapters.models.probe import require_model
from retinue.adapters.store import Outage
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.plan import TrialJob
from retinue.domain.trial import Trial
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import budgets
from retinue.operations.trials import hidden_tests, history, opening, progress

logger = logging.getLogger(__name__)


async def do_job(runtime: Runtime, job: TrialJob) -> None:
    trial = await runtime.read(lambda tx: tx.trials.get(job.trial))
    try:
        await _do(runtime, trial, job)
    except Outage:
        raise
    except Exception as error:
        if not isinstance(error, RetinueError):
            logger.exception("%s failed to %s %s", trial.id, job.kind, job.subject)
        if job.kind == "grade":
            await runtime.write(progress.record_grade, trial.id, job.subject, str(error), void=True)
        elif job.kind == "prove" and not isinstance(error, Blocked):
            await runtime.write(progress.record_proof, trial.id, job.subject, "error")
        else:
            await runtime.write(opening.stop, trial.id, str(error))


async def _require_models(runtime: Runtime, trial: Trial) -> None:
    """Raise `Blocked` for a missing key or a mistyped model now, and not after minutes of proving tasks.

    A position that needs a certain worker is left to its first entry, since that worker may have other keys.
    """
    home, org, names = runtime.home, await runtime.read(lambda tx: tx.org), set[str]()
    seats = (org.position(id) for each in trial.candidates for id in (each.position, *org.subordinates(each.position)))
    for name in {seat.occupant.preset for seat in seats if seat and seat.occupant.preset and not seat.runs_on}:
        if (preset := home.preset(name)).agent:
            from retinue.adapters.executors.acp.launch import Launch

            Launch.of(home, preset)
        else:
            names.add(preset.model or model_name(home, preset.tier))
    on_trial = Meter(check=_no_limit, charge=lambda *call: runtime.write(budgets.charge_trial, trial.id, *call))
    for name in sorted(names):
        await require_model(home, name, on_trial)


async def _no_limit() -> None:
    """A Trial has spent nothing yet."""


async def _do(runtime: Runtime, trial: Trial, job: TrialJob) -> None:
    if job.kind == "read" and trial.unproved is None:
        await _require_models(runtime, trial)
        await runtime.write(progress.record_history, await history.read(runtime, trial))
    elif job.kind == "prove" and any(task.fix == job.subject for task in trial.unproved or ()):
        proved = await hidden_tests.prove(runtime, trial, trial.task(job.subject))
        await runtime.write(progress.record_proof, trial.id, job.subject, *proved)
    elif job.kind == "grade" and (entry := trial.entry(job.subject)).outcome is None:
        ticket = await runtime.read(lambda tx: tx.tickets.get(entry.ticket))
        failure = await hidden_tests.failure_of(runtime, trial, trial.task(entry.task), ticket)
        await runtime.write(progress.record_grade, trial.id, ticket.id, failure)
