import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.splitting import split
from retinue.adapters.channels.telegram import rendering
from retinue.domain.chat import Address
from tests.standins.telegram import Sent
from tests.standins.telegram_fixtures import DIRECT, channel, message, tg

__all__ = ["channel", "tg"]

GROUP = Address(channel="tg", peer="-100")


async def test_each_kind_of_block_has_its_own_form(tg, channel):
    command = "  ./deploy.sh --by @someone /now **x** <b>\n"
    blocks = {"title": "😀 Deploy?", "text": "*as is*", "code": command, "markdown": "**sure** [PR](https://a.example)"}
    await channel.send(DIRECT, message(**blocks), "k")
    [sent], [form] = tg.sent, tg.calls("sendMessage")
    assert sent.text == f"😀 Deploy?\n\n*as is*\n\n{command}\n\nsure PR"
    assert [sent.styled(kind) for kind in ("bold", "pre", "text_link")] == [["😀 Deploy?", "sure"], [command], ["PR"]]
    assert "parse_mode" not in form
    assert json.loads(form["link_preview_options"]) == {"is_disabled": True}


@pytest.mark.parametrize("kind", ["title", "text", "markdown", "code", "link"])
async def test_no_text_notifies_anyone_or_offers_a_command_to_tap(tg, channel, kind):
    text = "😀 @someone **@another** &#64;third [x](tg://user?id=1002) /allow@some_bot https://a.example/@fourth"
    await channel.send(GROUP, message(**{kind: text}), "k")
    assert tg.sent[0].live == []
    assert "@someone" in tg.sent[0].text


async def test_a_link_stays_live_even_with_a_mention_in_it(tg, channel):
    await channel.send(GROUP, message(link="https://a.example/@team/pull/1"), "k")
    assert (tg.sent[0].styled("text_link"), tg.sent[0].live) == (["https://a.example/@team/pull/1"], [])


async def test_addresses_and_paths_are_left_alone(tg, channel):
    await channel.send(GROUP, message(text="a@b.example /usr/bin and/or https://a.example/b?c=/d"), "k")
    assert tg.sent[0].entities == []


async def test_markdown_keeps_what_programmers_write(tg, channel):
    text = "List<int> in $A/$B if a || b || c\n\n<div>\nkept\n</div>"
    await channel.send(DIRECT, message(markdown=text), "k")
    assert tg.sent[0].text == text


async def test_a_link_to_a_file_does_not_cost_the_other_formatting(tg, channel):
    await channel.send(DIRECT, message(markdown="[app.py](src/app.py) and [`fix`](https://a.example/$1)"), "k")
    assert tg.sent[0].text == "app.py and fix"
    assert tg.sent[0].entities == [{"type": "text_link", "offset": 11, "length": 3, "url": "https://a.example/$1"}]


async def test_the_text_arrives_disarmed_when_telegram_refuses_its_entities(tg, channel):
    tg.fail_next("sendMessage", 400, description="Bad Request: entity URL 'x' is invalid: Wrong HTTP URL")
    await channel.send(DIRECT, message("Allow", markdown="ask [@someone](https://a.example)"), "k")
    [sent] = tg.sent
    assert (sent.text, sent.live, sent.styled("text_link"), list(sent.buttons)) == ("ask @someone", [], [], ["Allow"])


async def test_a_blank_or_unencodable_message_still_arrives(tg, channel):
    await channel.send(DIRECT, message("Allow", title="", text=" \n"), "k")
    broken = message(text="")
    await channel.send(DIRECT, broken.but(blocks=(broken.blocks[0].but(text="a\udc80"),)), "k")
    assert [sent.text for sent in tg.sent] == ["…", "a\ufffd"]


async def test_fits_measures_the_rendered_form_in_utf16_units_and_entities(channel):
    assert channel.fits(message(text="😀" * 2048))
    assert not channel.fits(message(text="😀" * 2048 + "x"))
    assert channel.fits(message(markdown=f"**{'x' * 4096}**"))
    assert channel.fits(message(text="@someone " * 100))
    assert not channel.fits(message(text="@someone " * 101))
    with pytest.raises(Rejected, match="too long"):
        await channel.send(DIRECT, message(text="@someone " * 101), "k")


async def test_a_long_answer_arrives_whole_with_its_code_still_code(tg, channel):
    code = [f"print({number}, '😀')" for number in range(900)]
    answer = message("Allow", title="Done", markdown="@someone " * 150 + "\n\n```py\n" + "\n".join(code) + "\n```")
    for part in split(answer, channel.fits):
        await channel.send(DIRECT, part, "k")
    assert [line for sent in tg.sent for pre in sent.styled("pre") for line in pre.split("\n")] == code
    assert sum(sent.styled("code").count("@someone") for sent in tg.sent) == 150


PIECES = ["@name", "/stop", "**", "`", "```", "\n", " ", "😀", "> ", "- ", "[", "](https://a.example)", "|", "<", "# "]


@settings(deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.booleans())
def test_any_markdown_renders_within_bounds_and_mentions_nobody(source, plain):
    text, entities = rendering.render(message(markdown=source), plain)
    assert all(0 <= entity.offset < entity.offset + entity.length <= rendering.units(text) for entity in entities)
    sent = Sent(1, 1, None, None, text, [entity.to_dict() for entity in entities])
    assert [found for found in sent.live if found.startswith("@")] == []


def test_short_buttons_share_a_row_and_long_ones_do_not():
    markup = rendering.keyboard(message("Allow", "Deny", "Later", "Stop", "Give it to somebody else").buttons)
    assert [len(row) for row in markup.inline_keyboard] == [3, 1, 1]


async def test_a_reply_goes_under_its_message_in_its_topic_even_once_that_is_deleted(tg, channel):
    asked = tg.say("hello", chat=-100, topic=77)
    address = GROUP.but(topic="77", reply_to=str(asked))
    await channel.send(address, message(text="one"), "k1")
    tg.delete(-100, asked)
    await channel.send(address, message(text="two"), "k2")
    assert [(sent.topic, sent.reply_to) for sent in tg.sent] == [(77, asked), (77, None)]


async def test_an_edit_removes_the_buttons_and_may_be_repeated(tg, channel):
    card = await channel.send(DIRECT, message("Allow", text="Deploy?"), "k")
    for _ in range(2):
        await channel.edit(DIRECT, card, message(text="Allowed."))
    assert [(sent.text, sent.buttons) for sent in tg.sent] == [("Allowed.", {})]


async def test_a_migrated_group_is_followed_and_no_edit_lands_on_the_wrong_message(tg, channel):
    before = await channel.send(GROUP, message(text="before"), "k1")
    tg.migrate(-100, -100200)
    after = await channel.send(GROUP.but(reply_to=before), message(text="after"), "k2")
    await channel.edit(GROUP, after, message(text="edited"))
    with pytest.raises(Rejected, match="upgraded"):
        await channel.edit(GROUP, before, message(text="wrong"))
    assert [(sent.chat, sent.text) for sent in tg.sent] == [(-100, "before"), (-100200, "edited")]


@pytest.mark.parametrize(
    ("status", "error"),
    [(400, Rejected), (403, Rejected), (413, Rejected), (429, TryLater), (500, OutcomeUnknown), (502, OutcomeUnknown)],
)
async def test_a_failed_send_says_whether_to_try_again_and_is_not_retried(tg, channel, status, error):
    tg.fail_next("sendMessage", status)
    with pytest.raises(error):
        await channel.send(DIRECT, message(text="hello"), "k")
    assert len(tg.calls("sendMessage")) == 1


async def test_a_lost_response_is_an_unknown_outcome(tg, channel):
    tg.drop_next_response("sendMessage")
    with pytest.raises(OutcomeUnknown):
        await channel.send(DIRECT, message(text="hello"), "k")
    assert len(tg.sent) == 1


async def test_concurrent_sends_past_the_rate_limit_are_told_how_long_to_wait(tg, channel):
    sends = [channel.send(DIRECT, message(text=str(number)), str(number)) for number in range(40)]
    results = await asyncio.gather(*sends, return_exceptions=True)
    assert {result for result in results if isinstance(result, str)} == {str(sent.id) for sent in tg.sent}
    assert {(type(result), result.seconds) for result in results if not isinstance(result, str)} == {(TryLater, 1)}


async def test_a_person_who_never_started_the_bot_or_blocked_it_cannot_be_written_to(tg, channel):
    tg.block(1001)
    for user in ("1001", "1002"):
        with pytest.raises(Rejected, match="must press Start"):
            await channel.send(DIRECT.but(peer=user), message(text="hello"), "k")
