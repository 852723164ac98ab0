"""A request among 50,000 waiting Tickets, and at the end of a long Thread.

Alone, for other sizes: uv run python -m benchmarks.crowds WAITING MESSAGES
"""

import asyncio
import re
import sys
import time
from functools import partial
from pathlib import Path

from temporalio.client import Client

from benchmarks.bench import COLLEAGUE, Bench, alternating, bench, in_flight
from benchmarks.copies import copy_ticket
from benchmarks.figures import Figure
from retinue.adapters.config import Home
from retinue.domain.plan import QUEUE
from retinue.operations.runtime import Runtime
from retinue.operations.tickets.reconcile import reconcile

SAMPLES, SHORT = 40, 200
OPENED = 300
"""How many of the waiting Tickets are opened through the API. That is twice what a worker caches."""
ANSWERED = 10
WAITING = "WorkflowType = 'Ticket' AND ExecutionStatus = 'Running'"


async def measure(waiting: int = 50_000, messages: int = 20_000) -> list[Figure]:
    async with bench() as empty, bench() as crowded:
        copies = await copy_a_task(crowded, waiting - OPENED)
        await _hand_out_tasks(crowded, OPENED - 1)
        temporal = await Client.connect(crowded.retinue.server["temporal"])
        assert (await temporal.count_workflows(WAITING)).count == waiting
        await _beat(temporal)
        alone, among = await alternating(SAMPLES, empty.reply, crowded.reply)
        idle_round, crowded_round = await _rounds(empty, crowded)
        few, many = await alternating(3, *(partial(_scrape, each) for each in (empty, crowded)), warm_up=1)
        least, memory = map(_peak_megabytes, (empty, crowded))
        for id in copies[:: len(copies) // ANSWERED]:
            await _finish(crowded, temporal, id)
        _, rate = [await _chatter(empty, each) for each in (SHORT, messages)]
        short, long = await alternating(SAMPLES, partial(empty.reply, -SHORT), partial(empty.reply, -messages))
    return [
        Figure(f"Reply, {waiting:,} Tickets waiting on people", among, "none waiting", alone, "ms", at_most=1.2),
        Figure("The worker's peak memory then", memory, "none waiting", least, "MB", under=500),
        Figure("A round of the reconciler then", crowded_round, "none waiting", idle_round, "ms"),
        Figure("`GET /metrics` then", many, "none waiting", few, "ms"),
        Figure(f"Reply in a Thread of {messages:,} messages", long, f"one of {SHORT}", short, "ms", at_most=1.2),
        Figure("Those messages, stored and evaluated", rate, unit="a second"),
    ]


async def _hand_out_tasks(ours: Bench, count: int) -> None:
    """Open waiting Tickets. Each has a workflow that waits on a timer, and a card that has been delivered."""

    def cards() -> int:
        return sum(sent.chat == COLLEAGUE for sent in ours.telegram.sent)

    wanted = cards() + count
    await in_flight(4, count, partial(asyncio.to_thread, ours.retinue.ask, to="colleague"))
    while cards() < wanted:  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    # The workflows still have to record that.
    await asyncio.sleep(3)


async def copy_a_task(ours: Bench, times: int) -> list[str]:
    await _hand_out_tasks(ours, 1)
    [run] = [run async for run in (await Client.connect(ours.retinue.server["temporal"])).list_workflows(WAITING)]
    with ours.stopped():
        return copy_ticket(ours.retinue.home, run.id, run.run_id, times)


async def _beat(temporal: Client) -> None:
    """Have the heartbeat summarise them, as it does every half hour, so that the peak memory includes it."""
    await temporal.execute_workflow("Scheduled", args=[None], id="heartbeat-now", task_queue=QUEUE)


async def _rounds(*benches: Bench) -> list[float]:
    runtimes = [Runtime(Home(each.retinue.home)) for each in benches]

    async def one_round(runtime: Runtime) -> float:
        start = time.perf_counter()
        await reconcile(runtime)
        return time.perf_counter() - start

    try:
        return await alternating(10, *(partial(one_round, runtime) for runtime in runtimes))
    finally:
        for runtime in runtimes:
            await runtime.close()


async def _scrape(ours: Bench) -> float:
    return (await asyncio.to_thread(ours.retinue.api.get, "/metrics")).raise_for_status().elapsed.total_seconds()


def _peak_megabytes(ours: Bench) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{ours.process.pid}/status").read_text())[0]) * 1024 / 1e6


async def _finish(ours: Bench, temporal: Client, id: str) -> None:
    """Show that a copy is a live Ticket: its person answers, and the run that was copied completes."""
    run = (await temporal.get_workflow_handle(id).describe()).run_id
    ours.retinue.answer(ours.retinue.request(id, "task"), "done: It is done.")
    assert await asyncio.wait_for(temporal.get_workflow_handle(id, run_id=run).result(), 60) == "completed"


async def _chatter(ours: Bench, messages: int) -> float:
    """Send this many messages to the group of that number, and return how many a second.

    The request after them is evaluated last.
    """
    start = time.perf_counter()
    for number in range(messages):
        ours.telegram.say(f"Remark {number}", user=COLLEAGUE, chat=-messages)
        if number % 100 == 99:
            await asyncio.to_thread(ours.telegram.wait_until_confirmed)
    await ours.request(-messages)
    return messages / (time.perf_counter() - start)


if __name__ == "__main__":
    print(*asyncio.run(measure(*map(int, sys.argv[1:]))), sep="\n")
