"""Where steps run, and what a pause, a move or a late action does to them."""

import time
from datetime import UTC, datetime

from retinue.adapters.store.rows import Rows
from retinue.domain.plan import OVERTAKEN, TURN_QUEUE, UNCLAIMED, Crash, worker_queue
from retinue.domain.ticket_parts import Begun
from retinue.domain.values import OPERATOR
from retinue.operations.intake import answers
from retinue.operations.tickets import actions, pause, steps, task_queues, tool_approvals
from retinue.operations.tools import catalog


def two_workers(desk):
    for worker in "worker", "other":
        desk.do(task_queues.register_worker, worker, [])


def test_a_ticket_whose_files_are_not_stored_waits_for_its_busy_worker(desk):
    two_workers(desk)
    desk.look(id := desk.hear("Work"))
    desk.do(steps.begin_turn, id, "lease", "worker")
    busy = Crash(ticket=id, step="turn", reason="full", type=UNCLAIMED)
    assert desk.do(steps.crashed, busy).queue.name == TURN_QUEUE

    desk.do(task_queues.pin, id, "too large")

    assert desk.do(steps.crashed, busy).queue.name == worker_queue("worker")
    desk.do(steps.begin_turn, id, "second", "other")
    assert "files lost" in [event.kind for event in desk.do(lambda tx: tx.events.of_tree(id))]


def test_a_worker_that_wakes_takes_no_step_back_and_its_freeze_is_one_crash(desk):
    def claim(number):
        return desk.do(
            steps.claim, id, Begun(activity=f"run/{number}", scheduled_at=datetime.fromtimestamp(number, UTC))
        )

    def crash(number, type=None):
        desk.do(steps.crashed, Crash(ticket=id, step="turn", reason="", type=type, activity=f"run/{number}"))
        return desk.ticket(id).attempt.crashes

    desk.look(id := desk.hear("Work"))
    assert claim(1)
    # It froze in the first step, and was handed the second. When it wakes, it also repeats what its workflow did.
    assert [crash(1), crash(2), claim(3), claim(2), crash(1)] == [1, 1, True, False, 1]

    # Only after Temporal's clock has gone back does the workflow hear of such a refusal.
    assert [claim(0), crash(0, OVERTAKEN), claim(0)] == [False, 1, True]


def test_a_turn_keeps_its_slot_while_its_worker_cannot_reach_the_database(desk, monkeypatch):
    desk.configure(acl={"memberConcurrencyMax": 1})
    desk.look(id := desk.hear("Work"))
    desk.do(steps.begin_turn, id, "lease", "worker")
    queued = desk.hear("Other work", user=2)

    monkeypatch.setattr(Rows, "now", property(lambda rows: time.time() + 600))

    assert desk.look(queued) == "wait for slot"


def test_a_pause_holds_a_turn_that_was_cut_off(desk):
    desk.look(id := desk.hear("Work"))
    desk.do(steps.begin_turn, id, "lease", "worker")
    desk.do(pause.pause)
    assert desk.do(steps.begin_turn, id, "second", "worker") is None
    assert desk.look(id) == "paused"


def test_an_approval_that_was_not_used_ends_with_the_report(desk):
    id = desk.hear("Work")
    assert not desk.do(tool_approvals.use, id, None, "send the mail")
    desk.do(answers.answer, desk.inbox[0].id, OPERATOR, "allow")
    assert desk.turn(id, says="I did without.") == "end"
    desk.hear("More")
    assert not desk.do(tool_approvals.use, id, None, "send the mail")


def test_an_action_that_outlives_its_step_answers_the_question_whether_it_ran(desk):
    id = desk.hear("Deploy")
    desk.turn(id, (catalog.RunAction, {"name": "deploy", "arguments": {"target": "x"}}))
    desk.do(answers.answer, desk.inbox[0].id, OPERATOR, "allow")
    ticket = desk.ticket(id)
    wait = desk.do(actions.approved, ticket)
    assert [desk.do(actions.begin, ticket, wait, wait.request.action) for _ in range(2)] == [True, False]

    desk.do(actions.finish, ticket, wait, True, "It exited with 0.")

    assert (desk.inbox, desk.look(id)) == ([], "turn")
    assert desk.do(lambda tx: tx.calls.of(id))[wait.call] == '"It exited with 0."'
