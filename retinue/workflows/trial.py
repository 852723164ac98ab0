"""The Trial workflow: prove tasks, give each to every candidate as a Ticket, and grade the work, across the fleet."""

from datetime import timedelta

from temporalio import workflow

from retinue.domain.plan import TURN_QUEUE, TrialJob, trial_queue
from retinue.workflows.base import BaseWorkflow
from retinue.workflows.calls import FOR_EVER, SILENCE_LIMIT
from retinue.workflows.cancellation import stop_on_cancel
from retinue.workflows.interface import Activities

SUMMARIES = {"read": "read the history", "prove": "prove the task of {:.10}", "grade": "grade {}"}


@workflow.defn(name="Trial")
class TrialWorkflow(BaseWorkflow):
    @workflow.run
    @stop_on_cancel(Activities.stop_trial, "Trial")
    async def run(self, id: str) -> str:
        running: dict[TrialJob, workflow.ActivityHandle[None]] = {}
        while not (plan := await self.read_store(Activities.advance_trial, "read the Trial")).ended:
            workflow.set_current_details(plan.shown)
            await self.start_pending(plan.pending)
            running.update({job: _start(job) for job in plan.jobs if job not in running})
            # A Ticket that ends signals. A job that ends has stored its result.
            await workflow.wait_condition(lambda: self.signalled or any(each.done() for each in running.values()))
            for job in [job for job, handle in running.items() if handle.done()]:
                del running[job]
            if not running:
                self.continue_as_new_if_long()
        return plan.shown


def _start(job: TrialJob) -> workflow.ActivityHandle[None]:
    return workflow.start_activity_method(
        Activities.do_trial_job,
        job,
        summary=SUMMARIES[job.kind].format(job.subject),
        task_queue=trial_queue(TURN_QUEUE),
        start_to_close_timeout=timedelta(days=1),
        heartbeat_timeout=SILENCE_LIMIT,
        retry_policy=FOR_EVER,
    )
