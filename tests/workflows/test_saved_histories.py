"""A changed workflow keeps running Tickets alive. To break that, raise `FORMAT`, so that they are rebuilt instead."""

import pytest
from temporalio.client import WorkflowHistory

from tests.workflows.history import SAVED, replay


@pytest.mark.parametrize("saved", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
async def test_a_saved_history_still_replays(saved):
    await replay(WorkflowHistory.from_json(saved.stem, saved.read_text()))
