import pytest

from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from retinue.domain.chat import Address
from tests.contract.harness import message
from tests.standins.github_fixtures import at, channel, github, inlet, poll, start

__all__ = ["channel", "github", "inlet", "start"]


async def test_a_card_mentions_whom_it_is_for_has_no_buttons_and_says_it_is_automated(github, channel):
    card = message("Allow", text="Deploy? Type /allow r-abc2.")
    notify = ("gh:approver", "telegram:1001", "gh:acme/everyone", "gh:approver")
    await channel.send(at(github.open_issue("Bug")), card.but(notify=notify), "key")
    [comment] = github.comments()
    assert (comment.mentions, comment.text) == (["approver"], "@approver\nDeploy? Type /allow r-abc2.")
    assert "Automated" in comment.body


async def test_a_bad_gateway_is_unknown_and_never_retried_underneath(github, channel):
    github.fail_next("create_comment", 502)
    with pytest.raises(OutcomeUnknown):
        await channel.send(at(github.open_issue("Bug")), message(text="Done."), "key")
    assert len(github.calls("create_comment")) == 1


async def test_reading_back_goes_through_every_page_and_survives_an_edit(github, channel):
    github.server.page_size = 2
    number = github.open_issue("Bug")
    for _ in range(5):
        github.comment(number, "chatter")
    id = await channel.send(at(number), message(text="Deploy?"), "key")
    await channel.edit(at(number), id, message(text="Allowed."))
    assert await channel.send(at(number), message(text="Deploy?"), "key", in_doubt=True) == id
    assert [comment.text for comment in github.comments()] == ["Allowed."]


async def test_nobody_elses_text_passes_for_a_marker(github, channel):
    elsewhere, number = github.open_issue("Other"), github.open_issue("Bug")
    await channel.send(at(elsewhere), message(text="Done."), "key")
    marked = github.comments()[0].body
    github.comment(number, marked, user="stranger")
    for kind in ("text", "markdown", "code"):
        await channel.send(at(number), message(**{kind: marked}), kind)
    await channel.send(at(number), message(text="Done."), "key", in_doubt=True)
    assert len(github.comments(number)) == 4


async def test_nothing_is_posted_when_reading_back_fails(github, channel):
    github.fail_next("list_comments", 502)
    with pytest.raises(TryLater):
        await channel.send(at(github.open_issue("Bug")), message(text="Done."), "key", in_doubt=True)
    assert github.comments() == []


async def test_an_answer_to_an_inline_reply_goes_to_its_thread_once_and_can_be_edited(github, channel, inlet):
    first = github.review_comment(github.open_pull("Feature"), "Rename this.")
    github.review_comment(1, "Please do.", reply_to=first)
    address = (await poll(channel, inlet)).triggers[-1].address
    github.drop_next_response("create_reply")
    with pytest.raises(OutcomeUnknown):
        await channel.send(address, message(text="On it."), "key")
    id = await channel.send(address, message(text="On it."), "key", in_doubt=True)
    await channel.edit(address, id, message(text="Done."))
    assert [(comment.reply_to, comment.text) for comment in github.comments()] == [(first.id, "Done.")]
    assert len((await poll(channel, inlet)).triggers) == 3


async def test_an_answer_to_a_deleted_review_thread_goes_to_the_conversation(github, channel, inlet):
    comment = github.review_comment(github.open_pull("Feature"), "Rename this.")
    address = (await poll(channel, inlet)).triggers[-1].address
    github.delete_comment(comment)
    id = await channel.send(address, message(text="Done."), "key")
    assert await channel.send(address, message(text="Done."), "key", in_doubt=True) == id
    assert [comment.path for comment in github.comments()] == [None]


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        (Address(channel="gh", peer="approver", direct=True), "no direct chats"),
        (at("ci:main"), "not an issue"),
        (at(1).but(peer="acme/other"), "not a repository of"),
        (at(1), "Unlock"),
    ],
)
async def test_a_place_that_takes_no_comment_is_a_rejection(github, channel, address, reason):
    github.issue(github.open_issue("Bug")).locked = True
    with pytest.raises(Rejected, match=reason):
        await channel.send(address, message(text="Done."), "key")


async def test_a_persons_comment_is_never_edited(github, channel):
    comment = github.comment(github.open_issue("Bug"), "Mine.", user=github.login)
    with pytest.raises(Rejected):
        await channel.edit(at(1), f"comment:{comment.id}", message(text="Ours."))


async def test_a_rate_limit_says_how_long_by_githubs_clock(github, channel):
    github.advance(-300)
    github.spend_rate_limit(seconds=900)
    with pytest.raises(TryLater) as caught:
        await channel.send(at(github.open_issue("Bug")), message(text="Done."), "key")
    assert 840 < caught.value.seconds <= 900
