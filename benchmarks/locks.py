"""How long a coding job holds the lock that stops every other writer, which bounds what a fleet of any size can do."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from psycopg import Connection

from benchmarks.figures import Figure
from benchmarks.releases import BASELINE, fleet, programs
from benchmarks.steps import FOUR_KB
from retinue.adapters.scripted_model import Prompt, Reply
from retinue.adapters.store.locks import Kind
from tests.installation import ENDED, make_repository, write

JOBS, STEPS, THINKING_SECONDS = 10, 30, 10
POLL_SECONDS = 0.004
# One that is only waited for already stops those who come after it.
LOCKS = f"""
    SELECT coalesce(bool_or(objsubid = 1), false), coalesce(bool_or(classid = {Kind.POSITION:d}), false),
        (SELECT count(*) FROM tickets WHERE state IN {ENDED})
    FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'
"""


async def measure() -> list[Figure]:
    # Both mostly wait for the model, so they run at once.
    with programs() as both, ThreadPoolExecutor() as threads:
        (everything, position), (before, _) = threads.map(_held, both)
    return [
        Figure("A coding job stops every other writer", everything, BASELINE, before, "ms", at_most=1 / 40),
        Figure("It holds its position's lock", position, unit="ms"),
    ]


def _job(prompt: Prompt) -> Reply:
    if prompt.step >= STEPS:
        return "Fixed."
    time.sleep(THINKING_SECONDS)
    return FOUR_KB if prompt.step % 5 else write(f"part{prompt.step}.py", "VALUE = 1\n" * 400)


def _held(program: list) -> tuple[float, float]:
    """Milliseconds for each job: of the installation's lock, and of the position's."""
    with tempfile.TemporaryDirectory() as folder, fleet(program, _job) as (api, sql):
        repository = make_repository(Path(folder, "app"), {"README": ""})
        with ThreadPoolExecutor() as threads:
            sampled = threads.submit(_sample, sql)
            ids = []
            for _ in range(JOBS):
                ids.append(api.ask(repo=str(repository), verify="test -e part0.py"))
                time.sleep(THINKING_SECONDS / 3)
        assert all(api.ended(id)["branch"] for id in ids)
        return tuple(seconds * 1000 / JOBS for seconds in sampled.result())


def _sample(sql: Connection) -> tuple[float, float]:
    """The seconds that each lock is held, until every job has ended."""
    start, samples = time.perf_counter(), [(False, False, 0)]
    while samples[-1][2] < JOBS:
        samples.append(sql.execute(LOCKS).fetchone())
        time.sleep(POLL_SECONDS)
    everything, position, _ = (sum(column) / len(samples) for column in zip(*samples, strict=True))
    seconds = time.perf_counter() - start
    return everything * seconds, position * seconds
