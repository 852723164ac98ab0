"""How long commands take to start, beside importing the two libraries that they cannot do without."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.bench import alternating, bench, in_flight
from benchmarks.figures import Figure

SAMPLES, TICKETS = 15, 50


async def measure() -> list[Figure]:
    async with bench() as ours:
        await in_flight(5, TICKETS, ours.request)
        retinue = partial(ours.run, Path(sys.executable).with_name("retinue"))
        imports = partial(ours.run, sys.executable, "-c", "import pydantic, typer")
        least, help, tickets = await alternating(
            SAMPLES, imports, partial(retinue, "--help"), partial(retinue, "tickets")
        )
    return [
        Figure(f"`retinue {name}`", taken, "`import pydantic, typer`", least, "ms", at_most=3)
        for name, taken in (("--help", help), ("tickets", tickets))
    ]
