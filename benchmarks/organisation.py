"""Checking a large team.yml beside PyYAML only reading it, and permission decisions as the organisation grows."""

import gc
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import yaml

from benchmarks.figures import Figure
from retinue.adapters.config import read_team
from retinue.domain.delegation import check_delegation
from retinue.domain.mail import check_mail
from retinue.domain.org import Org
from retinue.domain.routing import route
from retinue.domain.scope import Caller

SMALL, LARGE = 100, 10_000
TEAM = 10
BRANCHES = 4
DECISIONS = 4_000
FEW = 50
ROUNDS = 7


def team_file(positions: int) -> str:
    """A team.yml of this size. Each node has a lead, nine members, a route and up to four children."""
    nodes = range(positions // TEAM)
    lines = ["org: n0", "nodes:"]
    for n in nodes:
        children = ", ".join(f"n{child}" for child in nodes[n * BRANCHES + 1 : (n + 1) * BRANCHES + 1])
        kind = "dept" if children else "team"
        lines.append(f"  - {{id: n{n}, kind: {kind}, orchestratorPosition: p{n * TEAM}, children: [{children}]}}")
    lines.append("positions:")
    for p in range(positions):
        lines += [f"  - id: p{p}", f"    title: Position {p}"]
        lines += [f"    teamId: n{p // TEAM}", "    capabilityProfile: [python, sql]"] if p % TEAM else []
        lines.append(f"    occupant: {{kind: agent, preset: {'coder' if p % TEAM else 'orchestrator'}}}")
    lines += ["routes:", *(f"  - {{channel: chat, peerId: c{n}, target: n{n}, open: true}}" for n in nodes)]
    lines += ["acl:", "  allowCrossTeam:", "    - {from: n1, to: n2, scopes: [note]}"]
    return "\n".join(lines) + "\n"


def load(text: str) -> Org:
    return Org(read_team(text).require())


def decisions(positions: int) -> dict[str, list[Callable[[], object]]]:
    """Permission checks to time, each between a random lead and, by turns, one of its members or anyone at all."""
    org, pick = load(team_file(positions)), random.Random(0).randrange
    calls = defaultdict[str, list[Callable[[], object]]](list)
    for turn in range(DECISIONS):
        node = pick(positions // TEAM)
        lead, other = f"p{node * TEAM}", f"p{pick(positions) if turn % 2 else node * TEAM + pick(1, TEAM)}"
        calls["Delegation"].append(partial(check_delegation, org, lead, other))
        calls["Mail"].append(partial(check_mail, org, lead, other, "note"))
        calls["Route"].append(partial(route, org, "chat", f"c{node}", "1", direct=False, mentioned=True))
        calls["`Caller.sees`"].append(partial(Caller(org, lead, lead, agent=True).sees, other))
    return calls


def medians(*candidates: list[Callable[[], object]]) -> list[float]:
    """Milliseconds of processor time per call. The candidates take turns, so outside load falls on all alike."""
    samples = defaultdict[int, list[float]](list)
    for _ in range(ROUNDS):
        for name, calls in enumerate(candidates):
            gc.collect()
            start = time.process_time()
            for call in calls:
                call()
            samples[name].append((time.process_time() - start) / len(calls))
    return [statistics.median(each) * 1000 for each in samples.values()]


async def measure() -> list[Figure]:
    small, large = decisions(SMALL), decisions(LARGE)
    text = team_file(LARGE)
    ours, theirs = medians([partial(load, text)], [partial(yaml.load, text, yaml.CSafeLoader)])
    figures = [Figure(f"Check a team.yml of {LARGE:,} positions", ours, "PyYAML only reading", theirs, "ms", at_most=2)]
    # A few questions stay in the processor's cache, which tells the work done from the cost of reaching memory.
    for distinct in FEW, DECISIONS:
        asked = ([call for calls in case.values() for call in calls[:distinct]] for case in (small, large))
        least, taken = (each * 1000 for each in medians(*(calls * (DECISIONS // distinct) for calls in asked)))
        figures.append(
            Figure(f"A permission there, of {distinct:,} questions", taken, f"{SMALL} positions", least, "µs")
        )
    return figures
