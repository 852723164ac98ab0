"""The real workflows, activities and store in the test's own process, on skipped time. The model is scripted."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import uuid4

import pytest
import yaml
from temporalio.client import WorkflowFailureError
from temporalio.worker import Worker

from retinue.activities import WorkerActivities
from retinue.activities.worker_state import WorkerState
from retinue.adapters.config import Home
from retinue.adapters.scripted_model import ScriptedModel
from retinue.domain.plan import QUEUE, TURN_QUEUE
from retinue.domain.values import OPERATOR
from retinue.operations.intake import answers, receive
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions
from retinue.worker import WORKFLOWS
from tests.installation import steps
from tests.servers import TemporalServer
from tests.workflows.clock import Clock

LONG_HISTORY = 250


@pytest.fixture(scope="module")
def temporal(tmp_path_factory):
    limits = {"limit.historyCount.suggestContinueAsNew": LONG_HISTORY, "history.timerProcessorMaxTimeShift": '"50ms"'}
    with TemporalServer(tmp_path_factory.mktemp("temporal"), settings=limits) as server:
        yield server


@pytest.fixture
def model():
    with ScriptedModel(steps("Done.")) as model:
        yield model


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("retinue.adapters.store.locks.datetime", clock := Clock())
    return clock


class Rig:
    def __init__(self, runtime, client):
        self.runtime, self.client = runtime, client

    async def configure(self, **config):
        await self.runtime.write(versions.apply, yaml.safe_dump(config))

    async def ask(self, **options):
        """Returns the handle of the new Ticket's workflow."""
        ticket = await self.runtime.write(receive.ask, receive.Ask(text="Ship it\nsecret", key=uuid4().hex, **options))
        return self.client.get_workflow_handle(ticket.id)

    async def waiting(self, run, on):
        """Returns the open Request, once the workflow itself says that it waits."""
        async with asyncio.timeout(60):
            while True:
                if ((await run.query("status")) or {}).get("waitingOn") == on:
                    for request in await self.runtime.read(lambda tx: tx.requests.open()):
                        return request
                await asyncio.sleep(0.05)

    async def answer(self, request, words):
        await self.runtime.write(answers.answer, request.id, OPERATOR, words)

    async def closed(self, run):
        """Returns the status that the Temporal UI shows."""
        with suppress(WorkflowFailureError):
            await asyncio.wait_for(run.result(), 120)
        return (await run.describe()).status.name


@pytest.fixture
async def rig(temporal, model, clock, tmp_path):
    home = Home(tmp_path)
    home.settings_file.write_text(yaml.safe_dump({"temporal": {"address": temporal.address}}))
    for name, value in model.environment.items():
        home.set_secret(name, value)
    runtime = Runtime(home)
    await runtime.temporal.register_search_attributes()
    rig = Rig(runtime, await runtime.temporal.client())
    await rig.configure()
    activities = WorkerActivities(runtime, WorkerState(home, ()))
    worker = partial(Worker, rig.client, max_heartbeat_throttle_interval=timedelta(seconds=2))
    async with (
        worker(task_queue=QUEUE, workflows=WORKFLOWS, activities=activities.others(), workflow_runner=clock),
        worker(task_queue=TURN_QUEUE, activities=activities.sandboxed()),
    ):
        yield rig
    await runtime.close()
