"""Among many open Tickets, Requests and tasks, an operation finds the right ones, and leaves the rest alone."""

from collections import Counter
from contextlib import contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import event

from retinue.domain.board import Task
from retinue.domain.inputs import Input
from retinue.domain.request import Request
from retinue.domain.scope import Caller
from retinue.domain.ticket import Ticket
from retinue.operations.admin import views
from retinue.operations.intake import answers, receive
from retinue.operations.messages import results
from retinue.operations.organisation import board, oversight, wording
from retinue.operations.room import tasks, tickets
from retinue.operations.tickets import pause
from retinue.operations.tools import catalog
from tests.installation import agent, person, squad
from tests.operations.conftest import POLICY

CROWD = 60
TEAM = squad(agent("coder"), agent("tester"), person("clerk", 2)) | {"acl": {"memberConcurrencyMax": 2}}


@pytest.fixture
def loaded(monkeypatch):
    """How many of each kind have been read from the store."""
    counts = Counter()
    for kind in Ticket, Request, Task:

        def load(data, kind=kind, real=kind.model_validate_json):
            counts[kind] += 1
            return real(data)

        monkeypatch.setattr(kind, "model_validate_json", load)
    return counts


@contextmanager
def queries(desk):
    made = []

    def count(*_):
        made.append(1)

    event.listen(desk.store.engine, "before_cursor_execute", count)
    yield made
    event.remove(desk.store.engine, "before_cursor_execute", count)


def ask(desk, to):
    return desk.do(receive.ask, receive.Ask(text="Work", to=to)).id


def asking(desk, to="coder"):
    id = ask(desk, to)
    assert desk.turn(id, (catalog.AskPerson, {"question": "Which?"})) == "wait for person"
    return id


def copy(desk, id, times=CROWD, **changes):
    """Store copies of a Ticket and of what it waits on, and return their ids."""

    def add(tx):
        ticket, waits, ids = tx.tickets.get(id), tx.waits.of(id), [f"t-{next(desk.numbers):08}" for _ in range(times)]
        for new in ids:
            tx.tickets.add(ticket.but(**{"id": new, "root": new, "created_at": tx.now} | changes))
            for wait in waits:
                tx.requests.add(wait.request.but(id=f"r{new[1:]}", ticket=new))
                tx.waits.add(new, f"r{new[1:]}", wait.call)
        return ids

    with desk.store.write() as tx:
        return add(tx)


def woken(desk, operation):
    """The Tickets that an operation wakes."""
    with desk.store.write() as tx:
        tx.wakes.sql.exec_driver_sql("DELETE FROM wakes")
    operation()
    return {wake.workflow for wake in desk.do(lambda tx: tx.wakes.unread(tx.now.timestamp() + 1, 0, 1000))}


def deliver(desk):
    for effect in desk.do(lambda tx: tx.effects.pending()):
        desk.do(results.sent, effect.but(state="sent", sent=(effect.key,)), effect.address)


def test_resuming_wakes_only_what_the_pause_held(desk, loaded):
    desk.configure(**TEAM)
    waiting, approved = asking(desk), desk.hear("Deploy", chat=-5)
    desk.turn(approved, (catalog.RunAction, {"name": "deploy", "arguments": {"target": "live"}}))
    copy(desk, waiting)
    queued = [ask(desk, "tester") for _ in range(4)]
    [checking] = copy(desk, queued[0], 1, position="coder", state="running", stage="check")
    behind, _ = copy(desk, queued[0], 2, state="waiting", stage="review", waiting_on="review")
    deliver(desk)
    desk.do(pause.pause)
    [approval] = desk.do(lambda tx: tx.requests.open("action"))
    desk.do(answers.answer, approval.id, "telegram:1", "allow")
    desk.do(lambda tx: tx.inputs.add(behind, Input(kind="pull", sender="retinue")))
    assert desk.look(approved) == "wait for person"
    deliver(desk)
    loaded.clear()
    assert woken(desk, lambda: desk.do(pause.resume)) == {approved, checking, behind, *queued[:2]}
    assert loaded.total() < CROWD
    assert desk.look(approved) == "action"


def test_a_change_of_the_team_wakes_and_tells_only_the_tickets_that_it_concerns(desk, loaded):
    def change(*members, **more):
        return woken(desk, lambda: desk.configure(**TEAM | squad(agent("tester"), *members) | more))

    desk.configure(**TEAM)
    guests, question, task = desk.hear("Work", user=3, chat=-5), asking(desk), ask(desk, "clerk")
    assert desk.look(task) == "wait for person"
    tasks = {task, *copy(desk, task)}
    loaded.clear()
    assert not change(agent("coder"), person("clerk", 2), policy=POLICY | {"allowed": ["telegram:4"]})
    assert loaded.total() < CROWD
    [notice] = desk.do(lambda tx: tx.inputs.unread(guests, "notice")).values()
    assert "no longer admitted" in notice.text
    assert not change(agent("coder", title="Coder"), person("clerk", 2, title="Clerk"))
    assert change(person("coder", 3), person("clerk", 2)) == {question}
    assert change(person("coder", 3), person("clerk", 4)) == tasks


def test_an_answer_that_names_no_card_finds_the_only_one_here(desk, loaded):
    desk.configure(**TEAM)
    task = ask(desk, "clerk")
    desk.look(task)
    deliver(desk)
    copy(desk, task)
    [card] = desk.do(lambda tx: tx.requests.of_ticket(task))
    loaded.clear()
    desk.hear("/deny", user=2, chat=-5)
    assert "which request" in desk.said(-5)
    desk.hear("/deny", user=2)
    assert desk.do(lambda tx: tx.requests.get(card.id)).choice == "reject"
    assert loaded[Request] < CROWD


def test_the_status_counts_all_that_is_open_and_a_member_sees_its_own_behind_a_crowd(desk, monkeypatch):
    monkeypatch.setattr(board, "LISTED", 5)
    monkeypatch.setattr(oversight, "LISTED", 5)
    monkeypatch.setattr(oversight, "COUNTED", 5)
    desk.configure(**TEAM)
    own = ask(desk, "tester")
    [blocked] = copy(desk, own, 1, position="coder", parent=own, delegator="tester", waiting_on="blocked")
    copy(desk, own, 1000 if desk.store.engine.name == "sqlite" else CROWD, position="coder")
    with desk.store.read() as tx:
        owner, tester = Caller.person(tx.org, "telegram:1"), Caller(tx.org, "tester", "tester", agent=True)
        for words in oversight.Status().run(tx, owner), wording.team(tx, owner, None):
            assert f"({len(tx.tickets.open_ids())})\n{own}" in words
        assert blocked in oversight.Doctor().run(tx, owner)
        assert [row.id for row in board.List().run(tx, tester)] == [own, blocked]


def test_the_board_reads_no_further_than_it_shows(desk, loaded):
    desk.configure(**TEAM)
    id = ask(desk, "lead")
    with desk.store.write() as tx:
        owner = Caller.person(tx.org, "telegram:1")
        first = board.Create(title="First", assignee="lead", deadline_at=tx.now - timedelta(days=1)).run(tx, owner)
        second = board.Create(title="Second", assignee="lead", deps=(first.id,)).run(tx, owner)
        for number in range(300):
            tx.tasks.add(
                first.but(id=f"b-{number}", title=f"Like {first.id}" if number < 2 else "More", deadline_at=None)
            )
        loaded.clear()
        assert not catalog.useful_after(tx, tx.tickets.get(id))
        assert tasks.waiting_for(tx, owner, first) == [second]
        assert tx.tasks.overdue() == [first]
        assert [row.task for row in tasks.rows(tx, owner, 1, ended=False).items[:2]] == [first, second]
        assert loaded[Task] < 100
        assert [task.id for task in tx.tasks.listed(only_live=True)][2:] == [f"b-{n}" for n in range(300)]


def test_a_wide_tree_takes_no_query_for_each_ticket(desk):
    desk.configure(**TEAM)
    root = ask(desk, "lead")
    elder, younger = sorted(copy(desk, root, 2, root=root, parent=root, state="completed"))
    late, early = (copy(desk, root, root=root, parent=id, state="completed") for id in (younger, elder))
    with desk.store.read() as tx, queries(desk) as made:
        owner, ticket = Caller.person(tx.org, "telegram:1"), tx.tickets.get(root)
        assert [link.ticket for link in views.why(tx, root).chain] == [root, elder, younger, *early, *late]
        assert not views.show(tx, root).requests
        assert not tickets.settled(tx, owner, ticket, 1).items
    assert len(made) < CROWD
