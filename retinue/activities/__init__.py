"""Activities: load, call an operation or an adapter, store."""

from collections.abc import Awaitable, Callable
from typing import Any

from temporalio import activity

from retinue.activities.act import act
from retinue.activities.check import check
from retinue.activities.decide import decide
from retinue.activities.merge import merge
from retinue.activities.shift import Shift
from retinue.activities.supervision import blameless, heartbeating, unless_frozen
from retinue.activities.thread import assess, evaluate
from retinue.activities.turn import turn
from retinue.domain.plan import Crash, Due, Pending, Plan
from retinue.operations import advancing, delivering, reconciling, steps
from retinue.operations.organisation import recurring
from retinue.operations.runtime import Runtime
from retinue.workflows.interface import Activities


class WorkerActivities(Activities):
    def __init__(self, runtime: Runtime, shift: Shift) -> None:
        self._runtime = runtime
        self._shift = shift

    def sandboxed(self) -> list[Callable[..., Awaitable[Any]]]:
        return [self.take_turn, self.check]

    def others(self) -> list[Callable[..., Awaitable[Any]]]:
        every = (getattr(self, name) for name in Activities.__abstractmethods__)
        return [each for each in every if each not in self.sandboxed()]

    @activity.defn
    async def take_turn(self, ticket: str) -> Plan:
        return await heartbeating(self._shift.with_room(lambda: turn(self._runtime, self._shift, ticket)))

    @activity.defn
    async def check(self, ticket: str) -> Plan:
        return await heartbeating(self._shift.with_room(lambda: check(self._runtime, ticket)))

    @activity.defn
    async def revise_brief(self, ticket: str) -> Plan:
        return await heartbeating(decide(self._runtime, ticket))

    @activity.defn
    async def escalate(self, ticket: str) -> Plan:
        return await heartbeating(decide(self._runtime, ticket))

    @activity.defn
    async def run_action(self, ticket: str) -> Plan:
        return await heartbeating(act(self._runtime, ticket))

    @activity.defn
    async def merge_children(self, ticket: str) -> Plan:
        return await heartbeating(merge(self._runtime, ticket))

    @activity.defn
    async def next_step(self, ticket: str) -> Plan:
        return await blameless(self._runtime.write(advancing.advance, ticket))

    @activity.defn
    async def read_pending(self, workflow: str) -> Pending:
        return await blameless(self._runtime.write(advancing.pending, workflow))

    @activity.defn
    async def record_crash(self, crash: Crash) -> Plan:
        return await blameless(self._runtime.write(steps.crashed, crash))

    @activity.defn
    async def record_fault(self, crash: Crash) -> Plan:
        return await blameless(self._runtime.write(steps.faulted, crash))

    @activity.defn
    async def evaluate(self, workflow: str) -> Pending:
        return await blameless(evaluate(self._runtime, workflow))

    @activity.defn
    async def fall_due(self, due: Due) -> None:
        await blameless(self._runtime.write(recurring.fall_due, due))

    @activity.defn
    async def assess(self, workflow: str) -> None:
        await heartbeating(assess(self._runtime, workflow))

    @activity.defn
    async def send_messages(self, workflow: str) -> float | None:
        return await heartbeating(unless_frozen(delivering.deliver(self._runtime, workflow)))

    @activity.defn
    async def cancel_run(self, workflow: str) -> None:
        await activity.client().get_workflow_handle(workflow, run_id=activity.info().workflow_run_id).cancel()

    @activity.defn
    async def reconcile(self) -> None:
        await reconciling.reconcile(self._runtime)
