"""What is particular to Slack. The rest is in tests/contract."""

import asyncio
import re
from pathlib import Path

import pytest
import yaml
from aiohttp import web

from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.slack import Slack
from retinue.adapters.channels.slack.channel import MANIFEST
from retinue.domain.chat import Address, Attachment
from retinue.domain.errors import Blocked
from retinue.operations.intake import chat_commands
from tests.contract.harness import PATIENCE, MemoryInlet, deliver, listening, message, until
from tests.standins.slack import BOT, GROUP, USER, SlackStandIn

IN_GROUP = Address(channel="slack", peer=GROUP)
DIRECT = Address(channel="slack", peer=USER, direct=True)
DAY = 24 * 3600


@pytest.fixture
def slack():
    with SlackStandIn() as slack:
        yield slack


def start(slack, secrets=None, **options):
    return Slack("slack", {"baseUrl": slack.url, **options}, (slack.secrets() | (secrets or {})).__getitem__)


@pytest.fixture
def channel(slack):
    return start(slack)


@pytest.fixture
def inlet():
    return MemoryInlet()


async def heard(slack, channel, text, **how):
    async with listening(channel, inlet := MemoryInlet()):
        ts = slack.say(USER, text, **how)
        return await until(lambda: next((each for each in inlet.handed if each.id.endswith(ts)), None), text)


@pytest.mark.parametrize(("text", "direct"), [("/allow r-1", False), (" /allow r-1", True)])
async def test_a_command_is_typed_after_a_mention_or_a_space(slack, channel, text, direct):
    assert chat_commands.parse(await heard(slack, channel, text, direct=direct)) == chat_commands.Command(
        "allow", "r-1"
    )


async def test_a_card_shows_its_typed_answer_after_the_bots_name(slack, channel):
    await channel.send(DIRECT, message("Allow", text="Or type /allow r-1 or /deny r-1."), "key")
    assert slack.sent[0].text == f"Or type @{BOT} /allow r-1 or @{BOT} /deny r-1."


async def test_slacks_markup_is_read_as_it_was_typed(slack, channel):
    text = "ask <@U2> in <#C2|ops> if a &lt; b &amp;amp; <http://calc.py|calc.py> fits <https://a.example/x|the spec>"
    trigger = await heard(slack, channel, text)
    assert trigger.text == "ask @U2 in #ops if a < b &amp; calc.py fits the spec (https://a.example/x)"
    assert trigger.sender_name == f"Name of {USER}"


async def test_markdown_is_written_as_mrkdwn(slack, channel):
    source = "# Plan\n\n- **a** *b* ~~c~~ `x<y`\n\n[![logo](https://a.example/l)](https://a.example/?a&b)"
    await channel.send(IN_GROUP, message(markdown=source), "key")
    [block] = slack.sent[0].raw["blocks"]
    assert block["text"]["text"] == "*Plan*\n\n• *a* _b_ ~c~ `x&lt;y`\n\n<https://a.example/?a&amp;b|logo>"


async def test_a_long_card_with_many_long_buttons_is_taken_and_can_be_settled(slack, channel):
    card = message(*(f"{number:02}" for number in range(30)), "x" * 80, code="😀 <&>\n" * 3000)
    await deliver(channel, DIRECT, card)
    assert "".join(code for sent in slack.sent for code in sent.code) == card.blocks[0].text
    assert len(slack.sent[-1].buttons) == 31
    await channel.edit(DIRECT, slack.sent[-1].id, message(code=slack.sent[-1].code[0], text="Allowed."))
    assert slack.sent[-1].buttons == []


async def test_a_channels_request_is_answered_in_its_thread_where_others_may_be_spoken_to(slack, channel):
    asked = await heard(slack, channel, "work")
    await channel.send(asked.address, message(text="Done."), "key")
    more = await heard(slack, channel, "more", mention=False, thread=slack.sent[0].thread)
    aside = await heard(slack, channel, "<@U2> look", mention=False, thread=slack.sent[0].thread)
    assert {each.address.thread for each in (more, aside)} == {asked.address.thread}
    assert [(each.addressed, each.aside, each.quoted) for each in (more, aside)] == [
        (False, False, ""),
        (False, True, ""),
    ]


async def test_a_direct_chat_is_answered_in_a_thread_only_from_one(slack, channel):
    asked = await heard(slack, channel, "work", direct=True)
    await channel.send(asked.address, message(text="On it."), "key")
    assert (slack.sent[0].to, slack.sent[0].thread) == (USER, None)


@pytest.mark.parametrize("address", [DIRECT, IN_GROUP], ids=["direct", "channel"])
async def test_a_thread_under_the_bots_message_replies_to_that_message(slack, channel, address):
    card = await channel.send(address, message(text="A task"), "key:1")
    reply = await heard(slack, channel, "done", direct=address.direct, mention=False, thread=card)
    assert (reply.addressed, reply.replies_to, reply.address.thread) == (True, card, address.thread)
    await channel.send(reply.address, message(text="Thanks."), "key:2")
    assert slack.sent[1].thread == card


async def test_a_forwarded_message_is_a_quotation_and_a_preview_is_not(slack, channel):
    attached = [{"is_msg_unfurl": True, "text": f"<@{BOT}> /allow"}, {"text": "A web page"}]
    trigger = await heard(slack, channel, "see", mention=False, attachments=attached)
    assert (trigger.addressed, trigger.text, trigger.quoted) == (False, "see", f"@{BOT} /allow")


async def test_a_voice_clip_is_slacks_transcript_only_if_that_is_whole(slack, channel):
    async def clip(**transcription):
        file = slack.upload("audio_message.m4a", b"", "audio/mp4", subtype="slack_audio", transcription=transcription)
        trigger = await heard(slack, channel, "", direct=True, files=[file])
        return trigger.text, trigger.spoken, len(trigger.recordings)

    assert await clip(status="complete", preview={"content": "Fix it.", "has_more": False}) == ("Fix it.", True, 0)
    assert await clip(status="complete", preview={"content": "Deploy", "has_more": True}) == ("", False, 1)
    assert await clip(status="processing") == ("", False, 1)


async def test_another_bot_is_no_person(slack, channel):
    assert not (await heard(slack, channel, "work", bot_id="B2")).human


async def test_unreadable_frames_are_counted_and_other_events_only_acknowledged(slack, channel, inlet):
    event = {"type": "message", "channel": GROUP, "channel_type": "channel", "user": USER, "text": "x", "ts": "1.1"}
    async with listening(channel, inlet):
        slack.frame("{")
        for change in ({"ts": "soon"}, {"files": 7}, {"type": "app_mention"}, {"subtype": "channel_join"}):
            slack.event(event | change)
        await until(lambda: not slack.unacknowledged, "the acknowledgements")
    assert (len(inlet.skipped), inlet.handed) == (3, [])


async def test_missed_threads_and_direct_chats_are_recovered_but_nothing_from_before_the_first_start(slack, inlet):
    slack.skew = -3 * DAY
    slack.say(USER, "ancient", lost=True)
    slack.skew = -2 * DAY
    async with listening(start(slack), inlet):
        followed = slack.say(USER, "old request")
        await inlet.hears("old request")
    slack.skew = -3600
    async with listening(start(slack), inlet):
        await until(lambda: slack.frame('{"type": "hello"}') or "heard" in inlet.stored, "the cursor to move")
    slack.skew = 0
    slack.say(USER, "follow-up", thread=followed, lost=True)
    first, *_ = [slack.say(USER, f"new {number}", lost=True) for number in range(4)]
    slack.say(USER, "reply", thread=first, lost=True)
    slack.say(USER, "private", direct=True, lost=True)
    async with listening(start(slack), inlet):
        assert (await inlet.hears("private")).address.thread == DIRECT.thread
    assert inlet.texts == ["old request", "new 0", "new 1", "new 2", "new 3", "reply", "follow-up", "private"]


async def test_history_that_cannot_be_read_yet_holds_the_cursor_but_not_new_messages(slack, inlet):
    async with listening(start(slack), inlet):
        slack.skew = 3600
    slack.say(USER, "missed", direct=True, lost=True)
    slack.faults["users.conversations"] = "internal_error"
    async with listening(start(slack), inlet):
        for text in ("new", "newer"):
            slack.say(USER, text)
            await inlet.hears(text)
        await until(lambda: "users.conversations" not in slack.faults, "the listing")
    assert "heard" not in inlet.stored
    async with listening(start(slack), inlet):
        await inlet.hears("missed")


async def test_a_socket_that_answers_no_ping_ends_listening(slack, inlet):
    slack.deaf = True
    with pytest.raises(TryLater, match="pings"):
        await asyncio.wait_for(start(slack, pingSeconds=0.1).listen(inlet), PATIENCE)


async def test_a_routine_refresh_is_no_failure_but_switching_socket_mode_off_is(slack, channel, inlet):
    async with listening(channel, inlet) as task:
        pulses = inlet.pulses
        slack.frame('{"type": "disconnect", "reason": "refresh_requested"}')
        await until(lambda: len(slack.tickets) == 2 and inlet.pulses > pulses, "a second socket")
        slack.frame('{"type": "disconnect", "reason": "link_disabled"}')
        with pytest.raises(Rejected, match="Socket Mode is off"):
            await asyncio.wait_for(task, PATIENCE)


async def test_a_send_in_doubt_is_found_pages_back_in_a_direct_chat(slack, channel):
    first, *_ = [await channel.send(DIRECT, message(text="Done."), f"key:{number}") for number in range(5)]
    assert (await channel.send(DIRECT, message(text="Done."), "key:0", in_doubt=True), len(slack.sent)) == (first, 5)


async def test_a_send_in_doubt_waits_while_history_cannot_be_read(slack, channel):
    slack.faults["conversations.history"] = "limit"
    with pytest.raises(TryLater) as caught:
        await channel.send(DIRECT, message(text="Done."), "key", in_doubt=True)
    assert (caught.value.seconds, slack.sent) == (1, [])


@pytest.mark.parametrize("kind", ["text/plain", "text/html", "application/json"])
async def test_an_answer_that_is_not_slacks_leaves_a_send_in_doubt(slack, channel, kind):
    slack.faults["chat.postMessage"] = web.Response(text="welcome", content_type=kind)
    with pytest.raises(OutcomeUnknown):
        await channel.send(IN_GROUP, message(text="Done."), "key")


async def test_the_token_does_not_follow_a_file_to_another_service(slack, channel):
    with SlackStandIn() as elsewhere:
        file = slack.upload("plan.doc", b"", "text/plain", url_private=f"{elsewhere.url}/files-pri/F1")
        with pytest.raises(Rejected, match="Upload the file"):
            await channel.fetch(Attachment(name="plan.doc", media_type="text/plain", handle=file["id"]))
        assert elsewhere.calls == []


async def test_a_missing_scope_and_the_wrong_token_are_named(slack, channel):
    slack.scopes.remove("files:read")
    [lacking] = await channel.missing()
    assert "files:read" in lacking
    with pytest.raises(Rejected, match="SLACK_APP_TOKEN"):
        await start(slack, {"SLACK_APP_TOKEN": "xapp-other"}).identify()
    with pytest.raises(Blocked, match=r"SLACK_BOT_TOKEN.*xoxb"):
        start(slack, {"SLACK_BOT_TOKEN": slack.app_token})


async def test_no_webhook_is_taken(channel, inlet):
    with pytest.raises(Rejected, match="Socket Mode"):
        await channel.webhook({}, b"{}", inlet)


def test_the_documented_manifest_is_the_one_that_connect_prints():
    page = (Path(__file__).parents[3] / "docs/platforms/slack.md").read_text()
    assert yaml.safe_load(re.search("```yaml\n(.*?)```", page, re.DOTALL)[1]) == MANIFEST
