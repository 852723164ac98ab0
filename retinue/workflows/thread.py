"""The Thread workflow: one conversation, one Eval at a time."""

from datetime import timedelta

from temporalio import workflow

from retinue.workflows.base import BaseWorkflow
from retinue.workflows.calls import FOR_EVER, SILENCE_LIMIT
from retinue.workflows.interface import Activities

# Temporal holds a signal up for a second if its workflow is closing, or began under a second ago and has closed.
QUIET = timedelta(seconds=1)


@workflow.defn(name="Thread")
class ThreadWorkflow(BaseWorkflow):
    @workflow.run
    async def run(self, id: str) -> None:
        """Ends when the conversation is quiet; the next message starts it again."""
        while True:
            pending = await self.read_store(Activities.evaluate, "evaluate new messages")
            await self.start_pending(pending)
            if pending.assessment:
                await workflow.execute_activity_method(
                    Activities.assess,
                    id,
                    summary="a model assesses or transcribes the message",
                    start_to_close_timeout=timedelta(minutes=10),
                    heartbeat_timeout=SILENCE_LIMIT,
                    retry_policy=FOR_EVER,
                )
            elif pending.next_part:
                await self.wait_for_signal(timedelta(seconds=pending.next_part), "wait for the rest of the send")
            elif await self.all_sent():
                await self.wait_for_signal(QUIET, "end if the conversation stays quiet")
                if await self.all_sent():
                    return
            self.continue_as_new_if_long()
