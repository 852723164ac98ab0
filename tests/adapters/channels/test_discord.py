"""What is particular to Discord. The contract has the rest."""

import asyncio
import contextlib
import logging

import pytest
from discord.gateway import DiscordWebSocket
from discord.http import Route

from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.discord import Discord
from retinue.adapters.channels.discord import listening as listener
from retinue.adapters.channels.splitting import split
from retinue.domain.chat import Address, Block
from tests.contract.harness import PATIENCE, MemoryInlet, listening, message, until
from tests.standins.discord import BOT, GROUP, SERVER, USER, DiscordStandIn

IN_GROUP = Address(channel="chat", peer=GROUP)
IN_PRIVATE = Address(channel="chat", peer=USER, direct=True)


@pytest.fixture
def discord():
    with DiscordStandIn() as discord:
        discord.press_seconds = PATIENCE
        yield discord


@pytest.fixture
async def start(discord):
    async with contextlib.AsyncExitStack() as stack:

        def start(platform=discord):
            channel = Discord("chat", {"baseUrl": platform.url}, platform.secrets().__getitem__)
            stack.push_async_callback(channel.close)
            return channel

        yield start


@pytest.fixture
def channel(start):
    return start()


@pytest.fixture
def inlet():
    return MemoryInlet()


@pytest.fixture
async def was_down(discord, channel, inlet):
    """It has listened once, and that session has ended."""
    async with listening(channel, inlet):
        discord.say(USER, "before", direct=True)
        await inlet.hears("before")
    discord.sessions.clear()


# Logins and connections


async def test_sending_and_the_doctors_check_use_no_login(discord, channel):
    await channel.identify()
    await channel.missing()
    await channel.edit(IN_PRIVATE, await channel.send(IN_PRIVATE, message(text="a"), "key"), message(text="b"))
    assert ([(sent.to, sent.text) for sent in discord.sent], discord.logins) == ([(USER, "b")], 0)


async def test_reconnecting_and_restarting_resume_the_one_session(discord, start, inlet):
    for _ in range(3):
        async with listening(start(), inlet) as task:
            discord.disconnect()
            with pytest.raises(TryLater):
                await task
        async with listening(start(), inlet):
            pass
    assert (discord.logins, discord.resumes) == (1, 5)


@pytest.mark.parametrize(("left", "reset_seconds"), [(200, 24 * 3600), (10, 0)])
async def test_the_last_logins_of_the_day_are_held_back(discord, channel, inlet, left, reset_seconds):
    discord.logins_left, discord.reset_seconds = left, reset_seconds
    with pytest.raises(TryLater, match=f"{left} of today's logins"):
        await channel.listen(inlet)
    assert discord.logins == 0
    discord.logins_left, discord.reset_seconds = 200, 3600
    async with listening(channel, inlet):
        discord.logins_left = 0
    async with listening(channel, inlet):
        assert (discord.logins, discord.resumes) == (1, 1)


async def test_an_open_socket_that_answers_no_heartbeat_ends_listening(discord, channel, inlet):
    discord.heartbeat_seconds = 0.3
    task = asyncio.create_task(channel.listen(inlet))
    await until(lambda: inlet.pulses or task.done(), "the channel to come up")
    discord.deaf = True
    with pytest.raises(TryLater, match="did not arrive"):
        await asyncio.wait_for(task, PATIENCE)


async def test_a_frame_that_is_not_json_and_a_press_by_nobody_are_counted(discord, channel, inlet):
    async with listening(channel, inlet) as task:
        discord.push_frame("{")
        discord.push("INTERACTION_CREATE", {"type": 3})
        await until(lambda: len(inlet.skipped) == 2, "both to be counted")
        assert not task.done()


async def test_two_channels_keep_their_own_addresses_and_leave_the_sdks_alone(discord, start):
    with DiscordStandIn() as other:
        first, second = start(), start(other)
        await second.send(IN_GROUP, message(text="second"), "key")
        await first.send(IN_GROUP, message(text="first"), "key")
    assert [[sent.text for sent in each.sent] for each in (discord, other)] == [["first"], ["second"]]
    assert "127.0.0.1" not in f"{Route.BASE} {DiscordWebSocket.DEFAULT_GATEWAY}"


# The doctor


async def test_without_the_content_intent_mentions_are_heard_and_the_doctor_names_it(discord, channel, inlet):
    discord.content_intent = False
    assert ["Message Content Intent" in each for each in await channel.missing()] == [True]
    async with listening(channel, inlet):
        discord.say(USER, "unseen", mention=False)
        discord.say(USER, "seen")
        await inlet.hears("seen")
    discord.content_intent = True
    async with listening(channel, inlet):
        assert (discord.logins, discord.resumes) == (2, 0)


async def test_a_mention_of_the_bots_own_role_addresses_it_and_no_other_role_does(discord, channel, inlet):
    async with listening(channel, inlet):
        for text in "<@&72> another bot", "<@&73> people", "`<@&71>` code", "<@&71> fix it":
            discord.say(USER, text, mention=False)
        await inlet.hears("fix it")
    assert [trigger.addressed for trigger in inlet.triggers] == [False, False, False, True]


async def test_the_doctor_names_a_missing_permission_or_gives_the_invitation(discord, channel):
    discord.servers[0]["permissions"] = str(1 << 10 | 1 << 11 | 1 << 38)
    assert await channel.missing() == [
        "In Workshop, give the bot's role Attach Files, Read Message History under Server Settings > Roles."
    ]
    discord.servers.clear()
    [invitation] = await channel.missing()
    assert invitation.endswith("authorize?client_id=900&scope=bot&permissions=274878008320")


# Recovery


async def test_nothing_from_before_the_first_switch_on_is_handed_in(discord, channel, inlet):
    discord.skew = -10
    discord.say(USER, "old")
    discord.skew = 0
    async with listening(channel, inlet):
        discord.say(USER, "new")
        await inlet.hears("new")
    assert inlet.texts == ["new"]


async def test_history_gives_pages_threads_and_direct_chats_past_a_closed_channel(discord, start, inlet, was_down):
    for number in range(130):
        discord.say(USER, str(number))
    discord.say(USER, "closed", chat=(closed := discord.open_thread()))
    discord.closed_chats.add(closed)
    discord.say(USER, "in a thread", chat=(thread := discord.open_thread()))
    discord.say(USER, "in private", direct=True)
    async with listening(start(), inlet):
        heard = await inlet.hears("in a thread")
    assert inlet.texts == ["before", "in private", *map(str, range(130)), "in a thread"]
    assert (heard.address.peer, heard.address.topic) == (GROUP, thread)


async def test_a_tickets_thread_is_read_though_it_has_been_archived(discord, start, inlet):
    thread = discord.open_thread(archived=True)
    async with listening(start(), inlet):
        discord.say(USER, "fix it", chat=thread)
        await inlet.hears("fix it")
    discord.sessions.clear()
    discord.say(USER, "and the docs", chat=thread, mention=False)
    async with listening(start(), inlet):
        assert not (await inlet.hears("and the docs")).addressed


async def test_history_that_fails_holds_up_no_live_message_and_is_read_later(
    discord, start, inlet, was_down, monkeypatch
):
    monkeypatch.setattr(listener, "RETRY_SECONDS", 0.2)
    discord.say(USER, "missed")
    discord.skew = 3600
    discord.faults["GET", f"/{SERVER}/channels"] = 502
    async with listening(start(), inlet):
        discord.say(USER, "live")
        await inlet.hears("live")
        await inlet.hears("missed")


# Presses


async def test_a_press_that_is_slow_to_store_is_deferred_and_waits_behind_nothing(discord, channel, caplog):
    caplog.set_level(logging.DEBUG)
    released = asyncio.Event()

    class Slow(MemoryInlet):
        async def receive(self, trigger):
            await asyncio.Event().wait()

        async def press(self, press):
            await released.wait()
            return await super().press(press)

    await channel.send(IN_PRIVATE, message("Allow", "Deny", text="Deploy?"), "key")
    async with listening(channel, inlet := Slow()):
        discord.say(USER, "stuck")
        presses = [discord.start_press(discord.sent[0], label) for label in ("Allow", "Deny")]
        await until(lambda: all(press.deferred for press in presses), "both to be deferred")
        released.set()
        await until(lambda: all(press.notice == "Noted." for press in presses), "the notices")
    assert {(press.sender, press.token) for press in inlet.presses} == {("chat:1001", "allow"), ("chat:1001", "deny")}
    assert "interaction-token" not in caplog.text


# Sending


async def test_a_send_in_doubt_is_found_in_history_once_its_nonce_is_forgotten(discord, channel):
    discord.faults["POST", "/messages"] = "lost"
    with pytest.raises(OutcomeUnknown):
        await channel.send(IN_GROUP, message(text="Done."), "key")
    discord.nonces.clear()
    for _ in range(110):
        discord.say(USER, discord.sent[0].body["content"], mention=False)
    assert [await channel.send(IN_GROUP, message(text="Done."), "key", in_doubt=True)] == [discord.sent[0].id]
    assert len(discord.sent) == 1


async def test_the_nonce_serves_where_history_is_closed(discord, channel):
    first = await channel.send(IN_GROUP, message(text="Done."), "key")
    discord.faults["GET", "/messages"] = 403
    assert await channel.send(IN_GROUP, message(text="Done."), "key", in_doubt=True) == first


async def test_the_sdk_does_not_send_again_after_a_server_error(discord, channel):
    discord.faults["POST", "/messages"] = 502
    with pytest.raises(OutcomeUnknown):
        await channel.send(IN_GROUP, message(text="Done."), "key")
    assert discord.sent == []


async def test_a_person_who_cannot_be_written_to_is_a_rejection_with_the_fix(discord, channel):
    discord.closed_users.add(USER)
    with pytest.raises(Rejected, match="allow direct messages"):
        await channel.send(IN_PRIVATE, message(text="Hello"), "key")
    with pytest.raises(Rejected, match="numeric ids"):
        await channel.send(IN_PRIVATE.but(peer="a-name"), message(text="Hello"), "key")


async def test_a_full_card_has_rows_of_five_and_room_for_its_outcome(discord, channel):
    card = split(message(*"ABCDEFG", text="word " * 395), channel.fits)[-1]
    id = await channel.send(IN_GROUP, card, "key")
    assert discord.sent[0].buttons == list("ABCDEFG")
    await channel.edit(IN_GROUP, id, card.but(blocks=(*card.blocks, Block(kind="text", text="x" * 250)), buttons=()))
    assert discord.sent[0].buttons == []


@pytest.mark.parametrize(
    ("markdown", "written"),
    [
        ("see https://a.example/x_y#z, a_b", r"see <https://a.example/x_y#z>, a\_b"),
        ("[docs](https://a.example)", "[docs](<https://a.example>)"),
        ("[https://a.example](https://b.example)", "<https://b.example>"),
        ("<@1002> ||spoiler||", r"\<@1002\> \|\|spoiler\|\|"),
        ("````\n```\n````", "```\n`\u200b`\u200b`\n```"),
    ],
)
async def test_markdown_is_written_as_discord_reads_it(discord, channel, markdown, written):
    await channel.send(IN_GROUP, message(markdown=markdown), "key")
    assert discord.sent[0].body["content"].rpartition(" ")[0] == written


# Hearing


async def test_a_reply_to_the_bot_is_addressed_unless_it_opens_with_someone_else(discord, channel, inlet):
    async with listening(channel, inlet):
        card = await channel.send(IN_GROUP, message(text="/allow r-1"), "key")
        discord.say(USER, "<@1002> look", mention=False, reply_to=card)
        discord.say(USER, f"`<@{BOT['id']}>`", mention=False)
        discord.say(USER, "pinned", type=6)
        discord.say(USER, discord.sent[0].body["content"], mention=False, reply_to=card)
        copied = await inlet.hears("/allow r-1")
    assert (copied.replies_to, copied.quoted) == (card, "")
    assert [(each.text, each.addressed, each.aside) for each in inlet.triggers] == [
        ("@user1002 look", False, True),
        ("`<@900>`", False, False),
        ("/allow r-1", True, False),
    ]


async def test_a_forward_and_another_bots_embed_are_quoted_and_not_the_senders_words(discord, channel, inlet):
    async with listening(channel, inlet):
        discord.say(USER, "", direct=True, message_snapshots=[{"message": {"content": "/stop"}}])
        embed = {"title": "Disk full", "fields": [{"name": "host", "value": "db1"}]}
        alert = discord.say("1002", "alert", mention=False, webhook_id="1002", embeds=[embed])
        discord.say(USER, "why?", reply_to=alert["id"])
        await until(lambda: len(inlet.triggers) == 3, "both chats to be read")
    assert sorted((each.text, each.quoted, each.human) for each in inlet.triggers) == [
        ("", "/stop", True),
        ("alert", "", False),
        ("why?", "alert\n\nDisk full\n\nhost: db1", True),
    ]


async def test_a_voice_message_is_the_senders_own_unless_they_reply_to_it(discord, channel, inlet):
    async with listening(channel, inlet):
        said = discord.say(USER, "", direct=True, files=[("voice-message.ogg", b"OggS", "audio/ogg")])
        discord.say(USER, "do this", direct=True, reply_to=said["id"])
        await inlet.hears("do this")
    assert [file.voice for trigger in inlet.handed for file in trigger.attachments] == ["own", "quoted"]


async def test_a_file_is_fetched_after_its_address_has_expired_and_named_once_it_is_gone(discord, channel, inlet):
    async with listening(channel, inlet):
        said = discord.say(USER, "read", files=[("log.txt", b"log", "text/plain")])
        [file] = (await inlet.hears("read")).attachments
    discord.signature += 1
    assert await channel.fetch(file) == b"log"
    said["attachments"].clear()
    with pytest.raises(Rejected, match=r"log\.txt"):
        await channel.fetch(file)
