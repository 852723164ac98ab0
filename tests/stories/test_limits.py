"""Budgets, stop, and conversations that outgrow the model or Temporal."""

import contextlib
import random
import re

import psutil
from PIL import Image
from temporalio.client import Client

from retinue.adapters.scripted_model import Call, Refusal
from retinue.operations.tickets.steps import MAX_CRASHES
from tests.installation import (
    agent,
    by_position,
    delegate,
    department,
    events,
    eventually,
    git,
    make_repository,
    report,
    shell,
    squad,
    steps,
    write,
)

TOO_LONG = Refusal(400, "This model's maximum context length is 8000 tokens.", "context_length_exceeded")


def sandboxed(retinue, marker):
    """Retinue's own descendants that run a command with this marker."""
    found = []
    for process in psutil.Process(retinue.process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [process] if process.cmdline()[-1:] == [marker] else []
    return found


def test_at_the_budget_the_work_is_kept_and_an_owner_is_asked(retinue, model, repository):
    retinue.configure(policy={"budget": {"tokens": 1000}})
    model.script = steps(write("a.txt", "kept"), "Finished.")
    id = retinue.ask(repo=str(repository))

    request = retinue.request(id, "budget")
    assert len(model.prompts) == 1
    assert "1,000 tokens" in request["text"]

    retinue.answer(request, "go on")
    ticket = retinue.ended(id)
    assert (ticket["files"], ticket["attempt"], len(model.prompts)) == (["a.txt"], 0, 2)


def test_money_is_counted_for_a_priced_model(retinue, model):
    retinue.configure(policy={"budget": {"usd": 0.0001}})
    model.script, model.answers_as = steps(report("progress", "Going."), "Finished."), "gpt-4o"
    try:
        id = retinue.ask()
        retinue.answer(retinue.request(id, "budget"), "stop")
    finally:
        model.answers_as = None
    assert retinue.ended(id, "cancelled")["usage"]["usd"] > 0.0001
    assert len(model.prompts) == 1


def test_the_daily_budget_holds_every_ticket_behind_one_card(retinue, model):
    retinue.ended(retinue.ask())
    retinue.configure(policy={"budget": {"dailyTokens": 1}})
    model.prompts.clear()
    ids = [retinue.ask(), retinue.ask()]
    request = retinue.request(ids[0], "budget")
    assert retinue.request(ids[1], "budget") == request
    assert model.prompts == []
    retinue.configure()
    assert [retinue.ended(id)["result"] for id in ids] == ["Done.", "Done."]


def test_the_number_of_tickets_is_budgeted(retinue, model):
    retinue.configure(**squad(agent("coder")), policy={"budget": {"tickets": 2}})
    model.script = by_position(lead=steps([delegate("coder"), delegate("coder")], "Waiting."), coder=steps("Done."))
    id = retinue.ask()
    request = retinue.request(id, "budget")
    assert len(retinue.show(id)["children"]) == 1
    retinue.answer(request, "go on")
    assert len(retinue.ended(id)["children"]) == 2


def test_stop_cascades_kills_the_sandbox_and_withdraws_cards(retinue, model):
    retinue.configure(**department())
    model.script = by_position(
        head=steps(delegate("lead"), "Waiting."),
        lead=steps(delegate("coder"), Call("ask_person", {"question": "Which?"})),
        coder=steps(shell("setsid sleep 8641 & sleep 8641")),
    )
    id = retinue.ask()
    retinue.request(id, "question")
    sleepers = eventually(lambda: len(found := sandboxed(retinue, "8641")) == 2 and found, "both sleeps")

    assert retinue.run("stop", id).stdout == f"{id} is cancelled.\n"

    assert not any(process.is_running() for process in sleepers)
    assert len(events(retinue.show(id), "cancelled")) == 3
    assert retinue.json("inbox") == []
    assert "ended and cannot be reopened" in retinue.run("reply", id, "Go on").stderr


def test_a_ticket_that_waits_for_a_busy_worker_can_be_stopped(retinue, model, gate):
    retinue.configure(acl={"memberConcurrencyMax": 20})
    model.script = lambda prompt: gate.hold("Late.")
    busy = [retinue.ask() for _ in range(8)]
    eventually(lambda: len(model.prompts) == 8, "the worker to fill up")
    id = retinue.ask()
    retinue.until(id, lambda ticket: ticket["state"] == "dispatched")

    retinue.call("POST", f"/tickets/{id}/stop")

    assert events(retinue.ended(id, "cancelled"), "started") == []
    assert {retinue.show(other)["state"] for other in busy} == {"running"}


def test_a_ticket_that_keeps_crashing_goes_up_and_frees_its_slot(retinue, model):
    retinue.configure(**department(), acl={"memberConcurrencyMax": 1})
    model.script = by_position(
        decide=lambda prompt: Call("decide", {"choice": "pass_up", "guidance": "It crashes."}),
        coder=lambda prompt: shell("sleep 8642") if "Doomed" in prompt.said("user")[0] else "Fine.",
    )
    killed = set()

    def kill_the_sandbox(ticket):
        for process in sandboxed(retinue, "8642"):
            with contextlib.suppress(psutil.Error, StopIteration):
                runner = next(parent for parent in process.parents() if "runner.py" in " ".join(parent.cmdline()))
                runner.kill()
                killed.add(process)
        return ticket["state"] == "escalated"

    between_crashes = retinue.ask("Doomed", to="coder")
    retinue.until(between_crashes, lambda ticket: kill_the_sandbox(ticket) or killed)
    retinue.call("POST", f"/tickets/{between_crashes}/stop")
    retinue.ended(between_crashes, "cancelled")
    killed.clear()

    doomed, healthy = retinue.ask("Doomed", to="coder"), retinue.ask("Healthy", to="coder")
    retinue.until(doomed, kill_the_sandbox)

    decision = eventually(lambda: next((prompt for prompt in model.prompts if prompt.deciding), None))
    assert "kept crashing" in str(decision.body)
    assert 1 < len(killed) <= MAX_CRASHES
    assert "kept crashing" in retinue.request(doomed, "failure")["text"]
    assert retinue.ended(healthy)["result"] == "Fine."
    retinue.call("POST", f"/tickets/{doomed}/stop")
    retinue.ended(doomed, "cancelled")


def test_a_huge_log_is_clipped_with_a_pointer_to_the_rest(retinue, model):
    def script(prompt):
        if prompt.tokens > 8000:
            return TOO_LONG
        results = prompt.said("tool")
        match prompt.step:
            case 0:
                return shell("seq -f 'line %.0f of the log' 50000")
            case 1:
                return Call("read_file", {"path": re.search(r"/\S+\.log", results[0])[0]})
            case 2:
                return shell(f"grep 'line 700 of' {re.search(r'All of it is in ([^;]+)', results[1])[1]}")
        return "Read it."

    model.script = script
    assert retinue.ended(retinue.ask())["attempt"] == 0
    assert "line 700 of the log" in model.prompts[-1].said("tool")[-1]
    refused = [prompt.tokens for prompt in model.prompts if prompt.tokens > 8000]
    assert len(refused) == len(set(refused)) > 0


def test_instructions_that_are_too_long_fail_once_and_leave_the_thread_usable(
    retinue, model, telegram, people, tmp_path
):
    wordy = make_repository(tmp_path / "wordy", {"AGENTS.md": "Mind this rule.\n" * 2500})
    retinue.configure(policy=people.policy(), repositories={"wordy": {"url": str(wordy)}})
    model.script = lambda prompt: TOO_LONG if prompt.tokens > 8000 else "Fits."

    telegram.say("Do it", user=people.requester)
    assert "AGENTS.md" in telegram.wait_for("Too long for the model's context", chat=people.requester).text
    assert len(model.prompts) == 1

    retinue.configure(policy=people.policy())
    telegram.say("Again", user=people.requester)
    telegram.wait_for("Fits.", chat=people.requester)


def test_a_long_conversation_is_summarised_once_and_resumed_from_the_summary(retinue, model):
    def script(prompt):
        if not prompt.tools:
            return "The summary: counted for a while."
        if prompt.tokens > 8000 or (prompt.step > 5 and "The summary" not in str(prompt.body)):
            return TOO_LONG
        if "The summary" not in str(prompt.body):
            return report("progress", "Counting. " * 100)
        return "Counted." if "answers" in prompt.said("tool")[-1] else Call("ask_person", {"question": "Enough?"})

    model.script = script
    id = retinue.ask()
    retinue.answer(retinue.request(id, "question"), "Yes")
    assert retinue.ended(id)["result"] == "Counted."
    assert sum(not prompt.tools for prompt in model.prompts) == 1


async def test_a_hundred_heavy_steps_leave_temporals_history_small(retinue, model, tmp_path):
    folder = make_repository(tmp_path / "heavy", {f"{n}.txt": f"{n:03} {'x' * 75}\n" * 100 for n in range(100)})
    noise = random.Random(0).randbytes(3_000_000)
    Image.frombytes("RGB", (1000, 1000), noise).save(folder / "noise.png")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Add a picture")
    reads = [Call("read_file", {"path": "noise.png" if n == 90 else f"{n}.txt"}) for n in range(100)]
    model.script, model.answers_as = steps(*reads, report("answered", "Read them all.")), "gpt-4.1"
    retinue.configure(policy={"budget": {"tokens": 10**9, "usd": 1000, "dailyTokens": 10**9, "dailyUsd": 1000}})
    try:
        ticket = retinue.ended(retinue.ask(repo=str(folder)))
    finally:
        model.answers_as = None

    client = await Client.connect(retinue.server["temporal"])
    history = await client.get_workflow_handle(ticket["id"]).fetch_history()
    assert (ticket["attempt"], len(model.prompts)) == (0, 101)
    assert len(str(model.prompts[95].body)) > 3_000_000
    assert not any(event.HasField("activity_task_failed_event_attributes") for event in history.events)
    assert sum(event.ByteSize() for event in history.events) < 20_000
