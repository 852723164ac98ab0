"""Which runs prove a task and which solve it, and the statistics against known values."""

from datetime import UTC, datetime

import pytest

from retinue.domain.checks import CheckResult
from retinue.domain.proof import Run
from retinue.domain.scores import scores
from retinue.domain.trial import Candidate, Entry, Task, Trial

TASK = Task(base="base", fix="fix", request="Do it")
STATUS = {"+": "passed", "-": "failed", "~": "skipped"}


def run(text):
    """An exit code, and then each test that the runner names, as in `1 +old -new`."""
    code, *tests = text.split()
    result = CheckResult(command="test", exit_code=int(code), output="")
    return Run(result=result, tests={test[1:]: STATUS[test[0]] for test in tests} or None)


def proved(before, after):
    return TASK.proved_by(*(tuple(map(run, side.split(","))) for side in (before, after)), "test")


@pytest.mark.parametrize(
    ("before", "after", "skip"),
    [
        ("1, 0", "0, 0, 0", "flaky"),
        ("1, 1", "0, 1", "flaky"),
        ("1, 1", "1", "fails after"),
        ("0, 0", "0, 0, 0", "passes before"),
        ("1 -a, 0 +a", "0 +a, 0 +a", "flaky"),
        ("1 -a, 1 -a", "0 +a, 1 -a", "flaky"),
        ("1 -a, 1 -a", "1 -a", "fails after"),
        ("1 +a -b, 1 +a -b", "1 +a -b, 1 +a -b", "passes before"),
        ("1 -a, 1 -a", "1 +a, 1 +a", "fails after"),
    ],
)
def test_runs_that_prove_nothing_give_the_reason(before, after, skip):
    assert proved(before, after) == skip


@pytest.mark.parametrize(
    ("graded", "solved"),
    [
        ("0 +new +old +broken +lucky", True),
        ("1 +new +old -broken -lucky", True),
        ("1 -new +old", False),
        ("1 +new -old", False),
        ("0 +new ~old +lucky", False),
        ("0 ~new +old +other", False),
        ("0", False),
    ],
)
def test_a_solution_passes_the_new_tests_and_every_reliable_one(graded, solved):
    task = proved("1 -new +old -broken +lucky, 1 -new +old -broken -lucky", "1 +new +old -broken +lucky")
    assert (task.must_pass, task.passing, task.excused) == (("new",), 2, ("broken", "lucky"))
    assert task.is_solved_by(run(graded)) == solved


def test_the_exit_code_decides_where_no_test_is_named():
    task = proved("1, 1", "0, 0, 0")
    assert (task.is_solved_by(run("0")), task.is_solved_by(run("1"))) == (True, False)


def scored(**marks):
    outcomes = {"+": "solved", "-": "unsolved", "?": "void"}
    entries = [
        Entry(task=str(number), candidate=name, ticket=f"{name}{number}", outcome=outcomes[mark], usd=1)
        for name, row in marks.items()
        for number, mark in enumerate(row)
    ]
    trial = Trial(
        id="trial",
        repository="app",
        candidates=tuple(Candidate(name=name, position=name) for name in marks),
        wanted=20,
        budget=1,
        tasks=tuple(TASK.but(fix=fix) for fix in dict.fromkeys(entry.task for entry in entries)),
        entries=tuple(entries),
        created_at=datetime(2027, 1, 1, tzinfo=UTC),
    )
    return scores(trial)


def test_intervals_are_wilsons():
    found = scored(none="-" * 10, half="+-" * 5, most="+" * 8 + "--", every="+" * 10)
    assert [each.interval for each in found] == [(0, 0.278), (0.237, 0.763), (0.49, 0.943), (0.722, 1)]


@pytest.mark.parametrize(
    ("best", "other", "p", "behind"),
    [
        ("++", "++", 1, False),
        ("++++++", "+-----", 1 / 16, False),
        ("++++++", "------", 1 / 32, True),
        ("++++++++--", "--------++", 112 / 1024, False),
    ],
)
def test_the_sign_test_is_exact_and_two_sided(best, other, p, behind):
    leader, second = scored(best=best, other=other)
    assert (leader.p, second.p, second.is_behind) == (None, p, behind)


def test_a_task_that_one_candidate_did_not_finish_counts_for_none():
    assert [(each.solved, each.usd) for each in scored(a="++", b="-?")] == [(1, 1), (0, 1)]
    assert scored(a="+", b="?") == []
