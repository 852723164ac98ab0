"""The reconcile workflow. One long run, because a run a minute would bury the Tickets in the Temporal UI."""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import ActivityError

from retinue.workflows.calls import ONCE
from retinue.workflows.interface import Activities

EVERY = timedelta(minutes=1)


@workflow.defn(name="Reconcile")
class ReconcileWorkflow:
    @workflow.run
    async def run(self) -> None:
        while not workflow.info().is_continue_as_new_suggested():
            await workflow.sleep(EVERY, summary="until the next round")
            # The next round is the retry.
            with suppress(ActivityError):
                await workflow.execute_activity_method(
                    Activities.reconcile,
                    summary="wake the workflows that missed a signal",
                    start_to_close_timeout=EVERY,
                    retry_policy=ONCE,
                )
        workflow.continue_as_new()
