import time
from datetime import UTC, datetime

from retinue.domain.chat import PullRequest
from tests.contract.harness import message


async def test_issues_pull_requests_and_comments_are_heard_with_their_context(gitea, peer, at, news, pull):
    issue = gitea.open_issue("Crash", "It crashes. <!-- hidden -->", user="stranger")
    gitea.comment(issue, "Here too.", user="requester")
    asked = gitea.comment(issue, "fix it", mention=True)
    gitea.comment(pull.number, "rebase", mention=True)
    heard = {trigger.text: trigger for trigger in await news()}
    assert [heard[text].row for text in ("Feature\n\nAdds it.", "Crash\n\nIt crashes.")] == ["pulls", "issues"]
    request = heard["fix it"]
    assert (request.id, request.sender, request.human) == (f"tea:{peer}:comment:{asked.id}", "tea:approver", True)
    assert (request.at, request.repository) == (datetime.fromisoformat(asked.created_at), gitea.clone_url())
    assert request.quoted == "#2 Crash\n\nstranger wrote:\nIt crashes.\n\nrequester wrote:\nHere too."
    assert heard["rebase"].pull == PullRequest(
        address=at(1), url=pull.url, ref="refs/pull/1/head", branch="feature", base="main", head=pull.head
    )


async def test_more_than_a_page_from_downtime_is_all_heard_in_order(gitea, news):
    number = gitea.open_issue("Busy")
    for index in range(55):
        gitea.comment(number, str(index))
    assert [trigger.text for trigger in await news()] == ["Busy", *map(str, range(55))]


async def test_a_draft_counts_from_its_review_and_a_late_reply_from_itself(gitea, peer, news, pull):
    def switch_on_later():
        time.sleep(1.1)  # Dates are in whole seconds.
        news.inlet.stored[f"{peer} start"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"

    first = gitea.review_comment(pull.number, "Rename this.", pending=True)
    assert [trigger.row for trigger in await news()] == ["pulls"]
    switch_on_later()
    gitea.review(pull.number, "Not yet.")
    assert [trigger.text for trigger in await news()] == [
        "On app.py:2\n```diff\n@@ -1,3 +1,4 @@\n a\n-b\n+B\n```\n\nRename this.",
        "Changes requested.\n\nNot yet.",
    ]
    switch_on_later()
    gitea.reply(first, "Please.", user="requester")
    [reply] = await news()
    assert (reply.text.endswith("Please."), reply.address.review_thread) == (True, str(first.id))


async def test_a_verdict_that_the_next_one_replaced_is_still_heard(gitea, news, pull):
    gitea.review(pull.number, "Add a test.")
    gitea.review(pull.number, "And docs.")
    gitea.api("POST", f"/pulls/{pull.number}/requested_reviewers", reviewers=["stranger"])
    assert [trigger.text for trigger in await news()][1:] == ["Add a test.", "Changes requested.\n\nAnd docs."]


async def test_an_answer_joins_its_thread_on_either_side_also_when_outdated(gitea, start, channel, news, pull):
    new, old = (gitea.review_comment(pull.number, "Why?", line=line) for line in (2, -2))
    _, *asked = await news()
    gitea.push("feature", {"app.py": "z\n"})
    for comment, trigger in zip((new, old), asked, strict=True):
        id = await channel.send(trigger.address, message(text="Because."), trigger.id)
        assert await start().send(trigger.address, message(text="Because."), trigger.id, in_doubt=True) == id
        _, answer = gitea.thread(comment)
        assert (f"#issuecomment-{comment.id})" in answer.body, answer.text.endswith("Because.")) == (True, True)
    await channel.edit(asked[1].address, id, message(text="Settled."))
    assert gitea.thread(old)[1].text == "Settled."
    gitea.reply(answer, "Thanks.")
    assert [trigger.address.review_thread for trigger in await news()] == [asked[1].address.review_thread]
    gitea.api("DELETE", f"/pulls/{pull.number}/reviews/{new.review}")
    assert (await channel.send(asked[0].address, message(text="Late."), "late")).startswith("comment:")


async def test_forks_deleted_forks_and_agit_pull_requests_may_not_be_pushed_to(gitea, peer, channel, news):
    gitea.open_pull("Fork", user="stranger", fork=True)
    gitea.open_pull("Deleted fork", user="requester", fork=True)
    gitea.api("DELETE", "", "requester", f"requester/{peer.partition('/')[2]}")
    gitea.fetch()("push", gitea.clone_url(), "refs/pull/1/head:refs/for/main/topic", user="stranger")
    assert [(trigger.pull.fork, trigger.pull.branch) for trigger in await news()] == [(True, None)] * 3
    assert [await channel.pull_from(peer, branch) for branch in ("feature", "topic")] == [None, None]


async def test_an_owned_pull_request_is_followed_through_checks_bases_and_its_end(gitea, news, pull):
    news.owned.append(pull.number)
    gitea.fail_checks(pull.number)
    gitea.check(pull.number, "lint", None)
    assert [trigger.kind for trigger in await news("base", "checks")] == ["base"]
    gitea.check(pull.number, "lint", "warning")
    [failed] = await news()
    assert failed.text == f"Checks failed on {pull.head[:10]}: tests.\n\ntests: failure\n\n1 test failed"

    tip = gitea.push("release/1", {"version": "1"})
    gitea.edit_pull(pull.number, base="release/1")
    assert [trigger.text for trigger in await news()] == [f"The base of #1, release/1, is at {tip[:10]}."]
    gitea.delete_branch("release/1")
    gitea.wait_until(lambda: gitea.issue(pull.number).base == "main", "Gitea to retarget it")
    assert [(trigger.kind, trigger.pull.base) for trigger in await news()] == [("base", "main")]

    for turn, state in ((gitea.close, "closed"), (gitea.reopen, "open"), (gitea.merge, "merged")):
        turn(pull.number, user="requester")
        assert [(trigger.pull.state, trigger.sender) for trigger in await news()] == [(state, "tea:requester")]
    gitea.delete_branch("feature")
    gitea.comment(pull.number, "backport this", mention=True)
    merge = gitea.issue(pull.number).merge_commit
    assert f"feature into main, at commit {pull.head}. It was merged as commit {merge}." in (await news())[0].quoted


async def test_a_failure_of_the_default_branch_is_found_beyond_the_first_page(gitea, news):
    tip = gitea.fetch()("rev-parse", "main")
    for index in range(51):
        gitea.api("POST", f"/statuses/{tip}", context=f"job {index}", state="error" if index in (0, 50) else "success")
    [failed] = await news(watchDefaultBranch=True)
    assert (failed.address.topic, "job 0, job 50." in failed.text) == ("ci:main", True)
