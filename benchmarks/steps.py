"""A long turn beside the stock harness in the same sandbox, and what it leaves in Temporal and in SQL."""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from pydantic_ai import Agent, UsageLimits
from pydantic_ai_harness.coder import Coder
from temporalio.client import Client

from benchmarks.bench import ANSWER, Bench, bench
from benchmarks.figures import Figure
from retinue.adapters import models  # noqa: F401  It keeps pydantic-ai from asking its makers for news.
from retinue.adapters.scripted_model import Prompt, Reply
from retinue.adapters.workspace.backend import Workspace
from tests.installation import shell

FEW, MANY, ROUNDS = 100, 1_000, 3
FOUR_KB = shell("head -c 3072 /dev/urandom | base64 -w 0")


class Run(NamedTuple):
    seconds: float
    history: float
    stored: float
    """The sizes of Temporal's history and of what SQL stored, in KB."""


class Script:
    left = 0

    def __call__(self, prompt: Prompt) -> Reply:
        # The model keeps every prompt, and a thousand of these would fill the memory.
        summarising = not prompt.tools
        prompt.body["messages"], prompt.body["tools"] = [], []
        if summarising or not self.left:
            return ANSWER
        self.left -= 1
        return FOUR_KB


async def measure() -> list[Figure]:
    async with bench(script := Script()) as ours:
        await _ticket(ours, script, 1)
        await _bare(ours, script, 1)
        rounds = [(await _ticket(ours, script, FEW), await _bare(ours, script, FEW)) for _ in range(ROUNDS)]
        many = await _ticket(ours, script, MANY)
    few = Run(*map(statistics.median, zip(*(run for run, _ in rounds), strict=True)))
    bare = statistics.median(seconds for _, seconds in rounds)
    return [
        Figure(f"{FEW} tool steps of 4 KB", few.seconds, "the stock harness", bare, "s", at_most=0.25),
        Figure("Their history in Temporal", few.history, unit="KB", under=50),
        Figure(f"History of {MANY:,} steps", many.history, f"{FEW} steps", few.history, "KB", at_most=1.05),
        Figure(f"Stored per step of {MANY:,}", many.stored / MANY, f"of {FEW}", few.stored / FEW, "KB", at_most=1.2),
    ]


async def _ticket(ours: Bench, script: Script, steps: int) -> Run:
    client = await Client.connect(ours.retinue.server["temporal"])
    script.left, stored, start = steps, ours.stored_bytes(), time.perf_counter()
    workflow = client.get_workflow_handle(await asyncio.to_thread(ours.retinue.ask))
    assert await workflow.result() == "completed"
    assert not script.left
    seconds = time.perf_counter() - start
    history = sum([event.ByteSize() async for event in workflow.fetch_history_events()])
    return Run(seconds, history / 1000, (ours.stored_bytes() - stored) / 1000)


async def _bare(ours: Bench, script: Script, steps: int) -> float:
    os.environ.update({name: value for name, value in ours.retinue.environment.items() if name.startswith("OPENAI_")})
    script.left, start = steps, time.perf_counter()
    coder = Coder[None](sub_agents=False, repo_context=False, unrestricted_filesystem=True)
    agent = Agent(ours.retinue.environment["RETINUE_MODEL"], capabilities=[coder])
    with tempfile.TemporaryDirectory() as folder:
        async with Workspace(Path(folder), private=[]) as workspace:
            await agent.run("Do the work", workspace=workspace, usage_limits=UsageLimits(request_limit=None))
    assert not script.left
    return time.perf_counter() - start
