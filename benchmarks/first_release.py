"""Today's Retinue beside the first release, on work that both can do. Features must not have made it slower."""

import asyncio
import sys
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, alternating, bench, in_flight
from benchmarks.figures import Figure
from benchmarks.organisation import LARGE, team_file
from benchmarks.releases import BASELINE, programs
from benchmarks.throughput import AT_ONCE

REPLIES, COMMANDS, CHECKS = 100, 30, 5
TICKETS, ROUNDS, BATCH = 50, 12, 60


async def measure() -> list[Figure]:
    with programs() as (_, released):
        today = [Path(sys.executable).with_name("retinue")]
        async with bench(program=today) as ours, bench(program=released) as theirs:
            both = ours, theirs
            rows = await _commands(both) | await _one_at_a_time(both) | await _many_at_once(both)
    return [Figure(name, new, BASELINE, old, "ms", at_most=1) for name, (new, old) in rows.items()]


async def _commands(both: tuple[Bench, Bench]) -> dict[str, list[float]]:
    for each in both:
        await in_flight(5, TICKETS, each.request)
    (large := both[0].retinue.home / "large.yml").write_text(team_file(LARGE))
    await asyncio.sleep(2)

    async def timed(samples: int, *arguments: str | Path) -> list[float]:
        return await alternating(samples, *(partial(each.run, *each.retinue.program, *arguments) for each in both))

    return {
        "`retinue --help`": await timed(COMMANDS, "--help"),
        f"`retinue tickets`, of {TICKETS}": await timed(COMMANDS, "tickets"),
        f"`retinue check`, of {LARGE:,} positions": await timed(CHECKS, "check", large),
    }


async def _one_at_a_time(both: tuple[Bench, Bench]) -> dict[str, list[float]]:
    return {
        "Message to delivered reply": await alternating(REPLIES, *(each.reply for each in both)),
        "Message to acknowledgement": [each.acknowledgement for each in both],
    }


async def _many_at_once(both: tuple[Bench, Bench]) -> dict[str, list[float]]:
    async def batch(side: Bench) -> float:
        seconds = await in_flight(AT_ONCE, BATCH, side.request)
        # In the first release, Threads close a second after their last message.
        await asyncio.sleep(1.5)
        return seconds / BATCH

    taken = await alternating(ROUNDS, *(partial(batch, each) for each in both), warm_up=1)
    return {f"Time for each Ticket, {AT_ONCE} in flight": taken}
