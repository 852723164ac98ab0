import asyncio
import contextlib
import json

import pytest

from retinue.adapters.channels.base import Rejected, TryLater
from retinue.adapters.channels.telegram import listening as listening_module
from retinue.domain.chat import Press
from tests.standins.telegram_fixtures import DIRECT, Recorder, channel, hear, listening, message, opened, tg

__all__ = ["channel", "tg"]

SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"


class FailsOnce(Recorder):
    failed = False

    async def receive(self, trigger):
        if trigger.text == "second" and not self.failed:
            self.failed = True
            raise OSError("the disk is full")
        await super().receive(trigger)


def texts(inlet):
    return [trigger.text for trigger in inlet.triggers]


@contextlib.asynccontextmanager
async def webhook_route(tg, inlet):
    """An address served by a replica that never listens."""

    async def serve(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in head[1:])
        try:
            await replica.webhook(headers, await reader.readexactly(int(headers["Content-Length"])), inlet)
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
        except (OSError, Rejected):
            writer.write(b"HTTP/1.0 500 Failed\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/webhooks/tg"
        async with opened(tg, webhookUrl=url) as replica:
            yield url


async def test_an_update_that_the_inlet_could_not_store_comes_again(tg, channel):
    for text in ("first", "second", "third"):
        tg.say(text)
    with pytest.raises(OSError, match="disk is full"):
        await channel.listen(FailsOnce())
    assert texts(await hear(tg, channel))[-2:] == ["second", "third"]


async def test_a_redelivered_message_has_the_same_id_and_another_chats_does_not(tg, channel):
    tg.say("hello")
    tg.say("hello", user=1002)
    tg.redeliver()
    assert [trigger.id for trigger in (await hear(tg, channel)).triggers] == ["tg:1001:1", "tg:1002:1"] * 2


async def test_update_ids_may_restart_lower_while_it_polls(tg, channel, monkeypatch):
    monkeypatch.setattr(listening_module, "PULSE_SECONDS", 0.02)
    inlet = Recorder()
    tg.say("before")
    async with listening(channel, inlet):
        await asyncio.to_thread(tg.wait_until, lambda: len(tg.calls("getUpdates")) > 2, "a quiet poll")
        tg.api.next_update_id = 5
        tg.say("after")
        await asyncio.to_thread(tg.wait_until_confirmed)
    assert texts(inlet) == ["before", "after"]


async def test_malformed_updates_are_counted_and_block_nothing(tg, channel):
    tg.push({"message": {"text": "no chat, id or date"}})
    tg.push({"message": "not an object"})
    tg.say("😀", entities=[{"type": "mention", "offset": 1, "length": 1}])
    tg.say("fine")
    tg.push({"callback_query": {"id": "1"}})
    inlet = await hear(tg, channel)
    assert (texts(inlet), len(inlet.skipped)) == (["fine"], 4)


async def test_polling_clears_a_stale_webhook_and_keeps_what_was_waiting(tg, channel):
    async with opened(tg, webhookUrl=f"{tg.url}/gone") as earlier:
        await hear(tg, earlier)
    tg.say("waiting")
    assert texts(await hear(tg, channel)) == ["waiting"]


async def test_a_second_poller_is_named_as_the_cause(tg, channel):
    async with listening(channel, Recorder()) as first, opened(tg) as other:
        await asyncio.to_thread(tg.wait_until, lambda: len(tg.calls("getUpdates")) == 2, "a long poll")
        async with listening(other, Recorder()):
            with pytest.raises(Rejected, match="Another program is using this bot"):
                await first


async def test_the_command_menu_is_set_but_is_not_essential(tg, channel):
    tg.fail_next("setMyCommands", 500)
    tg.say("hello")
    assert texts(await hear(tg, channel)) == ["hello"]
    await hear(tg, channel)
    assert list(tg.api.menus[""]) == ["status", "stop", "new", "run", "allow", "deny", "answer"]
    assert tg.api.menus["zh"]["stop"] == "停止工作"


@pytest.mark.parametrize("notice", ["Allowed.", "", "long " * 100, "😀" * 150], ids=["short", "none", "long", "wide"])
async def test_a_press_is_handed_in_and_answered_with_the_notice(tg, channel, notice):
    inlet = Recorder()
    inlet.notice = notice
    await channel.send(DIRECT, message("Allow", "Deny", text="Deploy?"), "k")
    async with listening(channel, inlet):
        shown = await asyncio.to_thread(tg.press, tg.wait_for("Deploy?"), "Deny", 1002, 20)
    assert inlet.presses == [Press(sender="tg:1002", sender_name="User 1002", token="deny")]
    assert shown[:90] == notice[:90]


async def test_a_press_too_old_to_answer_still_counts(tg, channel):
    presser = {"id": 1001, "is_bot": False, "first_name": "User"}
    tg.push({"callback_query": {"id": "old", "from": presser, "chat_instance": "1", "data": "allow"}})
    tg.say("next")
    inlet = await hear(tg, channel)
    assert (inlet.presses, texts(inlet)) == (
        [Press(sender="tg:1001", sender_name="User", token="allow")],
        ["next"],
    )


async def test_any_replica_takes_a_webhook_and_a_failed_delivery_comes_again(tg):
    inlet = FailsOnce()
    tg.say("first")
    async with webhook_route(tg, inlet) as url, opened(tg, webhookUrl=url) as holder, listening(holder, Recorder()):
        tg.say("second")
        await asyncio.to_thread(tg.wait_until_confirmed)
    assert (texts(inlet), inlet.failed) == (["first", "second"], True)


async def test_a_webhook_call_needs_the_secret_and_webhook_mode(tg, channel):
    inlet = Recorder()
    chat = {"id": 1001, "type": "private"}
    body = json.dumps({"update_id": 1, "message": {"message_id": 1, "date": 1, "chat": chat, "text": "hi"}}).encode()
    async with opened(tg, webhookUrl=f"{tg.url}/webhooks/tg") as hooked, listening(hooked, Recorder()):
        genuine = {SECRET_HEADER.lower(): tg.api.webhook["secret_token"]}
        for receiver, headers in [(hooked, {}), (hooked, {SECRET_HEADER: "wröng"}), (channel, genuine)]:
            with pytest.raises(Rejected):
                await receiver.webhook(headers, body, inlet)
        for pushed in (b"\xff{", b"[]", body):
            await hooked.webhook(genuine, pushed, inlet)
    assert (texts(inlet), len(inlet.skipped)) == (["hi"], 2)


async def test_a_webhook_that_telegram_cannot_reach_is_reported(tg, monkeypatch):
    monkeypatch.setattr(listening_module, "PULSE_SECONDS", 0.02)
    async with opened(tg, webhookUrl=f"{tg.url}/nowhere") as hooked, listening(hooked, Recorder()) as task:
        tg.say("hello")
        with pytest.raises(TryLater, match="Make webhookUrl reach POST /webhooks/tg"):
            await task


async def test_a_webhook_that_another_program_removed_is_reported(tg, channel, monkeypatch):
    monkeypatch.setattr(listening_module, "PULSE_SECONDS", 0.02)
    async with opened(tg, webhookUrl=f"{tg.url}/webhooks/tg") as hooked, listening(hooked, Recorder()) as task:
        await hear(tg, channel)
        with pytest.raises(TryLater, match="changed this bot's webhook"):
            await task
