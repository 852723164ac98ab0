"""What the Ticket, Thread and Trial workflows share: receiving signals, starting children and sending messages."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import get_args

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import WorkflowAlreadyStartedError

from retinue.domain.plan import Pending
from retinue.domain.signals import FORMAT, FORMAT_MEMO, Signal, WorkflowRef
from retinue.workflows.calls import FOR_EVER, SILENCE_LIMIT, Activity, Result, call_store
from retinue.workflows.interface import Activities


class BaseWorkflow:
    def __init__(self) -> None:
        self.id = workflow.info().workflow_id
        self._unread: list[str] = []
        self._started: set[str] = set()
        self._has_messages = False
        self._sending = False
        self._sender: asyncio.Task[None] | None = None

    @workflow.signal(dynamic=True)
    def receive(self, name: str, ignored: Sequence[RawValue]) -> None:
        """Only note the signal. Anyone who can reach Temporal can send one, so its content is not even decoded."""
        if name in get_args(Signal):
            self._unread.append(name)

    async def read_store(self, activity: Activity[str, Result], what: str) -> Result:
        """Read the store, which deals with every signal so far."""
        names, self._unread = ", ".join(dict.fromkeys(self._unread)), []
        return await call_store(activity, self.id, f"{what}, after {names}" if names else what)

    @property
    def signalled(self) -> bool:
        return bool(self._unread)

    async def wait_for_signal(self, timeout: timedelta | None = None, summary: str | None = None) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: bool(self._unread), timeout=timeout, timeout_summary=summary)

    async def signals_until(self, done: Callable[[], bool]) -> AsyncIterator[None]:
        """Yield on each signal until `done()`. The signals stay unread, so the next wait returns at once."""
        seen = 0

        def changed() -> bool:
            return done() or len(self._unread) != seen

        while True:
            await workflow.wait_condition(changed)
            if done():
                return
            seen = len(self._unread)
            yield

    async def start_pending(self, pending: Pending) -> None:
        """Start the new children, and send the stored messages in the background."""
        if pending.messages:
            self._has_messages = True
            self._sender = self._sender or asyncio.create_task(self._send_messages())
        for child in pending.children:
            # The store lists a child until that has run its own first step.
            if child.workflow not in self._started:
                self._started.add(child.workflow)
                await _start_child(child)

    async def all_sent(self) -> bool:
        """Wait until every message is sent. Returns False if a signal comes first."""
        await workflow.wait_condition(lambda: self._sender is None or bool(self._unread))
        return not self._unread

    def continue_as_new_if_long(self) -> None:
        """The new run needs nothing from this one: it starts from the store, as every run does."""
        if workflow.info().is_continue_as_new_suggested() and not self._sending:
            workflow.continue_as_new(self.id)

    async def _send_messages(self) -> None:
        while self._has_messages:
            self._has_messages, self._sending = False, True
            pause = await workflow.execute_activity_method(
                Activities.send_messages,
                self.id,
                summary="send messages to the chat",
                start_to_close_timeout=timedelta(hours=1),
                heartbeat_timeout=SILENCE_LIMIT,
                retry_policy=FOR_EVER,
            )
            self._sending = False
            if pause:
                with suppress(TimeoutError):
                    await workflow.wait_condition(
                        lambda: self._has_messages, timeout=pause, timeout_summary="wait to send the rest"
                    )
                self._has_messages = True
        self._sender = None


async def _start_child(child: WorkflowRef) -> None:
    """The child is abandoned, so that it outlives this run of its parent. Its receipt comes through the store."""
    with suppress(WorkflowAlreadyStartedError):
        handle = await workflow.start_child_workflow(
            child.type,
            child.workflow,
            id=child.workflow,
            static_summary=child.shown,
            memo={FORMAT_MEMO: FORMAT},
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            cancellation_type=workflow.ChildWorkflowCancellationType.ABANDON,
        )
        # Or asyncio would log the failure of a child that is given up.
        handle.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
