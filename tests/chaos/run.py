"""One run: start the fleet, keep it busy while faults are injected, let it settle, and check."""

import itertools
import time
from collections import Counter
from dataclasses import dataclass
from random import Random

from tests.chaos import checker, launcher, trials
from tests.chaos.faults import MESSAGE, Faults
from tests.chaos.processes import SupervisedFleet
from tests.chaos.records import Records
from tests.chaos.workload import KINDS, RELEASED_KINDS, Workload
from tests.chaos.world import World
from tests.releases import install

BATCH, WORK_PER_BATCH = 20, 40
"""Crashes come in batches, each after so many model calls. Any faster, they would hit a fleet that got nothing done."""
JOB_SECONDS, JOBS_IN_FLIGHT = 1, 40
TRIAL_SECONDS, LOCK_FILE_SECONDS = 90, 20
RELEASED_KILLS, RELEASED_SECONDS = 8, 30
STUCK_SECONDS = 150
"""How long nothing may change, once the faults are over, before unfinished work counts as stuck."""


@dataclass
class Outcome:
    crashes: Counter
    calls: Counter
    records: Records
    violations: dict[str, list[str]]
    open_at_upgrade: int


class Every:
    """True when first asked, and then again each time that so many seconds have passed."""

    def __init__(self, seconds):
        self._seconds, self._due = seconds, 0

    def __bool__(self):
        if due := time.monotonic() >= self._due:
            self._due = time.monotonic() + self._seconds
        return due


def run(folder, seed, kills, *, kinds=KINDS, once=False, upgrade=None, without=None, progress=lambda line: None):
    """Jobs of these `kinds` keep coming until the last crash, or with `once` are all asked for at the start.

    With `upgrade`, a commit, the run begins on that release.
    """
    launcher.warm_up()
    release = upgrade and install(upgrade, folder / "released")
    with World(folder) as world, SupervisedFleet(folder, world.environment) as fleet:
        platforms = list(world.platforms.values())
        first = [each for each in platforms if each is not world.gitea or not release]
        fleet.start(world.team, first, None if release else without, release)
        faults = Faults(world, fleet, seed, kills)
        workload = Workload(world, Random(f"{seed} jobs"), lambda: faults.moment(MESSAGE), fleet.stop_ticket)

        def look(no_more_moments=False):
            faults.look(no_more_moments=no_more_moments)
            workload.look(records := world.records())
            while faults.log:
                progress(f"{faults.log.pop(0)}; {len(workload.playing)} of {len(world.jobs)} jobs open")
            time.sleep(0.2)
            return records

        open_at_upgrade = 0
        if release:
            _work_on_the_release(world, faults, workload, look)
            open_at_upgrade = len(workload.playing)
            progress(f"{time.strftime('%X')} upgraded with {open_at_upgrade} jobs open")
            with faults.held():
                fleet.start(world.team, platforms, without)
            faults.released = False
        _work(world, fleet, faults, workload, look, kinds, once)
        _settle(world, fleet, workload, look)
        records = world.records(final=True)
    return Outcome(faults.crashes, faults.calls, records, checker.check(records), open_at_upgrade)


def _work_on_the_release(world, faults, workload, look):
    faults.released = True
    faults.arm(RELEASED_KILLS)
    end, job_due, kinds = time.monotonic() + RELEASED_SECONDS, Every(JOB_SECONDS), itertools.cycle(RELEASED_KINDS)
    while time.monotonic() < end:
        if job_due:
            workload.begin(next(kinds), released=True)
        look()
    # These name no repository, so today's release would ask which, if it were the first to read them.
    plain = {job.name for job in world.jobs if "pull request" not in job.kind}
    while plain - {hearing.words[0] for hearing in look().hearings} and time.monotonic() < end + STUCK_SECONDS:
        if job_due and len(workload.playing) < JOBS_IN_FLIGHT:
            workload.begin("pull request", released=True)


def _work(world, fleet, faults, workload, look, kinds, once):
    job_due = Every(0 if once else JOB_SECONDS)
    trial_due, lock_file_due = Every(TRIAL_SECONDS), Every(LOCK_FILE_SECONDS)
    asked = work_due = latest = 0
    while not faults.over or asked < len(kinds):
        more = not (once and asked == len(kinds))
        if more and trial_due and trials.all_ended(world, fleet):
            trials.begin(world, fleet)
        if more and len(workload.playing) < JOBS_IN_FLIGHT and job_due:
            workload.begin(kinds[asked % len(kinds)])
            asked += 1
        worked = len(world.model.hearings)
        if faults.armed <= BATCH / 2 and (worked >= work_due or time.monotonic() > latest):
            faults.arm(BATCH)
            work_due, latest = worked + WORK_PER_BATCH, time.monotonic() + STUCK_SECONDS
        if lock_file_due:
            # Each worker then needs a new snapshot.
            world.github.standin.push("main", {"deps.lock": f"{time.time()}\n"}, "Update the dependencies")
        look(no_more_moments=not (more or workload.playing))


def _settle(world, fleet, workload, look):
    seen, since = None, time.monotonic()
    while time.monotonic() - since < STUCK_SECONDS:
        records = look()
        stoppable = sum(post.stoppable for post in records.posts)
        if trials.all_ended(world, fleet) and not (workload.playing or stoppable) and fleet.idle:
            return
        if seen != (seen := (len(records.posts), len(records.hearings), stoppable)):
            since = time.monotonic()
