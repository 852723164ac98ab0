"""A Trial: candidates are given tasks from a repository's history, and scored by tests that they cannot see."""

import math
from datetime import datetime
from typing import Literal

from pydantic import Field

from retinue.domain.proof import Run
from retinue.domain.subjects import Purpose
from retinue.domain.values import Value

MAX_NAMED = 500
TEST_MINUTES = 10
SLOWDOWN, LEAST_TEST_SECONDS = 10, 60

Skip = Literal[
    "no tests", "only tests", "too large", "no message", "shallow", "gone", "no check", "no install",
    "passes before", "fails after", "flaky", "too slow", "submodule", "later release", "error",
]  # fmt: skip
"""Why a commit gave no task."""


class Task(Value):
    """A past change, to be made again from its request alone."""

    base: str
    fix: str
    request: str
    passed_over: dict[Skip, int] = Field(default_factory=dict)
    """The commits that were skipped on the way to it. They count only once it is tried."""
    installed: str = ""
    """The commit whose install it shares: its base or an earlier one. Empty if its tests need `prepare` run anew."""
    packages_of: str = ""
    """The date whose packages it installs, if today's would bring a later release of the project itself."""
    verify: str = ""
    """The command that runs its tests. It is empty until the task is proved, as are the rest."""
    must_pass: tuple[str, ...] = ()
    """The tests that the change made pass. With a runner that names no tests, the exit code decides."""
    passing: int = 0
    """How many tests pass reliably with the change."""
    excused: tuple[str, ...] = ()
    """The tests that fail, always or sometimes, even with the change."""
    seconds: float = 0
    """How long one run of the tests takes."""

    def proved_by(self, before: tuple[Run, ...], after: tuple[Run, ...], verify: str) -> "Task | Skip":
        """The task with what its hidden tests must show, given runs of them without and with the change."""
        task = self.but(verify=verify)
        if not any(run.tests for run in after):
            if any(len({run.outcome for run in side}) > 1 for side in (before, after)):
                return "flaky"
            return (
                "fails after" if after[0].outcome == "failed" else "passes before" if before[0].result.passed else task
            )
        sometimes, always = _passes(after)
        earlier, always_earlier = _passes(before)
        if before[0].tests is None and any(run.result.passed for run in before):
            return "passes before"
        if fixed := always - earlier:
            excused = set().union(*(run.having("failed") for run in after)) | (earlier - always_earlier) & always
            # A run that fails for no test's fault, as on a coverage limit, cannot be told from a broken solution.
            if len(excused) > MAX_NAMED or any(not run.result.passed and not run.having("failed") for run in after):
                return "fails after"
            must_pass = tuple(sorted(fixed)[:MAX_NAMED])
            return task.but(must_pass=must_pass, passing=len(always - excused), excused=tuple(sorted(excused)))
        if sometimes - always_earlier:
            return "flaky"
        return "passes before" if always else "fails after"

    def is_solved_by(self, run: Run) -> bool:
        if not self.must_pass:
            return run.result.passed
        passed, excused = run.having("passed"), set(self.excused)
        # Counting catches a solution that has the other tests skipped.
        return {*self.must_pass} <= passed and run.having("failed") <= excused and len(passed - excused) >= self.passing


def _passes(runs: tuple[Run, ...]) -> tuple[set[str], set[str]]:
    """The tests that pass in any of the runs, and those that pass in all."""
    passed = [run.having("passed") for run in runs]
    return set().union(*passed), set.intersection(*passed)


class Candidate(Value):
    name: str
    position: str
    """A position of the team, or the one that stands for a preset on its own."""
    bare: bool = False
    """Whether it gets one attempt and no checks."""


class Entry(Value):
    """One candidate's go at one task."""

    task: str
    """The task's `fix`."""
    candidate: str
    ticket: str
    needed: Purpose | None = None
    """What it would have asked a person for."""
    outcome: Literal["solved", "unsolved", "void"] | None = None
    """`void` is no fault of the candidate's: the budget ran out, or something was not set up."""
    false_done: bool = False
    reason: str = ""
    usd: float = 0
    tokens: int = 0
    seconds: float = 0


class Trial(Value):
    id: str
    repository: str
    verify: str | None = None
    prepare: str | None = None
    candidates: tuple[Candidate, ...]
    wanted: int
    budget: float
    test_minutes: float = TEST_MINUTES
    position: str | None = None
    """The position whose merged Tickets are the tasks, in place of the repository's commits."""
    set: str | None = None
    """The earlier Trial whose tasks it takes, in place of either."""
    branch: str = "main"
    unproved: tuple[Task, ...] | None = None
    """The changes still to be tried as tasks, newest first. None until the history has been read."""
    tasks: tuple[Task, ...] = ()
    """The proved tasks. From the start of the first entry they are oldest first."""
    skipped: dict[Skip, int] = Field(default_factory=dict)
    first_failure: str = ""
    """The output of the first install or test run that failed although it had the real change."""
    order: tuple[str, ...] = ()
    """Every change that was found, by its `fix`, newest first."""
    entries: tuple[Entry, ...] = ()
    stopped: str | None = None
    """Why it ends early, if it does."""
    created_at: datetime
    mined_at: datetime | None = None
    ended_at: datetime | None = None

    def task(self, fix: str) -> Task:
        return next(task for task in (*self.tasks, *(self.unproved or ())) if task.fix == fix)

    def test_seconds(self, task: Task) -> float:
        """When a run of the tests counts as hanging. Proved tasks have shown how long one takes."""
        seconds = task.seconds or max((each.seconds for each in self.tasks), default=0)
        usual = max(SLOWDOWN * seconds, LEAST_TEST_SECONDS) if seconds else math.inf
        return min(usual, self.test_minutes * 60)

    def entry(self, ticket: str) -> Entry:
        return next(entry for entry in self.entries if entry.ticket == ticket)

    def with_entry(self, ticket: str, **changes: object) -> "Trial":
        return self.but(entries=tuple(each.but(**changes) if each.ticket == ticket else each for each in self.entries))

    def skipping(self, reason: Skip, count: int = 1) -> "Trial":
        return self.but(skipped=self.skipped | {reason: self.skipped.get(reason, 0) + count})
