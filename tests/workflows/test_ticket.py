"""The Ticket workflow's history tells what happened, and it closes as the Ticket ended."""

import asyncio
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.api.enums.v1 import EventType
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from retinue.activities.turn import turn
from retinue.activities.worker_state import WorkerState
from retinue.adapters.scripted_model import Call
from retinue.domain.signals import FORMAT, FORMAT_MEMO
from retinue.domain.values import OPERATOR
from retinue.operations.tickets import follow_ups, pause
from tests.installation import agent, by_position, delegate, department, eventually, report, shell, squad, steps
from tests.workflows.history import having, keep, signals, summaries

ACTIONS = {"deploy": {"run": ["true"]}}
DEPLOY = Call("run_action", {"name": "deploy"})
QUESTION = Call("ask_person", {"question": "Which secret?"})
STEPS = ("activity_task_scheduled", "timer_started")


def about(**duration):
    return pytest.approx(timedelta(**duration), abs=timedelta(minutes=1))


async def test_three_revisions_two_escalations_and_a_give_up(rig, model, clock, pytestconfig):
    await rig.configure(**department())
    model.script = by_position(coder=steps(report("failed", "A secret reason.")))

    run = await rig.ask(to="coder")

    assert await rig.closed(run) == "FAILED"
    history = await run.fetch_history()
    assert summaries(history, *STEPS) == [
        "coder, attempt 1 of 4",
        "lead revises the Brief",
        "coder, attempt 2 of 4",
        "lead revises the Brief",
        "coder, attempt 3 of 4",
        "lead revises the Brief",
        "coder, attempt 4 of 4",
        "escalated to head",
        "coder, attempt 5 after escalation",
        "escalated to the owners: decision expires",
    ]
    assert clock.skipped == about(days=7)
    await keep(history, "escalated", pytestconfig)


async def test_an_approval_that_nobody_answers_is_denied_after_ten_minutes(rig, model, clock, pytestconfig):
    await rig.configure(actions=ACTIONS)
    model.script = steps(DEPLOY, "Not deployed.")

    run = await rig.ask()

    assert await rig.closed(run) == "COMPLETED"
    history = await run.fetch_history()
    assert summaries(history, *STEPS) == [
        "coder, attempt 1 of 4",
        "approval of deploy expires",
        "coder, attempt 1 of 4",
    ]
    assert clock.skipped == about(minutes=10)
    assert "nobody answered in time" in model.prompts[-1].said("tool")[0]
    await keep(history, "expired", pytestconfig)


async def test_a_signal_approves_nothing_and_a_stored_answer_does(rig, model, clock, pytestconfig):
    clock.skipping = False
    await rig.configure(actions=ACTIONS)
    model.script = steps(DEPLOY, "Deployed.")
    request = await rig.waiting(run := await rig.ask(), "approval")

    await run.signal("answered", {"request": request.id, "choice": "allow"})
    status = await run.query("status")
    assert (status["state"], status["position"], status["waitingFor"]) == ("waiting", "coder", [OPERATOR])
    await rig.answer(request, "allow")

    assert await rig.closed(run) == "COMPLETED"
    history = await run.fetch_history()
    assert signals(history) == ["opened", "request_opened", "answered", "answered"]
    [ran] = [event for event in having(history, STEPS[0]) if b"approved action deploy" in event.SerializeToString()]
    assert ran.event_id > having(history, "workflow_execution_signaled")[-1].event_id
    await keep(history, "approved", pytestconfig)


async def test_an_action_allowed_during_a_pause_waits_with_no_timer(rig, model, clock):
    clock.skipping = False
    await rig.configure(actions=ACTIONS)
    model.script = steps(DEPLOY, "Deployed.")
    request = await rig.waiting(run := await rig.ask(), "approval")
    await rig.runtime.write(pause.pause)
    await rig.answer(request, "allow")
    clock.skipped = timedelta(hours=1)

    await run.signal("reconciled")
    assert (await run.query("status"))["action"] == "deploy"
    await rig.runtime.write(pause.resume)

    assert await rig.closed(run) == "COMPLETED"
    assert summaries(await run.fetch_history(), "timer_started") == ["approval of deploy expires"]


async def test_a_persons_task_is_chased_and_then_taken_from_them(rig, model, clock):
    human = {"id": "writer", "occupant": {"kind": "human", "im": {"channel": "room", "userId": "writer"}}}
    await rig.configure(**squad(human, agent("coder")))

    run = await rig.ask(to="writer")

    assert await rig.closed(run) == "COMPLETED"
    told = [line for line in summaries(await run.fetch_history(), *STEPS) if "send" not in line]
    assert told == [
        "writer has not answered: remind",
        "writer has not answered: tell the lead",
        "task expires",
        "coder, attempt 1 of 4",
    ]
    chase = (await rig.runtime.read(lambda tx: tx.org.team)).policy.chase
    assert clock.skipped == about(minutes=chase.remind_minutes + chase.escalate_minutes + chase.reassign_minutes)


async def test_a_stop_cancels_a_ticket_and_its_child(rig, model, clock, pytestconfig):
    clock.skipping = False
    await rig.configure(**squad(agent("coder")))
    model.script = by_position(lead=steps(delegate("coder"), "Waiting."), coder=steps(QUESTION))
    request = await rig.waiting(run := await rig.ask(), "children")
    child = rig.client.get_workflow_handle(request.ticket)

    await rig.runtime.write(follow_ups.stop, run.id, OPERATOR)

    assert [await rig.closed(run), await rig.closed(child)] == ["CANCELED"] * 2
    history = await run.fetch_history()
    assert signals(history)[-2:] == ["stop_requested", "child_ended"]
    await keep(history, "stopped", pytestconfig)


@pytest.mark.parametrize("reply", [QUESTION, shell("sleep 600")], ids=["waiting", "running"])
async def test_cancelling_the_workflow_stops_the_ticket(rig, model, clock, reply):
    clock.skipping = False
    model.script = steps(reply)
    run = await rig.ask()
    await (rig.waiting(run, "answer") if reply == QUESTION else asyncio.to_thread(eventually, lambda: model.prompts))

    await run.cancel()

    assert await rig.closed(run) == "CANCELED"
    ticket, requests = await rig.runtime.read(lambda tx: (tx.tickets.get(run.id), tx.requests.open()))
    assert (ticket.state, requests) == ("cancelled", [])


async def test_cancelling_it_between_crashes_stops_it_too(rig, clock, monkeypatch):
    async def crash(*arguments):
        crashed.set()
        raise RuntimeError("The disk was unplugged.")

    clock.skipping, crashed = False, asyncio.Event()
    monkeypatch.setattr("retinue.activities.turn", crash)
    run = await rig.ask()
    await crashed.wait()

    await run.cancel()

    assert await rig.closed(run) == "CANCELED"
    assert (await rig.runtime.read(lambda tx: tx.tickets.get(run.id))).state == "cancelled"


async def test_a_crashed_turn_is_taken_up_again_in_the_same_attempt(rig, monkeypatch, pytestconfig):
    async def crash(*arguments):
        monkeypatch.setattr("retinue.activities.turn", turn)
        raise RuntimeError("The disk was unplugged.")

    from retinue.activities import turn

    monkeypatch.setattr("retinue.activities.turn", crash)

    run = await rig.ask()

    assert await rig.closed(run) == "COMPLETED"
    history = await run.fetch_history()
    attempt = "coder, attempt 1 of 4"
    assert summaries(history, *STEPS) == [attempt, "pause after the turn was cut off", attempt]
    await keep(history, "crashed", pytestconfig)


@pytest.mark.parametrize(("then", "status"), [("retry", "COMPLETED"), ("give up", "FAILED"), ("stop", "CANCELED")])
async def test_an_error_in_retinue_itself_is_put_to_the_owners(rig, clock, monkeypatch, then, status):
    clock.skipping = False
    with monkeypatch.context() as broken:
        broken.setattr("retinue.operations.tickets.next_step._next", lambda *_: 1 / 0)
        request = await rig.waiting(run := await rig.ask(), "blocked")
        assert "Retinue itself keeps failing" in request.text
        assert "division by zero" in request.text
        if then == "retry":
            broken.undo()

        await (rig.runtime.write(follow_ups.stop, run.id, OPERATOR) if then == "stop" else rig.answer(request, then))

        assert await rig.closed(run) == status


async def test_an_error_in_ending_a_ticket_is_put_to_the_owners_too(rig, model, clock, monkeypatch):
    clock.skipping = False
    model.script = steps(QUESTION)
    await rig.waiting(run := await rig.ask(), "answer")
    with monkeypatch.context() as broken:
        broken.setattr("retinue.operations.tickets.lifecycle.tell_result", lambda *_: 1 / 0)
        await rig.runtime.write(follow_ups.stop, run.id, OPERATOR)
        await rig.waiting(run, "blocked")

    await run.signal("reconciled")

    assert await rig.closed(run) == "CANCELED"


async def test_a_long_history_continues_as_new_and_keeps_its_deadline(rig, model, clock, pytestconfig):
    clock.skipping = False
    model.script = steps(QUESTION, "Thanks.")
    request = await rig.waiting(run := await rig.ask(), "answer")
    first = rig.client.get_workflow_handle(run.id, run_id=(await run.describe()).run_id)

    async with asyncio.timeout(120):
        while (await run.describe()).run_id == first.run_id:
            await run.signal("reconciled")
            await run.query("status")
    assert await rig.waiting(run, "answer") == request
    await rig.answer(request, "That one")

    assert await rig.closed(run) == "COMPLETED"
    assert await (await run.describe()).memo_value(FORMAT_MEMO) == FORMAT
    before, after = await first.fetch_history(), await run.fetch_history()
    assert before.events[-1].event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW
    timer = having(after, "timer_started")[0]
    due = timer.event_time.ToDatetime() + timer.timer_started_event_attributes.start_to_fire_timeout.ToTimedelta()
    assert due - request.expires_at.replace(tzinfo=None) == about()
    await keep(before, "continued", pytestconfig)


async def test_a_turn_that_a_frozen_worker_begins_late_takes_nothing_from_its_replacement(rig, model):
    reached, go_on = threading.Event(), threading.Event()
    model.script = lambda prompt: (reached.set(), go_on.wait(60), "Done.")[-1]
    run = await rig.ask()
    await asyncio.to_thread(reached.wait, 60)
    late = ActivityEnvironment()
    late.info = replace(late.info, scheduled_time=datetime.now(UTC) - timedelta(hours=1))

    try:
        with pytest.raises(ApplicationError, match="A later step has begun"):
            await late.run(turn, rig.runtime, WorkerState(rig.runtime.home, ()), run.id)
    finally:
        go_on.set()

    assert (await rig.closed(run), len(model.prompts)) == ("COMPLETED", 1)
