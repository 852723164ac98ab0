from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest

from retinue.activities.attachments import Attachments
from retinue.activities.journal import StoredJournal
from retinue.activities.lease import Lease
from retinue.activities.live import LiveText
from retinue.adapters.config import Home
from retinue.adapters.store.tickets import Superseded
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.chat import Address, Attachment, Press
from retinue.domain.deciders import DeciderAnswer
from retinue.domain.errors import Refused
from retinue.domain.text import cards
from retinue.domain.ticket_parts import Begun
from retinue.domain.usage import Usage
from retinue.operations.intake import answers, receive
from retinue.operations.tickets import actions, budgets, follow_ups, retries, steps
from retinue.operations.tools.catalog import AskPerson, Delegate, RunAction, Steer
from tests.installation import agent, person, squad

OWNER = "telegram:1"
DEPLOY = RunAction, {"name": "deploy", "arguments": {"target": "production"}}
TO_CODER = Delegate, {"target": "coder", "task": "Part", "requirements": ["Do it"], "acceptance": ["Done"]}


def delegated(desk, **message):
    desk.configure(**squad(agent("coder")))
    root = desk.hear("Work", **message)
    desk.turn(root, TO_CODER, says="Waiting.")
    return root, desk.children(root)[0]


def fail_up_to_the_owners(desk, id):
    while desk.turn(id, says="No.", state="failed") == "decide":
        desk.do(lambda tx: retries.decided_by_agent(tx, tx.tickets.get(id), "coder", None))
    return desk.inbox[0]


@pytest.mark.parametrize("words", ["/allow r-2345678", "/allow 23456789", "/allow if tests pass", "/stop t-2345678"])
def test_a_mistyped_command_touches_nothing_else(desk, words):
    desk.turn(id := desk.hear("Work"), DEPLOY)
    [request] = desk.inbox
    [card] = desk.do(lambda tx: tx.effects.cards(request.id))
    desk.do(lambda tx: tx.effects.save(card.but(sent=("9",))))
    desk.hear(words)
    assert (desk.look(id), desk.inbox) == ("wait for person", [request])
    desk.hear(f"/ALLOW {request.id.upper()}")
    assert desk.look(id) == "action"


def test_a_ticket_does_not_complete_past_an_approval_asked_again_during_its_check(desk):
    id = desk.do(receive.ask, receive.Ask(text="Work", verify="true")).id
    desk.turn(id, DEPLOY)
    desk.expire(request := desk.inbox[0])
    assert desk.turn(id, says="Not deployed.") == "check"
    checking = desk.ticket(id)
    desk.do(answers.answer, desk.do(answers.answer, request.id, OWNER, "again").id, OWNER, "allow")
    assert desk.do(steps.conclude, checking, steps.checked).step == "action"


@pytest.mark.parametrize(("hours", "step", "told"), [(12, "action", "Already settled"), (25, "turn", "expired")])
def test_a_days_approval_holds_for_twelve_hours_and_no_longer_than_its_day(desk, hours, step, told):
    def press_later(tx):
        tx._now = tx.now + timedelta(hours=hours)
        try:
            return answers.press(tx, Press(sender=OWNER, token=card.message.buttons[0].token))
        except Refused as refusal:
            return str(refusal)

    desk.configure(policy={"owners": [OWNER], "approvalTimeoutMinutes": 24 * 60})
    desk.turn(id := desk.hear("Work"), DEPLOY)
    [request] = desk.inbox
    [card] = desk.do(lambda tx: tx.effects.cards(request.id))
    desk.do(press_later)
    assert told in desk.do(press_later)
    assert desk.look(id) == step


def test_ask_again_for_an_ended_child_is_put_for_its_parent(desk):
    root, child = delegated(desk)
    desk.turn(child, DEPLOY)
    desk.expire(request := desk.inbox[0])
    desk.turn(child, says="Not deployed.")
    again = desk.do(answers.answer, request.id, OWNER, "again")
    assert (again.ticket, again.action) == (root, request.action)


@pytest.mark.parametrize(("began", "told"), [(True, "may have run"), (False, "did not run")])
def test_a_stop_says_what_became_of_an_allowed_action(desk, began, told):
    desk.turn(id := desk.hear("Work"), DEPLOY)
    desk.do(answers.answer, desk.inbox[0].id, OWNER, "allow")
    if began:
        wait = desk.do(actions.approved, desk.ticket(id))
        assert desk.do(actions.begin, desk.ticket(id), wait, wait.request.action)
    desk.hear("/stop")
    assert desk.look(id) == "end"
    assert told in desk.said()


def test_a_stop_reaches_the_children_of_a_ticket_that_is_running_an_action(desk):
    desk.configure(**squad(agent("coder")))
    desk.turn(root := desk.hear("Work"), TO_CODER, DEPLOY)
    desk.turn(child := desk.children(root)[0], DEPLOY)
    for request in desk.inbox:
        desk.do(answers.answer, request.id, OWNER, "allow")

    def begins(id):
        wait = desk.do(actions.approved, desk.ticket(id))
        return desk.do(actions.begin, desk.ticket(id), wait, wait.request.action)

    assert begins(root)
    desk.hear("/stop")
    assert not begins(child)
    assert (desk.look(child), desk.ticket(child).state) == ("end", "cancelled")


def test_a_damaged_child_keeps_a_stop_from_no_other(desk):
    desk.configure(**squad(agent("coder")))
    desk.turn(root := desk.hear("Work"), TO_CODER, TO_CODER, says="Waiting.")
    damaged, whole = desk.children(root)
    desk.damage(damaged)
    desk.do(follow_ups.stop, root, OWNER)
    assert (desk.look(whole), desk.ticket(whole).state) == ("end", "cancelled")


def test_a_worker_that_was_replaced_begins_no_action(desk):
    desk.turn(id := desk.hear("Work"), DEPLOY)
    desk.do(answers.answer, desk.inbox[0].id, OWNER, "allow")
    frozen = desk.ticket(id)
    desk.do(steps.claim, id, Begun(activity="replacement", scheduled_at=frozen.changed_at))
    wait = desk.do(actions.approved, frozen)

    with pytest.raises(Superseded):
        desk.do(actions.begin, frozen, wait, wait.request.action)
    assert desk.do(actions.begin, desk.ticket(id), wait, wait.request.action)


def test_a_follow_up_answers_a_childs_question(desk):
    _, child = delegated(desk)
    desk.turn(child, (AskPerson, {"question": "Which database?"}))
    desk.hear("PostgreSQL")
    assert (desk.inbox, desk.look(child)) == ([], "turn")


def test_a_parent_that_is_waiting_replies_to_a_follow_up_and_steers_its_child(desk):
    root, child = delegated(desk)
    desk.hear("Use the new API")
    desk.turn(root, (Steer, {"ticket": child, "message": "The new API"}), says="I have told the coder.")
    desk.turn(child, says="Done.")
    assert "I have told the coder." in desk.said()
    assert "Waiting." not in desk.said()
    assert [entry.text for entry in desk.read.values()][-1] == "The new API"


def test_files_reach_the_children(desk):
    shot = Attachment(name="shot.png", media_type="image/png", handle="1")
    _, child = delegated(desk, attachments=(shot,))
    desk.turn(child, says="Seen.")
    assert [file for entry in desk.read.values() for file in entry.attachments] == [shot]


async def test_a_file_is_fetched_from_the_channel_that_it_was_sent_on(desk, tmp_path):
    class Platform(str):
        async def fetch(self, attachment):
            return f"Kept by {self}".encode()

    async def read(operation):
        return desk.do(operation)

    async def reading(id):
        lease = Lease(SimpleNamespace(read=read, channel=Platform, home=Home(tmp_path)), desk.ticket(id), "lease")
        journal = StoredJournal(
            lease,
            Attachments(lease, Workspace(tmp_path, private=[]), True),
            None,
            None,
            True,
            LiveText(lease.ticket.id),
        )
        return "".join(each.text for each in await journal.unread())

    desk.configure(**squad(agent("coder")))
    root = desk.do(receive.ask, receive.Ask(text="Work")).id
    desk.do(lambda tx: tx.posts.add(Address(channel="telegram", peer="7"), "card", root))
    log = Attachment(name="log.txt", media_type="text/plain", handle="1")
    assert desk.hear("See this", chat=7, replies_to="card", attachments=(log,)) == root
    assert "Kept by telegram" in await reading(root)
    desk.turn(root, TO_CODER, says="Waiting.")
    assert "Kept by telegram" in await reading(desk.children(root)[0])


def test_an_unread_message_buys_one_attempt_after_the_owners_were_asked(desk):
    desk.do(answers.answer, fail_up_to_the_owners(desk, id := desk.hear("Work")).id, OWNER, "retry")
    desk.look(id)
    ticket = desk.do(steps.begin_turn, id, "lease", "worker")
    desk.hear("Use the new API")
    failing = partial(steps.end_turn, report=steps.Report(state="failed", summary="No."))
    assert desk.do(steps.conclude, ticket, failing, "lease").step == "turn"
    assert desk.turn(id, says="No.", state="failed") == "end"
    assert any("Use the new API" in entry.text for entry in desk.read.values())


def test_a_former_owner_cannot_answer_the_owners_card(desk):
    request = fail_up_to_the_owners(desk, desk.hear("Work"))
    desk.configure(policy={"allowed": [OWNER]})
    with pytest.raises(Refused, match="Only"):
        desk.do(answers.answer, request.id, OWNER, "verify: none")


def test_a_chat_routed_elsewhere_cannot_wake_its_old_ticket(desk):
    route = {"channel": "telegram", "peerId": "-5", "target": "coder"}
    team = squad(agent("coder"), agent("guest", restricted=True))
    desk.configure(**team, routes=[route])
    desk.turn(old := desk.hear("Work", chat=-5, topic="1"), says="Done.")
    desk.configure(**team, routes=[route | {"target": "guest", "open": True}])
    new = desk.hear("More", user=9, chat=-5, topic="1")
    assert (desk.ticket(old).state, desk.ticket(new).position) == ("completed", "guest")


def test_whoever_wakes_a_ticket_may_answer_it_and_stop_it(desk):
    here = {"chat": -5, "topic": "1"}
    desk.turn(id := desk.hear("Work", user=2, **here), says="Done.")
    desk.hear("More", user=3, **here)
    desk.turn(id, (AskPerson, {"question": "How much?"}))
    assert desk.inbox[0].names("telegram:3")
    desk.hear("/stop", user=3, **here)
    assert desk.look(id) == "end"


def test_a_task_moves_to_the_positions_new_person(desk):
    desk.configure(**squad(person("designer", 7)), entry="designer")
    desk.look(id := desk.hear("Draw the logo"))
    desk.configure(**squad(person("designer", 8)), entry="designer")
    desk.look(id)
    assert [request.responders for request in desk.inbox] == [("telegram:8",)]
    assert "Draw the logo" in desk.said(8)
    assert "withdrawn" in desk.said(7)


def test_an_unanswered_budget_card_ends_with_its_reason_and_can_be_woken(desk):
    desk.configure(**squad(agent("coder")), policy={"owners": [OWNER], "budget": {"tickets": 1, "tokens": 5}})
    desk.turn(id := desk.hear("Work"), TO_CODER)
    desk.do(budgets.charge, desk.ticket(id), "lead", "model", Usage(tokens=9))
    assert desk.expire(desk.inbox[0]) == "end"
    assert "1 / 1 Tickets" in desk.ticket(id).result
    assert desk.hear("Go on") == id
    desk.do(budgets.check, desk.ticket(id))


def test_a_models_links_are_not_live_beside_a_branch():
    words = "See [PR 12](https://example.com/12), https://example.com/13 and `https://example.com/x`."
    assert cards.without_links(words) == "See `PR 12`, `https://example.com/13` and `https://example.com/x`."


def test_text_that_is_not_utf8_is_refused(desk):
    with pytest.raises(Refused, match="UTF-8"):
        desk.do(receive.ask, receive.Ask(text="caf\udce9"))


@pytest.mark.parametrize(
    ("team", "decider", "step"),
    [({}, "coder", "turn"), (squad(agent("coder")) | {"entry": "coder"}, "lead", "wait for person")],
)
def test_reassigning_to_nobody_costs_a_lone_agent_no_retry_and_loses_no_diagnosis(desk, team, decider, step):
    desk.configure(**team)
    id = desk.hear("Fix it")
    desk.turn(id, says="No luck.", state="failed")
    answer = DeciderAnswer(choice="reassign", position="someone", guidance="The sign is wrong.")

    desk.do(retries.decided_by_agent, desk.ticket(id), decider, answer)

    assert desk.look(id) == step
    assert "The sign is wrong." in (desk.inbox[0].text if team else str(desk.ticket(id).brief.requirements))
