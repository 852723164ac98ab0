"""Tool steps a second, with many trees at work on two workers and the database a short way off."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from benchmarks.figures import Figure
from benchmarks.releases import BASELINE, fleet, programs
from benchmarks.steps import FOUR_KB
from retinue.adapters.scripted_model import Prompt, Reply
from tests.installation import eventually

TREES, SECONDS = 64, 30
ROUND_TRIP_SECONDS = 0.002
HOST = "127.0.0.1"


async def measure() -> list[Figure]:
    loop = asyncio.get_running_loop()

    def delayed(port: int) -> int:
        listening = asyncio.start_server(partial(_relay, port), HOST, 0)
        return asyncio.run_coroutine_threadsafe(listening, loop).result().sockets[0].getsockname()[1]

    with programs() as both:
        ours, before = [await asyncio.to_thread(_steps_a_second, program, delayed) for program in both]
    return [Figure(f"Tool steps a second, {TREES} trees on two workers", ours, BASELINE, before, at_least=4)]


def _steps_a_second(program: list, route: Callable[[int], int]) -> float:
    calls, at_work = [], set()

    def endless(prompt: Prompt) -> Reply:
        calls.append(time.monotonic())
        if prompt.step:
            at_work.add(prompt.said("user")[0].split()[1])
        # The model keeps every prompt, and these would fill the memory.
        prompt.body["messages"], prompt.body["tools"] = [], []
        return FOUR_KB

    with fleet(program, endless, route) as (api, _):
        for number in range(TREES):
            api.ask(f"Job {number}")
        eventually(lambda: len(at_work) == TREES, lambda: f"every tree to start; {len(at_work)} have", timeout=900)
        start = time.monotonic()
        time.sleep(SECONDS)
        return sum(start <= at < start + SECONDS for at in calls) / SECONDS


async def _relay(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Pass a connection on to the port. The whole delay is on the way there, since a timer's grain is a millisecond."""
    far_reader, far_writer = await asyncio.open_connection(HOST, port)
    await asyncio.gather(_copy(reader, far_writer, ROUND_TRIP_SECONDS), _copy(far_reader, writer, 0))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    with suppress(OSError), closing(writer):
        while data := await reader.read(2**18):
            await asyncio.sleep(delay)
            writer.write(data)
