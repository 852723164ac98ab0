"""One request at a time, beside the floor on the same Temporal server."""

from benchmarks.bench import alternating, bench
from benchmarks.figures import Figure
from benchmarks.floor import floor

SAMPLES = 60


async def measure() -> list[Figure]:
    async with bench() as ours, floor(ours.retinue.server["temporal"]) as bare:
        least, reply = await alternating(SAMPLES, bare, ours.reply)
    return [
        Figure("Message to delivered reply", reply, "the floor", least, "ms", at_most=1.5),
        Figure("Message to acknowledgement", ours.acknowledgement, "the floor", least, "ms", at_most=0.5),
    ]
