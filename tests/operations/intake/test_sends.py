"""The parts of one send are read together, and a voice note's words never make a choice."""

from datetime import UTC, datetime, timedelta

import pytest

from retinue.domain import sends as rules
from retinue.domain.assessment import Transcribe
from retinue.domain.chat import Address, Attachment, Part, Trigger
from retinue.operations.intake import evaluate, receive, sends, voice
from retinue.operations.tools import catalog
from tests.operations.intake.test_card_replies import deliver, failure, task

NOW = datetime.now(UTC)
ALBUM = Part(album="a")
NOTE = Attachment(name="105-voice.ogg", media_type="audio/ogg", handle="v", voice="own")


def arrive(desk, text="", file=None, user=1, chat=None, after=0, **more):
    id = f"m{next(desk.numbers)}"
    address = Address(channel="telegram", peer=str(chat or user), reply_to=id, direct=not chat)
    more = {"attachments": [Attachment(name=file, media_type="image/png", handle=file)] if file else ()} | more
    at = NOW + timedelta(seconds=after)
    trigger = Trigger(id=id, address=address, sender=f"telegram:{user}", text=text, at=at, **more)
    desk.do(receive.receive, trigger)
    return trigger


def read(desk, thread):
    """Evaluate all that is pending, and return each Ticket's task, follow-ups and files."""
    while desk.do(lambda tx: tx.triggers.next_pending(thread)):
        desk.evaluate(thread)

    def contents(tx, ticket):
        said = [entry.text for entry in tx.inputs.unread(ticket.id, "message").values()]
        return ticket.brief.task, said, [file.name for file in tx.inputs.attachments(ticket.id)]

    return desk.do(lambda tx: [contents(tx, ticket) for ticket in tx.tickets.recent(10, thread=thread)])


@pytest.mark.parametrize("caption", [0, 2])
def test_an_album_whose_parts_come_late_still_reaches_one_ticket_whole(desk, caption):
    for number, name in enumerate("abc"):
        mine = number == caption
        arrive(desk, "Compare" if mine else "", name, chat=-7, addressed=mine, part=ALBUM, after=60 * number)
        found = read(desk, "telegram:-7")
    [(asked, _, files)] = found
    assert (asked, files) == ("Compare", ["a", "b", "c"])


def test_a_waiting_part_holds_up_nobody_else_and_takes_nobody_elses_file(desk, monkeypatch):
    monkeypatch.setattr(rules, "WAIT", timedelta(hours=1))
    arrive(desk, "Compare", "a", chat=-7, part=ALBUM)
    assert desk.do(sends.next_whole, "telegram:-7") is None
    other = arrive(desk, "Mine", "b", user=2, chat=-7)
    assert desk.do(sends.next_whole, "telegram:-7") == other
    arrive(desk, "", "c", chat=-7, addressed=False, part=ALBUM)
    assert sorted(read(desk, "telegram:-7")) == [("Compare", [], ["a", "c"]), ("Mine", [], ["b"])]


def test_a_paste_is_joined_up_to_its_last_part_but_no_command_or_later_message_is(desk):
    arrive(desk, "Why: Trace", part=Part(cut=True))
    arrive(desk, "back", part=Part())
    arrive(desk, "/usr/lib/end.py")
    arrive(desk, "Thanks")
    arrive(desk, "", "a", part=Part(), after=60)
    arrive(desk, "/status", after=60)
    arrive(desk, "", "b", part=Part(), after=120)
    arrive(desk, "Later", after=180)
    assert read(desk, "telegram:1") == [("Why: Traceback\n/usr/lib/end.py", ["Thanks", "a", "b", "Later"], ["a", "b"])]


def speak(desk, words, **where):
    """Returns whether the voice note was wanted. With no `words`, it cannot be transcribed."""
    trigger = arrive(desk, attachments=[NOTE], **where)
    if wanted := isinstance(desk.do(evaluate.evaluate, trigger), Transcribe):
        desk.do(voice.heard, trigger, [words]) if words else desk.do(voice.unheard, trigger, "no words")
        read(desk, trigger.address.thread)
    return wanted


@pytest.mark.parametrize("card", ["task", "failure", "approval"])
def test_a_transcript_makes_no_choice_and_runs_no_command(desk, card):
    if card == "approval":
        desk.turn(desk.hear("Deploy"), (catalog.RunAction, {"name": "deploy", "arguments": {"target": "prod"}}))
        deliver(desk, desk.inbox[0])
    else:
        {"task": task, "failure": failure}[card](desk)
    [request] = desk.inbox
    user = 2 if card == "task" else 1
    for words in None, "Yes.", "allow", "/allow", "Done.", "Try again":
        assert speak(desk, words, user=user, replies_to="card")
        assert speak(desk, words, user=user)
    assert request.id in [each.id for each in desk.inbox]
    assert "Please type" in desk.said(user)
    assert NOTE.name not in desk.said(1) + desk.said(2)


def test_only_a_voice_that_would_be_read_is_transcribed(desk):
    assert not speak(desk, "Delete it all", user=9)
    assert not speak(desk, "Lunch?", chat=-7, addressed=False)
    assert desk.do(lambda tx: tx.tickets.open_ids()) == []
    assert not desk.said(-7)
