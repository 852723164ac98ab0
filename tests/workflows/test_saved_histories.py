"""A changed workflow keeps running Tickets alive. To break that, raise `FORMAT`, so that they are rebuilt instead."""

import pytest
from temporalio.client import WorkflowHistory

from tests.workflows.history import SAVED, replay


def test_the_saved_histories_cover_each_kind_of_run():
    kinds = {path.stem.partition("-")[2] for path in SAVED.glob("*.json")}
    assert {"escalated", "expired", "crashed", "continued", "stopped", "root", "child", "thread", "trial"} <= kinds


@pytest.mark.parametrize("saved", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
async def test_a_saved_history_still_replays(saved):
    await replay(WorkflowHistory.from_json(saved.stem, saved.read_text()))
