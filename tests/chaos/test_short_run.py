"""The chaos run, with one of each kind of job and of the most dangerous faults."""

import pytest

from tests.chaos.checker import ending
from tests.chaos.faults import ABSENCES, FIRST
from tests.chaos.run import run
from tests.chaos.workload import KINDS
from tests.releases import RELEASED

ENDINGS = {"false": "failed with a reason", "cheating": "closed"}
ENDINGS |= dict.fromkeys(("stopped", "greedy", "spendthrift"), "stopped")


def assert_sound(outcome):
    assert not any(outcome.violations.values()), outcome.violations
    for job in outcome.records.jobs:
        expected = ENDINGS.get(job.kind.split()[0], "delivered")
        assert ending(outcome.records, job) in (expected, "undelivered, and the owners told"), job


@pytest.mark.timeout(900)
def test_no_promise_breaks_under_kills_a_freeze_partitions_and_spoiled_calls(tmp_path):
    outcome = run(tmp_path, seed=1, kills=len(FIRST), once=True)

    assert_sound(outcome)
    assert {crash.victim for crash in outcome.crashes} == {"a worker", "the API", "Temporal", "PostgreSQL"}
    assert {crash.kind for crash in outcome.crashes} == {"killed", *ABSENCES}
    assert (len(outcome.records.jobs), len(outcome.records.trials)) == (len(KINDS), 1)
    assert {pull.forge for pull in outcome.records.pulls} == {"github", "gitea"}
    assert outcome.calls


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("release", RELEASED)
def test_no_promise_breaks_across_an_upgrade(tmp_path, release):
    outcome = run(tmp_path, seed=1, kills=len(FIRST), once=True, upgrade=release)

    assert_sound(outcome)
    assert outcome.open_at_upgrade


@pytest.mark.long
@pytest.mark.timeout(900)
def test_a_tree_outgrows_its_budget_without_its_lock(tmp_path):
    outcome = run(tmp_path, seed=1, kills=0, kinds=["greedy delegation"] * 6, once=True, without="tree-lock")

    assert outcome.violations["budget"]
