import pytest

from tests.contract.harness import listening
from tests.standins.github_fixtures import Inlet, at, channel, github, poll, rounds, start

__all__ = ["channel", "github", "start"]


class Watching(Inlet):
    """Keeps the news of bases apart."""

    def __init__(self):
        super().__init__()
        self.bases = []

    async def receive(self, trigger):
        (self.bases if trigger.kind == "base" else self.handed).append(trigger)


@pytest.fixture
async def inlet(github, channel):
    """A Ticket owns pull request 1, which has not been polled yet."""
    github.open_pull("Feature")
    github.advance(10)
    inlet = await poll(channel, Watching())
    inlet.owned.append(1)
    return inlet


async def test_failed_checks_are_told_together_once_none_is_pending(github, channel, inlet):
    log = "\x1b[31mFAILED\x1b[0m test_greet\n##[error]Exit code 1.\nCleaning up"
    github.fail_checks(1, "tests", "1 failed <!-- violet-42 -->", log=log, annotations=[("app.py", 2, "Not Hello")])
    github.check(1, "lint", None, status=True)
    github.check(1, "docs")
    assert (await poll(channel, inlet)).handed == []
    github.fail_checks(1, "lint", "Line too long", status=True)
    [heard] = (await poll(channel, inlet)).handed
    assert (heard.kind, heard.row, heard.sender, heard.human, heard.addressed) == (
        "checks",
        "ci",
        "gh:ci",
        False,
        False,
    )
    assert (heard.address, heard.pull.branch) == (at(1), "feature")
    assert heard.text.split("\n\n") == [
        f"Checks failed on {github.issue(1).head[:10]}: lint, tests.",
        *("lint: failure", "Line too long"),
        *("tests: failure", "1 failed", "app.py:2: Not Hello", "```\nFAILED test_greet\nExit code 1.\n```"),
    ]


async def test_a_check_that_never_finishes_does_not_hide_a_failure_for_long(github, channel, inlet):
    github.fail_checks(1)
    github.check(1, "sign-off", None, status=True)
    github.advance(3600)
    assert len((await poll(channel, inlet)).handed) == 1


async def test_a_failure_is_told_once_for_each_commit_and_failing_set(github, start, inlet):
    async def told():
        return len((await poll(start(), inlet)).handed)

    github.fail_checks(1)
    assert await told() == 1
    github.fail_checks(1)
    assert await told() == 1
    github.fail_checks(1, "lint")
    assert await told() == 2
    github.push("feature", {"app.py": "fixed"})
    assert await told() == 2
    github.fail_checks(1)
    assert await told() == len(inlet.triggers) == 3


async def test_a_token_that_cannot_read_check_runs_reads_the_jobs_of_actions(github, channel, inlet):
    del github.access.permissions["checks"]
    github.fail_checks(1, log="FAILED test_greet")
    assert "FAILED test_greet" in (await poll(channel, inlet)).texts[0]


async def test_a_pull_request_that_no_ticket_owns_is_not_watched(github, channel, inlet):
    inlet.owned.clear()
    github.fail_checks(1)
    github.close(1)
    assert (await poll(channel, inlet)).handed == []


async def test_a_merge_before_the_first_look_is_told_once_with_who_did_it(github, channel, inlet):
    github.fail_checks(1)
    github.merge(1, user="requester")
    async with listening(channel, inlet):
        await rounds(inlet)
    [heard] = inlet.handed
    assert (heard.kind, heard.pull.state, heard.address) == ("pull request", "merged", at(1))
    assert (heard.sender, heard.human, heard.addressed) == ("gh:requester", True, False)


async def test_each_close_and_reopening_is_a_trigger_of_its_own(github, start, inlet):
    for turn in (github.close, github.reopen, github.close):
        turn(1, user="requester")
        github.advance(600)
        await poll(start(), inlet)
    assert [trigger.pull.state for trigger in inlet.triggers] == ["closed", "open", "closed"]
    assert {trigger.sender for trigger in inlet.triggers} == {"gh:requester"}


async def test_a_crash_before_the_note_of_a_close_repeats_its_id(github, channel, inlet):
    github.close(1)
    before = dict(inlet.stored)
    await poll(channel, inlet)
    inlet.stored = before
    await poll(channel, inlet)
    assert (len(inlet.handed), len(inlet.triggers)) == (2, 1)


async def test_a_closed_pull_request_costs_no_requests_and_leaves_no_note_behind(github, channel, inlet):
    github.close(1)
    github.advance(600)
    await poll(channel, inlet)
    looks = len(github.calls("get_pull"))
    await poll(channel, inlet)
    assert len(github.calls("get_pull")) == looks
    inlet.owned.clear()
    assert set((await poll(channel, inlet)).stored) == {"acme/app start", "acme/app read"}


async def test_the_default_branch_is_watched_on_request_and_told_when_its_failures_change(github, start, inlet):
    async def told(outcome):
        github.push("main", {"app.py": str(len(github.deliveries))})
        github.check("main", outcome=outcome)
        return len((await poll(start(watchDefaultBranch="true"), inlet)).triggers)

    github.fail_checks("main")
    assert (await poll(start(), inlet)).handed == []
    assert [await told(outcome) for outcome in ("failure", "failure", "success", "failure")] == [1, 1, 1, 2]
    assert (inlet.triggers[0].address, inlet.triggers[0].kind, inlet.triggers[0].pull) == (
        at("ci:main"),
        "checks",
        None,
    )


async def test_a_base_is_told_at_first_and_whenever_it_moves_even_back(github, start, inlet):
    home, told = github.repository(), []
    first = home.tip("main")
    for act in (
        lambda: None,
        lambda: github.push("feature", {"app.py": "more"}),
        lambda: github.push("main", {"app.py": "other"}),
        lambda: home.git("update-ref", "refs/heads/main", first),
        lambda: (github.push("release", {"version": "1"}), github.retarget(1, "release")),
        lambda: home.git("update-ref", "-d", "refs/heads/release"),
        lambda: None,
    ):
        act()
        told.append(len({trigger.id for trigger in (await poll(start(), inlet)).bases}))
    assert told == [1, 1, 2, 3, 4, 5, 5]
    last = inlet.bases[-1]
    assert (last.sender, last.human, last.addressed, last.row) == ("gh:ci", False, False, None)
    assert (last.pull.base, last.text) == ("release", "The base of #1, release, is gone.")


async def test_a_close_says_so_when_the_base_was_deleted(github, channel, inlet):
    github.push("release", {"version": "1"})
    github.retarget(1, "release")
    github.delete_branch("release")
    [closed] = (await poll(channel, inlet)).triggers
    assert (closed.pull.state, closed.pull.base_is_gone) == ("closed", True)


async def test_a_resting_base_is_read_once_a_poll_and_uses_none_of_the_rate_limit(github, channel, inlet):
    inlet.owned.append(github.open_pull("Other", branch="other"))
    github.advance(600)
    async with listening(channel, inlet):
        await rounds(inlet, 3)
        remaining = github.server.remaining
        await rounds(inlet)
    assert github.server.remaining == remaining
    assert len(github.calls("get_branch")) <= len(github.calls("list_issues"))
