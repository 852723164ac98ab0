"""One run of a worker: who it is, how many sandboxed steps it has room for, and whether it is stopping."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from temporalio import activity
from temporalio.exceptions import ApplicationError

from retinue.adapters.config import Home, read_text
from retinue.adapters.config.files import replace_text
from retinue.domain.plan import UNCLAIMED, Plan, trial_queue
from retinue.operations.ids import new_id
from retinue.operations.tickets.task_queues import SHORT_QUEUE_TIMEOUT


class WorkerState:
    def __init__(self, home: Home, labels: Sequence[str]) -> None:
        self.settings = home.settings().worker
        self.in_fleet = bool(home.settings().database.url_env)
        self.labels = list(dict.fromkeys([*self.settings.labels, *labels]))
        # Kept with the workspaces, so a worker that has lost them is another worker.
        if not (file := home.path / "worker.id").exists():
            replace_text(file, new_id("w"))
        self.id = read_text(file).strip()
        self.ending = False
        self._capacity = asyncio.Semaphore(self.settings.max_turns)

    async def with_capacity(self, step: Callable[[], Awaitable[Plan]]) -> Plan:
        """Run a sandboxed step once this worker has capacity, or else send it back to the queue.

        Temporal limits each queue separately, and a worker has several. A Trial's queues are meant to be apart.
        """
        if activity.info().task_queue.endswith(trial_queue("")):
            return await step()
        try:
            await asyncio.wait_for(self._capacity.acquire(), SHORT_QUEUE_TIMEOUT.total_seconds())
        except TimeoutError:
            raise ApplicationError("The worker is full.", type=UNCLAIMED) from None
        try:
            return await step()
        finally:
            self._capacity.release()
