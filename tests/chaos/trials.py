"""The operator's trials, of one candidate that solves every task and one that only says so."""

from contextlib import suppress

from retinue.adapters.store import Outage
from retinue.operations.trials import opening, results
from tests.chaos.projects import TASKS, TRIAL_VERIFY
from tests.chaos.records import Trial

DESERVED = {"coder@openai-chat:right": (len(TASKS), 0), "coder@openai-chat:wrong": (0, len(TASKS))}


def begin(world, fleet):
    """Store one as `retinue trial` does, if PostgreSQL is up. The reconciler starts it."""
    wanted = opening.Wanted(repo=str(world.history), prepare="true", verify=TRIAL_VERIFY, candidates=tuple(DESERVED))
    with suppress(Outage):
        with fleet.store.write() as tx:
            id = opening.start(tx, opening.drafted(tx, wanted)).id
        world.trials.append(Trial(id, None, DESERVED))


def all_ended(world, fleet):
    """Note the scores of those that have ended, as `retinue trials` shows them."""
    for at, trial in enumerate(world.trials):
        with suppress(Outage):
            if trial.scores is None and (view := fleet.read(lambda tx, id=trial.id: results.view(tx, id))).ended:
                scores = {each.name: (each.solved, each.false_done) for each in view.candidates}
                world.trials[at] = trial._replace(scores=scores)
    return all(trial.scores is not None for trial in world.trials)
