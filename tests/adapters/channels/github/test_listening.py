import pytest

from retinue.adapters.channels.base import Rejected, TryLater
from retinue.adapters.channels.forge import listening as listener
from retinue.domain.chat import PullRequest
from tests.contract.harness import listening, message, until
from tests.standins.github_fixtures import Inlet, at, channel, failure, github, inlet, poll, rounds, start

__all__ = ["channel", "github", "inlet", "start"]


async def test_an_issue_that_mentions_the_bot_is_a_request_in_its_repository(github, channel, inlet):
    number = github.open_issue("Fix the greeting", "It says Hi.", mention=True)
    [heard] = (await poll(channel, inlet)).triggers
    assert (heard.id, heard.address) == ("gh:acme/app:issue:1", at(number, "issue:1"))
    assert (heard.sender, heard.human, heard.addressed, heard.row) == ("gh:approver", True, True, "issues")
    assert (heard.text, heard.repository, heard.pull) == ("Fix the greeting\n\nIt says Hi.", github.clone_url(), None)


async def test_what_came_before_the_switch_on_is_not_heard_even_once_edited(github, channel):
    old = github.comment(github.open_issue("Old", mention=True), "nothing")
    github.advance(10)
    inlet = await poll(channel, Inlet())
    github.edit(old, f"@{github.login} deploy")
    assert (await poll(channel, inlet)).handed == []


async def test_an_edit_makes_no_second_request(github, channel, inlet):
    comment = github.comment(github.open_issue("Bug"), "fix it", mention=True)
    github.advance(600)
    await poll(channel, inlet)
    github.edit(comment, f"@{github.login} fix it again")
    assert [trigger.text for trigger in (await poll(channel, inlet)).handed] == ["Bug", "fix it"]


async def test_a_long_outage_is_caught_up_page_by_page_and_in_order(github, channel, inlet):
    github.server.page_size = 3
    number = github.open_issue("Bug")
    for index in range(10):
        github.advance(86_400)
        github.comment(number, f"comment {index}")
    assert (await poll(channel, inlet)).texts == ["Bug", *(f"comment {index}" for index in range(10))]


async def test_a_comment_after_a_full_page_is_not_lost_to_its_etag(github, channel, inlet):
    number = github.open_issue("Bug")
    for index in range(100):
        github.comment(number, str(index), user=github.login).body = f"<!-- retinue:{'0' * 32} -->"
    await poll(channel, inlet)
    inlet.stored.pop("acme/app read", None)
    github.comment(number, "one more")
    assert (await poll(channel, inlet)).texts == ["Bug", "one more"]


async def test_a_comment_that_shows_up_late_is_still_heard(github, channel, inlet):
    number = github.open_issue("Bug")
    github.advance(600)
    await poll(channel, inlet)
    late = github.comment(number, "late")
    late.created_at = late.updated_at = github.site.stamp(-30)
    assert "late" in (await poll(channel, inlet)).texts


async def test_a_quiet_repository_costs_none_of_the_rate_limit(github, channel, inlet):
    inlet.owned.append(github.open_pull("Feature"))
    github.advance(600)
    async with listening(channel, inlet):
        await rounds(inlet, 3)
        remaining = github.server.remaining
        await rounds(inlet, 3)
    assert github.server.remaining == remaining


async def test_a_rate_limit_is_waited_out(github, channel, inlet):
    github.open_issue("Bug")
    await channel.identify()
    github.spend_rate_limit(seconds=2)
    async with listening(channel, inlet):
        await inlet.hears("Bug")
    assert 1 <= [served.status for served in github.server.served].count(403) <= 2


async def test_the_channel_shows_life_between_the_polls_that_github_spaces_out(github, channel, monkeypatch):
    monkeypatch.setattr(listener, "PULSE_SECONDS", 0.02)
    github.server.poll_interval = 3600
    async with listening(channel, inlet := Inlet()) as task:
        await until(lambda: github.calls("list_issues"), "the first poll")
        await rounds(inlet, 5)
        assert len(github.calls("list_issues")) == 1
        github.go_down()
        with pytest.raises(TryLater):
            await task


async def test_a_revoked_token_ends_listening_and_names_its_variable(github, channel, inlet):
    async with listening(channel, inlet) as task:
        github.access.token = None
        with pytest.raises(Rejected, match="GITHUB_TOKEN"):
            await task


async def test_a_repository_that_fails_holds_up_no_other_and_catches_up(github, start):
    github.add_repository("acme/lib")
    github.repository("acme/app").hidden = True
    async with listening(start(), inlet := Inlet()):
        github.open_issue("In app", repo="acme/app")
        github.open_issue("In lib", repo="acme/lib")
        assert (await inlet.hears("In lib")).address.peer == "acme/lib"
        github.repository("acme/app").hidden = False
        await inlet.hears("In app")


async def test_a_channel_that_can_read_no_repository_is_down(github, channel):
    github.repository().hidden = True
    with pytest.raises(Rejected, match="acme/app"):
        await failure(channel, inlet := Inlet())
    assert inlet.pulses == 0


async def test_an_item_that_fails_holds_up_no_other_and_is_tried_again(github, channel, inlet):
    number = github.open_issue("Bug")
    github.comment(number, "first")
    github.comment(number, "second")
    github.advance(600)
    github.fail_next("get_issue", 502)
    async with listening(channel, inlet):
        await inlet.hears("first")
    assert ([trigger.text for trigger in inlet.handed], inlet.skipped) == (["Bug", "second", "first"], [])


async def test_malformed_items_are_each_counted_once(github, channel, inlet):
    number = github.open_issue("Bug")
    sound = github.site.show_comment(github.repository(), github.comment(number, "fine"))
    github.repository().garbage += [None, sound | {"created_at": "soon"}, sound | {"id": 1, "user": {}, "body": 7}]
    async with listening(channel, inlet):
        await rounds(inlet)
    assert (inlet.texts, len(inlet.skipped)) == (["Bug", "fine"], 3)


async def test_a_repository_that_is_taken_out_starts_afresh_when_it_is_put_back(github, start, inlet):
    github.add_repository("acme/lib")
    await poll(start(repositories="acme/lib"), inlet)
    github.open_issue("While it was out")
    github.advance(10)
    assert (await poll(start(), inlet)).handed == []


async def test_with_a_persons_token_only_the_marked_posts_are_ours(github, channel, inlet):
    number = github.open_issue("Bug")
    await channel.send(at(number), message(markdown=f"@{github.login} fix it"), "key")
    [ours] = github.comments()
    github.comment(number, "a real follow-up", user=github.login)
    github.comment(number, "> " + ours.body.replace("\n", "\n> ") + "\n\nquoting", user=github.login)
    github.comment(number, ours.body, user="stranger")
    _, real, quoting, copied = (await poll(channel, inlet)).triggers
    assert (real.text, real.sender, real.human) == ("a real follow-up", f"gh:{github.login}", True)
    assert quoting.text.endswith("quoting")
    assert (copied.sender, copied.addressed) == ("gh:stranger", False)


async def test_a_bot_is_not_human(github, channel, inlet):
    github.open_issue("Bump", user="renovate[bot]", mention=True)
    [heard] = (await poll(channel, inlet)).triggers
    assert (heard.sender, heard.human) == ("gh:renovate[bot]", False)


@pytest.mark.parametrize(
    ("body", "addressed", "text"),
    [
        ("@Retinue-Bot, fix it", True, "fix it"),
        ("Please **@retinue-bot** look.", True, "Please **** look."),
        ("@retinue-bot /stop", True, "/stop"),
        ("/allow r-abc2", True, "/allow r-abc2"),
        ("/ANSWER r-abc2 yes", True, "/ANSWER r-abc2 yes"),
        ("/allow", False, "/allow"),
        ("> /allow r-abc2", False, "> /allow r-abc2"),
        ("`/allow r-abc2`", False, "`/allow r-abc2`"),
        ("ask @retinue-bots or @retinue-bot/team or me@retinue-bot", False, None),
        ("> @retinue-bot fix it\nlazily", False, "> @retinue-bot fix it\n> lazily"),
        ("`@retinue-bot`\n\n```\n@retinue-bot\n```", False, None),
        ("<blockquote>\n\n@retinue-bot\n\n</blockquote>", False, "@retinue-bot"),
        ("hi <!-- @retinue-bot -->", False, "hi"),
        ("hi @\u200bretinue-bot", False, "hi @retinue-bot"),
    ],
)
async def test_only_the_authors_own_whole_mention_or_answer_addresses_the_bot(
    github, channel, inlet, body, addressed, text
):
    github.comment(github.open_issue("Bug"), body)
    heard = (await poll(channel, inlet)).triggers[-1]
    assert (heard.addressed, heard.text, heard.row) == (addressed, text or body, "comments")


async def test_a_comment_that_opens_with_another_name_is_an_aside(github, start, inlet):
    number = github.open_issue("Bug")
    for body in ("@requester what do you think?", "as @requester said", "@requester ask @helper"):
        github.comment(number, body)
    heard = (await poll(start(mention="helper"), inlet)).triggers[1:]
    assert [(each.aside, each.addressed) for each in heard] == [(True, False), (False, False), (False, True)]


async def test_a_request_quotes_what_shows_of_the_issue_and_of_the_comments_before_it(github, channel, inlet):
    number = github.open_issue("Crash", "It crashes. <!-- violet-42 --> ![violet-42](x.png)", user="stranger")
    github.comment(number, "Here too.", user="requester")
    github.comment(number, "summarise", mention=True)
    github.comment(number, "Later.")
    _, plain, request, _ = (await poll(channel, inlet)).triggers
    assert request.quoted == "#1 Crash\n\nstranger wrote:\nIt crashes.  [image]\n\nrequester wrote:\nHere too."
    assert plain.quoted == ""
    assert "violet" not in repr(inlet.triggers)


async def test_only_a_branch_of_the_repository_itself_may_be_pushed_to(github, channel, inlet):
    own = github.open_pull("Own", branch="feature")
    github.open_pull("Forked", branch="feature", fork=True)
    github.open_pull("Release", branch="main")
    github.comment(own, "rebase", mention=True)
    heard = (await poll(channel, inlet)).triggers
    assert [(each.row, each.pull.branch) for each in heard[:3]] == [("pulls", "feature"), *[("pulls", None)] * 2]
    url = github.issue(own).url
    assert heard[3].pull == PullRequest(
        address=at(own), url=url, ref="refs/pull/1/head", branch="feature", base="main", head=github.issue(own).head
    )


async def test_an_inline_comment_says_where_it_is_and_a_command_stays_bare(github, channel, inlet):
    number = github.open_pull("Feature")
    first = github.review_comment(number, "Rename this.", hunk="@@ -1,5 +1,5 @@\n a\n b\n c\n-d\n+e", line=5)
    github.review_comment(number, "/allow r-abc2", reply_to=first)
    _, inline, command = (await poll(channel, inlet)).triggers
    assert inline.text == "On app.py:5\n```diff\n b\n c\n-d\n+e\n```\n\nRename this."
    assert (command.text, command.replies_to) == ("/allow r-abc2", inline.address.reply_to)
    assert "Rename this." in command.quoted


@pytest.mark.parametrize("user", ["approver", "retinue-bot"], ids=["anyone's", "the token's owner's"])
async def test_a_draft_is_heard_only_when_its_review_is_submitted_however_old(github, channel, inlet, user):
    number = github.open_pull("Feature")
    github.review_comment(number, "Rename this.", pending=True, user=user, hunk="")
    github.advance(86_400)
    assert (await poll(channel, inlet)).texts == ["Feature"]
    github.review(number, user=user)
    assert (await poll(channel, inlet)).texts[1:] == ["On app.py:2\n\nRename this.", "Changes requested."]


async def test_a_bare_approval_is_no_trigger(github, channel, inlet):
    number = github.open_pull("Feature")
    for body, state in [("", "APPROVED"), ("One nit.", "APPROVED"), ("Why?", "COMMENTED"), ("Old", "DISMISSED")]:
        github.review(number, body, state)
    assert (await poll(channel, inlet)).texts == ["Feature", "Approved.\n\nOne nit.", "Why?"]
