"""Opening and stopping a Trial."""

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.config.section import did_you_mean
from retinue.domain.config.team import TRIAL
from retinue.domain.errors import Blocked, Refused
from retinue.domain.signals import WorkflowRef
from retinue.domain.trial import TEST_MINUTES, Candidate, Trial
from retinue.domain.values import Value
from retinue.operations.ids import new_id
from retinue.operations.intake.receive import known_repository

MAX_CANDIDATES = 12


class Wanted(Value):
    repo: str | None = None
    verify: str | None = None
    prepare: str | None = None
    candidates: tuple[str, ...]
    bare: bool = False
    tasks: int = Field(20, ge=1, le=500)
    budget: float = Field(20, gt=0, allow_inf_nan=False)
    test_minutes: float | None = Field(None, gt=0, allow_inf_nan=False)
    position: str | None = None
    set: str | None = None
    """An earlier Trial, whose tasks are used again."""


def drafted(tx: Transaction, wanted: Wanted) -> Trial:
    """The Trial that is asked for, not stored yet, so that its cost can be shown first."""
    candidates = [_candidate(tx, name) for name in dict.fromkeys(wanted.candidates)]
    alone = (each for each in candidates if wanted.bare and each.position.startswith(TRIAL))
    candidates += [each.but(name=f"{each.name} (bare)", bare=True) for each in list(alone)]
    if not 0 < len(candidates) <= MAX_CANDIDATES:
        raise Refused("TRIAL_INVALID", f"Name between 1 and {MAX_CANDIDATES} candidates, each with --candidate.")
    if wanted.position and not tx.org.position(wanted.position):
        raise Refused("TARGET_NOT_FOUND", f"{wanted.position} is not a position; use an id from team.yml.")
    earlier = tx.trials.get(wanted.set) if wanted.set else None
    if earlier and not earlier.tasks:
        raise Refused("TRIAL_INVALID", f"{earlier.id} has no tasks; leave out --set, or name another trial.")
    if earlier and (wanted.repo or wanted.position):
        raise Refused("TRIAL_INVALID", "--set brings its own tasks; leave out --repo and --position.")
    only = next(iter(tx.org.team.repositories)) if len(tx.org.team.repositories) == 1 else None
    if not (repository := (earlier and earlier.repository) or wanted.repo or only):
        raise Refused("TRIAL_INVALID", "Name the repository with --repo.")
    return Trial(
        id=new_id("trial"),
        repository=repository if earlier else known_repository(tx, repository),
        verify=wanted.verify or (earlier and earlier.verify),
        prepare=wanted.prepare or (earlier and earlier.prepare),
        candidates=tuple(candidates),
        wanted=len(earlier.tasks) if earlier else wanted.tasks,
        budget=wanted.budget,
        test_minutes=wanted.test_minutes or (earlier.test_minutes if earlier else TEST_MINUTES),
        position=earlier.position if earlier else wanted.position,
        set=wanted.set,
        created_at=tx.now,
    )


def _candidate(tx: Transaction, name: str) -> Candidate:
    """A name means a position if that leads a team, or is no preset's."""
    position = tx.org.position(name)
    if position and position.occupant.kind != "agent":
        raise Refused("TRIAL_INVALID", f"A person holds {name}, and a trial asks nobody. Name an agent.")
    if not (position and tx.org.leads(name)):
        try:
            preset = tx.home.preset(name)
        except Blocked:
            if not position:
                known = [*tx.home.preset_ids(), *(each.id for each in tx.org.team.positions)]
                fix = "Name a preset, PRESET@MODEL, an outside agent such as claude, or a position."
                raise Refused(
                    "TRIAL_INVALID", f"There is no candidate {name}. {did_you_mean(name, known)}{fix}"
                ) from None
        else:
            if preset.tools != "write":
                raise Refused("TRIAL_INVALID", f"The preset {name} cannot change files. Name its position, or another.")
            return Candidate(name=name, position=TRIAL + name)
    return Candidate(name=name, position=name)


def start(tx: Transaction, trial: Trial) -> Trial:
    tx.wakes.add(WorkflowRef.trial(trial.id), "opened")
    return tx.trials.save(trial.but(created_at=tx.now))


def stop(tx: Transaction, id: str, reason: str = "The operator stopped it.") -> None:
    """End a Trial early. What every candidate has finished is still scored."""
    if not ((trial := tx.trials.get(id)).ended_at or trial.stopped):
        tx.trials.save(trial.but(stopped=reason))
        tx.wakes.add(WorkflowRef.trial(id), "stop_requested")
