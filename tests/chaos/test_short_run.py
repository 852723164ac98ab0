"""The chaos run, with one of each kind of job and of the most dangerous kills."""

import pytest

from tests.chaos.checker import ending
from tests.chaos.run import run
from tests.chaos.workload import KINDS


@pytest.mark.timeout(900)
def test_no_promise_breaks_under_eight_kills_a_freeze_and_spoiled_calls(tmp_path):
    outcome = run(tmp_path, seed=1, kills=8, jobs=len(KINDS))

    records = outcome.records
    assert not any(outcome.violations.values()), outcome.violations
    assert {crash.victim for crash in outcome.crashes} == {"a worker", "the API", "Temporal", "PostgreSQL"}
    assert {crash.kind for crash in outcome.crashes} == {"killed", "frozen"}
    assert outcome.calls
    assert {ending(records, job) for job in records.jobs} <= {"delivered", "undelivered, and the owners told"}
    assert len(records.pulls) == sum("pull request" in kind for kind in KINDS)
