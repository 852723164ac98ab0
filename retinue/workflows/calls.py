"""Calling activities: the time limits, and which failures are waited out."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import (
    ActivityError,
    ApplicationError,
    FailureError,
    TimeoutError,
    TimeoutType,
    is_cancelled_exception,
)

from retinue.domain.plan import BLAMELESS, UNCLAIMED
from retinue.workflows.interface import Activities

Argument = TypeVar("Argument")
Result = TypeVar("Result")
Activity = Callable[[Activities, Argument], Awaitable[Result]]

SILENCE_LIMIT = timedelta(seconds=10)
"""An activity that Temporal has not heard from for so long counts as crashed."""
ONCE = RetryPolicy(maximum_attempts=1)
FOR_EVER = RetryPolicy(maximum_interval=timedelta(seconds=30))
MAX_FAULTS = 3


async def call_store(activity: Activity[Argument, Result], argument: Argument, summary: str) -> Result:
    """Run a local activity. An outage of the database is waited out; any other error is raised the third time.

    The retries are timers and not a retry policy, which would keep a worker from shutting down.
    """
    faults, pause = 0, 1
    while True:
        try:
            return await workflow.execute_local_activity_method(
                activity, argument, summary=summary, start_to_close_timeout=timedelta(minutes=1), retry_policy=ONCE
            )
        except FailureError as error:
            outage = isinstance(cause_of(error), TimeoutError) or type_of(error) == BLAMELESS
            faults += not outage
            if faults == MAX_FAULTS or is_cancelled_exception(error):
                raise
        await workflow.sleep(pause, summary="wait for the database" if outage else "retry after an error")
        pause = min(2 * pause, 30)


def cause_of(error: BaseException) -> BaseException:
    return error.cause or error if isinstance(error, ActivityError) else error


def type_of(error: BaseException) -> str | None:
    """The failure type of an activity's error; none if its worker went silent."""
    cause = cause_of(error)
    if isinstance(cause, TimeoutError) and cause.type == TimeoutType.SCHEDULE_TO_START:
        return UNCLAIMED
    return cause.type if isinstance(cause, ApplicationError) else None
