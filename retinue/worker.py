"""The worker: runs the workflows and their activities."""

import asyncio
import gc
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

from temporalio.common import WorkflowIDConflictPolicy
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from retinue.activities import WorkerActivities
from retinue.activities.worker_state import WorkerState
from retinue.adapters.store import Outage
from retinue.adapters.temporal.embedded import rotate_log
from retinue.adapters.temporal.schedules import sync_schedules
from retinue.domain.plan import QUEUE, TRIAL_STEPS_PER_WORKER, label_queue, trial_queue, worker_queue
from retinue.operations.admin import disk_space
from retinue.operations.admin.housekeeping import keep_house
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import task_queues
from retinue.operations.tickets.reconcile import reconcile_at_start
from retinue.workflows.reconcile import ReconcileWorkflow
from retinue.workflows.scheduled import ScheduledWorkflow
from retinue.workflows.thread import ThreadWorkflow
from retinue.workflows.ticket import TicketWorkflow
from retinue.workflows.trial import TrialWorkflow

WORKFLOWS = [ThreadWorkflow, TicketWorkflow, ReconcileWorkflow, ScheduledWorkflow, TrialWorkflow]

logger = logging.getLogger(__name__)


@asynccontextmanager
async def working(runtime: Runtime, labels: Sequence[str] = (), *, drain: bool = True) -> AsyncIterator[None]:
    """Run the worker. On the way out it takes nothing new, and lets the steps under way reach a point to go on from."""
    client = await runtime.temporal.client()
    await runtime.temporal.register_search_attributes()
    state = WorkerState(runtime.home, labels)
    activities = WorkerActivities(runtime.waiting_out_outages(), state)
    # A transaction gives up the interpreter at every query, and by default may wait 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    # Keep imported objects out of full garbage collections: walking them takes longer than a whole request.
    gc.freeze()
    worker = partial(
        Worker,
        client,
        graceful_shutdown_timeout=timedelta(seconds=state.settings.drain_seconds if drain else 2),
        # By default a heartbeat is held back until its timeout is nearly up, which a busy machine then misses.
        max_heartbeat_throttle_interval=timedelta(seconds=2),
    )
    workers = [
        worker(
            task_queue=QUEUE,
            workflows=WORKFLOWS,
            activities=activities.others(),
            # The workflows keep no global state and may import no I/O, so a sandbox for each run would buy nothing.
            workflow_runner=UnsandboxedWorkflowRunner(),
            # Each takes about 0.3 MB, and most only wait for a person. One that is dropped is replayed when it wakes.
            max_cached_workflows=150,
            # How long a Ticket waits for the worker that had it, which may be dead.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        ),
        *(
            worker(task_queue=queue, activities=activities.sandboxed(), max_concurrent_activities=capacity)
            for queue, capacity in _sandboxed_queues(state).items()
        ),
    ]
    await reconcile_at_start(runtime)
    async with AsyncExitStack() as stack:
        for each in workers:
            await stack.enter_async_context(each)
        stack.push_async_callback(_drain, runtime, state, workers)
        await client.start_workflow(
            ReconcileWorkflow.run,
            id="reconcile",
            task_queue=QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        periodic_jobs = (
            (
                task_queues.ALIVE_SECONDS / 3,
                partial(runtime.write, task_queues.register_worker, state.id, state.labels),
            ),
            (min(state.settings.keep_minutes * 60, 600), partial(keep_house, runtime, state.id)),
            (10, partial(disk_space.watch, runtime, state.id)),
            (60, partial(asyncio.to_thread, rotate_log, runtime.home.path / "temporal")),
            (1, _Schedules(runtime).follow_team),
        )
        for seconds, job in periodic_jobs:
            stack.callback(asyncio.create_task(_every(seconds, job)).cancel)
        yield


def _sandboxed_queues(state: WorkerState) -> dict[str, int]:
    """The queues of long steps that this worker takes from, each with how many at once."""
    shared = [label_queue(label) for label in (None, *state.labels)]
    of_trials = dict.fromkeys(map(trial_queue, shared), TRIAL_STEPS_PER_WORKER)
    return dict.fromkeys([worker_queue(state.id), *shared], state.settings.max_turns) | of_trials


async def _drain(runtime: Runtime, state: WorkerState, workers: Sequence[Worker]) -> None:
    state.ending = True
    stopped = asyncio.gather(*(worker.shutdown() for worker in workers))
    with suppress(Outage):
        await runtime.write(lambda tx: tx.workers.leave(state.id))
    await stopped


async def _every(seconds: float, job: Callable[[], Awaitable[object]]) -> None:
    last_error = None
    while True:
        try:
            await job()
            last_error = None
        except Exception as error:
            if last_error != (last_error := str(error)):
                logger.warning("A periodic job of the worker failed, and will be tried again: %s", error)
        await asyncio.sleep(seconds)


class _Schedules:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._synced: object = None
        self._known = set[str]()

    async def follow_team(self) -> None:
        """Sync Temporal's Schedules when team.yml has changed, whichever process changed it."""
        team = await self._runtime.read(lambda tx: tx.org.team)
        if (wanted := (team.schedules, team.policy.heartbeat_minutes)) != self._synced:
            self._known = await sync_schedules(await self._runtime.temporal.client(), team, self._known)
            self._synced = wanted
