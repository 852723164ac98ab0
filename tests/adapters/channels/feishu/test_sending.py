import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.feishu import rendering
from retinue.domain.chat import Address, Block, Message
from tests.contract.harness import deliver, message
from tests.standins.feishu import GROUP, USER, Sent
from tests.standins.feishu_cards import fault, tokens
from tests.standins.feishu_fixtures import channel, feishu

__all__ = ["channel", "feishu"]

DIRECT = Address(channel="fs", peer=USER, direct=True)
TEAM = Address(channel="fs", peer=GROUP)
TABLE = "| a | b |\n|---|:-:|\n| 1 | 2 |"


def under(id, topic=None):
    return TEAM.but(topic=topic or id, reply_to=id)


def kinds(sent):
    return [token.type for token in tokens(sent.card)]


async def test_a_group_is_answered_in_thread_and_a_direct_chat_in_line(feishu, channel):
    asked, said = feishu.say("hello", chat=GROUP), feishu.say("hello")
    addresses = [under(asked), TEAM.but(topic=asked), TEAM, DIRECT.but(reply_to=said), DIRECT]
    for number, address in enumerate(addresses):
        await channel.send(address, message(text="hello"), f"k{number}")
    assert [(sent.chat, sent.topic, sent.reply_to) for sent in feishu.sent] == [
        (GROUP, asked, asked),
        (GROUP, asked, asked),
        (GROUP, None, None),
        (USER, None, said),
        (USER, None, None),
    ]


async def test_a_group_without_threads_gets_an_ordinary_reply(feishu, channel):
    feishu.api.threadless.add(GROUP)
    await channel.send(under(asked := feishu.say("hello", chat=GROUP)), message(text="hello"), "k")
    assert [(sent.topic, sent.reply_to) for sent in feishu.sent] == [(None, asked)]


async def test_a_recalled_message_is_answered_in_its_conversation_until_that_is_gone_too(feishu, channel):
    root = feishu.say("hello", chat=GROUP)
    feishu.recall(follow_up := feishu.say("and more", topic=root))
    feishu.recall(said := feishu.say("hello"))
    await channel.send(under(follow_up, root), message(text="hello"), "k1")
    await channel.send(DIRECT.but(reply_to=said), message(text="hello"), "k2")
    assert [(sent.chat, sent.topic) for sent in feishu.sent] == [(GROUP, root), (USER, None)]
    feishu.recall(root)
    for gone in (root, "om_never"):
        with pytest.raises(Rejected, match=f"thread of {gone} in {GROUP} is gone"):
            await channel.send(under(gone), message(text="hello"), "k3")


async def test_only_markdown_is_interpreted_and_a_button_holds_only_its_token(feishu, channel):
    blocks = {"title": "*Deploy?*", "text": "**as is** <b>", "markdown": "**sure**", "link": "https://a.example/1"}
    await channel.send(DIRECT, message("Allow", **blocks), "k")
    [sent] = feishu.sent
    assert sent.text.startswith("*Deploy?*\n\n**as is** <b>\n\n")
    assert [kinds(sent).count(kind) for kind in ("em_open", "strong_open", "link_open")] == [0, 1, 1]
    assert sent.buttons == {"Allow": {"token": "allow"}}


async def test_tags_stay_text_and_a_picture_becomes_a_link_at_the_first_try(feishu, channel):
    text = "List<int> <at id=all></at> `a<b` ![plot](https://a.example/p.png)\n```\nif a < b: x![0]\n```"
    await channel.send(DIRECT, message(markdown=text), "k")
    [sent] = feishu.sent
    shown = "".join(token.content for token in tokens(sent.card) if token.type in ("text", "code_inline"))
    assert (shown, sent.code) == ("List<int> <at id=all></at> a<b plot", ["if a < b: x![0]"])
    assert len(feishu.calls("send")) == 1


async def test_tables_that_are_refused_come_as_code_and_the_rest_keeps_its_form(feishu, channel):
    await channel.send(DIRECT, message(markdown=TABLE), "k1")
    await channel.send(DIRECT, message("Allow", markdown="\n\n**bold**\n\n".join([TABLE] * 7)), "k2")
    one, seven = feishu.sent
    assert "table_open" in kinds(one)
    assert (seven.code, "strong_open" in kinds(seven), list(seven.buttons)) == ([TABLE] * 7, True, ["Allow"])


async def test_a_refused_card_is_never_repeated_and_ends_as_plain_text(feishu, channel):
    for _ in range(2):
        feishu.fail_next("send", 400, code=230099)
    await channel.send(DIRECT, message(markdown=TABLE), "k1")
    assert (feishu.sent[0].text, kinds(feishu.sent[0])) == (TABLE, [])
    feishu.fail_next("send", 400, code=230099)
    with pytest.raises(Rejected, match="230099"):
        await channel.send(DIRECT, message(text="nothing is plainer"), "k2")
    assert len({call["content"] for call in feishu.calls("send")}) == len(feishu.calls("send")) == 4


PIECES = ["<at id=all>", "</at>", "<", "\\", "`", "```", "~~~", "\n", " ", "> ", "- ", "!", "[a](b)", TABLE, "\udc80"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_markdown_mentions_nobody_in_any_form_and_its_last_form_is_taken(source):
    cards = rendering.cards(Message(blocks=(Block(kind="markdown", text="").but(text=source),)))
    for card in cards:
        (sent := Sent("om_1", GROUP, None, None)).show(json.loads(card.encode()))
        assert sent.live == []
    assert fault(cards[-1], max_tables=0) is None


@pytest.mark.parametrize("text", ['"' * 9000, "<" * 9000, "字" * 9000], ids=["quotes", "tags", "wide"])
async def test_what_fits_is_measured_as_it_travels(feishu, channel, text):
    with pytest.raises(Rejected, match="too long"):
        await channel.send(DIRECT, message(markdown=text), "k")
    await deliver(channel, DIRECT, message(markdown=text))
    assert "".join(sent.text for sent in feishu.sent) == text


async def test_many_small_blocks_are_split_too(feishu, channel):
    await deliver(channel, DIRECT, Message(blocks=(Block(kind="text", text="x"),) * 150))
    assert sum(sent.text.count("x") for sent in feishu.sent) == 150


@pytest.mark.parametrize("place", ["thread", "group", "direct reply"])
async def test_a_send_in_doubt_is_read_back_after_its_uuid_has_lapsed(feishu, channel, place):
    address = {
        "thread": under(feishu.say("hello", chat=GROUP)),
        "group": TEAM,
        "direct reply": DIRECT.but(reply_to=feishu.say("hello")),
    }[place]
    feishu.drop_next_response("send")
    with pytest.raises(OutcomeUnknown):
        await channel.send(address, message(text="Done."), "k")
    feishu.pass_time(5 * 3600)
    assert [await channel.send(address, message(text="Done."), "k", in_doubt=True)] == [each.id for each in feishu.sent]


async def test_the_uuid_alone_prevents_a_second_where_history_may_not_be_read(feishu, channel):
    feishu.api.scopes.remove("im:message.group_msg")
    ids = {await channel.send(TEAM, message(text="Done."), "k" * 200, in_doubt=True) for _ in range(2)}
    assert [sent.id for sent in feishu.sent] == list(ids)


@pytest.mark.parametrize(
    ("status", "code", "error"),
    [
        (400, 230002, Rejected),
        (400, 99991400, TryLater),
        (400, 230020, TryLater),
        (400, 230049, OutcomeUnknown),
        (502, 0, OutcomeUnknown),
    ],
)
async def test_a_failed_send_says_whether_to_try_again_and_is_not_retried(feishu, channel, status, code, error):
    feishu.fail_next("send", status, code)
    with pytest.raises(error):
        await channel.send(DIRECT, message(markdown=TABLE), "k")
    assert len(feishu.calls("send")) == 1


async def test_a_rate_limit_says_how_long_to_wait_and_a_lost_token_leaves_nothing_in_doubt(feishu, channel):
    feishu.drop_next_response("token")
    with pytest.raises(TryLater):
        await channel.send(DIRECT, message(text="hello"), "k")
    feishu.fail_next("send", 429, retry_after=7)
    with pytest.raises(TryLater) as caught:
        await channel.send(DIRECT, message(text="hello"), "k")
    assert caught.value.seconds == 7
