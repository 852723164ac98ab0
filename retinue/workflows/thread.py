"""The Thread workflow: one conversation, one Eval at a time."""

from datetime import timedelta
from itertools import count

from temporalio import workflow

from retinue.workflows.base import BaseWorkflow
from retinue.workflows.calls import FOR_EVER, SILENCE_LIMIT
from retinue.workflows.interface import Activities

QUIET = timedelta(seconds=1)
"""How long a run outlasts a burst of messages. Temporal holds a signal up for a second if its workflow is closing."""


@workflow.defn(name="Thread")
class ThreadWorkflow(BaseWorkflow):
    @workflow.run
    async def run(self, id: str) -> None:
        """Ends when the conversation is quiet; the next message starts it again."""
        for evaluation in count(1):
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
                # Most runs answer one message. If no other came while the answer went out, there is no burst.
                if evaluation > 1 or not pending.messages:
                    await self.wait_for_signal(QUIET, "end if the conversation stays quiet")
                if await self.all_sent():
                    return
            self.continue_as_new_if_long()
