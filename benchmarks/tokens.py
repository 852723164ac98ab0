"""What a job costs in tokens: a first request, the same job through a lead, and how much of a long job is cached."""

import asyncio
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from benchmarks.figures import Figure
from retinue.adapters.scripted_model import Call, Prompt, Reply, ScriptedModel
from tests.installation import (
    Installation,
    agent,
    by_position,
    delegate,
    make_repository,
    report,
    shell,
    squad,
    steps,
)
from tests.standins.model_providers import ModelProviders, Said

STEPS, TURN = 60, 15
ROLES = ("coder", "orchestrator", "reviewer", "analyst", "assistant")
PLENTY = {"budget": dict.fromkeys(("usd", "tokens", "dailyUsd", "dailyTokens"), 10**12)}
PARTS = ("add", "subtract")
FILES = {
    **{f"{part}.py": f"def {part}(a, b):\n    return a * b\n" for part in PARTS},
    **{f"notes/{n}.txt": f"Line of note {n}, which is of an ordinary length.\n" * 40 for n in range(STEPS)},
}
CHECK = "python -m compileall -q ."


async def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        app = {"app": {"url": str(make_repository(Path(folder, "app"), FILES)), "verify": CHECK}}
        return [
            *await asyncio.to_thread(_small_job, Path(folder, "small"), app),
            *await asyncio.to_thread(_long_jobs, Path(folder, "long"), app),
        ]


@contextmanager
def _running(home: Path, **environment: str) -> Iterator[Installation]:
    retinue = Installation(home, **environment)
    try:
        yield retinue.start()
    finally:
        retinue.stop()


def _small_job(home: Path, repositories: dict[str, Any]) -> list[Figure]:
    def part(name: str) -> list[Call]:
        edit = {"path": f"{name}.py", "old_text": "*", "new_text": "+" if name == "add" else "-"}
        return [Call("read_file", {"path": f"{name}.py"}), Call("edit_file", edit), shell(CHECK)]

    def member(prompt: Prompt) -> Reply:
        name = next(name for name in PARTS if f"Fix {name}.py" in prompt.said("user")[0])
        return steps(*part(name), report("done", f"Fixed {name}; the check passes."))(prompt)

    request, done = "Both add and subtract multiply; fix them.", report("done", "Fixed both; the check passes.")
    with (
        ScriptedModel(steps(*part("add"), *part("subtract"), done)) as model,
        _running(home, **model.environment) as ours,
    ):
        ours.configure(repositories=repositories)
        solo = ours.ended(ours.ask(request))
        first = model.prompts[0].tokens

        ours.configure(**squad(agent("one"), agent("two")), repositories=repositories)
        briefs = [delegate("one", "Fix add.py"), delegate("two", "Fix subtract.py")]
        model.script = by_position(lead=steps(briefs, "Waiting.", done), one=member, two=member)
        led = ours.ended(ours.ask(request))
    assert solo["files"] == led["files"] == [f"{name}.py" for name in PARTS]
    alone, together = solo["usage"]["tokens"], led["usage"]["tokens"]
    return [
        Figure("A solo coder's first request", first, "The limit", 1800, "tokens", at_most=1),
        Figure("A two-part job through a lead", together, "A solo coder", alone, "tokens", at_most=2),
    ]


def _long_jobs(home: Path, repositories: dict[str, Any]) -> list[Figure]:
    figures, name = [], "anthropic:claude-sonnet-5-5"
    members = [agent("other"), *(agent(role, role) for role in ROLES if role != "orchestrator")]
    with (
        ModelProviders(lambda asked: _long_step(ours, asked)) as claude,
        _running(home, RETINUE_MODEL=name, **claude.environment) as ours,
    ):
        ours.configure(**squad(*members), repositories=repositories, policy=PLENTY)
        for role in ROLES:
            position = "lead" if role == "orchestrator" else role
            claude.requests.clear()
            id, answered = ours.ask("Read the notes.", to=position), []
            for _ in range(STEPS // TURN - 1):
                answered.append(ours.request(id, "question", other_than=answered))
                ours.answer(answered[-1], "Go on.")
            ours.ended(id)
            assert len(claude.requests) == STEPS
            assert f"News of step {STEPS - TURN}" in str(claude.requests[-1])
            sent = sum(len(block) for request in claude.requests for block, _ in _blocks(request))
            cached = sum(_cacheable(*pair) for pair in pairwise(claude.requests))
            title = f"Cacheable input of {STEPS} steps, {role}"
            figures.append(Figure(title, cached / 4, "All of it", sent / 4, "tokens", at_least=0.9))
    return figures


def _long_step(ours: Installation, asked: dict[str, Any]) -> Said:
    """The model's next step.

    Each turn but the last saves a memory and asks a person, so the next starts with a message and new mail.
    """
    step = 1 + sum(message["role"] == "assistant" for message in asked["messages"])
    if step == STEPS:
        call = report("done", "Read them all.")
    elif step % TURN == 0:
        [ticket] = ours.call("GET", "/tickets?open=true")
        ours.call("POST", "/org/team_mail_send?as=other", to=ticket["position"], body=f"News of step {step}")
        ours.call("POST", f"/tickets/{ticket['id']}/reply", text="Mind your mail.")
        call = Call("ask_person", {"question": f"Go on after step {step}?"})
    elif step % TURN == TURN - 1:
        call = Call("team_memory_save", {"level": "private", "content": f"The notes are read up to {step}."})
    elif any(tool["name"] == "read_file" for tool in asked["tools"]):
        call = Call("read_file", {"path": f"notes/{step}.txt"})
    else:
        call = report("progress", FILES[f"notes/{step}.txt"])
    return Said(calls=[call])


def _blocks(request: dict[str, Any]) -> list[tuple[str, bool]]:
    """A request's blocks in Anthropic's caching order.

    Each comes with whether it ends a prefix that is marked to cache.
    """
    blocks = [
        *request["tools"],
        *request["system"],
        *(b for message in request["messages"] for b in message["content"]),
    ]
    if "cache_control" in request:
        blocks[-1] = blocks[-1] | {"cache_control": request["cache_control"]}
    return [(json.dumps(block | {"cache_control": None}, sort_keys=True), "cache_control" in block) for block in blocks]


def _cacheable(before: dict[str, Any], after: dict[str, Any]) -> int:
    """The length of the longest prefix that the earlier request marked and the later one repeats."""
    same = takewhile(lambda pair: pair[0][0] == pair[1][0], zip(_blocks(before), _blocks(after), strict=False))
    length = longest = 0
    for (block, marked), _ in same:
        length += len(block)
        longest = length if marked else longest
    return longest
