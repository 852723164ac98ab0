"""Every figure beside its baseline from the same run: uv run python -m benchmarks [NAME ...]"""

import argparse
import asyncio
import os
import platform
from importlib import import_module

from benchmarks.figures import HEAD

NAMES = (
    "latency",
    "throughput",
    "first_release",
    "locks",
    "fleet",
    "steps",
    "tokens",
    "repositories",
    "crowds",
    "disk",
    "commands",
    "organisation",
    "room",
    "interfaces",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"Any of {', '.join(NAMES)}; by default all.")
chosen = parser.parse_args().names or NAMES
if unknown := set(chosen) - set(NAMES):
    parser.error(f"There is no benchmark {unknown.pop()}; choose among {', '.join(NAMES)}.")

print(f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}\n\n{HEAD}")
for name in chosen:
    print(*asyncio.run(import_module(f"benchmarks.{name}").measure()), sep="\n", flush=True)
