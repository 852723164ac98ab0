"""Reading a workflow's history as the Temporal UI shows it, replaying it, and saving it."""

import json
import re
from pathlib import Path

from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer

from retinue.worker import WORKFLOWS

SAVED = Path(__file__).with_name("histories")
SUMMARISED = ("activity_task_scheduled", "timer_started", "marker_recorded")


def having(history, kind):
    return [event for event in history.events if event.HasField(f"{kind}_event_attributes")]


def summaries(history, *kinds):
    """Raises if an event of these kinds has none."""
    events = sorted((event for kind in kinds for event in having(history, kind)), key=lambda event: event.event_id)
    return [json.loads(event.user_metadata.summary.data) for event in events]


def signals(history):
    events = having(history, "workflow_execution_signaled")
    return [event.workflow_execution_signaled_event_attributes.signal_name for event in events]


async def replay(history):
    result = await Replayer(workflows=WORKFLOWS, data_converter=pydantic_data_converter).replay_workflow(history)
    assert result.replay_failure is None


async def keep(history, name, pytestconfig):
    """Check what holds for every history, and with `--save-histories` save it."""
    assert all(summaries(history, *SUMMARISED))
    assert not having(history, "start_child_workflow_execution_failed")
    assert not any(b"secret" in event.SerializeToString() for event in history.events)
    await replay(history)
    if version := pytestconfig.getoption("--save-histories"):
        text = json.dumps(json.loads(history.to_json(), object_hook=_without_the_machine), separators=(",", ":"))
        (SAVED / f"{version}-{name}.json").write_text(re.sub(r"\d+@[\w.]+-", "worker-", text) + "\n")


def _without_the_machine(fields):
    return {name: value for name, value in fields.items() if name not in ("identity", "stackTrace")}
