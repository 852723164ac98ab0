"""How long a Ticket holds PostgreSQL's one writer's lock, which bounds what a fleet of any size can do."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

from psycopg import AsyncConnection

from benchmarks.bench import bench, in_flight
from benchmarks.figures import Figure
from benchmarks.steps import Script
from tests.servers import Postgres

TICKETS, STEPS = 100, 50
POLL_SECONDS = 0.005


async def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)) as postgres:
        url = postgres.database()
        async with bench(script := Script(), url) as ours, await AsyncConnection.connect(url, autocommit=True) as sql:
            script.left = 1
            await ours.request()
            ticket = await _held(sql, TICKETS, in_flight(1, TICKETS, ours.request))
            script.left = STEPS
            step = await _held(sql, STEPS, ours.request())
    return [
        figure
        for name, (milliseconds, commits) in (("Ticket", ticket), ("tool step", step))
        for figure in (
            Figure(f"PostgreSQL's writer's lock held per {name}", milliseconds, unit="ms"),
            Figure(f"Commits per {name}", commits),
        )
    ]


async def _held(sql: AsyncConnection, count: int, work: Awaitable[object]) -> tuple[float, float]:
    """Milliseconds and commits for each of `count`. The lock is sampled while the work runs."""

    async def scalar(query: str) -> int:
        return (await (await sql.execute(query)).fetchone())[0]

    last_commit = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
    first, start, task, samples = await scalar(last_commit), time.perf_counter(), asyncio.ensure_future(work), []
    while not task.done():
        samples.append(await scalar("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted"))
        await asyncio.sleep(POLL_SECONDS)
    await task
    seconds = (time.perf_counter() - start) * sum(samples) / len(samples)
    return seconds * 1000 / count, (await scalar(last_commit) - first) / count
