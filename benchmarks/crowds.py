"""A request among 5,000 waiting Tickets, and at the end of a long Thread."""

import asyncio
import time
from functools import partial

from benchmarks.bench import COLLEAGUE, Bench, alternating, bench, in_flight
from benchmarks.figures import Figure

WAITING, SAMPLES = 5_000, 40
LONG, SHORT = 20_000, 200


async def measure() -> list[Figure]:
    async with bench() as empty, bench() as crowded:
        await _hand_out_tasks(crowded)
        alone, among = await alternating(SAMPLES, empty.reply, crowded.reply)
        least, memory = (each.process.memory_info().rss / 1e6 for each in (empty, crowded))
        _, rate = [await _chatter(empty, messages) for messages in (SHORT, LONG)]
        short, long = await alternating(SAMPLES, partial(empty.reply, -SHORT), partial(empty.reply, -LONG))
    return [
        Figure(f"Reply, {WAITING:,} Tickets waiting on people", among, "none waiting", alone, "ms", at_most=1.2),
        Figure("The worker's memory then", memory, "none waiting", least, "MB", under=500),
        Figure(f"Reply in a Thread of {LONG:,} messages", long, f"one of {SHORT}", short, "ms", at_most=1.2),
        Figure("Those messages, stored and evaluated", rate, unit="a second"),
    ]


async def _hand_out_tasks(ours: Bench) -> None:
    """Open the waiting Tickets. Each has a workflow that waits on a timer, and a card that has been delivered."""
    await in_flight(4, WAITING, partial(asyncio.to_thread, ours.retinue.ask, to="colleague"))
    while sum(sent.chat == COLLEAGUE for sent in ours.telegram.sent) < WAITING:  # noqa: ASYNC110
        await asyncio.sleep(1)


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
