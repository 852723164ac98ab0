"""The home's size after 1,000 coding Tickets have ended and been pruned, beside its size after 100.

Alone, for other sizes: uv run python -m benchmarks.disk FEW MANY
"""

import asyncio
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from temporalio.client import Client

from benchmarks.bench import Bench, bench, in_flight, kilobytes
from benchmarks.figures import Figure
from retinue.adapters.scripted_model import Call, Prompt, Reply
from tests.installation import ENDED, git, shell, write

PROJECT = Path(__file__).parent.parent
AT_ONCE = 4
VERIFY = "grep -q VALUE retinue/added_*.py"


def _coder(prompt: Prompt) -> Reply:
    """Read 24 KB of the source, add a file that no other Ticket has, and report."""
    number = prompt.said("user")[0].split()[2]
    return [
        shell("cat retinue/domain/*.py | head -c 24000"),
        write(f"retinue/added_{number}.py", "".join(f"VALUE_{line} = {number} * {line}\n" for line in range(40))),
        Call("report", {"state": "done", "summary": f"Added the module {number}, with its forty values."}),
    ][prompt.step]


async def measure(few: int = 100, many: int = 1000) -> list[Figure]:
    numbers, whole, pruned = count(), [], []
    with tempfile.TemporaryDirectory() as folder:
        source = _copy_of_this_project(Path(folder))
        async with bench(_coder) as ours:
            for more in few, many - few:
                await in_flight(AT_ONCE, more, lambda: asyncio.to_thread(_job, ours, source, next(numbers)))
                whole.append(_megabytes(ours.retinue.home))
                await _prune(ours)
                pruned.append(_megabytes(ours.retinue.home))
    before, after = (sum(parts.values()) for parts in pruned)
    return [
        Figure(f"Disk after {many:,} coding Tickets, pruned", after, f"after {few:,}", before, "MB", at_most=2),
        *(
            Figure(f"Of that, {name}", size, f"after {few:,}", pruned[0][name], "MB")
            for name, size in pruned[1].items()
        ),
        Figure("Kept for each pruned Ticket", (after - before) / (many - few) * 1000, unit="KB"),
        Figure(f"Disk before the last {many - few:,} were pruned", sum(whole[1].values()), unit="MB"),
    ]


def _copy_of_this_project(folder: Path) -> Path:
    """Its files in one commit, so that the figure does not grow with its history."""
    git(PROJECT, "checkout-index", "--all", f"--prefix={folder}/")
    for arguments in ("init", "-b", "main"), ("add", "."), ("commit", "-m", "Start"):
        git(folder, *arguments)
    return folder


def _job(ours: Bench, source: Path, number: int) -> None:
    id = ours.retinue.ask(f"Add module {number}", repo=str(source), prepare="true", verify=VERIFY)
    while (ticket := ours.retinue.show(id))["state"] not in ENDED:
        assert not ticket["requests"], ticket["requests"]
        time.sleep(0.5)
    assert ticket["branch"], ticket["timeline"]
    assert [check["exitCode"] for check in ticket["checks"]] == [0]


async def _prune(ours: Bench) -> None:
    """Prune while Retinue runs, and wait until Temporal has deleted the histories, which it does in the background."""
    client = await Client.connect(ours.retinue.server["temporal"])

    async def until_none(query: str) -> None:
        async with asyncio.timeout(600):
            while (await client.count_workflows(query)).count:  # noqa: ASYNC110
                await asyncio.sleep(1)

    await until_none("WorkflowType = 'Ticket' AND ExecutionStatus = 'Running'")
    pruned = await asyncio.to_thread(ours.retinue.run, "prune", "--older-than", 0)
    assert (pruned.returncode, pruned.stderr) == (0, ""), pruned.stderr
    await until_none("WorkflowType = 'Ticket'")


def _megabytes(home: Path) -> dict[str, float]:
    parts = {"the store": [*home.glob("retinue.db*")], "Temporal": [home / "temporal"], "mirrors": [home / "mirrors"]}
    parts["snapshots and the rest"] = [path for path in home.iterdir() if not any(path in p for p in parts.values())]
    return {name: kilobytes(*paths) / 1000 for name, paths in parts.items()}


if __name__ == "__main__":
    print(*asyncio.run(measure(*map(int, sys.argv[1:]))), sep="\n")
