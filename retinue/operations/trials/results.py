"""What the terminal and the room show of a Trial."""

import shlex

from retinue.adapters.store import Transaction
from retinue.domain import scores
from retinue.domain.config.team import TRIAL
from retinue.domain.org import Org
from retinue.domain.scores import Score
from retinue.domain.text.phrases import phrase
from retinue.domain.trial import Entry, Skip, Trial
from retinue.domain.usage import trial_account
from retinue.domain.values import Language, Value
from retinue.operations.organisation.handover import names_a_team


class TaskView(Value):
    commit: str
    title: str
    entries: tuple[Entry, ...]


class TrialView(Value):
    id: str
    repository: str
    ended: bool
    progress: str
    tasks: int
    """How many tasks every candidate finished. The scores are of these alone."""
    candidates: tuple[Score, ...]
    winner: str | None
    findings: tuple[str, ...]
    """What the scores do and do not show, in words."""
    command: str | None
    """The command that puts the winner to work."""
    usd: float
    budget: float
    skipped: dict[Skip, int]
    mining_seconds: float | None
    details: tuple[TaskView, ...]


def progress(trial: Trial, language: Language = "en") -> str:
    if trial.mined_at or trial.ended_at:
        done, due = sum(bool(entry.outcome) for entry in trial.entries), len(trial.tasks) * len(trial.candidates)
        return phrase(language, "trial entries", done=done, due=due)
    return phrase(language, "trial mining", proved=len(trial.tasks), wanted=trial.wanted)


def view(tx: Transaction, id: str, language: Language = "en") -> TrialView:
    trial = tx.trials.get(id)
    found = scores.scores(trial)
    # A bare agent is a baseline. Nobody can be given its place.
    seatable = [score for score, each in zip(found, trial.candidates, strict=False) if score.solved and not each.bare]
    winner = scores.leader(seatable).name if seatable and trial.ended_at else None
    return TrialView(
        id=id,
        repository=trial.repository,
        ended=trial.ended_at is not None,
        progress=progress(trial, language),
        tasks=len(scores.scored_tasks(trial)),
        candidates=tuple(found),
        winner=winner,
        findings=tuple(_findings(language, trial, found)),
        command=_command(tx, trial, winner) if winner else None,
        usd=tx.ledger.spent(trial_account(id)).usd,
        budget=trial.budget,
        skipped=trial.skipped,
        mining_seconds=(trial.mined_at - trial.created_at).total_seconds() if trial.mined_at else None,
        details=tuple(
            TaskView(
                commit=task.fix,
                title=task.request.partition("\n")[0],
                entries=tuple(entry for entry in trial.entries if entry.task == task.fix),
            )
            for task in trial.tasks
        ),
    )


def _findings(language: Language, trial: Trial, found: list[Score]) -> list[str]:
    lines = [phrase(language, "trial stopped", reason=trial.stopped)] if trial.stopped else []
    if trial.skipped:
        reasons = (f"{count} {phrase(language, f'skipped {reason}')}" for reason, count in trial.skipped.items())
        lines.append(phrase(language, "trial skipped", reasons="; ".join(reasons)))
    if not trial.ended_at:
        return lines
    if trial.stopped and not trial.tasks:
        return lines
    if not trial.tasks:
        return [*lines, *filter(None, [trial.first_failure]), phrase(language, "trial empty")]
    if not found:
        return [*lines, phrase(language, "trial unfinished")]
    if left_out := len(trial.tasks) - len(scores.scored_tasks(trial)):
        lines.append(phrase(language, "trial left out", count=left_out))
    if not (best := scores.leader(found)).solved:
        return [*lines, phrase(language, "trial unsolved")]
    for score in (score for score in found if score.p is not None):
        facts = {"best": best.name, "name": score.name, "wins": score.wins, "losses": score.losses, "p": score.p}
        lines.append(phrase(language, "trial ahead" if score.is_behind else "trial close", **facts))
    return lines


def _command(tx: Transaction, trial: Trial, winner: str) -> str:
    """The swap that gives the winner the work, or how to ask it where it has that work already."""
    org, seat = tx.org, next(each.position for each in trial.candidates if each.name == winner)
    if org.leads(seat):
        routed = (route.target for route in org.team.routes if route.repository == trial.repository)
        takers = (org.resolve(target) for target in (*routed, None))
        takers = (each for each in takers if trial.position in (None, each) and names_a_team(tx, seat))
        replaced, occupant = next((each for each in takers if each != seat), None), seat
    else:
        rivals = {_preset(org, each.position).partition("@")[0] for each in trial.candidates} | {"coder"}
        coders = [each.id for each in org.team.positions if _preset(org, each.id).partition("@")[0] in rivals]
        unnamed = "POSITION" if seat.startswith(TRIAL) else None
        # The one that takes requests goes first.
        usual = min(coders, key=lambda id: (id != org.resolve(None), id == seat), default=unnamed)
        replaced, occupant = trial.position or usual, _preset(org, seat)
    if replaced in (None, seat) or not occupant:
        return f'retinue ask "…" --to {shlex.quote(seat)}'
    return shlex.join(["retinue", "replace", replaced or "", occupant])


def _preset(org: Org, position: str) -> str:
    found = org.position(position)
    return (found and found.occupant.preset) or ""
