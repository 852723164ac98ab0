"""The chaos run. It exits 1 on any violation, and then keeps the logs."""

import argparse
import shutil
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


def table(title, counts):
    print(f"\n{title}: {counts.total()}")
    for name, count in sorted(counts.items()):
        print(f"{count:6}  {name}")


def report(outcome):
    records = outcome.records
    for kind, title in ("killed", "Kills"), ("frozen", "Freezes"):
        crashes = outcome.crashes.items()
        table(
            title, Counter({f"{crash.victim}, {crash.moment}": count for crash, count in crashes if crash.kind == kind})
        )
    table("Spoiled calls", Counter({", ".join(call): count for call, count in outcome.calls.items()}))
    kinds = {job.name: job.kind for job in records.jobs}
    tickets = {hearing.ticket: kinds[hearing.words[0]] for hearing in records.hearings}
    table("Tickets, children included", Counter(tickets.values()))
    table("Requests", Counter(f"{job.platform}, {ending(records, job) or 'no ending'}" for job in records.jobs))
    table("Cards answered", Counter({each.request: _title(each.card) for each in records.answers}.values()))
    print(f"\nActions run: {len(records.runs)}\nPull requests: {len(records.pulls)}\nMessages: {len(records.posts)}")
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
    asked = parser.parse_args()

    folder, began = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    print(f"Seed {asked.seed}, with the homes and logs in {folder}", flush=True)
    outcome = run(folder, asked.seed, asked.kills, without=asked.without, progress=partial(print, file=sys.stderr))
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
