"""Cancelling a Ticket's or a Trial's workflow and stopping it mean the same, whichever comes first."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, TypeVar

from temporalio import workflow

from retinue.workflows.calls import Activity, call_store
from retinue.workflows.interface import ALREADY_STOPPED, Activities

Workflow = TypeVar("Workflow")
Run = Callable[[Workflow, str], Coroutine[Any, Any, str]]


def stop_on_cancel(stop: Activity[str, None], what: str) -> Callable[[Run[Workflow]], Run[Workflow]]:
    """Turn a request to cancel, such as the Temporal UI's button, into a stored stop.

    `run` is never interrupted. It reads the stop like any other, so its sandbox, cards and children end first.
    """
    return lambda run: _shielded(run, stop, f"cancelled in Temporal: stop the {what}")


def _shielded(run: Run[Workflow], stop: Activity[str, None], summary: str) -> Run[Workflow]:
    @wraps(run)
    async def shielded(self: Workflow, id: str) -> str:
        running = asyncio.create_task(run(self, id))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            if running.done() or (reason := workflow.cancellation_reason()) is None:
                raise
        if reason != ALREADY_STOPPED:
            await call_store(stop, id, summary)
        return await running

    return shielded


async def cancel_this_run() -> None:
    """Have this run cancelled. Temporal shows a run as Canceled only if it was asked to cancel it."""
    await call_store(Activities.cancel_run, workflow.info().workflow_id, "stopped: close as Canceled")
    await workflow.wait_condition(lambda: workflow.cancellation_reason() is not None)
