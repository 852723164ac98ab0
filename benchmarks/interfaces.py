"""The command line, the API, chat and the room in a crowded installation, beside the same in a nearly empty one."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path

import yaml

from benchmarks.bench import COLLEAGUE, USERS, Bench, alternating, bench
from benchmarks.crowds import copy_a_task
from benchmarks.figures import Figure
from retinue.adapters.config import Home
from retinue.adapters.store import Store
from retinue.domain.board import Task
from retinue.domain.values import OPERATOR
from retinue.operations.team.sign_in import offer_link

FEW, MANY, SAMPLES = 50, 5000, 5
SHORT, LONG = 2000, 50_000
END = "That is all."
MANUAL = "\n\n".join(page.read_text() for page in sorted(Path(__file__).parents[1].glob("docs/**/*.md")))

_numbers = count(USERS.stop)


async def measure() -> list[Figure]:
    async with bench(partial(_answer, SHORT)) as small, bench(partial(_answer, LONG)) as large:
        await asyncio.gather(_fill(small, FEW), _fill(large, MANY))
        waiting, tasks = (f"{MANY:,} Tickets waiting", f"{FEW}"), (f"{MANY:,} tasks", f"{FEW}")
        rows: list[tuple[str, tuple[str, str], Callable[[Bench], object], float | None]] = [
            ("`retinue resume`", waiting, _resume, 2),
            ("`PUT /team`", waiting, _admit_someone, None),
            ("`/allow` in chat", waiting, partial(_say, "/allow", COLLEAGUE, "which request"), 2),
            ("An answer in chat", (f"{LONG // 1000} KB of Markdown", f"{SHORT // 1000} KB"), _ask, None),
            ("/room/board", tasks, lambda ours: ours.retinue.api.get("/room/board").raise_for_status(), None),
        ]
        figures = []
        for name, (many, few), work, at_most in rows:
            both = (partial(_timed, work, each) for each in (small, large))
            little, much = await alternating(SAMPLES, *both, warm_up=1)
            figures.append(Figure(f"{name}, {many}", much, few, little, "ms", at_most=at_most))
    return figures


def _answer(size: int, _: object) -> str:
    """Each differs, since the parts of a long message are remembered."""
    return f"Answer {next(_numbers)}\n\n{MANUAL[:size]}\n\n{END}"


async def _fill(ours: Bench, size: int) -> None:
    """Store this many waiting Tickets and tasks, and sign in to the room."""
    await copy_a_task(ours, size - 1)
    store = Store(Home(ours.retinue.home))
    with store.write() as tx:
        planned = partial(Task, team_id="team", assignee="coder", created_by="coder", created_at=tx.now)
        for number, title in enumerate(islice(cycle(filter(None, MANUAL.splitlines())), size)):
            tx.tasks.add(planned(id=f"b-{number}", title=title))
        code = offer_link(tx, OPERATOR)
    store.engine.dispose()
    ours.retinue.api.post("/room/enter", data={"code": code})


async def _timed(work: Callable[[Bench], object], ours: Bench) -> float:
    start = time.perf_counter()
    await asyncio.to_thread(work, ours)
    return time.perf_counter() - start


def _resume(ours: Bench) -> None:
    ours.retinue.api.post("/pause").raise_for_status()
    ours.retinue.run("resume").check_returncode()


def _admit_someone(ours: Bench) -> None:
    team = yaml.load((ours.retinue.home / "team.yml").read_text(), yaml.CSafeLoader)
    team["policy"]["allowed"] = [f"telegram:{user}" for user in (USERS[0], next(_numbers))]
    ours.retinue.configure(**team)


def _ask(ours: Bench) -> None:
    _say("/new What does the manual say?", USERS[0], END, ours)


def _say(text: str, user: int, reply: str, ours: Bench) -> None:
    last = ours.telegram.sent[-1]
    ours.telegram.say(text, user=user)
    ours.telegram.wait_for(reply, user, after=last)
