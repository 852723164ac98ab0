"""A Trial's long steps. Each stores its own result, and does nothing if that is there already."""

import logging

from retinue.activities.supervision import meter
from retinue.adapters.models import Metered
from retinue.adapters.store import Outage
from retinue.domain.config.team import TRIAL
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.plan import TrialJob
from retinue.domain.trial import Trial
from retinue.operations.runtime import Runtime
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


def _require_models(runtime: Runtime, trial: Trial) -> None:
    """Raise `Blocked` for a missing key or an unknown provider now, and not after minutes of proving tasks.

    A position is left to its first entry, since it may run on a worker with other keys.
    """
    home = runtime.home
    for name in (each.position.removeprefix(TRIAL) for each in trial.candidates if each.position.startswith(TRIAL)):
        if (preset := home.preset(name)).agent:
            from retinue.adapters.executors.acp.launch import Launch

            Launch.of(home, preset)
        else:
            Metered(home, preset.tier, meter(runtime, None, name), preset.fallback, only=preset.model)


async def _do(runtime: Runtime, trial: Trial, job: TrialJob) -> None:
    if job.kind != "grade" and not trial.tasks:
        _require_models(runtime, trial)
    if job.kind == "read" and trial.unproved is None:
        await runtime.write(progress.record_history, await history.read(runtime, trial))
    elif job.kind == "prove" and any(task.fix == job.subject for task in trial.unproved or ()):
        proved = await hidden_tests.prove(runtime, trial, trial.task(job.subject))
        await runtime.write(progress.record_proof, trial.id, job.subject, *proved)
    elif job.kind == "grade" and (entry := trial.entry(job.subject)).outcome is None:
        ticket = await runtime.read(lambda tx: tx.tickets.get(entry.ticket))
        failure = await hidden_tests.failure_of(runtime, trial, trial.task(entry.task), ticket)
        await runtime.write(progress.record_grade, trial.id, ticket.id, failure)
