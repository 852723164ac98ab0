"""What a review's words say, and which files are part of a check."""

import pytest

from retinue.domain import suite_files
from retinue.domain.report import verdict_in


@pytest.mark.parametrize(
    ("review", "verdict"),
    [
        ("Verdict: FAIL because the sign is wrong", "fail"),
        ("Looks broken. Final verdict: **fail** ❌", "fail"),
        ("Passes: 12, fails: 3\nMy verdict is fail.", "fail"),
        ("**Pass.** Nothing to add.", "pass"),
        ("Fail: the sign is wrong", "fail"),
        ("结论：不通过", "fail"),
        ("Passes: 12, fails: 3", None),
        ("Fail-safe handling is in a.py", None),
    ],
)
def test_a_verdict_is_read_from_a_reviews_words(review, verdict):
    assert verdict_in(review) == verdict


@pytest.mark.parametrize(
    ("path", "command", "is_the_check"),
    [
        ("check.py", "uv run python check.py", True),
        ("run_tests.py", "uv run run_tests.py", True),
        ("ci/go.sh", "bash -e ./ci/go.sh", True),
        ("check.py", "pytest -q", False),
        ("calc.py", "python calc.py 2 3 | grep 5", False),
        ("checker.py", "mypy checker.py", False),
    ],
)
def test_a_checks_own_script_is_told_from_the_product_that_it_runs(path, command, is_the_check):
    assert suite_files.runs_the_tests(path, [command]) == is_the_check
