"""The Ticket workflow: the delegation state machine, kept running whatever dies.

The store holds the Ticket's state, and every activity returns a Plan that says which phase is due. A run can
therefore begin in any phase. That one mechanism serves a new Ticket, a follow-up to an ended one, continue-as-new,
an upgrade and a lost Temporal database.
"""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from datetime import timedelta
from typing import Literal

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, FailureError

from retinue.domain.plan import QUEUE, Crash, Next, Plan, Status, Step, activity_key
from retinue.workflows import display
from retinue.workflows.base import BaseWorkflow
from retinue.workflows.calls import ONCE, SILENCE_LIMIT, Activity, call_store, cause_of, type_of
from retinue.workflows.cancellation import cancel_this_run, stop_on_cancel
from retinue.workflows.interface import Activities

AFTER_A_FAULT = timedelta(minutes=10)


@workflow.defn(name="Ticket")
class TicketWorkflow(BaseWorkflow):
    def __init__(self) -> None:
        super().__init__()
        self._plan: Plan | None = None

    @workflow.run
    @stop_on_cancel(Activities.stop_ticket, "Ticket")
    async def run(self, id: str) -> str:
        await self._read_ticket()
        while not await self._has_ended():
            # An attempt: the position's agent gets a slot, and works until it reports or must wait.
            if self._due("wait for slot", "paused"):
                await self._wait()
            if self._due("turn"):
                await self._attempt()

            # Its word completes nothing. Retinue checks the work, and delivers it only if it passes.
            if self._due("check"):
                await self._check()

            # The attempt failed. The Brief is revised up to three times; each later failure goes one level up.
            if self._due("decide") and not self._status.escalated:
                await self._revise_brief()
            if self._due("decide") and self._status.escalated:
                await self._escalate()

            # An approval, a question, a person's task, or a decision that has reached a person.
            if self._due("wait for person"):
                await self._wait_for_person()
            if self._due("action"):
                await self._run_approved_action()

            # The agent has delegated. Its next turn comes when every child has ended and been merged.
            if self._due("wait for children"):
                await self._wait()
            if self._due("merge"):
                await self._merge_children()

            # A pull request is open. A review, a failing check or a conflict with its base begins another attempt.
            if self._due("update pull"):
                await self._update_pull_request()
            if self._due("wait for review"):
                await self._wait()

            self.continue_as_new_if_long()
        return self._outcome()

    @workflow.query
    def status(self) -> Status | None:
        """Who has the Ticket, which attempt this is, and what it waits for."""
        return self._plan.status if self._plan else None

    # The phases

    async def _attempt(self) -> None:
        await self._run_step("turn", Activities.take_turn, display.attempt(self._status))

    async def _check(self) -> None:
        await self._run_step("check", Activities.check, f"check the work of {display.attempt(self._status)}")

    async def _revise_brief(self) -> None:
        await self._run_step("decide", Activities.revise_brief, f"{display.decider(self._status)} revises the Brief")

    async def _escalate(self) -> None:
        await self._run_step("decide", Activities.escalate, f"escalated to {display.decider(self._status)}")

    async def _wait_for_person(self) -> None:
        """The timer only wakes the workflow. An answer and an expiry both settle the Request's row, and one wins."""
        if deadline := self._current.deadline:
            timeout = max(deadline.at - workflow.now(), timedelta(milliseconds=100))
            await self.wait_for_signal(timeout, display.timer(self._status, deadline))
        else:
            await self.wait_for_signal()
        await self._read_ticket()

    async def _run_approved_action(self) -> None:
        await self._run_step("action", Activities.run_action, display.action(self._status))

    async def _merge_children(self) -> None:
        await self._run_step("merge", Activities.merge_children, "merge the children's work and read their receipts")

    async def _update_pull_request(self) -> None:
        await self._run_step("update pull", Activities.update_pull_request, "compare the pull request with its base")

    async def _wait(self) -> None:
        """Wait with no deadline, for something that signals when it is stored."""
        await self.wait_for_signal()
        await self._read_ticket()

    # The ending

    async def _has_ended(self) -> bool:
        """Whether the Ticket has ended and its result is sent. Until then a follow-up can wake it in this run."""
        while self._due("end"):
            if await self.all_sent():
                if self._status.state != "cancelled" or workflow.cancellation_reason() is not None:
                    return True
                await cancel_this_run()
            else:
                await self._read_ticket()
        return False

    def _outcome(self) -> str:
        if self._status.state == "failed":
            raise ApplicationError(f"The Ticket was given up; `retinue show {self.id}` says why.", type="GivenUp")
        if self._status.state == "cancelled":
            raise asyncio.CancelledError
        return self._status.state

    # Following the store

    @property
    def _current(self) -> Plan:
        assert self._plan
        return self._plan

    @property
    def _status(self) -> Status:
        return self._current.status

    def _due(self, *steps: Next) -> bool:
        return self._current.step in steps

    async def _follow(self, plan: Plan) -> None:
        if plan.status != self.status():
            display.show(plan.status)
        self._plan = plan
        await self.start_pending(plan.pending)

    async def _read_ticket(self, instead: Awaitable[Plan] | None = None) -> None:
        """Follow the store's next Plan, or the one that `instead` gives."""
        while True:
            try:
                return await self._follow(await (instead or self.read_store(Activities.next_step, "read the Ticket")))
            except FailureError as error:
                # Retinue cannot work out the next step. Trying for ever would tell nobody, so the owners are asked.
                fault, instead = self._crash("next step", error), None
            if plan := await call_store(Activities.record_fault, fault, "tell the owners of an error in Retinue"):
                return await self._follow(plan)
            await self.wait_for_signal(AFTER_A_FAULT, "try again after an error in Retinue")

    async def _run_step(self, step: Step, activity: Activity[str, Plan], summary: str) -> None:
        """Run one step. Meanwhile children start and messages go out as soon as they are stored."""
        queue = self._current.queue
        running = workflow.start_activity_method(
            activity,
            self.id,
            summary=summary,
            task_queue=queue.name,
            schedule_to_start_timeout=queue.timeout,
            # Each step keeps its own time limit; the heartbeat is what notices a dead worker.
            start_to_close_timeout=timedelta(days=90),
            heartbeat_timeout=SILENCE_LIMIT,
            # The store decides whether a step is tried again, and on which worker.
            retry_policy=ONCE,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        async for _ in self.signals_until(running.done):
            # If this fails, the step's own Plan brings the same.
            with suppress(FailureError):
                pending = await call_store(Activities.read_pending, self.id, "look for new children and messages")
                await self.start_pending(pending)
                # A step that is running sees the stop for itself. This reaches one that still waits for a worker.
                if pending.stop and queue.name != QUEUE:
                    running.cancel()
        try:
            plan = await running
        except (ActivityError, asyncio.CancelledError) as error:
            await workflow.sleep(1, summary=f"pause after the {step} was cut off")
            crash = self._crash(step, error)
            await self._read_ticket(call_store(Activities.record_crash, crash, f"record that the {step} was cut off"))
        else:
            await self._follow(plan)

    def _crash(self, step: Step | Literal["next step"], error: BaseException) -> Crash:
        key = activity_key(workflow.info().run_id, error.activity_id) if isinstance(error, ActivityError) else None
        return Crash(ticket=self.id, step=step, reason=str(cause_of(error))[:500], type=type_of(error), activity=key)
