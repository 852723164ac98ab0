"""One run: start the fleet, keep it busy while faults are injected, let it settle, and check."""

import time
from collections import Counter
from dataclasses import dataclass
from random import Random

from tests.chaos import checker, launcher
from tests.chaos.faults import MESSAGE, Faults
from tests.chaos.processes import SupervisedFleet
from tests.chaos.records import Records
from tests.chaos.workload import KINDS, Workload
from tests.chaos.world import World
from tests.installation import eventually

BATCH_SECONDS, JOB_SECONDS = 33, 2
JOBS_IN_FLIGHT = 30
STUCK_SECONDS = 150
"""How long nothing may change, once the faults are over, before unfinished work counts as stuck."""


@dataclass
class Outcome:
    crashes: Counter
    calls: Counter
    records: Records
    violations: dict[str, list[str]]


def run(folder, seed, kills, *, jobs=None, without=None, progress=lambda line: None):
    """Run with this many `jobs`, all asked for at once. Without a number, they keep coming until the last crash."""
    launcher.warm_up()
    with World(folder) as world, SupervisedFleet(folder, world.environment, channels=world.channels) as fleet:
        fleet.supervise(world.team, without)
        # What is written before a channel is first switched on is not meant to be heard.
        eventually(lambda: fleet.started() and world.listening, "the fleet to start", timeout=240)

        faults = Faults(world, fleet, seed, kills)
        workload = Workload(world, Random(f"{seed} jobs"), speaking=lambda: faults.moment(MESSAGE))
        batch_due = job_due = time.monotonic()
        while not faults.over or len(world.jobs) < (jobs or len(KINDS)):
            now = time.monotonic()
            if now >= batch_due:
                faults.arm_batch()
                batch_due = now + BATCH_SECONDS
            if now >= job_due and len(workload.playing) < JOBS_IN_FLIGHT and len(world.jobs) != jobs:
                workload.begin()
                job_due = now + (0 if jobs else JOB_SECONDS)
            faults.strike_overdue(no_more_moments=len(world.jobs) == jobs and not workload.playing)
            workload.look(world.records())
            while faults.log:
                progress(f"{faults.log.pop(0)}; {len(workload.playing)} of {len(world.jobs)} jobs open")
            time.sleep(0.2)

        _settle(world, fleet, workload)
        records = world.records(branches=True)
    return Outcome(faults.crashes, faults.calls, records, checker.check(records))


def _settle(world, fleet, workload):
    seen, since = None, time.monotonic()
    while (workload.playing or not fleet.idle) and time.monotonic() - since < STUCK_SECONDS:
        workload.look(records := world.records())
        if seen != (seen := (len(records.posts), len(records.hearings))):
            since = time.monotonic()
        time.sleep(0.2)
