"""People's words under a card are never taken for their opposite."""

from functools import partial

import pytest

from retinue.domain.chat import Press
from retinue.domain.deciders import DeciderAnswer
from retinue.domain.errors import Refused
from retinue.operations.intake import answers
from retinue.operations.messages import results
from retinue.operations.tickets import retries, steps
from tests.installation import person, squad
from tests.operations.tickets.test_corners import OWNER, fail_up_to_the_owners


def deliver(desk, request):
    """Send the Request's latest card, as the message "card". Returns its buttons' tokens."""
    card = desk.do(lambda tx: tx.effects.cards(request.id))[-1]
    desk.do(results.sent, card.but(sent=("card",)), card.address)
    return {button.label: button.token for button in card.message.buttons}


def task(desk):
    desk.configure(
        **squad(person("designer", 2)), routes=[{"channel": "telegram", "peerId": "1", "target": "designer"}]
    )
    desk.look(id := desk.hear("Draw the logo"))
    deliver(desk, desk.inbox[0])
    return id


def failure(desk, **place):
    deliver(desk, fail_up_to_the_owners(desk, id := desk.hear("Work", **place)))
    return id


@pytest.mark.parametrize("words", ["will do it tomorrow", "not done yet", "还没做完", "Which font?"])
def test_news_of_a_task_goes_to_whoever_asked_and_the_task_stays_open(desk, words):
    id = task(desk)
    desk.hear(words, user=2, replies_to="card")
    assert (desk.look(id), desk.inbox[0].purpose, words in desk.said(1)) == ("wait for person", "task", True)
    assert ("choose below" in desk.said(2)) != words.endswith("?")


@pytest.mark.parametrize("quoted", ["card", None])
@pytest.mark.parametrize(("words", "choice"), [("On it", "accept"), ("I can't do this", "reject"), ("搞定了", "done")])
def test_plain_words_settle_a_task_with_or_without_a_quote(desk, words, choice, quoted):
    task(desk)
    [request] = desk.inbox
    desk.hear(words, user=2, replies_to=quoted)
    assert desk.do(lambda tx: tx.requests.get(request.id)).choice == choice


@pytest.mark.parametrize(("pressed", "result"), [(0, "Done"), (1, "Starting soon"), (2, "Bob has the files.")])
def test_only_the_buttons_under_a_message_make_it_the_report(desk, pressed, result):
    id = task(desk)
    [request] = desk.inbox
    for words in "Starting soon", "Bob has the files.":
        desk.hear(words, user=2, replies_to="card")
    buttons = desk.do(lambda tx: tx.effects.cards(request.id))[pressed].message.buttons
    done = next(button.token for button in buttons if button.label == "Done")
    desk.do(answers.press, Press(sender="telegram:2", token=done))
    assert (desk.look(id), desk.ticket(id).report.summary) == ("end", result)


def test_the_answer_command_takes_any_words_as_the_report(desk):
    id = task(desk)
    desk.hear("/answer Not a pixel out of place", user=2)
    assert (desk.look(id), desk.ticket(id).report.summary) == ("end", "Not a pixel out of place")


@pytest.mark.parametrize("words", ["no, stop", "abort", "放弃吧", "don't retry"])
@pytest.mark.parametrize("place", [{"replies_to": "card"}, {}, {"chat": -5, "topic": "1"}])
def test_calling_failed_work_off_ends_it_and_saying_so_again_does_not_wake_it(desk, words, place):
    id = failure(desk, **(place if "topic" in place else {}))
    for _ in range(2):
        desk.hear(words, **place)
        assert (desk.look(id), desk.ticket(id).state) == ("end", "failed")
    assert "has already ended" in desk.said(place.get("chat", 1))


def test_unclear_words_under_a_failure_are_asked_about_and_read_if_the_work_goes_on(desk):
    id = failure(desk)
    desk.hear("hmm, the path looks odd", replies_to="card")
    assert (desk.look(id), "Which do you mean: Retry / " in desk.said()) == ("wait for person", True)
    desk.do(answers.press, Press(sender=OWNER, token=deliver(desk, desk.inbox[0])["Retry"]))
    desk.turn(id, says="Done.")
    assert any("the path looks odd" in entry.text for entry in desk.read.values())


def test_the_terminals_prompt_is_a_conversation_too(desk):
    failure(desk)
    [request] = desk.inbox
    with pytest.raises(Refused, match="Answer with one of"):
        desk.do(answers.answer_in_conversation, request.id, OWNER, "hang on")
    assert desk.do(answers.answer_in_conversation, request.id, OWNER, "no, stop").choice == "give up"


def test_an_instruction_retries_only_under_the_card(desk):
    id = failure(desk)
    desk.hear("Add a footer")
    assert desk.look(id) == "wait for person"
    desk.hear("Use the new API", replies_to="card")
    assert (desk.look(id), desk.ticket(id).brief.requirements[-1]) == ("turn", "Use the new API")


@pytest.mark.parametrize("words", ["no, stop", "oh just stop this nonsense", "我自己来吧"])
def test_an_unread_message_that_calls_the_work_off_buys_no_attempt(desk, words):
    desk.do(answers.answer, fail_up_to_the_owners(desk, id := desk.hear("Work")).id, OWNER, "retry")
    desk.look(id)
    ticket = desk.do(steps.begin_turn, id, "lease", "worker")
    desk.hear(words)
    failing = partial(steps.end_turn, report=steps.Report(state="failed", summary="No."))
    assert desk.do(steps.conclude, ticket, failing, "lease").step == "end"


def test_nor_does_it_overrule_a_decider_who_gives_up(desk):
    assert desk.turn(id := desk.hear("Work"), says="No.", state="failed") == "decide"
    desk.hear("no, stop")
    verdict = DeciderAnswer(choice="give_up", guidance="Hopeless.")
    assert desk.do(lambda tx: retries.decided_by_agent(tx, tx.tickets.get(id), "coder", verdict)).state == "failed"
