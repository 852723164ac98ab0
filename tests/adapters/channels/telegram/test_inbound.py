from datetime import UTC, datetime

import pytest

from retinue.adapters.channels.base import Rejected, TryLater
from retinue.domain.chat import Address, Trigger
from tests.standins.telegram_fixtures import channel, hear, message, tg

__all__ = ["channel", "tg"]

GROUP = -100


async def test_a_direct_message_from_before_the_start_becomes_a_trigger(tg, channel):
    at = datetime(2020, 1, 2, tzinfo=UTC)
    tg.say("fix the test", date=at)
    assert (await hear(tg, channel)).triggers == [
        Trigger(
            id="tg:1001:1",
            address=Address(channel="tg", peer="1001", reply_to="1", direct=True),
            sender="tg:1001",
            sender_name="User 1001",
            text="fix the test",
            at=at,
        )
    ]


async def test_only_this_bots_own_name_or_a_bare_command_addresses_it_in_a_group(tg, channel):
    expected = {
        "@retinue_test_bot fix it": (True, "fix it"),
        "😀😀 @Retinue_Test_Bot fix it": (True, "😀😀 fix it"),
        "@retinue_test_bot /stop": (True, "/stop"),
        "/stop@retinue_test_bot x": (True, "/stop x"),
        "/status": (True, "/status"),
        "/stop@other_bot @retinue_test_bot": (False, "/stop@other_bot"),
        "@retinue_test_bot2 hi": (False, "@retinue_test_bot2 hi"),
        "@my_retinue_test_bot hi": (False, "@my_retinue_test_bot hi"),
        "@everyone Retinue, look in /tmp": (False, "@everyone Retinue, look in /tmp"),
    }
    for text in expected:
        tg.say(text, chat=GROUP)
    assert [(heard.addressed, heard.text) for heard in (await hear(tg, channel)).triggers] == list(expected.values())


async def test_a_group_message_that_opens_with_another_name_is_an_aside_even_in_reply_to_the_bot(tg, channel):
    await channel.send(Address(channel="tg", peer=str(GROUP)), message(text="Which branch?"), "k")
    expected = {
        "@someone do you know?": (True, False),
        "/stop@other_bot": (True, False),
        "@someone @retinue_test_bot main": (False, True),
        "main, says @someone": (False, True),
    }
    for text in expected:
        tg.say(text, reply_to=tg.sent[0])
    tg.say("@someone wants this")
    heard = [(trigger.aside, trigger.addressed) for trigger in (await hear(tg, channel)).triggers]
    assert heard == [*expected.values(), (False, True)]


async def test_a_mention_by_display_name_counts_by_its_id(tg, channel):
    for user in (7000, 1002):
        named = {"id": user, "is_bot": False, "first_name": "Retinue"}
        tg.say("Retinue go", chat=GROUP, entities=[{"type": "text_mention", "offset": 0, "length": 7, "user": named}])
    heard = (await hear(tg, channel)).triggers
    assert [(trigger.addressed, trigger.text) for trigger in heard] == [(True, "go"), (False, "Retinue go")]


async def test_a_reply_to_the_bot_addresses_it_and_quotes_nothing(tg, channel):
    sent = await channel.send(Address(channel="tg", peer=str(GROUP)), message(text="Which branch?"), "k")
    tg.say("main", reply_to=tg.sent[0])
    [reply] = (await hear(tg, channel)).triggers
    assert (reply.addressed, reply.replies_to, reply.quoted, reply.address.topic) == (True, sent, "", None)


async def test_a_message_in_a_topic_is_no_reply_to_its_opening(tg, channel):
    tg.say("hello", chat=GROUP, topic=77)
    [heard] = (await hear(tg, channel)).triggers
    assert (heard.address.topic, heard.replies_to, heard.addressed) == ("77", None, False)


async def test_a_hidden_link_is_spelled_out(tg, channel):
    tg.say("😀 see this now", entities=[{"type": "text_link", "offset": 7, "length": 4, "url": "https://a.example/1"}])
    assert (await hear(tg, channel)).triggers[0].text == "😀 see this (https://a.example/1) now"


async def test_forwarded_words_are_a_quotation_and_never_a_command(tg, channel):
    tg.say("/allow", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "User 9"})
    [heard] = (await hear(tg, channel)).triggers
    assert (heard.text, heard.quoted) == ("", "/allow")


async def test_bots_anonymous_admins_and_channel_posts_are_not_human(tg, channel):
    tg.say("beep", user=9, chat=GROUP, is_bot=True)
    tg.say("psst", chat=GROUP, sender_chat={"id": GROUP, "type": "supergroup", "title": "Team"})
    tg.push({"channel_post": {"message_id": 1, "date": 1, "chat": {"id": -200, "type": "channel"}, "text": "news"}})
    heard = [(trigger.sender, trigger.human) for trigger in (await hear(tg, channel)).triggers]
    assert heard == [("tg:9", False), ("tg:-100", False), ("tg:-200", False)]


async def test_edits_and_service_messages_are_ignored(tg, channel):
    tg.say("", chat=GROUP, new_chat_title="Team")
    tg.push({"edited_message": {"message_id": 1, "date": 1, "chat": {"id": 1001, "type": "private"}, "text": "x"}})
    inlet = await hear(tg, channel)
    assert (inlet.triggers, inlet.skipped) == ([], [])


async def test_a_screenshot_and_a_quoted_log_can_both_be_fetched(tg, channel):
    log = tg.say("from CI", user=1002, chat=GROUP, document=("build.txt", b"Traceback"))
    tg.say("why this error?", chat=GROUP, mention=True, photo=b"full size", reply_to=log)
    _, heard = (await hear(tg, channel)).triggers
    assert (heard.addressed, heard.text, heard.quoted) == (True, "why this error?", "from CI")
    assert [(file.name, file.media_type, await channel.fetch(file)) for file in heard.attachments] == [
        ("photo-2.jpg", "image/jpeg", b"full size"),
        ("build.txt", "text/plain", b"Traceback"),
    ]


async def test_a_voice_note_is_an_attachment(tg, channel):
    tg.say("", voice={"file_id": "v", "file_unique_id": "v", "duration": 3})
    [file] = (await hear(tg, channel)).triggers[0].attachments
    assert (file.name, file.media_type) == ("1-voice.ogg", "audio/ogg")


async def test_a_file_past_20_mb_is_refused_by_name(tg, channel):
    tg.say("", document=("core.dump", bytes(20 * 2**20 + 1)))
    [file] = (await hear(tg, channel)).triggers[0].attachments
    with pytest.raises(Rejected, match=r"core\.dump is over Telegram's 20 MB"):
        await channel.fetch(file)


async def test_a_broken_download_can_be_tried_again(tg, channel):
    tg.say("", photo=b"pixels")
    [file] = (await hear(tg, channel)).triggers[0].attachments
    tg.drop_next_response("download")
    with pytest.raises(TryLater):
        await channel.fetch(file)
    assert await channel.fetch(file) == b"pixels"
