"""What is particular to WhatsApp. Its 24-hour limit is tested in tests/operations/messages."""

import contextlib

import pytest

from retinue.adapters.channels.base import Challenged, OutOfReach, Rejected, TryLater
from retinue.adapters.channels.whatsapp import WhatsApp
from retinue.domain.chat import Address, Attachment, Button, Press
from tests.contract.harness import MemoryInlet, deliver, message
from tests.standins.whatsapp import GROUP, NUMBER, TEMPLATE, USER, WhatsAppStandIn

CHAT = Address(channel="wa", peer=USER, direct=True)


@pytest.fixture
def wa():
    with WhatsAppStandIn() as wa:
        wa.message(USER, "This opens the 24 hours.")
        yield wa


@pytest.fixture
async def start(wa):
    async with contextlib.AsyncExitStack() as stack:

        def start(**options):
            options = {key: value for key, value in wa.options().items() if key != "provider"} | options
            stack.push_async_callback((channel := WhatsApp("wa", options, wa.secrets().__getitem__)).close)
            return channel

        yield start


@pytest.fixture
def channel(start):
    return start()


async def heard(wa, channel):
    entries, wa.pending = wa.pending, []
    await channel.webhook(*wa.signed(entries), inlet := MemoryInlet())
    return inlet


async def test_pictures_may_be_one_send_and_only_the_senders_recording_is_their_voice(wa, channel):
    note = wa.upload(b"", "audio/ogg; codecs=opus", voice=True)
    picture, song = wa.upload(b"", "image/jpeg", caption="Compare"), wa.upload(b"", "audio/mpeg", voice=False)
    for content in (
        {"image": picture},
        {"audio": note},
        {"audio": note, "context": {"forwarded": True}},
        {"audio": song},
    ):
        wa.say(USER, None, direct=True, **content)
    found = [(bool(each.part), each.attachments[0].voice) for each in (await heard(wa, channel)).handed]
    assert found == [(True, None), (False, "own"), (True, "quoted"), (False, None)]


async def test_the_challenge_is_answered_only_with_the_verify_token(wa, channel):
    query = {"hub.mode": "subscribe", "hub.verify_token": wa.verify_token, "hub.challenge": "42"}
    assert isinstance(channel, Challenged)
    assert channel.challenge(query) == "42"
    for wrong in ({}, query | {"hub.verify_token": "é"}, query | {"hub.mode": "unsubscribe"}):
        with pytest.raises(Rejected):
            channel.challenge(wrong)


async def test_every_message_of_every_entry_is_stored_whatever_lies_between(wa, channel):
    a, b, c, d, foreign = (wa.message(f"1555010100{number}", text) for number, text in enumerate("abcde"))
    changes = [
        wa.change(messages=[a, {"id": "wamid.0", "timestamp": "1"}, b]),
        wa.change(phone_id="2", messages=[foreign]),
        {"field": "account_update", "value": {}},
        {"field": "messages", "value": []},
        wa.change(messages=[c], statuses=[7]),
    ]
    wa.pending = [{"changes": changes}, None, {"changes": [wa.change(messages=[d])]}]
    inlet = await heard(wa, channel)
    assert [(each.text, each.sender_name) for each in inlet.triggers] == [
        (text, f"User 100{number}") for number, text in enumerate("abcd")
    ]
    assert len(inlet.skipped) == 4


async def test_in_a_group_only_a_mention_a_reply_or_a_command_is_addressed(wa, channel):
    wa.say(USER, "mention")
    texts = ("chatter", "@all lunch", f"@{NUMBER}1 not you", "/status")
    wa.push(messages=[wa.message(USER, text, direct=False) for text in texts])
    wa.push(messages=[wa.message(USER, "reply", direct=False, context={"from": NUMBER, "id": "wamid.0"})])
    triggers = (await heard(wa, channel)).triggers
    assert [each.text for each in triggers if each.addressed] == ["mention", "/status", "reply"]
    assert {(each.address.peer, each.address.direct) for each in triggers} == {(GROUP, False)}

    await channel.send(triggers[0].address, message("Allow", text="Type /allow"), "key")
    assert [(sent.to, sent.text, sent.buttons) for sent in wa.sent] == [(GROUP, "Type /allow", [])]


async def test_forwarded_and_quoted_words_are_not_the_senders_own(wa, channel):
    id = wa.say(USER, "/allow", direct=True, context={"forwarded": True})
    wa.say(USER, "what is this?", direct=True, context={"from": USER, "id": id})
    triggers = (await heard(wa, channel)).triggers
    assert [(each.text, each.quoted) for each in triggers] == [("", "/allow"), ("what is this?", "/allow")]


async def test_someone_who_hides_their_number_is_heard_and_answered(wa, channel):
    wa.say("US.1349120865", "hello", direct=True)
    [trigger] = (await heard(wa, channel)).triggers
    await channel.send(trigger.address, message(text="Done."), "key")
    assert (trigger.sender, [sent.to for sent in wa.sent]) == ("wa:US.1349120865", ["US.1349120865"])


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (["a", "b", "c"], "button"),
        (["a", "b", "c", "d"], "list"),
        (["a", "😀" * 15], "list"),
        (["Use the second of the two staging servers"], "list"),
        (list("abcdefghijkl"), "list"),
    ],
)
async def test_a_card_has_three_short_buttons_or_else_a_list(wa, channel, labels, kind):
    buttons = tuple(Button(label=label, token=f"r:{index}") for index, label in enumerate(labels))
    await deliver(channel, CHAT, message(text="word " * 500).but(buttons=buttons))
    card = wa.sent[-1]
    assert (card.request["interactive"]["type"], card.buttons) == (kind, labels[:10])
    assert sum(sent.text.count("word") for sent in wa.sent) == 500

    wa.press(card, card.buttons[-1], USER)
    inlet = await heard(wa, channel)
    assert (inlet.presses, inlet.triggers) == (
        [Press(sender=f"wa:{USER}", sender_name=f"User {USER[-4:]}", token=buttons[:10][-1].token)],
        [],
    )
    assert CHAT.thread in inlet.reached


async def test_markdown_becomes_whatsapps_markup_and_plain_text_does_not(wa, channel):
    await channel.send(CHAT, message(markdown="**a** *b* ~~c~~ `d` [e](https://a.example/_e_)"), "key:1")
    await channel.send(CHAT, message(text="*a* snake_case 2 * 3 https://a.example/_e_"), "key:2")
    assert [sent.markup for sent in wa.sent] == [
        "*a* _b_ ~c~ `d` e (https://a.example/_e_)",
        "\u2060*\u2060a* snake_case 2 * 3 https://a.example/_e_",
    ]


@pytest.mark.parametrize(
    ("options", "told"), [({}, "set the channel's template"), ({"template": "unheard_of"}, "invitation failed")]
)
async def test_without_a_usable_template_a_message_is_still_held_and_the_reason_says_so(wa, start, options, told):
    wa.last_wrote.clear()
    id = await (channel := start(**options)).send(CHAT, message(text="Done."), "key:0")
    [(key, failed, failure)] = (await heard(wa, channel)).confirmed
    assert (key, failed, type(failure), wa.sent) == ("key:0", id, OutOfReach, [])
    assert told in str(failure)


@pytest.mark.parametrize(("code", "kind"), [(131026, Rejected), (131056, TryLater)])
async def test_any_failed_status_is_handed_in(wa, channel, code, kind):
    await channel.send(CHAT, message(text="Done."), "key:0")
    wa.pending[0]["changes"][0]["value"]["statuses"][0] |= {"status": "failed", "errors": [{"code": code}]}
    assert [type(failure) for _, _, failure in (await heard(wa, channel)).confirmed] == [kind]


async def test_an_old_message_that_comes_late_does_not_put_a_chat_out_of_reach(wa, channel):
    wa.push(messages=[wa.message(USER, "new") | {"timestamp": "300"}, wa.message(USER, "old") | {"timestamp": "100"}])
    failed = {"id": "wamid.0", "status": "failed", "timestamp": "200", "errors": [{"code": 131047}]}
    wa.push(statuses=[failed | {"recipient_id": USER, "biz_opaque_callback_data": "retinue:key"}])
    assert [type(failure) for _, _, failure in (await heard(wa, channel)).confirmed] == [TryLater]


async def test_doctor_names_a_missing_callback_subscription_and_approval(wa, start):
    channel = start(template=TEMPLATE)
    wa.subscribed, wa.templates[TEMPLATE] = False, "PENDING"
    callback, subscription, template = await channel.missing()
    assert ("/webhooks/wa" in callback, "subscribed_apps" in subscription, TEMPLATE in template) == (True,) * 3
    with pytest.raises(TryLater, match="no callback"):
        await channel.listen(MemoryInlet())

    wa.subscribed, wa.templates[TEMPLATE], wa.callback = True, "APPROVED", f"{wa.url}/nowhere"
    assert await channel.missing() == []


async def test_a_file_that_has_expired_is_named(channel):
    with pytest.raises(Rejected, match=r"build\.log"):
        await channel.fetch(Attachment(name="build.log", media_type="text/plain", handle="404"))
