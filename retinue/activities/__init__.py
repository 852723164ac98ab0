"""Activities: load, call an operation or an adapter, store."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from temporalio import activity

from retinue.activities.action import act
from retinue.activities.check import check
from retinue.activities.decide import decide
from retinue.activities.merge import merge
from retinue.activities.supervision import blameless, unless_frozen, with_activity_heartbeat
from retinue.activities.thread import assess, evaluate_thread
from retinue.activities.trial import do_job
from retinue.activities.turn import turn
from retinue.activities.update_pull import update_pull
from retinue.activities.worker_state import WorkerState
from retinue.domain.errors import Refused
from retinue.domain.plan import Crash, Due, Pending, Plan, TrialJob, TrialPlan
from retinue.domain.values import OPERATOR
from retinue.operations.intake import schedules
from retinue.operations.messages import send
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import faults, follow_ups, next_step, reconcile, steps
from retinue.operations.trials import opening, progress
from retinue.workflows.interface import ALREADY_STOPPED, Activities


class WorkerActivities(Activities):
    def __init__(self, runtime: Runtime, worker: WorkerState) -> None:
        self._runtime = runtime
        self._worker = worker

    def sandboxed(self) -> list[Callable[..., Awaitable[Any]]]:
        return [self.take_turn, self.check, self.do_trial_job]

    def others(self) -> list[Callable[..., Awaitable[Any]]]:
        every = (getattr(self, name) for name in Activities.__abstractmethods__)
        return [each for each in every if each not in self.sandboxed()]

    @activity.defn
    async def take_turn(self, ticket: str) -> Plan:
        return await with_activity_heartbeat(
            self._worker.with_capacity(lambda: turn(self._runtime, self._worker, ticket))
        )

    @activity.defn
    async def check(self, ticket: str) -> Plan:
        return await with_activity_heartbeat(self._worker.with_capacity(lambda: check(self._runtime, ticket)))

    @activity.defn
    async def revise_brief(self, ticket: str) -> Plan:
        return await with_activity_heartbeat(decide(self._runtime, ticket))

    @activity.defn
    async def escalate(self, ticket: str) -> Plan:
        return await with_activity_heartbeat(decide(self._runtime, ticket))

    @activity.defn
    async def run_action(self, ticket: str) -> Plan:
        return await with_activity_heartbeat(act(self._runtime, ticket))

    @activity.defn
    async def merge_children(self, ticket: str) -> Plan:
        return await with_activity_heartbeat(merge(self._runtime, ticket))

    @activity.defn
    async def update_pull_request(self, ticket: str) -> Plan:
        return await with_activity_heartbeat(update_pull(self._runtime, ticket))

    @activity.defn
    async def next_step(self, ticket: str) -> Plan:
        return await blameless(self._runtime.write(next_step.advance, ticket))

    @activity.defn
    async def read_pending(self, workflow: str) -> Pending:
        return await blameless(self._runtime.write(next_step.pending, workflow))

    @activity.defn
    async def record_crash(self, crash: Crash) -> Plan:
        return await blameless(self._runtime.write(steps.crashed, crash))

    @activity.defn
    async def record_fault(self, crash: Crash) -> Plan | None:
        return await blameless(faults.record_fault(self._runtime, crash))

    @activity.defn
    async def stop_ticket(self, ticket: str) -> None:
        # It is refused if the Ticket has just ended.
        with suppress(Refused):
            await blameless(self._runtime.write(follow_ups.stop, ticket, OPERATOR))

    @activity.defn
    async def advance_trial(self, trial: str) -> TrialPlan:
        return await blameless(self._runtime.write(progress.advance, trial))

    @activity.defn
    async def stop_trial(self, trial: str) -> None:
        await blameless(self._runtime.write(opening.stop, trial))

    @activity.defn
    async def do_trial_job(self, job: TrialJob) -> None:
        await with_activity_heartbeat(do_job(self._runtime, job))

    @activity.defn
    async def evaluate(self, workflow: str) -> Pending:
        return await blameless(evaluate_thread(self._runtime, workflow))

    @activity.defn
    async def fall_due(self, due: Due) -> None:
        await blameless(self._runtime.write(schedules.fall_due, due))

    @activity.defn
    async def assess(self, workflow: str) -> None:
        await with_activity_heartbeat(assess(self._runtime, workflow))

    @activity.defn
    async def send_messages(self, workflow: str) -> float | None:
        return await with_activity_heartbeat(unless_frozen(send.deliver(self._runtime, workflow)))

    @activity.defn
    async def cancel_run(self, workflow: str) -> None:
        run = activity.client().get_workflow_handle(workflow, run_id=activity.info().workflow_run_id)
        await run.cancel(reason=ALREADY_STOPPED)

    @activity.defn
    async def reconcile(self) -> None:
        await reconcile.reconcile(self._runtime)
