"""The faults: kills and freezes timed for a dangerous moment, and calls that are refused or unanswered."""

import threading
import time
from collections import Counter
from functools import partial
from random import Random
from typing import NamedTuple
from urllib.parse import urlsplit

from retinue.adapters.scripted_model import Refusal

FREEZE_SECONDS = 20
"""How long a freeze lasts: longer than a turn's lease and its activity's heartbeat timeout."""
FREEZE_EVERY = 25
BATCH = 10
"""Crashes come in batches of this many. With a steady stream, no step would outlast the previous one's timeout."""
MOMENT_SECONDS = 60
"""How long a crash waits for its moment, before it happens anyway."""
WRITES_SPOILED, READS_SPOILED = 0.15, 0.02

RANDOM, MESSAGE, ACKNOWLEDGEMENT = "at random", "as a person writes", "at an acknowledgement"
SEND, PUSH, PULL, ACTION, MODEL = "at a send", "at a push", "at a pull request", "in an action", "in a model call"
READ_BACK = "at a read-back"
MOMENTS = {
    "getUpdates": ACKNOWLEDGEMENT,
    "sendMessage": SEND,
    "send": SEND,
    "create_comment": SEND,
    "push": PUSH,
    "create_pull": PULL,
    "list_comments": READ_BACK,
}
WRITES = (
    "sendMessage",
    "editMessageText",
    "send",
    "edit",
    "create_comment",
    "edit_comment",
    "create_pull",
    "edit_pull",
)


class Crash(NamedTuple):
    victim: str
    moment: str
    kind: str = "killed"


SERVERS = ("PostgreSQL", "Temporal")
# Any run of eight kills or more has the first eight.
FIRST = (
    Crash("a worker", PULL),
    Crash("a worker", ACTION),
    Crash("a worker", SEND),
    Crash("the API", ACKNOWLEDGEMENT),
    Crash("PostgreSQL", MESSAGE),
    Crash("Temporal", MESSAGE),
    Crash("a worker", MODEL),
    Crash("the API", MESSAGE),
)
# A server's death stalls every job, so most crashes hit other parts, or little would be under way when they did.
OTHERS = (
    *(Crash("a worker", moment) for moment in (SEND, SEND, SEND, PUSH, MODEL, MODEL, RANDOM, RANDOM)),
    *(Crash("the API", moment) for moment in (ACKNOWLEDGEMENT, MESSAGE, RANDOM, RANDOM)),
)


def plan(random, kills):
    crashes = random.sample(FIRST, len(FIRST))
    while len(crashes) < kills:
        servers = [Crash(server, random.choice((SEND, PULL, ACTION, MODEL, RANDOM))) for server in SERVERS]
        crashes += random.sample(deck := [*FIRST, *OTHERS, *servers], len(deck))
    for number, crash in enumerate(crashes[:kills]):
        if number % FREEZE_EVERY == 0:
            yield Crash(
                "a worker", random.choice((MODEL, SEND, READ_BACK, PUSH, ACTION)) if number else MODEL, "frozen"
            )
        yield crash


class Faults:
    def __init__(self, world, fleet, seed, kills):
        self._fleet, self._random = fleet, Random(f"{seed} calls")
        self._planned, self._armed = list(plan(Random(f"{seed} blows"), kills)), []
        self._lock = threading.Lock()
        self.crashes, self.calls, self.log = Counter(), Counter(), []
        for platform in world.platforms.values():
            platform.standin.watch(partial(self._platform_called, platform))
        world.ledger.watch = lambda pid: self.moment(ACTION, lambda worker: worker.process.pid == pid)
        world.model.script = partial(self._model_called, world.model.script)

    @property
    def over(self):
        return not (self._planned or self._armed)

    def arm_batch(self):
        with self._lock:
            batch, self._planned = self._planned[:BATCH], self._planned[BATCH:]
            for crash in batch:
                wait = self._random.uniform(0, 8) if crash.moment == RANDOM else MOMENT_SECONDS
                self._armed.append((crash, time.monotonic() + wait))

    def strike_overdue(self, *, no_more_moments):
        self._strike(RANDOM, lambda crash, due: no_more_moments or due < time.monotonic())

    def moment(self, moment, is_caller=None):
        self._strike(moment, lambda crash, due: crash.moment == moment, is_caller)

    def _strike(self, moment, is_due, is_caller=None):
        with self._lock:
            for crash, due in (armed for armed in self._armed if is_due(*armed)):
                victims = self._fleet.parts[crash.victim]
                if crash.kind == "frozen" and any(worker.frozen for worker in victims):
                    continue
                if crash.victim == "a worker" and is_caller:
                    victims = filter(is_caller, victims)
                if self._hit(crash, [victim for victim in victims if victim.up]):
                    self._armed.remove((crash, due))
                    self.crashes[crash._replace(moment=moment)] += 1
                    self.log.append(f"{time.strftime('%X')} {crash.victim} {crash.kind} {moment}")
                    return

    def _hit(self, crash, victims):
        if not victims:
            return False
        victim = self._random.choice(victims)
        if crash.kind == "frozen":
            return victim.freeze(FREEZE_SECONDS)
        # Now and then for longer than a signal to Temporal is tried.
        return victim.kill(downtime=self._random.choice((0, 0, 0, 0.5, 1, 6 if crash.victim == "Temporal" else 2)))

    def _platform_called(self, platform, method):
        match method != "push" and self._spoil(platform.name, WRITES_SPOILED if method in WRITES else READS_SPOILED):
            case "429":
                platform.standin.fail_next(method, 429, retry_after=1)
            case "500":
                platform.standin.fail_next(method, 500)
            case "response dropped":
                platform.standin.drop_next_response(method)
            case _ if method in MOMENTS:
                self.moment(MOMENTS[method], lambda worker: worker.calls(urlsplit(platform.standin.url).port))

    def _model_called(self, script, prompt):
        if (fault := self._spoil("model", WRITES_SPOILED)) == "response dropped":
            raise ConnectionResetError
        if fault:
            return Refusal(int(fault), "Not now.")
        self.moment(MODEL, lambda worker: worker.installation.environment["OPENAI_API_KEY"] == prompt.key)
        return script(prompt)

    def _spoil(self, whose, share):
        with self._lock:
            if self._random.random() >= share:
                return None
            fault = self._random.choice(("429", "500", "response dropped"))
            self.calls[whose, fault] += 1
            return fault
