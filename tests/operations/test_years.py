"""What piles up with time or in a crowd: due times, strangers and open Tickets."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import yaml
from pydantic import ValidationError

from retinue.adapters.config import Home
from retinue.adapters.store import Store
from retinue.domain.plan import Due
from retinue.operations.admin.stale_backup import mark_uncertain
from retinue.operations.intake import answers, receive, schedules, strangers
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import follow_ups, pause, reconcile
from retinue.operations.tickets.requests import expire_if_due
from retinue.operations.tools.catalog import Delegate
from tests.installation import agent, delegate, squad
from tests.servers import TemporalServer


def test_a_blocked_run_or_an_outage_gives_a_schedule_one_ticket(desk):
    desk.configure(schedules={"news": {"cron": "@every 1h", "position": "coder", "text": "Report"}})

    def due(hours):
        desk.do(schedules.fall_due, Due(schedule="news", at=datetime.now(UTC) + timedelta(hours=hours)))
        return [ticket.id for ticket in desk.do(lambda tx: tx.tickets.recent(10))]

    [first] = due(-24)
    desk.turn(first, says="Nothing new.", state="answered")
    assert due(-23) == due(-22) == [first]

    second, _ = due(1)
    desk.turn(second, says="No key.", state="blocked")
    assert due(2) == due(3) == [second, first]
    [(_, skipped, _)] = desk.do(lambda tx: tx.triggers.decisions(1, None))
    assert (skipped.kind, skipped.ticket) == ("ignore", second)


def test_a_schedule_whose_pull_requests_nobody_reviews_opens_only_a_few(desk):
    desk.configure(schedules={"bump": {"cron": "@every 1h", "position": "coder", "text": "Update the dependencies"}})

    def due(hours):
        desk.do(schedules.fall_due, Due(schedule="bump", at=datetime.now(UTC) + timedelta(hours=hours)))
        runs = desk.do(lambda tx: tx.tickets.recent(50))
        desk.do(lambda tx: tx.tickets.save(runs[0].but(state="waiting", stage="review", waiting_on="review")))
        return runs

    assert [len(due(hours)) for hours in range(1, 9)] == [1, 2, 3, 4, 5, 5, 5, 5]
    oldest = due(9)[-1]
    desk.do(follow_ups.stop, oldest.id, "telegram:1")
    desk.look(oldest.id)
    assert [len(due(hours)) for hours in (10, 11)] == [6, 6]


def test_a_run_counts_while_its_childs_pull_request_is_open(desk):
    desk.configure(**squad(agent("coder")), schedules={"bump": {"cron": "@every 1h", "position": "lead", "text": "Go"}})
    for hours in range(1, 9):
        desk.do(schedules.fall_due, Due(schedule="bump", at=datetime.now(UTC) + timedelta(hours=hours)))
        for run in desk.do(lambda tx: tx.tickets.open_at("lead")):
            desk.turn(run.id, (Delegate, delegate("coder").arguments))
            child, root = desk.ticket(*desk.children(run.id)), desk.ticket(run.id)
            for ticket in child.but(state="waiting", stage="review"), root.but(state="completed"):
                desk.do(lambda tx, each: tx.tickets.save(each), ticket)
    assert len(desk.do(lambda tx: tx.tickets.open_at("coder"))) == schedules.MAX_IN_REVIEW


def test_damaged_tickets_hold_up_no_schedule_resumption_restore_or_change_of_the_team(desk):
    def due(hours):
        desk.do(schedules.fall_due, Due(schedule="news", at=datetime.now(UTC) + timedelta(hours=hours)))
        return desk.do(lambda tx: tx.tickets.open_ids())

    desk.configure(schedules={"news": {"cron": "@every 1h", "position": "coder", "text": "Report"}})
    desk.damage(*due(1))
    assert len(due(2)) == 2

    desk.damage(desk.hear("Work", user=2))
    desk.do(pause.pause)
    desk.do(partial(mark_uncertain, moved=False), datetime.now(UTC))
    desk.do(pause.resume)
    desk.configure(**squad(agent("writer")), policy={"owners": ["telegram:1"]})
    assert desk.do(lambda tx: (tx.paused, bool(tx.org.admits("telegram:2")))) == (False, False)


def test_a_colleague_who_writes_after_a_flood_of_strangers_is_answered_and_the_owners_hear(desk, monkeypatch):
    for user in range(100, 125):
        desk.hear("Hello", user=user)
        desk.hear("Hello?", user=user)

    assert desk.said(124).count("Ask an owner") == 1
    assert desk.said(1).count("They wrote") == 20
    assert desk.said(1).count("More than 20 strangers") == 1
    desk.do(answers.answer, desk.inbox[-1].id, "telegram:1", "allow")
    assert desk.do(lambda tx: tx.org.admits("telegram:124"))

    monkeypatch.setattr(strangers, "HOUR", timedelta(0))
    desk.hear("I am new here", user=200)
    assert "I am new here" in desk.said(1)

    def overdue(tx):
        return [expire_if_due(tx, request).id for request in tx.requests.overdue_without_ticket(50)]

    oldest = desk.inbox[0]
    desk.do(lambda tx: tx.requests.swap(oldest.but(expires_at=tx.now), was="open"))
    assert (desk.do(overdue), desk.do(overdue)) == ([oldest.id], [])
    desk.hear("A week has passed", user=100)
    assert "A week has passed" in desk.said(1)

    desk.do(answers.answer, desk.inbox[0].id, "telegram:1", "deny")
    desk.configure()
    for user in 101, 124:
        desk.hear(f"It is {user} again", user=user)
    assert [f"It is {user} again" in desk.said(1) for user in (101, 124)] == [False, True]


def test_a_flood_of_remarks_does_not_keep_later_ones_from_the_agent(desk):
    thread = {"chat": -5, "topic": "7"}
    id = desk.hear("Work", **thread)
    for text in *["+1"] * 30, "Here is the stack trace":
        desk.hear(text, user=900, addressed=False, **thread)
    shown = [each.text for each in desk.do(lambda tx: tx.inputs.unread(id, "context")).values()]
    assert shown == [*["+1"] * 19, "Here is the stack trace"]


def test_a_damaged_ticket_in_a_queue_keeps_the_reconciler_from_no_other(desk):
    ids = {desk.do(receive.ask, receive.Ask(text="Work")).id for _ in range(3)}
    desk.damage(min(ids))

    for wake in reconcile._wake_waiting, lambda tx: reconcile._rebuild(tx, ids):
        desk.do(lambda tx: tx.tickets.sql.exec_driver_sql("DELETE FROM wakes"))
        desk.do(wake)
        assert len(desk.do(lambda tx: tx.wakes.among(ids))) >= 2


def test_the_heartbeat_counts_the_tickets_that_it_does_not_read(desk):
    desk.configure(**squad(agent("one"), agent("two")))
    for number in range(30):
        desk.do(receive.ask, receive.Ask(text=f"Job {number}", to="one" if number else "two"))

    desk.do(schedules.fall_due, Due(schedule=None, at=datetime.now(UTC)))

    assert [len(part) for part in desk.do(lambda tx: tx.tickets.open_or_changed_since(0, 20))] == [21, 2]
    body = desk.do(lambda tx: tx.mail.last_heartbeat("lead")).body
    assert body.startswith("1. two queued: Job 0; 2. one queued: Job 1;")
    assert "(+10 more)" in body

    desk.damage(desk.do(lambda tx: tx.tickets.open_at("two"))[0].id)
    desk.do(schedules.fall_due, Due(schedule=None, at=datetime.now(UTC)))
    assert desk.do(lambda tx: tx.mail.last_heartbeat("lead")).body.startswith("1. one queued: Job 1;")


def test_a_read_that_meets_a_damaged_row_leaves_its_connection_fit_for_other_work(desk):
    *_, damaged = (desk.do(receive.ask, receive.Ask(text="Work")).id for _ in range(3))
    desk.damage(damaged)
    other = Store(desk.store.home)
    with pytest.raises(ValidationError) as _still_held, other.read() as tx:
        tx.tickets.recent(10)

    desk.do(lambda tx: tx.cursors.put("channel", "key", "new"))

    with other.read() as tx:
        assert tx.cursors.get("channel", "key") == "new"
    other.engine.dispose()


@pytest.fixture
async def workerless(tmp_path):
    """A Runtime on a Temporal of its own. With no worker, whatever is started stays running."""
    with TemporalServer(tmp_path / "temporal") as server:
        home = Home(tmp_path)
        home.settings_file.write_text(yaml.safe_dump({"temporal": {"address": server.address}}))
        runtime = Runtime(home)
        yield runtime
        await runtime.close()


async def test_the_reconciler_looks_up_one_batch_unless_workflows_are_missing(workerless, monkeypatch):
    runtime, asked = workerless, []
    monkeypatch.setattr(reconcile, "BATCH", 3)
    client, missing = await runtime.temporal.client(), runtime.temporal.missing

    async def noting(among):
        asked.extend(among)
        return await missing(among)

    async def looked_up(rounds):
        """Make rounds, and play the workflows that read their wake-ups."""
        asked.clear()
        for _ in range(rounds):
            await reconcile.reconcile(runtime)
        await runtime.write(lambda tx: [tx.wakes.clear(id) for id in ids])
        assert not await missing(ids)
        return asked

    monkeypatch.setattr(runtime.temporal, "missing", noting)
    # These have no workflow and no wake-up, as when Temporal has lost its database.
    with runtime.store.write() as tx:
        ids = [receive.ask(tx, receive.Ask(text=f"Job {number}")).id for number in range(10)]
        for id in ids:
            tx.wakes.clear(id)
    assert await missing(ids) == set(ids) == set(await looked_up(1))

    assert len(await looked_up(1)) == 3
    assert set(await looked_up(4)) == set(ids)

    for id in ids[::3]:
        await client.get_workflow_handle(id).terminate()
    async with asyncio.timeout(60):
        while len(await runtime.temporal.cut_short(datetime.now(UTC) - timedelta(hours=1), 10)) < 4:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    await looked_up(1)
