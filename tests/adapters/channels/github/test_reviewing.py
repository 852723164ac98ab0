import pytest

from retinue.adapters.channels.base import OutcomeUnknown, Rejected
from retinue.domain.forge import LineComment, LineComments
from tests.contract.harness import message
from tests.standins.github_fixtures import at, channel, github, inlet, poll, start

__all__ = ["channel", "github", "inlet", "start"]


@pytest.fixture
def pull(github):
    return github.issue(github.open_pull("Feature", "Adds it. <!-- hidden -->", files={"app.py": "a\nb\nc\n"}))


@pytest.fixture
def review(channel, pull):
    def review(*comments, commit=pull.head, text="Two things.", **how):
        lines = LineComments(commit=commit, comments=tuple(LineComment(path="app.py", **each) for each in comments))
        whole = message(markdown=text).but(review=lines)
        assert channel.fits(whole)
        return channel.send(at(pull.number), whole, "key", **how)

    return review


async def test_a_review_is_one_comment_review_with_ranges_and_exact_suggestions(github, channel, inlet, review):
    code = "```\n@cache  # fixes #1\n\t字"
    await review(
        {"line": 2, "start_line": 1, "text": "Ask @someone.", "suggestion": code + "\n"},
        {"line": 3, "start_line": 3, "text": f"@{github.login} drop this.", "suggestion": ""},
    )
    [posted] = github.reviews()
    first, second = posted.comments
    assert (posted.state, posted.text) == ("COMMENTED", "Two things.")
    assert (first.start_line, first.line, first.code, first.mentions) == (1, 2, [code], [])
    assert (second.start_line, "\n```suggestion\n```\n" in second.body) == (None, True)
    assert [each for each in (await poll(channel, inlet)).handed if each.row == "comments"] == []


@pytest.mark.parametrize("text", ["```suggestion\nx\n```", "> ~~~ Suggestion\n> x", "- ```suggestion\n  x"])
async def test_a_comments_text_brings_no_suggestion_of_its_own(github, review, text):
    await review({"line": 1, "text": text})
    [comment] = github.comments()
    assert (comment.code, "suggestion" in comment.body.lower()) == (["x"], False)


async def test_a_huge_review_is_shortened_and_no_part_of_a_suggestion_is_offered(github, review):
    await review({"line": 1, "text": "word " * 20_000, "suggestion": "x" * 70_000}, text="word " * 20_000)
    [posted] = github.reviews()
    assert ("left out" in posted.text, posted.comments[0].code) == (True, [])


async def test_a_review_in_doubt_is_read_back(github, review):
    github.drop_next_response("create_review")
    with pytest.raises(OutcomeUnknown):
        await review({"line": 1, "text": "Why?"})
    id = await review({"line": 1, "text": "Why?"}, in_doubt=True)
    assert [id] == [f"review:{each.id}" for each in github.reviews()]


@pytest.mark.parametrize("line", [1, 40], ids=["force-pushed", "outside the diff"])
async def test_comments_that_are_refused_go_into_the_body(github, pull, review, line):
    commit = pull.head
    if line == 1:
        github.force_push("feature", {"app.py": "z\n"})
    await review({"line": line, "text": "Why?", "suggestion": "y"})
    [posted] = github.reviews()
    assert (posted.comments, posted.code) == ([], ["y"])
    assert f"app.py:{line} at {commit[:10]}\nWhy?" in posted.text


async def test_a_review_needs_a_pull_request_and_the_permission(github, channel, review):
    lines = message(text="Fine.").but(review=LineComments(commit="0" * 40))
    with pytest.raises(Rejected, match="no pull request #2"):
        await channel.send(at(github.open_issue("Bug")), lines, "key")
    github.access.permissions["pull_requests"] = "read"
    with pytest.raises(Rejected, match="may not review"):
        await review()


async def test_a_thread_has_one_id_and_brings_the_finding_that_opened_it(github, channel, inlet, pull, review):
    await review({"line": 1, "text": "This leaks."})
    [finding] = github.comments()
    github.reply(finding, "Really?")
    github.reply(finding, "fix it", mention=True)
    github.review_comment(pull.number, "Elsewhere.")
    first, second, other = [each for each in (await poll(channel, inlet)).triggers if each.row == "comments"]
    assert first.address.review_thread == second.address.review_thread != other.address.review_thread
    assert (second.pull.address, "This leaks." in second.quoted) == (at(pull.number), True)
    await channel.send(second.address, message(text="Fixed."), "answer")
    assert github.thread(finding)[-1].text == "Fixed."


async def test_a_request_on_a_merged_pull_request_names_its_commits(github, channel, inlet, pull):
    github.merge(pull.number)
    github.comment(pull.number, "backport this", mention=True)
    assert (await poll(channel, inlet)).triggers[-1].quoted.splitlines()[1] == (
        f"A pull request from feature into main, at commit {pull.head}. It was merged as commit {pull.merge_commit}."
    )


async def test_the_discussion_is_what_the_page_shows_in_order(github, channel, pull, review):
    await review({"line": 1, "text": "This leaks."})
    for act in (
        lambda: github.comment(pull.number, "Nice. <!-- hidden -->", user="requester"),
        lambda: github.review(pull.number, state="APPROVED"),
        lambda: github.review_comment(pull.number, "A draft.", user=github.login, pending=True),
        lambda: github.fail_checks(pull.number),
    ):
        github.advance(5)
        act()
    assert (await channel.discussion(await channel.pull_from("acme/app", "feature"))).split("\n\n")[1:6] == [
        "approver wrote:\nAdds it.",
        f"{github.login} reviewed:\nTwo things.",
        f"{github.login} wrote on app.py:1:\nThis leaks.",
        "requester wrote:\nNice.",
        "approver approved:",
    ]


async def test_a_long_discussion_keeps_the_description_the_latest_and_the_failures(github, channel, pull):
    for number in range(20):
        github.comment(pull.number, f"Number {number}. " + "x" * 3000)
    github.fail_checks(pull.number)
    page = await channel.discussion(await channel.pull_from("acme/app", "feature"))
    assert len(page) < 30_100
    shown = [part in page for part in ("Adds it.", "Number 0.", "11 earlier posts", "Number 19.", "1 test failed")]
    assert shown == [True, False, True, True, True]


async def test_the_channels_own_words_are_in_the_messages_language(github, channel, pull):
    lines = LineComments(commit="0" * 40, comments=(LineComment(path="app.py", line=2, text="删", suggestion=""),))
    await channel.send(at(pull.number), message(markdown="两点").but(review=lines, language="zh"), "key")
    [posted] = github.reviews()
    assert ("建议：删除第 2 行。" in posted.body, posted.body.endswith("由 Retinue 自动生成</sub>")) == (True, True)

    id = await channel.send(at(pull.number), message(text="收到").but(language="zh"), "status")
    await channel.edit(at(pull.number), id, message(text="工作中"))
    assert github.comments()[-1].body.endswith("工作中\n\n<sub>由 Retinue 自动生成</sub>")
