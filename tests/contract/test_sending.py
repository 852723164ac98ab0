"""What every channel promises about the messages that it sends."""

import re

import pytest

from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from tests.contract.harness import deliver, message


async def test_a_reply_arrives_with_or_without_a_message_to_go_under(driver, channel, asked):
    first = await channel.send(asked.address, message(title="Done", markdown="It **works**."), "key:1")
    second = await channel.send(asked.address.but(reply_to=None), message(link="https://a.example/pull/1"), "key:2")
    one, two = driver.shown()
    assert [one.id, two.id] == [first, second]
    assert re.search("Done.*It .*works", one.text, re.DOTALL)
    assert "https://a.example/pull/1" in two.text


async def test_every_cell_of_seven_tables_arrives(driver, channel, asked):
    tables = [f"| a | b |\n|---|---|\n| cell{number}a | cell{number}b |" for number in range(7)]
    await deliver(channel, asked.address, message(markdown="\n\n".join(tables)))
    cells = re.findall(r"cell\d\w", " ".join(shown.text for shown in driver.shown()))
    assert cells == [f"cell{number}{side}" for number in range(7) for side in "ab"]


async def test_a_long_text_is_split_and_all_of_it_arrives(driver, channel, asked):
    words = [f"word{number:05}" for number in range(6500)]
    await deliver(channel, asked.address, message(markdown="字 ".join(words)))
    assert len(driver.shown()) > 1
    assert re.findall(r"word\d+", " ".join(shown.text for shown in driver.shown())) == words


@pytest.mark.parametrize("kind", ["title", "text", "markdown", "code", "link"])
async def test_no_text_notifies_anyone(driver, channel, asked, kind):
    text = f"{driver.mentions}\n```\n{driver.mentions}\n```\n`{driver.mentions}` \\`{driver.mentions}`"
    await channel.send(asked.address, message(**{kind: text}), "key")
    assert [list(shown.notified) for shown in driver.shown()] == [[]]


async def test_a_code_block_stays_exact(driver, channel, asked):
    code = "  ./deploy.sh --by @someone **x** <b> &amp; \\n\n```\n| a |\n|---|\n\t字 😀 #1"
    await channel.send(asked.address, message(text="Run this?", code=code), "key")
    assert [list(shown.code) for shown in driver.shown()] == [[code]]


@pytest.mark.needs("expiring tokens")
async def test_a_late_answer_arrives_once_with_a_fresh_token(driver, channel, asked):
    driver.expire_tokens()
    await channel.send(asked.address, message(text="Done."), "key")
    assert len(driver.shown()) == 1


async def test_a_rate_limit_means_try_later(driver, channel, asked):
    driver.limit_next_send()
    with pytest.raises(TryLater):
        await channel.send(asked.address, message(text="Done."), "key")
    assert driver.shown() == []
    await deliver(channel, asked.address, message(text="Done."))
    assert len(driver.shown()) == 1


async def test_a_lost_response_is_unknown_and_a_channel_that_deduplicates_sends_no_second(driver, start, asked):
    driver.lose_next_response()
    with pytest.raises(OutcomeUnknown):
        await start().send(asked.address, message(text="Done."), "key")
    assert len(driver.shown()) == 1
    restarted = start()
    id = await restarted.send(asked.address, message(text="Done."), "key", in_doubt=True)
    assert id == driver.shown()[-1].id
    assert len(driver.shown()) == (1 if restarted.traits.deduplicates else 2)


async def test_a_send_in_doubt_that_never_arrived_is_made_beside_one_with_the_same_words(driver, channel, asked):
    await channel.send(asked.address, message(text="Done."), "key:1")
    await channel.send(asked.address, message(text="Done."), "key:2", in_doubt=True)
    assert len(driver.shown()) == 2


async def test_a_conversation_that_is_gone_is_a_rejection(driver, channel, asked):
    driver.remove(asked.address)
    with pytest.raises(Rejected):
        await channel.send(asked.address, message(text="Done."), "key")


@pytest.mark.needs("edits")
async def test_an_edit_replaces_a_card_and_may_be_repeated(driver, channel, asked):
    id = await channel.send(asked.address, message("Allow", text="Deploy?"), "key")
    for _ in range(2):
        await channel.edit(asked.address, id, message(text="Settled"))
    [shown] = driver.shown()
    assert ("Settled" in shown.text, "Deploy" in shown.text, list(shown.buttons)) == (True, False, [])


@pytest.mark.needs("edits")
async def test_a_status_is_edited_in_place_with_a_button_that_comes_and_goes(driver, channel, asked):
    id = await channel.send(asked.address, message(text="On it."), "key")
    for step in range(3):
        await channel.edit(asked.address, id, message("Stop", text=f"On it.\nStep {step}, {driver.mentions}"))
    [shown] = driver.shown()
    assert ("Step 2" in shown.text, list(shown.notified)) == (True, [])
    assert list(shown.buttons) == ["Stop"] * channel.traits.buttons

    await channel.edit(asked.address, id, message(text="On it.\nFinished."))
    assert [list(shown.buttons) for shown in driver.shown()] == [[]]


async def test_markdown_that_nests_too_deep_to_render_arrives_as_text(driver, channel, asked):
    await deliver(channel, asked.address, message(markdown=f"{'_' * 700}word{'_' * 700}"))
    assert "word" in "".join(shown.text for shown in driver.shown())
