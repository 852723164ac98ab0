"""The status message where it meets a platform's limits, a deletion and a conversation that others read."""

import asyncio
import math

import pytest

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.discord import rendering
from retinue.domain.chat import Address
from retinue.domain.signals import WorkflowRef
from retinue.operations.messages import results, send, status, status_edits
from retinue.operations.messages.timeline import log
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import steps
from retinue.operations.tools.catalog import Delegate, RunAction
from tests.installation import agent, squad
from tests.standins.telegram import TelegramStandIn

pytestmark = pytest.mark.parametrize("either_home", ["sqlite"], indirect=True)
DEPLOY = (RunAction, {"name": "deploy", "arguments": {"target": "staging"}})


@pytest.fixture
def telegram(either_home):
    with TelegramStandIn(rate_limit=False) as telegram:
        telegram.start(1)
        telegram.start(2)
        either_home.set_channel("telegram", {"baseUrl": telegram.url})
        either_home.set_secret("TELEGRAM_BOT_TOKEN", telegram.token)
        yield telegram


@pytest.fixture
async def runtime(telegram, either_home, monkeypatch):
    monkeypatch.setattr(status_edits, "ROUND_SECONDS", 0.01)
    runtime = Runtime(either_home)
    channel = runtime.channel("telegram")
    monkeypatch.setattr(channel, "traits", channel.traits._replace(edit_seconds=0.01))
    yield runtime
    await runtime.close()


async def edit_until(runtime, done):
    editor = asyncio.create_task(status_edits.StatusEditor(runtime, "telegram", runtime.channel("telegram")).run())
    try:
        async with asyncio.timeout(30):
            while not done():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
    finally:
        editor.cancel()


def delegate_to(desk, coders):
    """Returns a root from a direct chat. Each of its children has said how far it is."""
    desk.configure(**squad(*(agent(f"coder-{n}") for n in range(coders))))
    root = desk.hear("Plan the move", user=2)
    brief = {"task": "Price the merger " * 4, "requirements": ["a"], "acceptance": ["b"]}
    desk.turn(root, *((Delegate, {"target": f"coder-{n}", **brief}) for n in range(coders)))
    for id in desk.children(root):
        desk.look(id)
        desk.do(log, desk.do(steps.begin_turn, id, id, "worker"), "progress", "Halfway " * 30)
    return root


async def test_a_status_is_cut_to_what_the_platform_takes(desk, telegram, runtime, monkeypatch):
    delegate_to(desk, 8)
    monkeypatch.setattr(runtime.channel("telegram"), "fits", rendering.fits)
    await send.deliver(runtime, WorkflowRef.thread("telegram:2").workflow)

    await edit_until(runtime, lambda: telegram.sent[0].buttons)

    text = telegram.sent[0].text
    assert (len(text) <= 2000, "Halfway" in text, "more" in text, "tokens" in text) == (True,) * 4


async def test_work_from_a_direct_chat_shows_no_titles_or_notes_where_others_read(desk, telegram, runtime):
    root = delegate_to(desk, 1)
    shown = desk.do(status.acknowledgement, desk.ticket(root))
    desk.do(results.save, shown.but(address=Address(channel="telegram", peer="-5")))
    telegram.say("Hello", user=2, chat=-5)
    await send.deliver(runtime, WorkflowRef.thread("telegram:2").workflow)

    await edit_until(runtime, lambda: telegram.sent[0].buttons)

    assert [words in telegram.sent[0].text for words in ("coder-0", "merger", "Halfway")] == [True, False, False]


async def test_a_wait_gets_a_message_of_its_own_once_the_status_cannot_be_edited(desk, telegram, runtime, monkeypatch):
    async def deleted(*_):
        raise Rejected("The message to edit was not found.")

    id = desk.hear("Ship it", user=2)
    await send.deliver(runtime, WorkflowRef.thread("telegram:2").workflow)
    monkeypatch.setattr(runtime.channel("telegram"), "edit", deleted)
    await edit_until(runtime, lambda: "abandoned" in desk.do(lambda tx: tx.cursors.of(":status:telegram")).values())

    desk.turn(id, DEPLOY)
    await send.deliver(runtime, id)

    assert [sent.text for sent in telegram.sent if sent.chat == 2][1].startswith(f"{id} ")


async def test_a_new_request_gets_its_status_before_those_that_were_open_at_the_start(
    desk, telegram, runtime, monkeypatch
):
    monkeypatch.setattr(status_edits, "LOOKS_PER_ROUND", 1)
    old = {desk.hear("/new Old work") for _ in range(30)}
    looked_at, look = [], status_edits.StatusEditor._look

    async def noting(editor, root, watched):
        looked_at.append(root)
        if len(looked_at) == 1:
            desk.hear("New work", user=2)
        await look(editor, root, watched)
        watched.look_at = math.inf

    monkeypatch.setattr(status_edits.StatusEditor, "_look", noting)
    await edit_until(runtime, lambda: len(looked_at) > len(old))

    assert old < set(looked_at)
    assert not old.issuperset(looked_at[:10])
