"""A repository's second Ticket beside the same job by hand, in time and in disk. It installs real packages."""

import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench, bench, kilobytes
from benchmarks.figures import Figure
from retinue.adapters.sandbox.policy import ENVIRONMENT
from retinue.adapters.scripted_model import Call
from retinue.domain.detection import detect
from tests.installation import ENDED, git, make_repository, steps

ROUNDS = 5
QUICK_SECONDS, ALLOWED_SECONDS = 5, 2
"""Where the job takes under `QUICK_SECONDS` by hand, Retinue may take `ALLOWED_SECONDS` longer."""


def _python(*dependencies: str, modules: int = 0) -> dict[str, str]:
    return {
        "pyproject.toml": f'[project]\nname = "calc"\nversion = "1"\ndependencies = {json.dumps(dependencies)}\n'
        '[dependency-groups]\ndev = ["pytest"]\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n',
        "calc/__init__.py": "def add(a, b):\n    return a - b\n",
        "tests/test_calc.py": f"import {', '.join(['calc', *dependencies])}\n\n\n"
        "def test_add():\n    assert calc.add(2, 3) == 5\n",
        **{f"calc/part{n // 50}/module{n}.py": f"VALUE = {n}\n" * 100 for n in range(modules)},
    }


NODE = {
    "package.json": json.dumps(
        {"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "^10", "eslint": "^8", "typescript": "^5"}}
    ),
    ".gitignore": "node_modules\n",
    "calc.js": "exports.add = (a, b) => a - b\n",
    "test/calc.js": "it('adds', () => require('assert').equal(require('../calc').add(2, 3), 5))\n",
}
PROJECTS = {
    "Python, with only pytest": (_python(), "calc/__init__.py"),
    "Python, with pandas": (_python("pandas"), "calc/__init__.py"),
    "Python, 20,000 files": (_python(modules=20_000), "calc/__init__.py"),
    "Node, with ESLint and TypeScript": (NODE, "calc.js"),
}


class Run(NamedTuple):
    seconds: float
    kilobytes: float


async def measure() -> list[Figure]:
    figures, fixing = [], [steps("")]
    async with bench(lambda prompt: fixing[0](prompt)) as ours:
        for name, (files, broken) in PROJECTS.items():
            fixing[0] = steps(Call("edit_file", {"path": broken, "old_text": "a - b", "new_text": "a + b"}), "Fixed.")
            with tempfile.TemporaryDirectory() as folder:
                source = make_repository(Path(folder, "source"), files)
                rounds = [
                    (await asyncio.to_thread(_ticket, ours, source), _by_hand(source, files, broken, number))
                    for number in range(1 + ROUNDS)
                ]
            ticket, hand = (Run(*map(statistics.median, zip(*runs))) for runs in zip(*rounds[1:]))  # noqa: B905
            allowed = 1 + ALLOWED_SECONDS / hand.seconds if hand.seconds < QUICK_SECONDS else 1
            figures += [
                Figure(name, ticket.seconds, "by hand", hand.seconds, "s", at_most=round(allowed, 2)),
                Figure("Its disk", ticket.kilobytes / 1000, "by hand", hand.kilobytes / 1000, "MB", at_most=0.25),
            ]
    return figures


def _ticket(ours: Bench, source: Path) -> Run:
    home, start = ours.retinue.home, time.perf_counter()
    id = ours.retinue.ask("fix the failing test", repo=str(source))
    while (ticket := ours.retinue.show(id))["state"] not in ENDED:
        time.sleep(0.05)
    seconds = time.perf_counter() - start
    assert ticket["branch"], ticket["timeline"]
    assert [check["exitCode"] for check in ticket["checks"]] == [0]
    return Run(seconds, kilobytes(*home.glob(f"workspaces/*{id}*")))


def _by_hand(source: Path, files: dict[str, str], broken: str, number: int) -> Run:
    """Do the job with the commands that Retinue found.

    Caches are as warm, but what the tests do not import is not compiled.
    """
    found, tree, start = detect(files, files), source.with_name(f"tree-{number}"), time.perf_counter()
    git(source, "worktree", "add", "--detach", tree)
    (tree / broken).write_text(files[broken].replace("a - b", "a + b"))
    quiet = {name: value for name, value in ENVIRONMENT.items() if value == "false"}
    path = os.pathsep.join([str(tree / ".venv/bin"), os.environ["PATH"]])
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"} | quiet | {"PATH": path}
    command = ["bash", "-c", f"{found.prepare} && {found.verify}"]
    subprocess.run(command, cwd=tree, env=env, check=True, capture_output=True)
    return Run(time.perf_counter() - start, kilobytes(tree))
