"""One reply, whatever the Ticket waits on."""

import pytest

from retinue.domain.chat import Address, Attachment
from retinue.domain.errors import Blocked, Refused
from retinue.domain.usage import OverBudget
from retinue.operations.intake import replies
from retinue.operations.tickets import steps
from retinue.operations.tools.catalog import AskPerson

OWNER, REQUESTER = "telegram:1", "telegram:2"
pytestmark = pytest.mark.parametrize("either_home", ["sqlite"], indirect=True)


def meeting(desk, obstacle):
    desk.look(id := desk.hear("/new Work", user=2, chat=-5))
    desk.do(lambda tx: steps.handle_obstacle(tx, tx.tickets.get(id), obstacle))
    desk.look(id)
    return id, desk.inbox[-1].id


def choice(desk, request):
    return desk.do(lambda tx: tx.requests.get(request).choice)


def test_words_retry_a_blocked_ticket_unless_they_say_otherwise(desk):
    meanings = {
        "The key is in .env now": "retry",
        "密钥已经放好了": "retry",
        "try again": "retry",
        "no, stop": "give up",
        "放弃吧": "give up",
        "Which key?": None,
        "Hold on, I'm fetching it": None,
        "not yet": None,
        "I'll get the key tomorrow": None,
        "Maybe we should just cancel this": None,
        "稍等": None,
    }
    for words, meaning in meanings.items():
        id, request = meeting(desk, Blocked(f"No key for {words}"))
        said = desk.do(replies.reply, id, OWNER, words).said
        assert (choice(desk, request), "still needs your choice" in said) == (meaning, meaning is None), words


def test_only_a_responders_named_choice_renews_a_budget(desk):
    id, request = meeting(desk, OverBudget("tree:any", "$5 / $5"))
    assert "still waits for" in desk.do(replies.reply, id, REQUESTER, "go on").said
    assert "Go on / Stop" in desk.do(replies.reply, id, OWNER, "Use the cheaper model").said
    assert choice(desk, request) is None
    desk.do(replies.reply, id, OWNER, "go on")
    assert choice(desk, request) == "go on"


def test_of_two_questions_a_reply_answers_neither_and_says_so(desk):
    desk.turn(id := desk.hear("Paint it"), *((AskPerson, {"question": each}) for each in ("Colour?", "Size?")))
    assert desk.do(replies.reply, id, OWNER, "Teal").said.count("still needs your answer") == 2
    assert len(desk.inbox) == 2


def test_stop_does_not_wake_what_has_ended(desk):
    desk.turn(id := desk.hear("Say hello"), says="Hello", state="answered")
    with pytest.raises(Refused, match="already ended"):
        desk.do(replies.reply, id, OWNER, "Stop")
    assert desk.ticket(id).ended


def test_an_answer_that_comes_second_does_not_become_an_instruction(desk):
    desk.turn(id := desk.hear("Paint it"), (AskPerson, {"question": "Colour?"}))
    seen = desk.inbox[0].id
    desk.do(replies.reply, id, OWNER, "Teal", None, seen)
    with pytest.raises(Refused, match="has changed since you began"):
        desk.do(replies.reply, id, OWNER, "Plum", None, seen)


def test_a_file_that_comes_with_a_retry_in_a_chat_reaches_the_agent(desk):
    id, request = meeting(desk, Blocked("No data"))
    desk.do(lambda tx: tx.posts.add(Address(channel="telegram", peer="1", direct=True), "card", id, request))
    file = Attachment(name="data.csv", media_type="text/csv", handle="h")

    desk.hear("try again", replies_to="card", attachments=(file,))

    assert choice(desk, request) == "retry"
    assert [entry.attachments for entry in desk.do(lambda tx: tx.inputs.unread(id, "note")).values()][-1:] == [(file,)]


def test_a_question_about_the_cost_typed_on_a_card_is_not_its_answer(desk):
    desk.turn(desk.hear("Paint it"), (AskPerson, {"question": "Colour?"}))
    for words in "How much has this cost?", "花了多少钱了":
        with pytest.raises(Refused, match=r"(?s)needs an answer.*tokens"):
            desk.do(replies.reply_to_card, desk.inbox[0].id, OWNER, words)
    assert len(desk.inbox) == 1
