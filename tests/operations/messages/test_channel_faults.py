"""One bad channel, or one bad message, costs no other."""

import asyncio
import sys
from datetime import UTC, datetime

import pytest

from retinue.adapters import plugins
from retinue.adapters.config import Home
from retinue.domain.chat import Address, Attachment, Press, Trigger
from retinue.domain.errors import Blocked
from retinue.domain.signals import WorkflowRef
from retinue.operations.admin import doctor
from retinue.operations.intake import listeners
from retinue.operations.messages import send
from retinue.operations.runtime import Runtime
from tests.standins.telegram import TelegramStandIn


@pytest.fixture
async def runtime(tmp_path):
    yield (runtime := Runtime(Home(tmp_path)))
    await runtime.close()


async def test_a_missing_extra_or_credential_turns_off_only_its_own_channel(runtime, monkeypatch, caplog):
    for name in [name for name in sys.modules if name.startswith("retinue.adapters.channels.wecom")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "aibot", None)
    monkeypatch.delenv("WEBHOOK_SECRET", raising=False)
    monkeypatch.setattr("retinue.adapters.channels.github.GitHub.__init__", lambda *_: 1 / 0)
    plugins.load.cache_clear()
    with TelegramStandIn() as telegram:
        runtime.home.set_channel("wecom", {"botId": "aib1", "baseUrl": telegram.url})
        runtime.home.set_channel("webhook", {"task": "Look"})
        runtime.home.set_channel("github", {"baseUrl": telegram.url})
        runtime.home.set_channel("telegram", {"baseUrl": telegram.url})
        runtime.home.set_secret("TELEGRAM_BOT_TOKEN", telegram.token)
        telegram.say("Work")

        listener = asyncio.create_task(listeners.listen(runtime, "holder"))
        await asyncio.to_thread(telegram.wait_until_confirmed)
        listener.cancel()
        await asyncio.gather(listener, return_exceptions=True)

    assert await runtime.read(lambda tx: tx.triggers.pending_threads()) == ["telegram:1001"]
    assert "github is off" in caplog.text
    for name, fix in ("wecom", "--extra wecom"), ("webhook", "Add the line WEBHOOK_SECRET="):
        assert sum(f"{name} is off" in line and fix in line for line in caplog.messages) == 1
        with pytest.raises(Blocked, match=fix):
            await doctor._channel(name, runtime)


async def test_half_an_emoji_is_stored_as_a_replacement_character(runtime):
    inlet, half = listeners.ChannelInlet(runtime, "chat"), "a\ud83d"
    words = {"text": half, "quoted": half, "sender_name": half}
    file = Attachment(name=half, media_type="text/plain", handle="1")
    chat = Address(channel="chat", peer="1")
    await inlet.receive(
        Trigger(id="1", address=chat, sender="chat:1", attachments=(file,), at=datetime.now(UTC), **words)
    )
    stored = await inlet.recall("1")
    assert {stored.text, stored.quoted, stored.sender_name, stored.attachments[0].name} == {"a\ufffd"}
    assert await inlet.press(Press(sender="chat:1", token=half))


@pytest.mark.parametrize("either_home", ["sqlite"], indirect=True)
async def test_a_ticket_does_not_overtake_its_threads_acknowledgement(desk, either_home):
    with TelegramStandIn(rate_limit=False) as telegram:
        telegram.start(1)
        either_home.set_channel("telegram", {"baseUrl": telegram.url})
        either_home.set_secret("TELEGRAM_BOT_TOKEN", telegram.token)
        runtime, id = Runtime(either_home), desk.hear("Work")
        desk.turn(id, says="Finished.")

        assert await send.deliver(runtime, id)
        assert not telegram.sent
        for workflow in WorkflowRef.thread("telegram:1").workflow, id:
            await send.deliver(runtime, workflow)
        await runtime.close()

    assert [sent.text.partition(":")[0] for sent in telegram.sent] == ["On it", "Nothing changed"]


@pytest.mark.parametrize("either_home", ["sqlite"], indirect=True)
@pytest.mark.parametrize("broken", ["markdown", "title"])
async def test_a_message_that_cannot_be_written_goes_as_text_or_is_given_up_and_holds_up_nothing(
    desk, either_home, monkeypatch, broken
):
    with TelegramStandIn(rate_limit=False) as telegram:
        telegram.start(1)
        either_home.set_channel("telegram", {"baseUrl": telegram.url})
        either_home.set_secret("TELEGRAM_BOT_TOKEN", telegram.token)
        runtime, id = Runtime(either_home), desk.hear("Work")
        desk.turn(id, says="**Finished.**")
        desk.hear("Thanks, and more")
        fits = lambda message: 1 / all(block.kind != broken for block in message.blocks)  # noqa: E731
        monkeypatch.setattr(runtime.channel("telegram"), "fits", fits)

        await send.deliver(runtime, WorkflowRef.thread("telegram:1").workflow)
        while await send.deliver(runtime, id):
            pass
        await runtime.close()

    texts = "\n".join(sent.text for sent in telegram.sent)
    assert ("**Finished.**" in texts, "Passed on" in texts) == (broken == "markdown", True)
    assert ("undelivered" in [event.kind for event in desk.do(lambda tx: tx.events.of_tree(id))]) == (broken == "title")
