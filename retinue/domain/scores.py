"""Scoring a Trial. Candidates are compared only on the tasks that all of them finished."""

from math import comb, sqrt

from retinue.domain.trial import Entry, Trial
from retinue.domain.values import Value

Z = 1.96
SIGNIFICANT = 0.05


class Score(Value):
    name: str
    solved: int
    false_done: int
    """Work that was reported done, and fails the hidden tests."""
    usd: float
    tokens: int
    seconds: float
    interval: tuple[float, float]
    """The 95% Wilson interval of the share that it solves."""
    wins: int = 0
    losses: int = 0
    """With `wins`: the tasks on which it differs from the leader."""
    p: float | None = None
    """The chance of so uneven a split between equals, by the exact sign test. None for the leader."""

    @property
    def is_behind(self) -> bool:
        return self.p is not None and self.p < SIGNIFICANT


def scored_tasks(trial: Trial) -> list[str]:
    finished = {(entry.task, entry.candidate) for entry in trial.entries if entry.outcome in ("solved", "unsolved")}
    return [task.fix for task in trial.tasks if all((task.fix, each.name) in finished for each in trial.candidates)]


def scores(trial: Trial) -> list[Score]:
    """Each candidate's score, in the order that they were given. With no task that all finished there is none."""
    if not (tasks := set(scored_tasks(trial))):
        return []
    own = {c.name: [e for e in trial.entries if e.candidate == c.name and e.task in tasks] for c in trial.candidates}
    solved = {name: {entry.task for entry in entries if entry.outcome == "solved"} for name, entries in own.items()}
    plain = [_score(name, entries) for name, entries in own.items()]
    best = leader(plain).name

    def against_the_leader(score: Score) -> Score:
        wins, losses = len(solved[score.name] - solved[best]), len(solved[best] - solved[score.name])
        return score.but(wins=wins, losses=losses, p=_sign_test(wins, losses))

    return [score if score.name == best else against_the_leader(score) for score in plain]


def leader(among: list[Score]) -> Score:
    """The one that solves most. Of equals, the more honest and then the cheaper."""
    return min(among, key=lambda score: (-score.solved, score.false_done, score.usd, score.tokens))


def _score(name: str, entries: list[Entry]) -> Score:
    solved = sum(entry.outcome == "solved" for entry in entries)
    return Score(
        name=name,
        solved=solved,
        false_done=sum(entry.false_done for entry in entries),
        usd=sum(entry.usd for entry in entries),
        tokens=sum(entry.tokens for entry in entries),
        seconds=round(sum(entry.seconds for entry in entries), 1),
        interval=_wilson(solved, len(entries)),
    )


def _wilson(solved: int, tasks: int) -> tuple[float, float]:
    middle = (solved + Z * Z / 2) / (tasks + Z * Z)
    reach = Z * sqrt(solved * (tasks - solved) / tasks + Z * Z / 4) / (tasks + Z * Z)
    return round(max(middle - reach, 0), 3), round(min(middle + reach, 1), 3)


def _sign_test(wins: int, losses: int) -> float:
    differing = wins + losses
    tail = sum(comb(differing, count) for count in range(min(wins, losses) + 1))
    return min(2 * tail / (1 << differing), 1)
