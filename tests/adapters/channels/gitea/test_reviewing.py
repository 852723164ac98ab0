import pytest

from retinue.adapters.channels.base import Rejected
from retinue.domain.forge import LineComment, LineComments
from tests.contract.harness import message


@pytest.fixture
def review(channel, at, pull):
    def review(*comments, key="key", by=channel, **how):
        lines = LineComments(commit=pull.head, comments=tuple(LineComment(path="app.py", **each) for each in comments))
        return by.send(at(pull.number), message(markdown="Two things.").but(review=lines), key, **how)

    return review


async def test_a_review_is_posted_once_with_readable_suggestions_and_is_not_heard(gitea, start, news, pull, review):
    comments = {"line": 2, "text": "Why?", "suggestion": "```\nb\n"}, {"line": 4, "start_line": 3, "text": "Split."}
    id = await review(*comments)
    assert await review(*comments, by=start(), in_doubt=True) == id
    [posted] = gitea.reviews()
    first, second = posted.comments
    assert (posted.state, posted.commit, posted.text) == ("COMMENT", pull.head, "Two things.")
    assert (first.line, first.text, first.code) == (2, "Why?\nSuggestion for line 2:\n```\nb", ["```\nb"])
    assert (second.line, second.text) == (4, "On lines 3-4:\nSplit.")
    assert [trigger.row for trigger in await news()] == ["pulls"]


async def test_comments_stay_on_their_lines_until_their_file_changes(gitea, pull, review):
    gitea.push("feature", {"other.py": ""})
    await review({"line": 2, "text": "Why?"})
    gitea.push("feature", {"app.py": "z\n"}, force=True)
    await review({"line": 2, "text": "Why?"}, key="again")
    first, second = gitea.reviews()
    assert ([each.line for each in first.comments], second.comments) == ([2], [])
    assert f"app.py:2 at {pull.head[:10]}\nWhy?" in second.text


async def test_a_draft_left_by_a_crash_is_discarded_and_a_persons_is_never_published(gitea, pull, review):
    left = {"path": "app.py", "new_position": 2, "body": f"<!-- retinue:{'0' * 32} -->\n\nWhy?"}
    gitea.api("POST", f"/pulls/{pull.number}/reviews", gitea.login, event="PENDING", body="x", comments=[left])
    await review({"line": 2, "text": "Why?"}, in_doubt=True)
    assert [comment.text for comment in gitea.comments()] == ["Why?"]
    gitea.review_comment(pull.number, "Private thought.", user=gitea.login, line=4, pending=True)
    with pytest.raises(Rejected, match="pending review on #1"):
        await review({"line": 2, "text": "Why?"}, key="again")
    assert len(gitea.comments()) == 1


async def test_a_review_needs_a_pull_request_and_the_scope(gitea, at, start, channel, review):
    lines = message(text="Fine.").but(review=LineComments(commit="0" * 40))
    with pytest.raises(Rejected, match="no pull request #2"):
        await channel.send(at(gitea.open_issue("Bug")), lines, "key")
    with pytest.raises(Rejected, match=r"may not review.*write:repository"):
        await review(by=start(gitea.server.add_token(gitea.login, ["read:user", "read:repository"])))


async def test_the_discussion_is_what_the_page_shows(gitea, peer, channel, pull, review):
    await review({"line": 2, "text": "This leaks."})
    gitea.comment(pull.number, "Nice. <!-- hidden -->")
    gitea.review(pull.number, "Add a test.")
    gitea.review_comment(pull.number, "A draft.", user=gitea.login, pending=True)
    gitea.fail_checks(pull.number)
    assert set((await channel.discussion(await channel.pull_from(peer, "feature"))).split("\n\n")) == {
        f"#1 Feature\nA pull request from feature into main, at commit {pull.head}.",
        "requester wrote:\nAdds it.",
        "retinue-bot reviewed:\nTwo things.",
        "retinue-bot wrote on app.py:2:\nThis leaks.",
        "approver wrote:\nNice.",
        "approver requested changes:\nAdd a test.",
        *(f"Checks failed on {pull.head[:10]}: tests.", "tests: failure", "1 test failed"),
    }
