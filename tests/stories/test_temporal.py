"""What the Temporal UI shows of a whole Retinue, and that a terminated workflow is rebuilt."""

import asyncio
import re
import sqlite3
from contextlib import closing

import pytest
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.client import Client

from retinue.adapters.scripted_model import Call
from tests.installation import agent, by_position, delegate, eventually, report, squad, steps, write
from tests.standins.telegram import TelegramStandIn
from tests.workflows.history import keep, summaries

DEPLOY = Call("run_action", {"name": "deploy", "arguments": {"target": "staging"}})


async def found(client, query):
    """Temporal indexes a moment after it stores."""
    async with asyncio.timeout(60):
        while True:
            if executions := [execution async for execution in client.list_workflows(query)]:
                return executions
            await asyncio.sleep(0.1)


async def test_a_ticket_shows_where_it_stands_and_its_children_hang_under_it(retinue, model, deploy):
    retinue.configure(**squad(agent("coder")), actions=deploy.action())
    model.script = by_position(lead=steps(delegate("coder", "Ship [it](now)"), "Waiting."), coder=steps(DEPLOY))
    id = retinue.ask("Release")
    retinue.request(id, "action")
    client = await Client.connect(retinue.server["temporal"])

    query = f"RetinueRoot = '{id}' AND RetinuePosition = 'coder' AND RetinueState = 'waiting'"
    [child] = await found(client, f"{query} AND RetinueWaitingOn = 'approval'")

    handle = client.get_workflow_handle(child.id)
    metadata = await handle.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)
    assert child.parent_id == id
    assert child.search_attributes["RetinueTitle"] == ["Ship [it](now)"]
    assert await (await handle.describe()).static_summary() == r"Ship \[it\](now)"
    assert "coder, attempt 1 of 4: waiting, waiting on approval local:operator" in metadata.current_details
    events = (await handle.fetch_history()).events
    [timer] = [
        event.timer_started_event_attributes for event in events if event.HasField("timer_started_event_attributes")
    ][-1:]
    assert timer.start_to_fire_timeout.seconds == pytest.approx(600, abs=30)


async def test_a_terminated_workflow_is_rebuilt_when_its_request_is_answered(retinue, model, deploy):
    retinue.configure(actions=deploy.action())
    model.script = steps(DEPLOY, "Deployed.")
    request = retinue.request(id := retinue.ask(), "action")
    client = await Client.connect(retinue.server["temporal"])
    await client.get_workflow_handle(id).terminate()
    retinue.answer(request, "allow")
    assert retinue.ended(id)["result"] == "Deployed."


async def test_histories_hold_nothing_of_a_direct_chat(
    retinue, model, telegram, people, deploy, repository, pytestconfig
):
    team = squad(agent("coder")) | {"repositories": {"app": {"url": str(repository), "verify": "true"}}}
    retinue.configure(**team, policy=people.policy(), actions=deploy.action())
    model.script = by_position(
        lead=steps(delegate("coder"), "Waiting.", DEPLOY, "The secret answer."),
        coder=steps(report("failed", "The secret failure."), write("a.txt", "a"), "The secret report."),
    )
    telegram.say("Release the secret", user=people.owner)
    telegram.press(telegram.wait_for("Approve the action", chat=people.owner), "Allow", people.owner)
    id = re.search(r"t-\w{8}", telegram.wait_for("The secret answer.", chat=people.owner).text)[0]

    client = await Client.connect(retinue.server["temporal"])
    workflows = {
        "thread": f"thread:telegram:{people.owner}",
        "root": id,
        "child": retinue.show(id)["children"][0]["id"],
    }
    await client.get_schedule_handle("heartbeat").trigger()
    workflows["scheduled"] = (await found(client, "WorkflowType = 'Scheduled'"))[0].id
    for name, workflow in {**workflows, "reconcile": "reconcile"}.items():
        if name in workflows:
            await client.get_workflow_handle(workflow).result()
        await keep(await client.get_workflow_handle(workflow).fetch_history(), name, pytestconfig)
    told = summaries(await client.get_workflow_handle(workflows["child"]).fetch_history(), "activity_task_scheduled")
    assert told[1:] == ["lead revises the Brief", "coder, attempt 2 of 4", "check the work of coder, attempt 2 of 4"]


async def test_a_thread_waits_for_more_only_when_more_may_be_coming(retinue, model, telegram, people):
    retinue.configure(policy=people.policy())
    model.script = steps("Answered.")
    client = await Client.connect(retinue.server["temporal"])

    async def waits(chat):
        [run] = await found(client, f"WorkflowId = 'thread:telegram:{chat}' AND ExecutionStatus = 'Completed'")
        history = await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
        return "end if the conversation stays quiet" in summaries(history, "timer_started")

    telegram.say("One request", user=people.owner)
    telegram.wait_for("Answered.", chat=people.owner)
    assert not await waits(people.owner)

    # The second message comes while the answer to the first is held up.
    telegram.fail_next("sendMessage", 429, retry_after=5)
    before = len(telegram.calls("sendMessage"))
    telegram.say("/help", user=people.requester)
    eventually(lambda: len(telegram.calls("sendMessage")) > before)
    telegram.say("/help", user=people.requester)
    assert await waits(people.requester)


def test_a_damaged_ticket_is_told_to_the_owners_and_holds_up_nothing(fresh, model):
    with TelegramStandIn() as telegram:
        fresh.connect(telegram)
        fresh.environment["TELEGRAM_BOT_TOKEN"] = telegram.token
        telegram.start(1)
        fresh.start().configure(policy={"owners": ["telegram:1"]})
        model.script = steps(Call("ask_person", {"question": "Which?"}), "That one.")
        request = fresh.request(id := fresh.ask(), "question")
        fresh.stop()
        assert fresh.run("answer", request["id"], "This").returncode == 0
        with closing(sqlite3.connect(fresh.home / "retinue.db", isolation_level=None)) as database:
            [[whole]] = database.execute("SELECT data FROM tickets")
            database.execute("UPDATE tickets SET data = '{}'")
            fresh.start()

            telegram.wait_for(f"{id} cannot go on", chat=1)

            fresh.stop()
            database.execute("UPDATE tickets SET data = ?", [whole])
        fresh.start()
        fresh.run("resume")
        assert fresh.ended(id)["result"] == "That one."
        fresh.stop()
