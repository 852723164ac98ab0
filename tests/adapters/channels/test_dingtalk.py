"""What is particular to DingTalk. The rest is in the contract."""

import asyncio

import pytest
from aiohttp import web

from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.dingtalk import DingTalk
from retinue.adapters.config import Home
from retinue.domain.chat import Address, Press
from retinue.domain.errors import Blocked
from retinue.domain.signals import WorkflowRef
from retinue.operations.messages import send
from retinue.operations.messages.outbox import post
from retinue.operations.runtime import Runtime
from tests.contract.harness import PATIENCE, MemoryInlet, deliver, listening, message, until
from tests.standins.dingtalk import GROUP, MESSAGES, PRESSES, USER, DingTalkStandIn, refuse

IN_GROUP, DIRECT = Address(channel="chat", peer=GROUP), Address(channel="chat", peer=USER, direct=True)
BOTH = pytest.mark.parametrize("address", [IN_GROUP, DIRECT], ids=["group", "direct"])


@pytest.fixture
def ding():
    with DingTalkStandIn() as ding:
        yield ding


def opened(ding, **options):
    return DingTalk("chat", {"clientId": ding.client_id, "baseUrl": ding.url, **options}, ding.secrets().__getitem__)


@pytest.fixture
async def channel(ding):
    yield (channel := opened(ding))
    await channel.close()


async def heard(ding, channel, text="hello", **how):
    async with listening(channel, inlet := MemoryInlet()):
        ding.say(USER, text, **how)
        return (await until(lambda: inlet.triggers, "the message"))[0]


@pytest.mark.parametrize("lifetime", [60, 3600], ids=["known to be stale", "refused as stale"])
async def test_after_the_reply_address_and_token_expire_the_answer_arrives_once_by_the_send_api(
    ding, channel, lifetime
):
    ding.lifetime = lifetime
    asked = await heard(ding, channel)
    await channel.send(asked.address, message(text="On it."), "key:1")
    ding.ahead += 2 * 3600
    ding.calls.clear()
    await channel.send(asked.address, message(text="Done."), "key:2")
    assert [(sent.to, sent.text) for sent in ding.sent] == [(GROUP, "On it."), (GROUP, "Done.")]
    assert ding.calls[-2:] == ["/v1.0/oauth2/accessToken", "/v1.0/robot/groupMessages/send"]
    assert "/robot/sendBySession" not in ding.calls


async def test_a_token_is_used_again_while_it_lasts(ding, channel):
    for number in range(2):
        await channel.send(IN_GROUP, message(text="Done."), f"key:{number}")
    assert ding.calls.count("/v1.0/oauth2/accessToken") == 1


@BOTH
async def test_a_card_that_no_route_can_deliver_is_a_rejection(ding, channel, address):
    ding.groups, ding.departed = set(), {USER}
    with pytest.raises(Rejected):
        await channel.send(address, message("Allow", text="Deploy?"), "key")


@pytest.mark.parametrize(
    ("response", "error"),
    [
        (lambda: web.json_response({"processQueryKey": "key", "flowControlledStaffIdList": [USER]}), TryLater),
        (lambda: refuse("send.too.fast"), TryLater),
        (lambda: refuse("Forbidden.AccessDenied.ApiCountLimitForOrg", status=403), Rejected),
        (lambda: refuse("system.error", status=500), OutcomeUnknown),
        (lambda: web.Response(text="<html>"), OutcomeUnknown),
    ],
    ids=["held back", "too fast", "no quota", "server error", "not JSON"],
)
async def test_a_failed_send_is_judged_by_its_body_as_well_as_its_status(ding, channel, response, error):
    ding.faults.append(response())
    with pytest.raises(error):
        await channel.send(DIRECT, message(text="Done."), "key")


@BOTH
async def test_a_card_needs_no_template_of_ones_own_and_a_reply_names_it(ding, channel, address):
    id = await channel.send(address, message("Allow", "Deny", text="Deploy?"), "key")
    [card] = ding.sent
    assert (card.to, card.text, card.buttons) == (address.peer, "Deploy?", ["Allow", "Deny"])
    reply = await heard(ding, channel, "allow", direct=address.direct, quoting=card)
    assert (reply.address.thread, reply.replies_to, reply.quoted) == (address.thread, id, "")


async def test_without_the_permission_a_card_arrives_as_text_that_can_be_replied_to(ding, channel):
    ding.permissions.remove("Card.Instance.Write")
    id = await channel.send(IN_GROUP, message("Allow", text="Type /allow r-1"), "key")
    [sent] = ding.sent
    assert (sent.text, sent.buttons) == ("Type /allow r-1", [])
    assert (await heard(ding, channel, "allow", quoting=sent)).replies_to == id


async def test_a_card_in_doubt_is_not_followed_by_its_text(ding, channel):
    ding.faults.append("lose")
    with pytest.raises(OutcomeUnknown):
        await channel.send(IN_GROUP, message("Allow", text="Deploy?"), "key")
    assert len(ding.sent) == 1


async def test_a_press_shows_its_notice_and_leaves_the_card_whole(ding, channel):
    await channel.send(IN_GROUP, message("Allow", text="Deploy?"), "key")
    async with listening(channel, inlet := MemoryInlet()):
        await asyncio.to_thread(ding.press, card := ding.sent[0], "Allow", "manager1002")
    assert inlet.presses == [Press(sender="chat:manager1002", token="allow")]
    assert (card.text, card.buttons, card.tips) == ("Deploy?", ["Allow"], "Noted.")


@pytest.mark.parametrize(
    ("permitted", "shown"),
    [(True, ["Deploy?\nAllowed"]), (False, ["Deploy?\nType /allow", "Deploy?\nAllowed"])],
    ids=["a card", "a card that went as text"],
)
async def test_a_settled_card_shows_its_outcome_and_no_buttons(ding, tmp_path, permitted, shown):
    if not permitted:
        ding.permissions.remove("Card.Instance.Write")
    runtime, performer = Runtime(Home(tmp_path)), WorkflowRef.thread(IN_GROUP.thread)
    runtime.home.set_secret("DINGTALK_CLIENT_SECRET", ding.client_secret)
    runtime.home.set_channel("chat", ding.options())
    with runtime.store.write() as tx:
        post(tx, performer, IN_GROUP, message("Allow", title="Deploy?", text="Type /allow"))
        [card] = tx.effects.pending()
        post(tx, performer, IN_GROUP, message(title="Allowed"), replaces=card.key)
    await send.deliver(runtime, performer.workflow)
    await runtime.close()
    assert [(sent.text, sent.buttons) for sent in ding.sent] == [(text, []) for text in shown]


async def test_a_press_from_another_organisation_is_another_persons_even_after_a_restart(ding, channel):
    await channel.send(IN_GROUP, message("Allow", text="Deploy?"), "key")
    async with listening(channel, inlet := MemoryInlet()):
        await asyncio.to_thread(ding.answer_to, ding.say(USER, "hello"))
    async with listening(channel, inlet):
        await asyncio.to_thread(ding.press, ding.sent[0], "Allow", USER, "dingother")
        await asyncio.to_thread(ding.press, ding.sent[0], "Allow", USER)
    assert [press.sender for press in inlet.presses] == [f"chat:dingother/{USER}", f"chat:{USER}"]


async def test_text_keeps_its_lines_and_shows_no_picture(ding, channel):
    picture = r"\![x](https://a.example/x.png)"
    await channel.send(IN_GROUP, message(text="a\n&lt; *b*", markdown=f"c\nd {picture}"), "key")
    assert (ding.sent[0].text, ding.sent[0].live) == ("a\n&lt; *b*\nc\nd !\u200bx", [])


async def test_an_address_that_would_speak_for_its_reader_is_broken_in_code_too(ding, channel):
    url = "dtmd://dingtalkclient/sendMessage?content=/allow"
    await channel.send(IN_GROUP, message(markdown=f"<{url}> `[x]({url})`", code=f"[x]({url})"), "key")
    assert "dtmd://" not in ding.sent[0].markdown


async def test_the_limit_counts_bytes_after_escaping(ding, channel):
    await deliver(channel, IN_GROUP, message(text='"字*' * 2500))
    assert "".join(sent.text for sent in ding.sent) == '"字*' * 2500


async def test_the_same_staff_id_in_another_organisation_is_another_person(ding, channel):
    assert (await heard(ding, channel, senderCorpId="dingother")).sender == f"chat:$:LWCP_v1:${USER}"


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("text", {"text": "It is red"}),
        ("text", {"content": "It is red"}),
        ("richText", {"richText": [{"msgType": "text", "content": "It is red"}]}),
    ],
)
async def test_quoted_words_are_kept_apart_from_the_senders(ding, channel, kind, content):
    trigger = await heard(ding, channel, "why?", quoting={"msgType": kind, "msgId": "msg1", "content": content})
    assert (trigger.text, trigger.quoted, trigger.replies_to) == ("why?", "It is red", "msg1")


async def test_a_voice_message_is_heard_as_its_transcript(ding, channel):
    voice = {"downloadCode": "code", "recognition": "fix the test"}
    trigger = await heard(ding, channel, direct=True, msgtype="audio", content=voice)
    assert (trigger.text, trigger.spoken, trigger.attachments) == ("fix the test", True, ())
    unheard = await heard(ding, channel, direct=True, msgtype="audio", content={"downloadCode": "code"})
    assert [file.voice for file in unheard.attachments] == ["own"]


@pytest.mark.parametrize(
    ("quoted", "name"),
    [
        ({"msgType": "file", "content": {"fileName": "build.log", "downloadCode": "expired"}}, "build.log"),
        ({"msgType": "unknownMsgType"}, "the quoted file"),
    ],
)
async def test_a_file_that_cannot_be_read_is_named(ding, channel, quoted, name):
    [file] = (await heard(ding, channel, quoting=quoted)).attachments
    with pytest.raises(Rejected, match=name):
        await channel.fetch(file)


async def test_a_socket_that_stays_open_without_answering_pings_is_given_up(ding):
    ding.deaf = True
    channel = opened(ding, pingSeconds=0.05)
    with pytest.raises(TryLater, match="pings"):
        await asyncio.wait_for(channel.listen(MemoryInlet()), PATIENCE)
    await channel.close()


async def test_the_gateways_ping_is_echoed_and_its_request_to_reconnect_ends_the_listening(ding, channel):
    async with listening(channel, MemoryInlet()) as task:
        ping = ding.push("ping", {"opaque": "123"}, "SYSTEM")
        assert await asyncio.to_thread(ding.answer_to, ping) == {"opaque": "123"}
        ding.push("disconnect", {"reason": "connection is expired"}, "SYSTEM")
        await task


async def test_messages_that_arrived_before_the_connection_was_lost_are_all_handed_in(ding, channel):
    lost = asyncio.Event()

    class Slow(MemoryInlet):
        async def receive(self, trigger):
            await lost.wait()
            await super().receive(trigger)

    async with listening(channel, inlet := Slow()) as task:
        for text in "abc":
            ding.say(USER, text)
        await asyncio.to_thread(ding.disconnect)
        lost.set()
        with pytest.raises(TryLater):
            await task
    assert inlet.texts == ["a", "b", "c"]


async def test_malformed_messages_and_presses_are_counted(ding, channel):
    async with listening(channel, inlet := MemoryInlet()):
        ding.push(MESSAGES, [])
        ding.push(PRESSES, {"userId": USER, "content": "{"})
        ding.push(PRESSES, {"content": '{"cardPrivateData": {"params": {"id": "allow"}}}'})
        ding.say(USER, "fine")
        await inlet.hears("fine")
    assert (len(inlet.skipped), inlet.presses) == (3, [])


@pytest.mark.parametrize("permission", ["qyapi_robot_sendmsg", "Card.Instance.Write"])
async def test_the_doctor_names_a_missing_permission_without_sending_or_connecting(ding, channel, permission):
    ding.permissions.remove(permission)
    [sentence] = await channel.missing()
    assert (permission in sentence, ding.sent, ding.connections) == (True, [], 0)


async def test_the_doctor_notices_an_app_with_no_robot(ding, channel):
    ding.has_robot = False
    assert ["no robot" in sentence for sentence in await channel.missing()] == [True]


async def test_the_client_id_is_required(ding):
    with pytest.raises(Blocked, match="clientId"):
        opened(ding, clientId=None)


async def test_no_http_callback_is_taken(channel):
    with pytest.raises(Rejected, match="Stream mode"):
        await channel.webhook({}, b"{}", MemoryInlet())
