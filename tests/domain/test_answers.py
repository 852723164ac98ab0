"""What people's words mean: when they are given as a card's answer, and when they are only said under it."""

import re

import pytest
from pydantic import TypeAdapter

from retinue.domain.answers import typed_answer
from retinue.domain.config.policy import Policy
from retinue.domain.plain_words import asks_for_status, may_be_an_answer, may_mean_stop, plain_answer
from retinue.domain.request import FORMS, Answer, CardText, Form, Request
from retinue.domain.subjects import Subject
from retinue.domain.text import cards
from retinue.domain.text.voice import Voice

SUBJECT_FIELDS = {
    **dict.fromkeys(["name", "host", "shown", "commit", "path", "cause", "account", "reason", "identity"], "x"),
    "definition": {"run": ["true"]},
    "arguments": {},
    "scope": "tree",
}


def card(purpose, without=()):
    offers = tuple(Answer(choice=choice) for choice in FORMS[purpose].choices if choice not in without)
    subject = TypeAdapter(Subject).validate_python({"purpose": purpose, **SUBJECT_FIELDS})
    text = CardText(heading="Heading")
    return Request(id="r-1", subject=subject, ticket=None, responders=(), card=text, offers=offers, expires_at=None)


@pytest.mark.parametrize(
    ("purpose", "words", "answer"),
    [
        ("action", " Allow ", Answer(choice="allow")),
        ("action", "allow it if the tests pass", None),
        ("action", "deny：太晚了", Answer(choice="deny", note="太晚了")),
        ("question", "deny", Answer(choice="answer", note="deny")),
        ("task", "reject the bid, it is too high", Answer(choice="done", note="reject the bid, it is too high")),
        ("task", "delegate to coder: soon", Answer(choice="delegate", position="coder", note="soon")),
        ("failure", "deny", Answer(choice="give up")),
        ("failure", "", None),
        ("action", "allow, but only staging", None),
        ("task", "Reject, I am on leave", Answer(choice="reject", note="I am on leave")),
        ("task", "接受", Answer(choice="accept")),
        ("task", "What does this mean?", None),
        ("task", "No, it was there", Answer(choice="done", note="No, it was there")),
        ("failure", "Give up.", Answer(choice="give up")),
        ("blocked", "no", Answer(choice="give up")),
        ("blocked", "verify: ./a.sh", Answer(choice="retry", note="verify: ./a.sh")),
    ],
)
def test_typed_answers(purpose, words, answer):
    assert typed_answer(card(purpose), words) == answer


PLAIN = {
    ("task", "accept"): "On it | on it! | ok | Will do. | I'm working on it | ok, on it | 收到 | 好的 | 好的，我来处理",
    ("task", "done"): """
        Done | done. | Done ✅ | All done, thanks | It’s done | I've finished it | Finished by hand. | ok, done
        Done, it is in the shared drive | Done. See https://example.com/a?b=not | done: no errors, but it took a while
        They are in the wiki. | 完成 | 已完成 | 搞定了 | 做完了，在共享盘里 | 完成：没有发现问题""",
    ("task", "reject"): """
        I can't do this | Sorry, I cannot do it. | no | Reject, I am on leave | reject: not mine
        做不了 | 抱歉，我做不了""",
    ("review", "done"): "LGTM | Looks good to me, thanks | approved | done | 通过",
    ("review", "reject"): "no | reject: the logo is square | 不行",
    ("failure", "retry"): """
        retry | Try again please | retry: don't touch the tests | Retry, the server is back | use the new API instead
        Please install the redis client | try pinning numpy | verify: pytest -k 'not slow' | protect: none
        Skip the smoke test | 重试 | 再试一次 | 重试：不要改测试 | 改用新的接口""",
    ("failure", "give up"): """
        no, stop | No stop | abort | ABORT!! | don't retry | Do not try again. | just give up | forget it | never mind
        please stop | no | Give up, it is not worth it | ok, cancel it
        放弃吧 | 算了 | 不，停止 | 别再试了 | 不要重试 | 不用了""",
    ("blocked", "give up"): "no, stop | abort | 放弃吧",
    ("budget", "go on"): "yes | ok | Continue | yes, go on | 继续",
    ("budget", "stop"): "no | no, stop | Stop, too dear | 算了",
    ("unknown", "it ran"): "yes | It ran | 已执行",
    ("unknown", "it did not run"): "no | It didn't run | 没有",
    ("admission", "allow"): "yes | allow",
}
UNCLEAR = {
    "task": """
        will do it tomorrow | not done yet | Not done | almost done | nearly finished | half done | done? | Done？
        Done, except the footer | Done, but untested | done with the first part | Done for today | I'm done with this
        Done. Not really | done: not yet | Done: 50% | done: no | Finished lunch, starting now
        done, I'll send it later | Done, just a sec
        Done ❌ | it will be done | can't be done | is it done | I need the font | give me an hour | wrong person | stop
        It is in the queue. | No, it was there | no problem | reject the bid, it is too high | thanks | 👍 | ...
        I can't do this until Friday | Will do, by Friday | accept: if Bob agrees | no, done
        还没完成 | 没做完 | 明天做 | 快完成了 | 完成了吗 | 完成了一半
        做完了，但是没测试 | 完成：还没 | 稍等 | 完成后告诉你""",
    "review": """
        ok | yes | On it | I'll look tomorrow | not good | looks good, but the colour is off | LGTM?
        不通过 | 我看看""",
    "failure": """
        ok | yes | hmm | wait | hold on | why did it fail? | retry? | not now | I'll fix it myself | let me look first
        don't give up | no, retry | no, use the other API | stop, the path is wrong | Stop using the old API
        please don't | this is hopeless | we no longer need this | try again tomorrow | retry, no wait | retry: no
        retry: no, stop | use your head and give up | try asking someone else | Change of plan | fix is already merged
        give up, and use the new API | give up? | never retry this one again | Run failed again
        skip it | skip the whole thing | ignore the request
        等一下 | 不要放弃 | 先别动 | 我自己来 | 明天再试 | 重试吗 | 重试，算了 | 用不着了""",
    "budget": "how much? | go on, but only for a dollar | go on: only one more | don't stop | no, go on | 不要停",
    "unknown": "ok | stop | cancel | I don't know | probably | it ran, I think | 不知道",
    "admission": "who is that? | allow, but only for today | not him",
}


def each(lines):
    return [words.strip() for line in lines.strip().splitlines() for words in line.split(" | ")]


def test_plain_words_settle_a_card_in_one_step():
    meant = {(purpose, words): choice for (purpose, choice), lines in PLAIN.items() for words in each(lines)}
    understood = {(purpose, words): plain_answer(card(purpose), words) for purpose, words in meant}
    assert {said: answer and answer.choice for said, answer in understood.items()} == meant


def test_any_other_words_settle_nothing():
    understood = {(p, words): plain_answer(card(p), words) for p, lines in UNCLEAR.items() for words in each(lines)}
    assert {said: answer for said, answer in understood.items() if answer} == {}


@pytest.mark.parametrize(
    ("purpose", "words", "note"),
    [
        ("task", "Done, it is in the drive", "it is in the drive"),
        ("task", "I've finished it. See the drive", "I've finished it. See the drive"),
        ("task", "I can't do this", "I can't do this"),
        ("review", "LGTM", ""),
        ("failure", "try again", ""),
        ("failure", "retry: use B\nverify: make", "use B\nverify: make"),
        ("failure", "Use B\nverify: make", "Use B\nverify: make"),
    ],
)
def test_a_report_or_instruction_is_kept_as_the_note(purpose, words, note):
    assert plain_answer(card(purpose), words).note == note


def test_a_setting_does_not_outweigh_the_words_around_it():
    assert plain_answer(card("failure"), "no, stop. Next time:\nverify: make") is None


def test_a_choice_counts_only_where_the_card_offers_it():
    assert plain_answer(card("task", without=["accept"]), "On it") is None
    assert typed_answer(card("task", without=["done"]), "done") is None


def test_a_decisions_middle_choice_can_be_typed_where_it_is_offered(monkeypatch):
    monkeypatch.setitem(FORMS, "failure", Form("decision", "decision", ("retry", "go on", "give up"), "retry"))
    offered, not_offered = card("failure"), card("failure", without=["go on"])
    for request, answer in (offered, Answer(choice="go on")), (not_offered, None):
        assert (typed_answer(request, "go on"), plain_answer(request, "go on")) == (answer, answer)
        assert ("/answer r-1 go on" in cards.card(Voice("en"), Policy(), request).blocks[-1].text) == bool(answer)


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("purpose", [p for p, form in FORMS.items() if form.kind == "decision" and p != "admission"])
def test_a_decision_names_each_typed_answer_in_the_words_of_its_button(purpose, language):
    request = card(purpose)
    message = cards.card(Voice(language), Policy(), request)
    how = message.blocks[-1].text
    typed = re.findall(r" /answer r-1 (.+?)(?= or /| 或 /|[.。])", how)
    assert typed == [button.label.lower() for button in message.buttons]
    assert tuple(typed_answer(request, words) for words in typed) == request.offers
    assert not re.search("/allow|/deny", how)


@pytest.mark.parametrize("purpose", ["action", "admission"])
def test_a_card_that_allows_or_denies_names_those_commands(purpose):
    assert "Or type /allow r-1 or /deny r-1." in cards.card(Voice("en"), Policy(), card(purpose)).blocks[-1].text


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_card_that_offers_to_reassign_says_how_to_type_that(language):
    request = card("failure").but(offers=(reassign := Answer(choice="reassign", position="second"),))
    assert " /answer r-1 reassign " in cards.card(Voice(language), Policy(), request).blocks[-1].text
    assert typed_answer(request, "reassign second") == reassign


def test_words_that_may_call_work_off_are_told_from_instructions():
    stops = [*each(PLAIN["failure", "give up"]), "oh for heaven's sake stop this", "we no longer need it", "我自己来"]
    assert [words for words in stops if not may_mean_stop(words)] == []
    assert [words for words in ("Use the new API", "No, the other file", "改用新接口") if may_mean_stop(words)] == []


def test_every_plain_choice_is_worth_looking_for_a_card():
    choices = [words for key, lines in PLAIN.items() if key != ("failure", "retry") for words in each(lines)]
    assert [words for words in choices if not may_be_an_answer(words)] == []
    assert not may_be_an_answer("Add a footer to the page")


@pytest.mark.parametrize(
    ("words", "about_status"),
    [
        ("How much has this cost?", True),
        ("hey, how much have we spent so far", True),
        ("any update?", True),
        ("status?", True),
        ("How's it going", True),
        ("are you still working on it?", True),
        ("花了多少钱了？", True),
        ("进度怎么样", True),
        ("cost", False),
        ("the status", False),
        ("How much does the enterprise plan cost?", False),
        ("Blue. How much has this cost?", False),
        ("what is the status code?", False),
    ],
)
def test_only_a_plain_question_about_the_work_is_answered_without_the_agent(words, about_status):
    assert asks_for_status(words) == about_status
