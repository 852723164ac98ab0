"""What every channel promises about the messages that it receives."""

import asyncio

import pytest

from retinue.adapters.channels.base import ChannelError, Rejected
from retinue.domain.chat import Press
from tests.contract.harness import PATIENCE, MemoryInlet, listening, message, until

NAMELESS_PRESSES = ("dingtalk", "feishu", "wecom")
"""These platforms name nobody in a press, and WeCom names nobody in a message either."""


async def test_a_mention_is_addressed_and_says_who_asked_and_where(provider, driver, asked):
    assert (asked.addressed, asked.human, asked.aside) == (True, True, False)
    assert asked.address.direct != ("groups" in driver.capabilities)
    assert [name.partition(":")[0] for name in (asked.id, asked.sender, asked.address.thread)] == ["chat"] * 3
    assert asked.at.tzinfo
    assert bool(asked.sender_name) == (provider != "wecom")


async def test_a_mention_keeps_its_id_through_redelivery_and_a_restart(driver, start, inlet, asked):
    driver.redeliver()
    async with listening(start(), inlet):
        driver.mention("next")
        await inlet.hears("next")
    assert inlet.texts == ["fix the test", "next"]
    assert {trigger.address for trigger in inlet.handed if trigger.id == asked.id} == {asked.address}


@pytest.mark.needs("acknowledgements")
async def test_nothing_is_acknowledged_before_the_inlet_has_returned(driver, channel):
    stored = asyncio.Event()

    class Slow(MemoryInlet):
        async def receive(self, trigger):
            await super().receive(trigger)
            await stored.wait()

    async with listening(channel, inlet := Slow()):
        driver.mention("hello")
        await inlet.hears("hello")
        await asyncio.sleep(0.1)  # Room for an acknowledgement that should not come.
        assert driver.unacknowledged() == 1
        stored.set()
        await until(lambda: driver.unacknowledged() == 0, "the acknowledgement")


@pytest.mark.needs("recovery")
async def test_a_message_that_the_inlet_could_not_store_is_handed_in_again(driver, start):
    class Full(MemoryInlet):
        full, refused = True, False

        async def receive(self, trigger):
            if self.full:
                self.refused = True
                raise OSError("the disk is full")
            await super().receive(trigger)

    async with listening(start(), inlet := Full()) as task:
        driver.mention("hello")
        await until(lambda: inlet.refused, "the refusal")
        await asyncio.wait([task], timeout=0.2)  # Room for a cursor that should not move.
    inlet.full = False
    async with listening(start(), inlet):
        await inlet.hears("hello")


@pytest.mark.needs("recovery")
@pytest.mark.parametrize("skew", [0, -300, 300], ids=["same clock", "fast host", "slow host"])
async def test_messages_from_downtime_arrive_whatever_the_hosts_clock_says(driver, start, inlet, skew):
    driver.skew_clock(skew)
    async with listening(start(), inlet):
        driver.mention("before")
        await inlet.hears("before")
    driver.mention("during")
    driver.give_up_redelivery()
    async with listening(start(), inlet):
        driver.mention("after")
        await inlet.hears("after")
        await inlet.hears("during")
    assert inlet.texts == ["before", "during", "after"]


async def test_a_malformed_event_is_counted_and_blocks_nothing(driver, channel, inlet):
    async with listening(channel, inlet) as task:
        driver.garble()
        driver.mention("fine")
        await inlet.hears("fine")
        await until(lambda: inlet.skipped, "the event to be counted")
        assert not task.done()
    assert (inlet.texts, len(inlet.skipped)) == (["fine"], 1)


async def test_a_deaf_platform_ends_listening_and_listening_again_recovers(driver, channel, inlet):
    async with listening(channel, inlet) as task:
        with driver.outage():
            with pytest.raises(ChannelError):
                await asyncio.wait_for(task, PATIENCE)
            pulses = inlet.pulses
            for _ in range(10):
                with pytest.raises(ChannelError):
                    await asyncio.wait_for(channel.listen(inlet), PATIENCE)
            assert inlet.pulses == pulses
    async with listening(channel, inlet):
        driver.mention("hello")
        await inlet.hears("hello")


@pytest.mark.needs("groups")
async def test_everyone_and_a_namesake_are_not_the_bot(driver, channel, inlet):
    async with listening(channel, inlet):
        driver.mention_others("not you")
        driver.mention("you")
        await inlet.hears("you")
    assert [trigger.text for trigger in inlet.triggers if trigger.addressed] == ["you"]


async def test_its_own_words_never_come_back_as_a_persons(driver, start, channel, inlet, asked):
    await channel.send(asked.address, message(markdown=f"> {await channel.identify()} fix the test"), "key")
    driver.redeliver()
    async with listening(start(), inlet):
        driver.mention("thanks")
        await inlet.hears("thanks")
    assert [trigger.text for trigger in inlet.triggers if trigger.human] == ["fix the test", "thanks"]


@pytest.mark.needs("attachments")
async def test_a_picture_and_a_quoted_file_can_both_be_fetched(driver, channel, inlet):
    picture, log = b"\x89PNG\r\n\x1a\npixels", b'{"code": 1, "msg": "Traceback"}'
    async with listening(channel, inlet):
        driver.mention_with_files("why this error?", picture, quoted=("build.json", log))
        own, quoted = (await inlet.hears("why this error?")).attachments
    assert (own.media_type.partition("/")[0], await inlet.bytes_of(channel, own)) == ("image", picture)
    assert (quoted.name, await inlet.bytes_of(channel, quoted)) == ("build.json", log)


@pytest.mark.needs("direct chats")
async def test_a_direct_chat_goes_by_its_users_id(driver, channel, inlet):
    async with listening(channel, inlet):
        driver.say_directly("hello")
        heard = await inlet.hears("hello")
    assert (heard.addressed, heard.address.direct, heard.address.thread) == (True, True, heard.sender)
    for number, address in enumerate((heard.address, heard.address.but(reply_to=None))):
        await channel.send(address, message(text=str(number)), f"key:{number}")
    assert [shown.text for shown in driver.shown()] == ["0", "1"]


@pytest.mark.needs("buttons")
async def test_a_press_is_handed_in_and_answered(provider, driver, channel, inlet, asked):
    await channel.send(asked.address, message("Allow", "Deny", text="Deploy?"), "key")
    async with listening(channel, inlet):
        assert await asyncio.to_thread(driver.press, "Deny") == "Noted."
    name = "" if provider in NAMELESS_PRESSES else asked.sender_name
    assert inlet.presses == [Press(sender=asked.sender, sender_name=name, token="deny")]


@pytest.mark.needs("webhooks")
async def test_a_webhook_is_taken_only_when_it_is_signed(driver, start, inlet):
    channel = start(**driver.webhook_options())
    async with listening(channel, inlet):
        headers, body = driver.webhook("hello")
        for forged in ({}, dict.fromkeys(headers, "1"), dict.fromkeys(headers, "é")):
            with pytest.raises(Rejected):
                await channel.webhook(forged, body, untouched := MemoryInlet())
            assert untouched.handed == []
        await channel.webhook({name.lower(): value for name, value in headers.items()}, body, inlet)
        await inlet.hears("hello")
