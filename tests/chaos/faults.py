"""The faults: kills, freezes and partitions timed for a dangerous moment, and calls that go wrong."""

import itertools
import operator
import threading
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from random import Random
from typing import NamedTuple
from urllib.parse import urlsplit

from retinue.adapters.scripted_model import Refusal
from tests.chaos import agents
from tests.chaos.projects import CHECKING, PREPARING
from tests.chaos.records import Absence

ABSENT_SECONDS = 20
"""How long a freeze or a partition lasts: longer than every lease and heartbeat timeout."""
ABSENCE_EVERY = 25
ABSENCES = {"frozen": None, "cut off from PostgreSQL": "PostgreSQL", "cut off from Temporal": "Temporal"}
MOMENT_SECONDS = 45
"""How long a crash waits for its moment, before it happens anyway."""
WRITES_SPOILED, READS_SPOILED = 0.15, 0.02
REPLIES_CUT_OFF = 0.05

RANDOM, MESSAGE, ACKNOWLEDGEMENT = "at random", "as a person writes", "at an acknowledgement"
SEND, PUSH, PULL, ACTION, MODEL = "at a send", "at a push", "at a pull request", "in an action", "in a model call"
READ_BACK, UPLOAD, EDIT, PREPARE, CHECK = "at a read-back", "at an upload", "at an edit", "in prepare", "in a check"
MOMENTS = {
    "getUpdates": ACKNOWLEDGEMENT,
    "sendMessage": SEND,
    "send": SEND,
    "create_comment": SEND,
    "push": PUSH,
    "create_pull": PULL,
    "list_comments": READ_BACK,
    **dict.fromkeys(("sendDocument", "upload"), UPLOAD),
    **dict.fromkeys(("editMessageText", "edit", "edit_comment"), EDIT),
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
    "sendDocument",
    "upload",
)


class Crash(NamedTuple):
    victim: str
    moment: str
    kind: str = "killed"


SERVERS = ("PostgreSQL", "Temporal")
# Any run of twelve kills or more has these.
FIRST = (
    Crash("a worker", PULL),
    Crash("a worker", ACTION),
    Crash("a worker", SEND),
    Crash("the API", ACKNOWLEDGEMENT),
    Crash("PostgreSQL", MESSAGE),
    Crash("Temporal", MESSAGE),
    Crash("a worker", MODEL),
    Crash("the API", EDIT),
    Crash("a worker", PREPARE),
    Crash("a worker", CHECK),
    Crash("a worker", PUSH),
    Crash("a worker", UPLOAD),
)
# A server's death stalls every job, so most crashes hit other parts, or little would be under way when they did.
OTHERS = (
    *(Crash("a worker", moment) for moment in (SEND, SEND, MODEL, MODEL, MODEL, CHECK, READ_BACK, EDIT, RANDOM) * 2),
    *(Crash("the API", moment) for moment in (ACKNOWLEDGEMENT, MESSAGE, EDIT, RANDOM) * 3),
)


def plan(random, kills):
    crashes = random.sample(FIRST, len(FIRST))
    while len(crashes) < kills:
        servers = [Crash(server, random.choice((SEND, PULL, ACTION, MODEL, MESSAGE, RANDOM))) for server in SERVERS]
        deck = [*(crash for crash in FIRST if crash.victim not in SERVERS), *OTHERS, *servers]
        crashes += random.sample(deck, len(deck))
    kinds = itertools.cycle(ABSENCES)
    for number, crash in enumerate(crashes[:kills]):
        if number < len(ABSENCES):
            yield Crash("a worker", MODEL, next(kinds))
        elif number % ABSENCE_EVERY == 0:
            yield Crash("a worker", random.choice((MODEL, MODEL, SEND, READ_BACK, PUSH, CHECK, ACTION)), next(kinds))
        yield crash


class Faults:
    def __init__(self, world, fleet, seed, kills):
        self._world, self._fleet, self._random = world, fleet, Random(f"{seed} calls")
        self._planned, self._armed = list(plan(Random(f"{seed} blows"), kills)), []
        self._lock = threading.Lock()
        self.crashes, self.calls, self.log = Counter(), Counter(), []
        self.released = False
        """Whether an older release is running. It is only killed: its other faults are known, and fixed since."""
        for platform in world.platforms.values():
            platform.standin.watch(partial(self._platform_called, platform))
        world.ledger.watch = lambda pid: self.moment(ACTION, lambda worker: worker.process.pid == pid)
        world.model.script = partial(self._model_called, world.model.script)

    @property
    def over(self):
        return not (self._planned or self._armed)

    @property
    def armed(self):
        return len(self._armed)

    def arm(self, count):
        with self._lock:
            batch, self._planned = self._planned[:count], self._planned[count:]
            for crash in batch:
                wait = self._random.uniform(0, 8) if crash.moment == RANDOM else MOMENT_SECONDS
                self._armed.append((crash, time.monotonic() + wait))

    @contextmanager
    def held(self):
        """Nothing is struck meanwhile."""
        with self._lock:
            armed, self._armed = self._armed, []
        yield
        self._armed = [(crash, time.monotonic() + MOMENT_SECONDS) for crash, _ in armed]

    def look(self, *, no_more_moments):
        """Strike what is overdue, and what waits for a command in a sandbox."""
        self._strike(RANDOM, lambda crash, due: no_more_moments or due < time.monotonic())
        if any(crash.moment in (PREPARE, CHECK) for crash, _ in self._armed):
            for worker in self._fleet.parts["a worker"]:
                commands = worker.commands()
                for moment, seconds in (PREPARE, PREPARING), (CHECK, CHECKING):
                    if ["sleep", seconds] in commands:
                        self.moment(moment, partial(operator.is_, worker))

    def moment(self, moment, is_caller=None):
        self._strike(moment, lambda crash, due: crash.moment == moment, is_caller)

    def _strike(self, moment, is_due, is_caller=None):
        with self._lock:
            for crash, due in (armed for armed in self._armed if is_due(*armed)):
                victims = self._fleet.parts[crash.victim]
                if crash.kind != "killed" and (self.released or sum(not each.absent for each in victims) < 2):
                    continue
                if is_caller and (crash.victim == "a worker" or moment == EDIT):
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
        if crash.kind == "killed":
            # Now and then for longer than a signal to Temporal is tried.
            return victim.kill(downtime=self._random.choice((0, 0, 0, 0.5, 1, 6 if crash.victim == "Temporal" else 2)))
        began = time.monotonic()
        if hit := victim.suspend(ABSENT_SECONDS, ABSENCES[crash.kind], reset=self._random.random() < 0.5):
            self._world.absences.append(Absence(victim.key, began, time.monotonic() + ABSENT_SECONDS))
        return hit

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
        self.moment(MODEL, lambda worker: worker.key == prompt.key)
        if agents.is_for_a_job(prompt) and not self.released and self._random.random() < REPLIES_CUT_OFF:
            self.calls["model", "cut off"] += 1
            return agents.cut_off(self._random)
        return script(prompt)

    def _spoil(self, whose, share):
        with self._lock:
            if self._random.random() >= share:
                return None
            fault = self._random.choice(("429", "500", "response dropped"))
            self.calls[whose, fault] += 1
            return fault
