import asyncio
import math
from datetime import timedelta

from sqlalchemy import update

from retinue.adapters.channels.dingtalk import stream
from retinue.adapters.config import Home
from retinue.adapters.store.schema import channels
from retinue.domain.signals import WorkflowRef
from retinue.operations.intake import listeners, missed_messages
from retinue.operations.messages.outbox import direct_chats
from retinue.operations.messages.send import deliver
from retinue.operations.runtime import Runtime
from retinue.operations.team import versions
from tests.standins.dingtalk import USER, DingTalkStandIn
from tests.standins.telegram import TelegramStandIn


async def test_reconnecting_never_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr(listeners, "MAX_BACKOFF_SECONDS", 0.01)
    with TelegramStandIn() as telegram:
        home = Home(tmp_path)
        home.set_secret("TELEGRAM_BOT_TOKEN", telegram.token)
        home.set_channel("telegram", {"baseUrl": telegram.url})
        for _ in range(10):
            telegram.fail_next("getUpdates", 502)
        telegram.say("Work")
        runtime = Runtime(home)

        listener = asyncio.create_task(listeners.listen(runtime, "holder"))
        await asyncio.to_thread(telegram.wait_until_confirmed)
        listener.cancel()
        await asyncio.gather(listener, return_exceptions=True)

        assert len(telegram.calls("getUpdates")) > 10
        assert await runtime.read(lambda tx: tx.triggers.pending_threads()) == ["telegram:1001"]
        await runtime.close()


async def test_the_owners_hear_of_every_gap_and_of_a_run_of_them_in_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr(listeners, "LEASE_SECONDS", 0)  # Every ping is recorded.
    ping = stream._ping
    monkeypatch.setattr(stream, "_ping", lambda socket, _: ping(socket, 60))  # A late pong would be one more gap.
    runtime, owner = Runtime(home := Home(tmp_path)), f"dingtalk:{USER}"

    async def until(look):
        async with asyncio.timeout(30):
            while not await runtime.read(look):  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    def run(tx):
        return missed_messages.Run.model_validate_json(tx.cursors.get("dingtalk", "gaps"))

    with DingTalkStandIn() as dingtalk:
        for variable, value in dingtalk.secrets().items():
            home.set_secret(variable, value)
        home.set_channel("dingtalk", dingtalk.options() | {"pingSeconds": "0.5"})
        await runtime.write(versions.add_owner, owner)
        listener = asyncio.create_task(listeners.listen(runtime, "holder"))
        await until(lambda tx: tx.channels.health("dingtalk").silent_seconds is not None)
        await asyncio.to_thread(dingtalk.disconnect)
        await until(lambda tx: tx.effects.pending())
        for gaps in range(2, 7):
            dingtalk.push("disconnect", {"reason": "connection is expired"}, "SYSTEM")
            await until(lambda tx, gaps=gaps: run(tx).warnings + run(tx).count == gaps)
        assert len(await runtime.read(lambda tx: tx.effects.pending())) == 3

        def end_the_pause(tx):
            tx.cursors.put("dingtalk", "gaps", run(tx).but(warned_at=tx.now - timedelta(minutes=5)).model_dump_json())

        await runtime.write(end_the_pause)
        await until(lambda tx: run(tx).warnings == 4)
        listener.cancel()
        await asyncio.gather(listener, return_exceptions=True)
        await deliver(runtime, WorkflowRef.thread(direct_chats([owner])[0].thread).workflow)
        assert ["was not listening to dingtalk" in sent.text for sent in dingtalk.sent] == [True, True, True, False]
        assert "to dingtalk 3 times" in dingtalk.sent[-1].text
        await runtime.close()


async def test_a_channel_that_is_off_shows_its_present_reason(tmp_path):
    home = Home(tmp_path)
    home.set_channel("telegram", {"baseUrl": "http://127.0.0.1:1", "tokenEnv": "UNSET_BOT_TOKEN"})
    runtime = Runtime(home)
    await runtime.write(lambda tx: (tx.channels.hold("telegram", "other", 60), tx.channels.failed("telegram", "Slow")))

    async def reason_after_a_round(holder):
        await listeners._held(runtime, holder, set())
        return await runtime.read(lambda tx: tx.channels.health("telegram").error)

    # A process that lacks the token does not speak for one that is listening.
    assert await reason_after_a_round("this") == "Slow"
    assert "UNSET_BOT_TOKEN" in await reason_after_a_round("other")
    await runtime.close()


async def test_a_long_silence_is_a_gap_even_if_the_old_connection_has_the_last_word(tmp_path):
    """A machine that wakes from sleep may still read a pong that came before it slept."""
    runtime = Runtime(Home(tmp_path))
    await runtime.write(versions.add_owner, f"dingtalk:{USER}")
    await runtime.write(lambda tx: tx.channels.hold("dingtalk", "holder", 60))
    inlet, warnings = listeners.ChannelInlet(runtime, "dingtalk", 0), []
    await inlet.alive()
    for seconds in 30, 3600:
        inlet.heard_at = -math.inf
        earlier = update(channels).values(alive_at=channels.c.alive_at - seconds)
        await runtime.write(lambda tx, earlier=earlier: tx.channels.sql.execute(earlier))
        await inlet.alive()
        warnings.append(len(await runtime.read(lambda tx: tx.effects.pending())))
    await runtime.close()
    assert warnings == [0, 1]
