"""What is particular to WeCom. The rest is in the contract."""

import asyncio

import pytest

from retinue.adapters.channels.base import OutcomeUnknown, OutOfReach, Rejected, TryLater
from retinue.adapters.channels.wecom import WeCom, connection
from retinue.adapters.config import Home
from retinue.domain.chat import Address
from retinue.domain.errors import Blocked
from retinue.domain.signals import WorkflowRef
from retinue.operations.messages.outbox import post
from retinue.operations.messages.send import deliver, deliver_on_socket
from retinue.operations.runtime import Runtime
from tests.contract.harness import PATIENCE, MemoryInlet, listening, message, until
from tests.standins.wecom import GROUP, USER, WeComStandIn

THERE = Address(channel="wecom", peer=GROUP)


@pytest.fixture
def wecom():
    with WeComStandIn(name="Our Bot") as wecom:
        wecom.chats.add((GROUP, False))
        yield wecom


def opened(wecom, **more):
    options = {key: value for key, value in wecom.options().items() if key != "provider"}
    return WeCom("wecom", options | more, wecom.secrets().__getitem__)


@pytest.fixture
def channel(wecom):
    return opened(wecom)


@pytest.fixture
def inlet():
    return MemoryInlet()


def test_a_missing_bot_id_is_named(wecom):
    with pytest.raises(Blocked, match="botId"):
        opened(wecom, botId=None)


async def test_while_it_listens_every_call_uses_that_one_socket(wecom, channel, inlet):
    async with listening(channel, inlet):
        await asyncio.gather(channel.identify(), *(channel.send(THERE, message(text=key), key) for key in "ab"))
    assert ([sent.text for sent in wecom.sent], wecom.connections) == (["a", "b"], 1)


async def test_being_thrown_off_by_another_program_says_so(wecom, channel, inlet):
    async with listening(channel, inlet) as task:
        await opened(wecom).identify()
        with pytest.raises(TryLater, match="Another program"):
            await asyncio.wait_for(task, PATIENCE)


async def test_a_socket_that_stays_open_but_answers_no_ping_ends_listening(wecom, inlet, monkeypatch):
    async with listening(opened(wecom, pingSeconds=0.02), inlet) as task:
        await until(lambda: inlet.pulses > 2, "pings to be answered")
        wecom.deaf = True
        monkeypatch.setattr(connection, "RECEIPT_SECONDS", 0.05)
        with pytest.raises(TryLater, match="does not answer"):
            await asyncio.wait_for(task, PATIENCE)


async def test_a_send_without_a_receipt_is_unknown(wecom, channel, inlet, monkeypatch):
    async with listening(channel, inlet):
        wecom.deaf = True
        monkeypatch.setattr(connection, "RECEIPT_SECONDS", 0.05)
        with pytest.raises(OutcomeUnknown):
            await channel.send(THERE, message(text="Done."), "key")


async def test_a_message_that_could_not_be_stored_is_held_for_the_next_connection(wecom, channel, inlet):
    class Full(MemoryInlet):
        async def receive(self, trigger):
            raise OSError("the disk is full")

    async with listening(channel, Full()) as task:
        wecom.say(USER, "hello")
        with pytest.raises(OSError, match="full"):
            await asyncio.wait_for(task, PATIENCE)
    async with listening(channel, inlet):
        await inlet.hears("hello")


async def test_frames_that_cannot_be_read_are_counted_and_other_events_are_not(wecom, channel, inlet):
    async with listening(channel, inlet):
        for frame in "not JSON", "[]", {"body": {"event": {"eventtype": "template_card_event"}}}:
            wecom.push(frame)
        wecom.push({"cmd": "aibot_event_callback", "body": {"event": {"eventtype": "enter_chat"}}})
        wecom.say(USER, "fine")
        await inlet.hears("fine")
    assert (inlet.texts, len(inlet.skipped)) == (["fine"], 3)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (WeComStandIn.text("@Our Bot\u2005/status"), "/status"),
        (WeComStandIn.text("@LiSi look, @Our Bot will fix it"), "@LiSi look, will fix it"),
        (WeComStandIn.text("@Renamed /status"), "/status"),
        ({"msgtype": "voice", "voice": {"content": "修好测试"}}, "修好测试"),
    ],
)
async def test_the_words_are_heard_without_the_bots_name(wecom, channel, inlet, content, text):
    async with listening(channel, inlet):
        wecom.post(USER, content)
        [heard] = await until(lambda: inlet.triggers, "the message")
    assert (heard.text, heard.addressed) == (text, True)


async def test_a_quote_of_the_bots_message_is_a_reply_to_it_with_or_without_its_markup(wecom, channel, inlet):
    id = await channel.send(THERE, message(title="Task r-1", text="Sign the_form."), "key")
    quotes = [wecom.sent[0].text, "Task r-1 Sign the_form.", "Task r-2 Sign the_form."]
    async with listening(channel, inlet):
        for number, quote in enumerate(quotes):
            wecom.say(USER, str(number), quote=wecom.text(quote))
        await inlet.hears("2")
    assert [trigger.replies_to == id for trigger in inlet.triggers] == [True, True, False]


async def test_a_file_is_decrypted_and_kept_at_once_through_a_passing_fault(wecom, channel, inlet):
    wecom.download_faults.append(503)
    async with listening(channel, inlet):
        wecom.post(USER, wecom.file(b"x" * 32, "日志 1.txt"), direct=True)
        [file] = (await inlet.hears("")).attachments
    assert (file.name, file.media_type, inlet.files[file.handle]) == ("日志 1.txt", "text/plain", b"x" * 32)


@pytest.mark.parametrize(("field", "reason"), [("url", "no longer gives"), ("aeskey", "does not decrypt")])
async def test_a_file_that_cannot_be_had_leaves_its_message_and_says_why(wecom, channel, inlet, field, reason):
    quote = wecom.file(b"log", "build.log")
    quote["file"][field] = quote["file"][field][:-4]
    async with listening(channel, inlet):
        wecom.say(USER, "why?", quote=quote)
        [file] = (await inlet.hears("why?")).attachments
    with pytest.raises(Rejected, match=reason):
        await channel.fetch(file)


async def test_a_card_shows_all_its_text_and_takes_six_buttons_at_a_time(wecom, channel, inlet):
    labels = [f"Choice{number}" for number in range(8)]
    await channel.send(THERE, message(*labels, title="Approve <@all>", code="x" * 5000, text="Type /allow r-1"), "key")
    [sent] = wecom.sent
    assert ("x" * 5000 in sent.text, sent.buttons, sent.notified) == (True, labels, [])
    assert [card["sub_title_text"] for card in sent.cards] == ["Type /allow r-1"] * 2
    async with listening(channel, inlet):
        await asyncio.to_thread(wecom.press, sent, "Choice7", "LiSi")
    assert [update["userids"] for update in wecom.updates.values()] == [["LiSi"]]


@pytest.mark.parametrize(("fault", "error"), [(846607, TryLater), ("lose", OutcomeUnknown)])
async def test_a_card_that_fails_at_its_buttons_repeats_nothing(wecom, channel, fault, error):
    wecom.send_faults += [None, fault]
    with pytest.raises(error):
        await channel.send(THERE, message("Allow", text="Deploy?"), "key")
    await channel.send(THERE, message("Allow", text="Deploy?"), "key", in_doubt=error is OutcomeUnknown)
    assert [(sent.text, sent.buttons) for sent in wecom.sent] == [("Deploy?", ["Allow"])]


async def test_a_person_is_out_of_reach_until_they_write_to_the_bot(wecom, channel, inlet):
    chat = Address(channel="wecom", peer="LiSi", direct=True)
    with pytest.raises(OutOfReach, match="written to it first"):
        await channel.send(chat, message(text="Hello"), "key")
    async with listening(channel, inlet):
        wecom.say("LiSi", "hi", direct=True)
        await inlet.hears("hi")
    assert inlet.reached == [chat.thread]


async def test_only_the_listener_sends_even_after_retinue_yml_has_changed(wecom, channel, inlet, tmp_path):
    runtime, performer = Runtime(Home(tmp_path / "home")), WorkflowRef.thread(THERE.thread)
    runtime.home.set_secret("WECOM_BOT_SECRET", wecom.secret)
    runtime.home.set_channel("wecom", wecom.options() | {"botName": "Renamed"})
    with runtime.store.write() as tx:
        post(tx, performer, THERE, message(text="Done."))
    async with listening(channel, inlet):
        assert (await deliver(runtime, performer.workflow) > 0, wecom.sent) == (True, [])
        await deliver_on_socket(runtime, "wecom", channel)
        assert await deliver(runtime, performer.workflow) is None
    await runtime.close()
    assert ([sent.text for sent in wecom.sent], wecom.connections) == (["Done."], 1)


async def test_no_markdown_becomes_a_picture(wecom, channel):
    await channel.send(THERE, message(markdown=r"![a](https://a.example/1) \![b](https://a.example/2)"), "key")
    assert ("![" in wecom.sent[0].text, wecom.sent[0].text.count("](https://a.example/")) == (False, 2)
