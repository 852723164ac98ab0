"""Two writers at once on PostgreSQL. The second runs when the first has done its work but not committed."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

import pytest

from retinue.activities.journal import StoredJournal
from retinue.activities.lease import Lease
from retinue.activities.live import LiveText
from retinue.activities.thread import evaluate_thread
from retinue.activities.turn import RunningTurn
from retinue.activities.worker_state import WorkerState
from retinue.adapters.channels.base import OutOfReach
from retinue.adapters.store import Store, locks
from retinue.adapters.store.tickets import Superseded
from retinue.cli.wait import follow
from retinue.domain.chat import Address, Trigger
from retinue.domain.errors import Refused
from retinue.domain.live import Live
from retinue.domain.report import Report
from retinue.domain.usage import OverBudget, Usage, day_account
from retinue.operations.intake import evaluate, receive
from retinue.operations.messages import results
from retinue.operations.messages.timeline import log
from retinue.operations.runtime import Runtime
from retinue.operations.team import sign_in, versions
from retinue.operations.tickets import budgets, follow_ups, pause, steps
from retinue.operations.tickets.next_step import advance
from tests.installation import eventually

pytestmark = pytest.mark.parametrize("either_home", ["postgresql"], indirect=True)
DONE = partial(steps.end_turn, report=Report(state="answered", summary="Forty-two."))
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def waiting(desk):
    with desk.store.engine.connect() as connection:
        return connection.exec_driver_sql(WAITING).scalar()


def overlap(desk, first, second):
    """Returns whether the second had to wait, and both results."""
    another_worker = Store(desk.store.home)
    worked, may_commit = threading.Event(), threading.Event()

    def hold(tx):
        result = first(tx)
        worked.set()
        assert may_commit.wait(120)
        return result

    with ThreadPoolExecutor(2) as threads:
        try:
            one = threads.submit(desk.do, hold)
            eventually(lambda: worked.is_set() or (one.done() and one.result()))
            other = threads.submit(another_worker.change, second)
            eventually(lambda: other.done() or waiting(desk))
            waited = not other.done()
        finally:
            may_commit.set()
    another_worker.engine.dispose()
    return waited, one.result(), other.result()


def running(desk, user=1):
    id = desk.hear("Do the work", user=user)
    assert desk.look(id) == "turn"
    desk.do(steps.begin_turn, id, "lease", "worker")
    desk.do(lambda tx: tx.inputs.mark_read(tx.inputs.unread(id, "note")))
    return desk.ticket(id)


def step(ticket, lease="lease"):
    """A turn's write that needs its tree."""

    def store(tx):
        tx.slots.fence(ticket.id, lease)
        write_checkpoint(tx, ticket)

    return store


def own_step(ticket):
    def store(tx):
        tx.as_turn(ticket.id, "lease")
        write_checkpoint(tx, ticket)

    return store


def write_checkpoint(tx, ticket):
    tx.slots.add_time(ticket.id, 1)
    tx.checkpoints.add(ticket.id, "[]", whole=False)
    tx.calls.put(ticket.id, "call", None)
    log(tx, ticket, "tool", "ls")


def message(text, user, id="message"):
    address = Address(channel="telegram", peer=str(user), reply_to=id, direct=True)
    return Trigger(id=id, address=address, sender=f"telegram:{user}", text=text, at=datetime.now(UTC))


def ending(ticket):
    return lambda tx: steps.conclude(tx, ticket, DONE, "lease").step


def test_a_tree_waits_for_no_other(desk):
    one, other = running(desk), running(desk, user=2)

    def another_request(tx):
        receive.receive(tx, trigger := message("Do more", 3))
        evaluate.evaluate(tx, trigger)

    for work in step(other), another_request, lambda tx: budgets.charge(tx, other, "coder", "m", Usage(tokens=1)):
        assert not overlap(desk, step(one), work)[0]
    assert overlap(desk, step(one), ending(other)) == (False, None, "end")


def test_a_change_to_the_installation_waits_for_every_tree_and_is_made_once(desk):
    def audited_pause(tx):
        tx.audit.add("test", "me", None, "before it knew that it must run alone")
        pause.pause(tx)

    assert overlap(desk, step(running(desk)), audited_pause)[0]
    assert [row.op for row in desk.do(lambda tx: tx.audit.latest(100, lambda _: True))].count("test") == 1


def test_a_ticket_does_not_complete_with_a_message_unread(desk):
    ticket = running(desk)
    _, _, after = overlap(desk, lambda tx: follow_ups.follow_up(tx, ticket.id, "telegram:1", "Wait"), ending(ticket))
    assert after == "turn"


@pytest.mark.parametrize("through_its_thread", [False, True])
def test_a_message_that_arrives_during_the_ending_wakes_the_ticket(desk, through_its_thread):
    ticket = running(desk)

    def write(tx):
        if through_its_thread:
            receive.receive(tx, trigger := message("And the rest", 1))
            return evaluate.evaluate(tx, trigger)
        return follow_ups.follow_up(tx, ticket.id, "telegram:1", "And the rest")

    overlap(desk, ending(ticket), write)
    assert desk.look(ticket.id) == "turn"


@pytest.mark.parametrize("write", [step, own_step])
def test_a_turn_that_is_being_replaced_stores_nothing(desk, write):
    ticket = running(desk)
    with pytest.raises(Superseded):
        overlap(desk, lambda tx: steps.begin_turn(tx, ticket.id, "another", "worker"), write(ticket))


def test_a_turn_is_replaced_only_after_the_checkpoint_that_it_is_writing(desk):
    ticket = running(desk)

    def fenced(tx):
        tx.as_turn(ticket.id, "lease")

    assert overlap(desk, fenced, lambda tx: tx.slots.take(ticket.id, "another"))[0]


@pytest.mark.parametrize("other", [step, own_step])
def test_checkpoints_are_numbered_in_turn(desk, other):
    ticket = running(desk)
    overlap(desk, own_step(ticket), other(ticket))
    assert desk.do(lambda tx: tx.checkpoints.current(ticket.id)) == ["[]", "[]"]


@pytest.mark.parametrize("holder", ["its tree", "the installation"])
async def test_a_turn_stores_its_steps_and_its_time_whatever_else_is_locked(desk, holder):
    ticket, runtime = running(desk), Runtime(desk.store.home)
    lease, worker = Lease(runtime, ticket, "lease"), WorkerState(runtime.home, ())
    turn = RunningTurn(lease, worker)
    journal = StoredJournal(lease, None, worker, None, True, turn.live)

    async def work():
        await journal.record("call", None)
        await journal.checkpoint("[]", whole=False, read=[0], doing=["ls"])
        turn.live.show(Live(key="said", kind="said", text="Looking"))
        await turn.poll()

    def hold(tx):
        tx.tickets.get(ticket.id) if holder == "its tree" else tx.tickets.open_ids()
        asyncio.run_coroutine_threadsafe(work(), loop).result(60)

    loop = asyncio.get_running_loop()
    await asyncio.to_thread(desk.do, hold)
    await runtime.close()
    assert desk.do(lambda tx: (tx.checkpoints.current(ticket.id), tx.slots.live(ticket.id)[0].text)) == (
        ["[]"],
        "Looking",
    )


def test_a_turn_that_needs_more_than_its_row_runs_alone(desk):
    ticket, other = running(desk), running(desk, user=2)

    def more(tx):
        own_step(ticket)(tx)
        tx.tickets.get(ticket.id)

    assert overlap(desk, step(other), more)[0]
    assert desk.do(lambda tx: tx.checkpoints.current(ticket.id)) == ["[]"]


def test_a_writer_that_waits_to_read_the_team_keeps_no_other_from_it(desk, monkeypatch):
    monkeypatch.setattr(locks, "WAIT_SECONDS", 120)

    def read_team(store):
        with store.read() as tx:
            return tx.org

    with ThreadPoolExecutor(2) as threads, desk.store.write():
        threads.submit(desk.do, lambda tx: tx.org)
        eventually(lambda: waiting(desk))
        assert threads.submit(read_team, desk.store).result(10).position("coder")


def test_a_slot_that_frees_as_a_ticket_queues_is_not_missed(desk):
    desk.configure(acl={"memberConcurrencyMax": 1})
    ticket, queued = running(desk), desk.hear("Do more", user=2)
    assert overlap(desk, ending(ticket), lambda tx: advance(tx, queued).step) == (True, "end", "turn")


def test_the_last_slot_goes_to_one_of_two_turns_that_were_cut_off(desk):
    tickets = running(desk), running(desk, user=2)
    desk.configure(acl={"memberConcurrencyMax": 1})
    _, one, other = overlap(desk, *(partial(steps.begin_turn, id=each.id, lease="new", worker="w") for each in tickets))
    assert (one, other.state) == (None, "running")


def test_a_message_delivered_twice_at_once_is_stored_once(desk):
    assert overlap(desk, *[lambda tx: tx.triggers.add(message("Do the work", 1))] * 2)[1:] == (True, False)


def test_a_message_that_two_workers_evaluate_at_once_opens_one_ticket(desk):
    desk.do(receive.receive, trigger := message("Do the work", 1))

    def evaluate_next(tx):
        if pending := tx.triggers.next_pending(trigger.address.thread):
            evaluate.evaluate(tx, pending)
        return pending

    assert overlap(desk, evaluate_next, evaluate_next)[1:] == (trigger, None)


def test_one_key_gives_one_ticket(desk):
    _, one, other = overlap(desk, *[lambda tx: receive.ask(tx, receive.Ask(text="Do the work", key="k"))] * 2)
    assert one.id == other.id


def test_a_code_lets_in_one_person(desk):
    code = desk.do(versions.offer_pairing, "telegram")
    paired = overlap(desk, *(partial(versions.pair, trigger=message(code, user, str(user))) for user in (8, 9)))
    assert paired[1:] == (True, False)

    link = desk.do(sign_in.offer_link, "telegram:1").rpartition("#")[2]
    _, one, other = overlap(desk, *[lambda tx: sign_in.enter(tx, link)] * 2)
    assert (bool(one), other) == (True, None)


def test_two_trees_share_one_card_and_the_last_to_leave_withdraws_it(desk):
    tickets = running(desk), running(desk, user=2)
    over = OverBudget(day_account(datetime.now(UTC).date()), "all of it", "day")
    overlap(desk, *(partial(budgets.ask_for_more, ticket=each, over=over) for each in tickets))
    assert len(desk.inbox) == 1

    for ticket in tickets:
        desk.do(follow_ups.stop, ticket.id, "telegram:1")
    overlap(desk, *(partial(advance, id=each.id) for each in tickets))
    assert desk.inbox == []


def test_the_day_counts_every_charge_until_it_is_renewed(desk):
    tickets = running(desk), running(desk, user=2)
    charges = [partial(budgets.charge, ticket=t, position="coder", model="m", usage=Usage(tokens=7)) for t in tickets]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(desk.do, charges * 20))
    today = datetime.now(UTC).date()
    assert desk.do(lambda tx: tx.ledger.spent(day_account(today))).tokens == 280
    assert [cost.tokens for cost in desk.do(lambda tx: tx.ledger.daily(today))] == [280]
    desk.do(lambda tx: tx.ledger.renew(day_account(today)))
    assert desk.do(lambda tx: tx.ledger.spent(day_account(today))).tokens == 0


def test_an_event_that_commits_after_a_later_one_is_still_seen(desk):
    slow, quick = running(desk), running(desk, user=2)

    def look(since):
        with desk.store.read() as tx:
            return *tx.events.roots_changed(since, "telegram"), tx.browsing.change_marker("")

    def overtaken(tx):
        log(tx, slow, "tool", "ls")
        desk.do(log, quick, "tool", "ls")
        return look(start)

    start = desk.do(lambda tx: tx.events.bookmark())
    bookmark, before, marker = desk.do(overtaken)
    bookmark, after, next_marker = look(bookmark)
    assert (before, after, bookmark.skipped) == ({quick.id}, {slow.id}, {})
    assert marker != next_marker


async def test_the_terminal_shows_once_an_event_that_a_turns_checkpoint_overtook(desk):
    ticket, runtime, lines = running(desk), Runtime(desk.store.home), []

    def overtaken(tx):
        log(tx, ticket, "message", "Wait a moment")
        desk.do(lambda tx: (tx.as_turn(ticket.id, "lease"), log(tx, ticket, "tool", "ls -l")))
        eventually(lambda: any("ls -l" in line for line in lines))

    following = asyncio.create_task(follow(runtime, ticket.id, None, lines.append))
    await asyncio.to_thread(desk.do, overtaken)
    await asyncio.to_thread(desk.do, ending(ticket))
    await following
    await runtime.close()
    assert [sum(words in line for line in lines) for words in ("ls -l", "Wait a moment")] == [1, 1]


@pytest.mark.parametrize("what", ["trees", "rows"])
def test_writers_that_each_need_what_the_other_holds_both_finish(desk, what):
    ids, both_hold_one = [running(desk).id, running(desk, user=2).id], threading.Barrier(2)

    def take(tx, id):
        return tx.checkpoints.add(id, "[]", whole=False) if what == "trees" else tx.cursors.put("test", id, "")

    def cross(tx, first, second, tries):
        take(tx, first)
        tries.append(first)
        if len(tries) == 1:
            both_hold_one.wait(120)
        take(tx, second)
        tx.audit.add("crossed", "me", None, "")
        return len(tries)

    with ThreadPoolExecutor(2) as threads:
        tries = list(threads.map(lambda order: desk.do(cross, *order, []), [ids, ids[::-1]]))
    assert max(tries) == 2
    assert [row.op for row in desk.do(lambda tx: tx.audit.latest(100, lambda _: True))].count("crossed") == 2


def test_a_confirmation_that_meets_its_send_does_not_stand_for_the_next_part(desk):
    desk.hear("Do the work")
    [effect] = desk.do(lambda tx: tx.effects.pending())
    overlap(
        desk,
        lambda tx: results.confirm(tx, "telegram", f"{effect.key}:0", "first part", None),
        lambda tx: results.sent(tx, effect.but(sent=("first part",)), effect.address),
    )
    assert desk.do(results.confirmed, effect) is None


def test_a_held_message_that_two_arrivals_release_is_sent_once(desk):
    desk.hear("Do the work")
    [effect] = desk.do(lambda tx: tx.effects.pending())
    desk.do(results.refused, effect, effect.address, OutOfReach("Nobody has written."))

    def release_and_send(tx):
        results.release(tx, effect.address)
        [released] = (each for each in tx.effects.having("pending", effect.performer.workflow) if not each.alarm)
        return results.sent(tx, released.but(sent=("id",), state="sent"), effect.address)

    _, sent, _ = overlap(desk, release_and_send, lambda tx: results.release(tx, effect.address))
    assert desk.do(lambda tx: tx.effects.get(effect.key)) == sent


def test_an_unreadable_team_file_is_set_aside_once(desk):
    home = desk.store.home
    text = home.team_file.read_text()
    home.team_file.write_bytes(b"\xff")
    desk.do(versions.set_aside)
    assert [kept.read_bytes() for kept in home.path.glob("team.unapplied-*")] == [b"\xff"]
    assert home.team_file.read_text() == text


def test_choosing_the_least_loaded_position_waits_for_no_other_tree(desk):
    assert not overlap(desk, step(running(desk)), lambda tx: tx.tickets.load())[0]


async def test_a_cancelled_write_does_not_land_after_a_later_one(desk):
    runtime, began, later_began = Runtime(desk.store.home), threading.Event(), threading.Event()

    def slow(tx):
        began.set()
        # Only a later write that does not wait for this one cuts the wait short.
        if later_began.wait(0.5):
            eventually(lambda: desk.do(lambda tx: tx.cursors.get("test", "key")))
        tx.cursors.put("test", "key", "old")

    def later(tx):
        later_began.set()
        tx.cursors.put("test", "key", "new")

    cancelled = asyncio.create_task(runtime.write(slow))
    await asyncio.to_thread(began.wait, 120)
    cancelled.cancel()
    await runtime.write(later)
    runtime._writers.shutdown()
    await runtime.close()
    assert desk.do(lambda tx: tx.cursors.get("test", "key")) == "new"


def test_a_frozen_worker_does_not_keep_its_place_in_the_queue_for_a_lock(desk, monkeypatch):
    monkeypatch.setattr(locks, "WAIT_SECONDS", 0.1)
    work, gave_up, thawed = step(ticket := running(desk)), threading.Event(), threading.Event()

    def frozen(tx):
        try:
            work(tx)
        finally:
            gave_up.set()
            assert thawed.wait(120)

    with ThreadPoolExecutor(1) as threads:

        def hold(tx):
            work(tx)
            waiter = threads.submit(desk.do, frozen)
            return waiter, gave_up.wait(10)

        try:
            waiter, left_the_queue = desk.do(hold)
            assert left_the_queue
            desk.do(work)
        finally:
            thawed.set()
    waiter.result()
    assert len(desk.do(lambda tx: tx.checkpoints.current(ticket.id))) == 3


async def test_a_worker_that_wakes_to_refuse_a_message_that_is_gone_spares_the_next(desk, runtime, monkeypatch):
    def arrives(id, text):
        address = Address(channel="telegram", peer="1", reply_to=id, direct=True)
        desk.do(receive.receive, Trigger(id=id, address=address, sender="telegram:1", text=text, at=datetime.now(UTC)))

    async def write_and_freeze_on_a_refusal(operation, *arguments):
        try:
            return desk.do(operation, *arguments)
        except Refused as refusal:
            desk.do(lambda tx, reason: evaluate.refuse(tx, tx.triggers.get("bad"), reason), str(refusal))
            arrives("good", "Fix the login")
            raise

    arrives("bad", "/stop t-nosuch")
    monkeypatch.setattr(runtime, "write", write_and_freeze_on_a_refusal)

    await evaluate_thread(runtime, "thread:telegram:1")

    decisions = desk.do(lambda tx: tx.triggers.decisions(5, None))
    assert [decision.kind for _, decision, _ in decisions] == ["refused", "accept"]


def test_live_text_is_stored_by_a_write_that_has_to_run_again(desk):
    live = LiveText((ticket := running(desk)).id)
    live.show(said := Live(key="said", kind="said", text="Looking\n"))

    def then_alone(tx):
        tx.as_turn(ticket.id, "lease")
        store(tx)
        tx.tickets.open_ids()

    with live.storing() as store:
        desk.do(then_alone)

    assert ([each.key for each in desk.do(lambda tx: tx.slots.live(ticket.id))], live.changed) == ([said.key], False)
