import pytest

from retinue.adapters.channels.base import Rejected, TryLater
from retinue.domain.chat import Address, Trigger
from tests.contract.harness import message
from tests.standins.feishu import GROUP, USER
from tests.standins.feishu_fixtures import channel, feishu, hear

__all__ = ["channel", "feishu"]

OTHER = {"ou_1002": "User 1002"}


async def test_a_mention_is_the_same_trigger_live_and_from_history(feishu):
    recovered = await hear(feishu)
    id = feishu.say("ask @ou_1002 and @_all", chat=GROUP, mention=True, mentions=OTHER, lost=True)
    await hear(feishu, recovered)
    feishu.pass_time(10)
    feishu.push(feishu.event_of(id))
    live = await hear(feishu)
    expected = Trigger(
        id=f"fs:{id}",
        address=Address(channel="fs", peer=GROUP, topic=id, reply_to=id),
        sender=f"fs:{USER}",
        sender_name="User 1001",
        text="ask @User 1002 and @all",
        at=live.handed[0].at,
    )
    assert live.handed == recovered.handed == [expected]


async def test_only_a_message_that_opens_with_someone_else_and_leaves_the_bot_out_is_an_aside(feishu, channel):
    await channel.send(Address(channel="fs", peer=GROUP), message(text="Which branch?"), "k")
    expected = {
        "@ou_1002 do you know?": (True, False),
        "@ou_1002 @ou_retinue main": (False, True),
        "main, says @ou_1002": (False, True),
    }
    for text in expected:
        named = OTHER | ({"ou_retinue": "Retinue"} if "retinue" in text else {})
        feishu.say(text, reply_to=feishu.sent[0], mentions=named)
    heard = (await hear(feishu)).triggers
    assert [(trigger.aside, trigger.addressed) for trigger in heard] == list(expected.values())
    assert {(trigger.replies_to, trigger.quoted) for trigger in heard} == {(feishu.sent[0].id, "")}


async def test_a_typed_placeholder_mentions_nobody_and_the_tenth_is_not_the_first(feishu):
    feishu.say("@_user_1 go", chat=GROUP)
    people = {f"ou_{letter}": letter for letter in "abcdefghi"}
    feishu.say("@ou_i", chat=GROUP, mention=True, mentions=people)
    heard = [(trigger.addressed, trigger.text) for trigger in (await hear(feishu)).triggers]
    assert heard == [(False, "@_user_1 go"), (True, "@i")]


async def test_follow_ups_share_the_thread_and_do_not_quote_the_request(feishu):
    asked = feishu.say("fix it", chat=GROUP, mention=True, photo=b"pixels")
    feishu.say("and the docs", topic=asked)
    feishu.say("and the tests", topic=asked, mention=True)
    _, *later = (await hear(feishu)).triggers
    assert [trigger.addressed for trigger in later] == [False, True]
    assert {(each.address.topic, each.replies_to, each.quoted, each.attachments) for each in later} == {
        (asked, None, "", ())
    }


async def test_a_mention_in_someone_elses_thread_quotes_its_first_message(feishu):
    card = {"header": {"title": {"content": "Alert"}}, "body": {"elements": [{"content": "Disk at 99%"}]}}
    alert = feishu.say("", user="cli_alerts", is_bot=True, chat=GROUP, content=("interactive", card))
    feishu.say("look", topic=alert, mention=True)
    posted, asked = (await hear(feishu)).triggers
    assert (posted.human, asked.human, asked.quoted) == (False, True, "Alert\nDisk at 99%")


async def test_the_thread_under_a_quoting_request_is_the_same_conversation(feishu, channel):
    asked = feishu.say("why?", mention=True, reply_to=feishu.say("it broke", chat=GROUP))
    request = (await hear(feishu)).triggers[-1]
    await channel.send(request.address, message(text="Looking."), "k")
    feishu.say("thanks", topic=asked)
    assert (request.quoted, feishu.sent[0].topic) == ("it broke", asked)
    assert (await hear(feishu)).triggers[-1].address.thread == request.address.thread


async def test_a_quoted_forward_gives_its_messages_and_a_recalled_quote_gives_nothing(feishu):
    forward = feishu.say("", chat=GROUP, content=("merge_forward", "Merged and Forwarded Message"))
    for text in ("one", "two"):
        feishu.api.messages[feishu.say(text, chat=GROUP, lost=True)]["upper_message_id"] = forward
    feishu.recall(recalled := feishu.say("secret", chat=GROUP, lost=True))
    for quoted in (forward, recalled):
        feishu.say("sum up", mention=True, reply_to=quoted)
    assert [trigger.quoted for trigger in (await hear(feishu)).triggers] == ["one\ntwo", ""]


async def test_a_rich_post_keeps_its_title_links_and_code(feishu):
    lines = [
        [{"tag": "at", "user_id": "@_user_1"}, {"tag": "a", "text": " this", "href": "https://a.example"}],
        [{"tag": "code_block", "language": "GO", "text": "if x {\n\treturn\n}"}],
        [{"tag": "media", "file_key": "file_1", "file_name": "demo.mp4"}, {"tag": "something new"}],
    ]
    feishu.say("", chat=GROUP, mention=True, content=("post", {"en_us": {"title": "Bug", "content": lines}}))
    [heard] = (await hear(feishu)).triggers
    assert heard.text == "Bug\n this (https://a.example)\n\n```go\nif x {\n\treturn\n}\n```"
    assert (heard.addressed, [file.media_type for file in heard.attachments]) == (True, ["video/mp4"])


async def test_a_picture_may_be_part_of_a_send_and_a_recording_is_a_voice_note(feishu):
    feishu.say("", photo=b"pixels")
    feishu.say("", content=("audio", {"file_key": "file_1", "duration": 2000}))
    found = [(bool(each.part), each.attachments[0].voice) for each in (await hear(feishu)).triggers]
    assert found == [(True, None), (False, "own")]


async def test_a_file_that_cannot_be_had_is_named_and_a_broken_download_can_be_tried_again(feishu, channel):
    feishu.say("", document=("core.dump", bytes(30 * 2**20 + 1)))
    picture = feishu.say("", photo=b"pixels")
    large, small = (trigger.attachments[0] for trigger in (await hear(feishu)).triggers)
    with pytest.raises(Rejected, match=r"core\.dump is over the limit"):
        await channel.fetch(large)
    feishu.drop_next_response("download")
    with pytest.raises(TryLater):
        await channel.fetch(small)
    assert await channel.fetch(small) == b"pixels"
    feishu.recall(picture)
    with pytest.raises(Rejected, match=f"{small.name} cannot be downloaded"):
        await channel.fetch(small)
