"""Running a long step: send activity heartbeats, poll the store each second, and store how the step ended."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, NoReturn, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError

from retinue.activities.live import LiveText
from retinue.adapters.disk import naming_a_full_disk
from retinue.adapters.models import Meter, Metered, Tier
from retinue.adapters.store import Outage, Transaction
from retinue.adapters.workspace.commands import showing_output
from retinue.domain.errors import Blocked
from retinue.domain.plan import BLAMELESS, OVERTAKEN, Plan, Step, activity_key
from retinue.domain.report import PermanentFailure
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import Begun
from retinue.domain.usage import OverBudget
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import budgets, steps
from retinue.operations.tickets.model_waits import show_wait
from retinue.operations.tickets.next_step import advance
from retinue.operations.tickets.steps import Ending
from retinue.workflows.calls import SILENCE_LIMIT

Result = TypeVar("Result")


class Interrupted(Exception):
    """Raised to end a step at once, with the given ending."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


async def blameless(work: Coroutine[Any, Any, Result]) -> Result:
    """Mark an outage or a worker's shutdown as such, so that the workflow counts it against nobody."""
    try:
        return await work
    except Outage as outage:
        raise ApplicationError(str(outage), type=BLAMELESS) from None
    except asyncio.CancelledError:
        if activity.is_worker_shutdown():
            raise ApplicationError("The worker was stopped.", type=BLAMELESS) from None
        raise


async def with_activity_heartbeat(work: Coroutine[Any, Any, Result]) -> Result:
    """Send activity heartbeats for the whole of an activity, including its cleanup."""

    async def beat() -> None:
        activity.heartbeat()

    beating = asyncio.create_task(_each_second(beat))
    try:
        return await blameless(work)
    finally:
        beating.cancel()


async def unless_frozen(work: Coroutine[Any, Any, Result]) -> Result:
    """Run the work, but cancel it if this process was frozen for so long that Temporal may have given it away."""
    # The last heartbeat that reached Temporal is older than the silence.
    longest = 0.7 * (activity.info().heartbeat_timeout or SILENCE_LIMIT).total_seconds()

    async def put_off(deadline: asyncio.Timeout) -> None:
        while (now := asyncio.get_running_loop().time()) < (deadline.when() or 0):
            deadline.reschedule(now + longest)
            await asyncio.sleep(longest / 7)

    try:
        async with asyncio.timeout(longest) as deadline:
            awake = asyncio.create_task(put_off(deadline))
            try:
                return await work
            finally:
                awake.cancel()
    except TimeoutError:
        if deadline.expired():
            raise ApplicationError("The worker was frozen.", type=BLAMELESS) from None
        raise


async def supervise(work: Coroutine[Any, Any, Ending], poll: Callable[[], Awaitable[None]] | None) -> Ending:
    """Run the work, call `poll` each second, and return the step's ending.

    If `poll` raises, the work is cancelled and has cleaned up before this returns.
    """
    task = asyncio.create_task(work)
    tasks = [task, asyncio.create_task(_each_second(poll))] if poll else [task]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        with naming_a_full_disk():
            return (task if task in done else done.pop()).result()
    except Interrupted as interruption:
        return interruption.ending
    except (Blocked, OverBudget, PermanentFailure) as obstacle:
        return partial(steps.handle_obstacle, obstacle=obstacle)
    finally:
        for each in tasks:
            each.cancel()
        await asyncio.wait(tasks)


async def _each_second(call: Callable[[], Awaitable[None]]) -> NoReturn:
    while True:
        await asyncio.sleep(1)
        await call()


def claim(tx: Transaction, id: str) -> None:
    """Make this activity the Ticket's present step. Each step's first write begins with it."""
    info = activity.info()
    step = Begun(activity=activity_key(info.workflow_run_id, info.activity_id), scheduled_at=info.scheduled_time)
    if not steps.claim(tx, id, step):
        raise ApplicationError("A later step has begun.", type=OVERTAKEN)


async def run_step(
    runtime: Runtime,
    id: str,
    step: Step,
    work: Callable[[Ticket], Coroutine[Any, Any, Ending]],
    *,
    stoppable: bool = True,
) -> Plan:
    """Run a step if the store says that it is still due. Temporal also retries a step whose reply was lost."""

    def begin(tx: Transaction) -> tuple[Plan, Ticket]:
        claim(tx, id)
        return advance(tx, id), tx.tickets.get(id)

    plan, ticket = await runtime.write(begin)
    if plan.step != step:
        return plan
    live = LiveText(id)

    def require_wanted(tx: Transaction) -> None:
        # Temporal's own cancellation would take a heartbeat timeout to arrive.
        tx.tickets.unchanged(ticket)
        interrupt_if_stopped(tx, id)

    async def poll() -> None:
        await runtime.read(require_wanted)
        if live.changed:
            with live.storing() as store:
                await runtime.write(store)

    with showing_output(live.show):
        return await runtime.write(steps.conclude, ticket, await supervise(work(ticket), poll if stoppable else None))


def interrupt_if_stopped(tx: Transaction, id: str) -> None:
    if tx.inputs.unread(id, "stop"):
        raise Interrupted(nothing)


def nothing(tx: Transaction, ticket: Ticket) -> None:
    """The ending of a step that leaves the Ticket as it is."""


def meter(runtime: Runtime, ticket: Ticket | None, position: str) -> Meter:
    meter = Meter(
        check=lambda: runtime.read(budgets.check, ticket, position),
        charge=lambda model, usage: runtime.write(budgets.charge, ticket, position, model, usage),
    )
    if ticket:
        meter.waiting = lambda wait: runtime.write(show_wait, ticket, wait)
    return meter


def metered(runtime: Runtime, ticket: Ticket | None, position: str, tier: Tier, only: str | None = None) -> Metered:
    return Metered(runtime.home, tier, meter(runtime, ticket, position), only=only)
