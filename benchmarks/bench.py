"""A real `retinue up` with an instant model, the Telegram stand-in, and no limit on slots, budget or chat rate."""

import asyncio
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, closing, contextmanager
from itertools import count
from pathlib import Path

import psutil

from retinue.adapters.scripted_model import Prompt, Reply, ScriptedModel
from tests.installation import RETINUE, Installation, agent, person
from tests.standins.telegram import TelegramStandIn

ANSWER = "Forty-two."
COLLEAGUE = 1
USERS = range(1000, 3000)
PLENTY = 10**12
WARM_UP = 5
# Lets the last sample's workflows close, so that no sample pays for another's tail.
REST_SECONDS = 0.2


class Bench:
    def __init__(self, retinue: Installation, telegram: TelegramStandIn) -> None:
        self.retinue = retinue
        self.telegram = telegram
        self._find_processes()
        self._users = iter(USERS)
        self._awaited: dict[int, list[Future[float]]] = {}
        self._acknowledged: list[float] = []
        threading.Thread(target=self._watch, daemon=True).start()

    async def request(self, group: int | None = None) -> tuple[float, float]:
        """A new sender asks. Returns the seconds until the acknowledgement, and until the answer."""
        user, acknowledged, answered = next(self._users), Future[float](), Future[float]()
        self._awaited[group or user] = [acknowledged, answered]
        start = time.perf_counter()
        self.telegram.say("What is the answer?", user=user, chat=group, mention=bool(group))
        async with asyncio.timeout(120):
            return await asyncio.wrap_future(acknowledged) - start, await asyncio.wrap_future(answered) - start

    async def reply(self, group: int | None = None) -> float:
        """The seconds until a new sender's answer. Those until the acknowledgement are kept."""
        acknowledged, answered = await self.request(group)
        self._acknowledged.append(acknowledged)
        return answered

    @property
    def acknowledgement(self) -> float:
        """The median milliseconds until the replies so far were acknowledged."""
        return statistics.median(self._acknowledged[WARM_UP:]) * 1000

    async def run(self, *command: str | Path) -> float:
        """The seconds that a command takes in this home, without the tests' guard, which every import would pay for."""
        environment = {name: value for name, value in self.retinue.environment.items() if name != "PYTHONPATH"}
        start = time.perf_counter()
        process = await asyncio.create_subprocess_exec(*command, env=environment, stdout=subprocess.DEVNULL)
        assert await process.wait() == 0
        return time.perf_counter() - start

    def stored_bytes(self) -> int:
        with closing(sqlite3.connect(self.retinue.home / "retinue.db")) as database:
            return database.execute("SELECT sum(pgsize - unused) FROM dbstat").fetchone()[0]

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.retinue.stop()
        yield
        self.retinue.start()
        self._find_processes()

    def _find_processes(self) -> None:
        self.process = psutil.Process(self.retinue.process.pid)
        self.temporal = next(each for each in self.process.children(recursive=True) if each.name() == "temporal")

    def _watch(self) -> None:
        api = self.telegram.api
        for seen in count():
            with api.changed:
                api.changed.wait_for(lambda seen=seen: len(api.sent) > seen)
                sent = api.sent[seen]
            if futures := self._awaited.get(sent.chat):
                assert (ANSWER in sent.text) == (len(futures) == 1), f"Out of order: {sent.text}"
                futures.pop(0).set_result(time.perf_counter())


@asynccontextmanager
async def bench(
    script: Callable[[Prompt], Reply] = lambda _: ANSWER, database: str = "", program: list = RETINUE
) -> AsyncIterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as folder,
        TelegramStandIn(rate_limit=False) as telegram,
        ScriptedModel(script) as model,
    ):
        retinue = Installation(Path(folder, "home"), TELEGRAM_BOT_TOKEN=telegram.token, **model.environment)
        retinue.program = program
        settings = "worker: {maxTurns: 50}\n" + ("database: {urlEnv: DATABASE_URL}\n" if database else "")
        (retinue.home / "retinue.yml").write_text(settings)
        retinue.environment["DATABASE_URL"] = database
        retinue.add_channel("telegram", {"baseUrl": telegram.url}, {})
        telegram.start(COLLEAGUE)
        try:
            retinue.start().configure(
                org="team",
                nodes=[{"id": "team", "kind": "org", "orchestratorPosition": "coder"}],
                positions=[agent("coder"), person("colleague", COLLEAGUE, teamId="team")],
                acl={"memberConcurrencyMax": 100_000},
                policy={
                    "allowed": [f"telegram:{user}" for user in USERS],
                    "budget": dict.fromkeys(("usd", "tokens", "dailyUsd", "dailyTokens"), PLENTY),
                },
            )
            yield Bench(retinue, telegram)
        finally:
            retinue.stop()


async def alternating(samples: int, *candidates: Callable[[], Awaitable[float]], warm_up: int = WARM_UP) -> list[float]:
    """The median of each one's seconds, in milliseconds. They take turns, so outside load falls on all alike."""
    seconds = defaultdict(list)
    for turn in range(warm_up + samples):
        for candidate in reversed(candidates) if turn % 2 else candidates:
            seconds[candidate].append(await candidate())
            await asyncio.sleep(REST_SECONDS)
    return [statistics.median(taken[warm_up:]) * 1000 for taken in seconds.values()]


async def in_flight(at_once: int, total: int, request: Callable[[], Awaitable[object]]) -> float:
    """Make `total` requests, `at_once` at a time. Returns the seconds that they took together."""
    left, start = iter(range(total)), time.perf_counter()

    async def keep_asking() -> None:
        for _ in left:
            await request()

    await asyncio.gather(*(keep_asking() for _ in range(at_once)))
    return time.perf_counter() - start


def kilobytes(*paths: Path) -> float:
    # The kernel keeps an empty folder there, which only root may list.
    return float(subprocess.check_output(["du", "-skc", "--exclude=overlay/work", *paths]).split()[-2])


def processor_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])
