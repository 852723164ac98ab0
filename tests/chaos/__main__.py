"""The chaos run. It exits 1 on any violation, and then keeps the logs."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from pprint import pformat

import tests.guard.sitecustomize  # noqa: F401
from tests.chaos.checker import ending
from tests.chaos.run import run
from tests.chaos.safeguards import SAFEGUARDS
from tests.chaos.workload import KINDS
from tests.releases import RELEASED


def table(title, counts):
    print(f"\n{title}: {counts.total()}")
    for name, count in sorted(counts.items()):
        print(f"{count:6}  {name}")


def report(outcome):
    records = outcome.records
    kills = [crash for crash in outcome.crashes.elements() if crash.kind == "killed"]
    table("Kills", Counter(crash.victim for crash in kills))
    table("Kills by moment", Counter(crash.moment for crash in kills))
    table("Freezes and partitions", Counter(each.kind for each in outcome.crashes.elements() if each.kind != "killed"))
    table("Spoiled calls", Counter({", ".join(call): count for call, count in outcome.calls.items()}))
    kinds = {job.name: job.kind for job in records.jobs}
    tickets = {hearing.ticket: kinds[hearing.words[0]] for hearing in records.hearings}
    table("Tickets, children included", Counter(tickets.values()))
    table("Requests", Counter(f"{job.kind}: {ending(records, job) or 'no ending'}" for job in records.jobs))
    table("Requests by ending", Counter(ending(records, job) or "no ending" for job in records.jobs))
    table("Pull requests", Counter(pull.forge for pull in records.pulls))
    table("Cards answered", Counter({each.request: _title(each.card) for each in records.answers}.values()))
    counts = {
        "Actions run": len(records.runs),
        "Messages": len(records.posts),
        "Status messages edited": sum(post.edited and post.text.startswith("On it") for post in records.posts),
        "Files received": len(records.uploads),
        "Stops just before a push": sum(job.stopped_in_time for job in records.jobs),
        "Trials": len(records.trials),
        "Requests open at the upgrade": outcome.open_at_upgrade,
    }
    print("", *(f"{name}: {count}" for name, count in counts.items()), sep="\n")
    table("Violations", Counter({name: len(found) for name, found in outcome.violations.items()}))
    for name, found in outcome.violations.items():
        for violation in found:
            print(f"{name}: {violation}")


def _title(card):
    return next(line for line in card.text.splitlines() if line and not line.startswith("@")).strip("*")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--without", choices=SAFEGUARDS, help="remove a safeguard, so that its check fails")
    parser.add_argument("--upgrade", choices=RELEASED, help="begin on this release, and upgrade with its work open")
    parser.add_argument("--kind", choices=sorted(set(KINDS)), action="append", help="ask only for such work")
    asked = parser.parse_args()

    # Unwinding ends the fleet, which a frozen worker cannot do for itself.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, began = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    print(f"Seed {asked.seed}, with the homes and logs in {folder}", flush=True)
    options = {"kinds": asked.kind or KINDS, "upgrade": asked.upgrade, "without": asked.without}
    outcome = run(folder, asked.seed, asked.kills, **options, progress=partial(print, file=sys.stderr))
    report(outcome)
    print(f"\nIt took {time.monotonic() - began:.0f} s.")
    if asked.without:
        check = SAFEGUARDS[asked.without][0]
        print(
            f"Without {asked.without}, the check `{check}` {'failed' if outcome.violations[check] else 'did NOT fail'}."
        )
    if any(outcome.violations.values()):
        (folder / "records.txt").write_text(pformat(outcome.records, width=200))
        sys.exit(f"The records and logs are kept in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
