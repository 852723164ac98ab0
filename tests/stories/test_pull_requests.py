"""A pull request that a maintainer can merge as it is."""

import subprocess

import pytest

from retinue.adapters.scripted_model import Call
from tests.installation import (
    agent,
    by_position,
    delegate,
    events,
    eventually,
    git,
    make_repository,
    report,
    shell,
    squad,
    steps,
    ticket_in,
    write,
)
from tests.stories.conftest import FILES
from tests.stories.test_github import DOCUMENT, FIX, file_in, proposed

TEMPLATE = (
    "<!-- Thank you! -->\r\n## Related issue\r\n\r\n## What changed\r\n<!-- Be brief. -->\r\n\r\n"
    "## Checklist\r\n- [ ] I have read the guide\r\n"
)
ADDS = "def add(a, b):\n    return a + b"


def done(summary="Fixed.", **words):
    return Call("report", {"state": "done", "summary": summary, **words})


def configure(retinue, github, **settings):
    github.team["repositories"]["app"] |= settings
    retinue.configure(**github.team)


def log(github, pull, fields):
    return github.repository().git("log", f"--format={fields}", f"{pull.base}..{pull.branch}")


def test_the_agent_words_the_title_commit_and_description_in_the_repositorys_own_way(retinue, model, github):
    for subject in "feat(calc): add", "fix: a slip", "docs: a template":
        files = {".github/PULL_REQUEST_TEMPLATE.md": TEMPLATE, "NEWS": subject}
        github.push("main", files, f"{subject}\n\nSigned-off-by: A <a@example.com>")
    message = "Fix the sign in add [skip ci]\n\nIt subtracted. Closes #9\n\nReviewed-by: Boss <boss@example.com>"
    model.script = steps(FIX, done(commit=message, description="## What changed\n`add` adds.\n\n- [x] Tested"))

    _, pull, id = proposed(retinue, github)

    author = log(github, pull, "%an <%ae>")
    assert (pull.title, pull.draft) == ("fix: fix the sign in add", False)
    assert github.login in author.partition("<")[2]
    assert log(github, pull, "%cn <%ce>%n%B") == (
        f"{author}\nfix: fix the sign in add\n\nIt subtracted. Closes issue #9\n\n"
        f"Ticket: {id}\nPosition: coder\nSigned-off-by: {author}"
    )
    assert pull.text.startswith("Passed: pytest -q")
    assert ("add adds." in pull.text.replace("\u200b", "add"), "Fixed." in pull.text) == (True, False)
    assert all(words in model.prompts[0].instructions for words in ("- docs: a template", "## Checklist"))


def test_a_careless_agent_still_gives_a_fair_title_and_follow_ups_never_replace_the_description(retinue, model, github):
    github.push("main", {"docs/pull_request_template.md": TEMPLATE})
    model.script = steps(
        *(FIX, "I've made add() return the sum. It used to subtract."),
        *(DOCUMENT, "Renamed as asked."),
        report("answered", "Because it subtracted."),
        *(
            write("NEWS", "Adds."),
            done("More.", title="Fix and announce add", description="All of it. It adds, and says so."),
        ),
    )
    _, pull, _ = proposed(retinue, github)
    assert pull.title == "Make add() return the sum"
    assert pull.body.index("What changed") < pull.body.index("It used to subtract") < pull.body.index("[ ] I have")
    assert "Thank you" not in pull.body

    github.edit_pull(pull.number, title="A maintainer's title")
    github.comment(pull.number, "Document it")
    github.wait_for("Renamed as asked.", pull.number)
    github.comment(pull.number, "Why was it wrong?")
    github.wait_for("Because it subtracted.", pull.number)

    assert pull.title == "A maintainer's title"
    assert pull.text.startswith("Passed: pytest -q")
    assert all(words in pull.text for words in ("It used to subtract.", "Update README.md"))
    assert not any(words in pull.text for words in ("as asked", "Because", "No files changed"))

    github.comment(pull.number, "Announce it")
    github.wait_for("More.", pull.number)
    assert (pull.title, "All of it." in pull.text, "README" in pull.text) == ("Fix and announce add", True, False)


def test_words_about_one_fix_never_stand_for_the_whole_change(retinue, model, github):
    whole = "Passed: everything. `add` subtracted its arguments, so every total was wrong. It now returns their sum."
    model.script = by_position(
        decide=lambda prompt: Call("decide", {"choice": "revise", "guidance": "Close the bracket."}),
        coder=steps(
            *(write("calc.py", "broken("), done(commit="Make add return the sum", description=whole)),
            *(FIX, done("Closed the open bracket.")),
            *(DOCUMENT, done("First.", commit="Add a README", title="Add a README", description="Adds a README.")),
            *(write("NEWS", "Adds."), done("Second.", commit="Add news", title="Add news")),
        ),
    )
    _, pull, _ = proposed(retinue, github)
    assert (pull.title, log(github, pull, "%s")) == ("Make add return the sum",) * 2

    for answer in "First.", "Second.":
        github.comment(pull.number, "Document it")
        github.wait_for(answer, pull.number)
        assert (pull.title, "every total was wrong" in pull.text) == ("Make add return the sum", True)
    assert all(subject in pull.text for subject in ("Add a README", "Add news"))
    assert pull.body.index("pytest") < pull.body.index("\n___\n") < pull.body.index("Passed: everything")


def test_commits_are_signed_by_the_configured_author_once_the_repository_demands_it(retinue, model, github):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", retinue.home / "key"], check=True)
    github.require_signatures(key=(retinue.home / "key.pub").read_text())
    model.script = steps(FIX, "Fixed.")
    number = github.open_issue("hey, could you please fix the adding?", mention=True)
    github.wait_for("commits.signingKey", number)

    configure(retinue, github, commits={"author": "Release Bot <release@example.com>", "signingKey": "missing"})
    github.comment(number, "retry")
    github.wait_for("could not sign", number)
    configure(retinue, github, commits={"author": "Release Bot <release@example.com>", "signingKey": "key"})
    github.comment(number, "retry")

    pull = github.wait_for_pull()
    assert (log(github, pull, "%an %ce %s"), len(model.prompts)) == (
        "Release Bot release@example.com Fix the adding",
        2,
    )


@pytest.mark.parametrize(
    ("words", "route", "base"),
    [
        ("Backport this to release-2", None, "release-2"),
        ("fix adding", "release-2", "release-2"),
        ("fix adding on the docs branch", "release-2", "docs"),
        ("add it to docs, since it works on release-2", None, "main"),
    ],
)
def test_the_base_comes_from_the_request_or_else_the_route(retinue, model, github, words, route, base):
    for branch in "release-2", "docs":
        github.repository().commit(f"refs/heads/{branch}", "main", {"BRANCH": branch}, "Branch")
    github.push("main", {"LATER": "Only on main."})
    bound = {"channel": "github", "peerId": github.repository().name, "target": "coder", "base": route}
    retinue.configure(**github.team, routes=[bound])
    model.script = steps(FIX, "Fixed.")

    github.open_issue("Adding", words, mention=True)

    pull = github.wait_for_pull()
    assert (pull.base, log(github, pull, "%P")) == (base, github.repository().tip(base))


def test_a_backport_of_an_open_pull_request_is_another_and_a_wrong_branch_is_asked_about(retinue, model, github):
    github.repository().commit("refs/heads/release-2", "main", {"BRANCH": "2"}, "Branch")
    model.script = steps(FIX, "Fixed.")
    _, first, _ = proposed(retinue, github)
    head = first.head

    github.comment(first.number, "please backport this to release-3", mention=True)
    assert "release-2" in github.wait_for("has no branch", first.number).text
    github.comment(first.number, "base: release-2")

    second = github.wait_for_pull(after=first)
    assert (second.base, first.base, first.head) == ("release-2", "main", head)
    assert f"origin/{first.branch}" in model.prompts[-1].said("user")[0]


def test_a_forks_commits_are_not_backported_before_they_are_merged(retinue, model, github):
    github.repository().commit("refs/heads/release-2", "main", {"BRANCH": "2"}, "Branch")
    number = github.open_pull("Mine", user="stranger", fork=True, files={"THEIRS": "Unread."})

    github.comment(number, "backport this to release-2", mention=True)

    github.wait_for("Merge it first", number)
    assert model.prompts == []


def test_a_request_on_a_merged_pull_request_goes_to_its_base(retinue, model, github):
    github.repository().commit("refs/heads/release-2", "main", {"BRANCH": "2"}, "Branch")
    number = github.open_pull("Mine", base="release-2")
    github.merge(number)
    model.script = steps(FIX, "Fixed.")

    github.comment(number, "this forgot the adding", mention=True)

    assert github.wait_for_pull(after=github.issue(number)).base == "release-2"


def test_a_conflict_with_the_base_is_resolved_within_the_rounds_and_a_clean_move_costs_nothing(retinue, model, github):
    github.team["policy"]["rounds"] = 1
    retinue.configure(**github.team)
    model.script = steps(FIX, "Fixed.", shell("cat calc.py"), write("calc.py", f"{ADDS}  # sum\n"), "Kept both.")
    number, pull, id = proposed(retinue, github)
    first = pull.head

    github.push("main", {"NEWS": "Harmless."})
    for _ in range(3):
        github.wait_until_listening()
    tip = github.push("main", {"calc.py": "def add(a, b):\n    return a - b  # sum\n"})

    github.wait_for("Kept both.", pull.number)
    assert "<<<<<<<" in model.prompts[3].said("tool")[-1]
    assert (len(model.prompts), file_in(github, pull, "calc.py")) == (5, f"{ADDS}  # sum")
    assert log(github, pull, "%P %s").splitlines()[0] == f"{first} {tip} Merge branch 'main'"
    assert "Kept both." not in pull.text

    github.push("main", {"calc.py": "def add(a, b):\n    return a - b  # total\n"})
    for place in number, pull.number:
        github.wait_for("conflicts with its base again", place)
    assert (len(model.prompts), retinue.show(id)["waitingOn"]) == (5, "review")


def test_a_base_that_is_force_pushed_under_a_pull_request_is_told_and_never_merged(retinue, model, github):
    github.push("main", {"secret": "oops"})
    model.script = steps(FIX, "Fixed.")
    _, pull, id = proposed(retinue, github)
    head = pull.head

    github.force_push("main", {"secret": None, "calc.py": "def add(a, b):\n    return 0\n"})

    github.wait_for("was force-pushed", pull.number)
    assert ("force-pushed" in retinue.show(id)["warnings"][0], pull.head, len(model.prompts)) == (True, head, 2)


def test_a_pull_request_that_is_closed_with_its_base_says_so(retinue, model, github):
    github.repository().commit("refs/heads/release-2", "main", {"BRANCH": "2"}, "Branch")
    model.script = steps(FIX, "Fixed.")
    number = github.open_issue("Adding", "base:release-2", mention=True)
    github.wait_for("Ready for review", number)

    github.delete_branch("release-2")

    assert "release-2 has been deleted" in github.wait_for("Closed:", number).text
    assert file_in(github, github.pulls[0], "calc.py") == ADDS


def test_a_base_that_is_deleted_during_the_work_is_asked_about_and_the_work_moves(retinue, model, github, gate):
    github.repository().commit("refs/heads/release-2", "main", {"BRANCH": "2"}, "Branch")
    model.script = lambda prompt: gate.hold(steps(FIX, "Fixed.")(prompt))
    number = github.open_issue("Adding", "base:release-2", mention=True)
    gate.wait()
    github.delete_branch("release-2")
    gate.opened.set()

    github.wait_for("has no branch", number)
    github.comment(number, "base: main")

    pull = github.wait_for_pull()
    assert (pull.base, log(github, pull, "%P"), len(model.prompts)) == ("main", github.repository().tip("main"), 2)
    assert "the work was moved onto main" in pull.text


@pytest.mark.parametrize("obstacle", ["a protected branch", "a missing permission"])
def test_what_stops_a_delivery_is_told_and_the_work_is_kept(retinue, model, github, obstacle):
    def obstruct(on):
        if obstacle == "a protected branch":
            github.protect("retinue/*", on)
        else:
            github.access.permissions["pull_requests"] = "read" if on else "write"

    obstruct(True)
    model.script = steps(FIX, "Fixed.")
    number = github.open_issue("Adding is broken", mention=True)
    card = github.wait_for("The work is blocked", number)
    assert ("rotected branch" if obstacle == "a protected branch" else "ermission") in card.text

    obstruct(False)
    github.comment(number, "retry")
    pull = github.wait_for_pull()
    assert (pull.title, file_in(github, pull, "calc.py"), len(model.prompts)) == ("Adding is broken", ADDS, 2)


def test_each_review_comment_is_answered_in_its_own_thread(retinue, model, github):
    def script(prompt):
        heard = "\n".join(prompt.said("user"))
        if prompt.step < 2 or not all(words in heard for words in ("Name it", "Type it", "Why?")):
            return steps(FIX, "Fixed.", shell("sleep 0.3"))(prompt)
        if "README" not in str(prompt.body["messages"]):
            return DOCUMENT
        replies = [
            {"thread": int(asked[0].thread), "text": "Named."},
            {"thread": str(asked[1].thread), "text": "Typed."},
        ]
        return done("All three are handled.", replies=replies)

    model.script = script
    _, pull, _ = proposed(retinue, github)
    lines = [("calc.py", 1, "Name it"), ("calc.py", 2, "Type it"), ("calc.py", 2, "Why?")]
    asked = []
    asked += github.review(pull.number, state="COMMENTED", comments=lines).comments

    github.wait_for("All three are handled.", pull.number)
    answers = [github.thread(comment)[-1].text for comment in asked]
    assert [answer.splitlines()[0] for answer in answers] == ["Named.", "Typed.", "All three are handled."]
    assert all(f"Pushed as {pull.head[:10]}" in answer for answer in answers)


def test_unchecked_work_is_a_draft_until_its_checks_pass(retinue, model, github):
    model.script = by_position(
        decide=lambda prompt: Call("decide", {"choice": "pass_up", "guidance": "Unsure."}),
        coder=steps(write("calc.py", "broken("), "Tried.", FIX, "Fixed."),
    )
    number = github.open_issue("Adding is broken", mention=True)
    card = github.wait_for("What now?", number)
    github.comment(number, f"/answer {retinue.show(ticket_in(card))['requests'][0]['id']} deliver")
    github.wait_for("Delivered unchecked", number)
    [pull] = github.pulls
    assert (pull.draft, pull.text.startswith("Unchecked")) == (True, True)

    github.comment(pull.number, "Fix it properly")
    github.wait_for("Ready for review", pull.number)
    assert (pull.draft, pull.text.startswith("Passed")) == (False, True)


def test_work_in_two_repositories_lists_and_links_both_and_outlives_its_lead(retinue, model, github, tmp_path):
    github.add_repository(web := f"{github.repository().name}-web", FILES)
    retinue.add_channel("github", github.options(webhooks=True), github.secrets())
    local = make_repository(tmp_path / "tools", FILES)
    urls = {"app": github.clone_url(), "web": github.clone_url(web), "tools": str(local)}
    retinue.configure(
        **squad(agent("coder")),
        policy=github.team["policy"],
        repositories={name: {"url": url, "verify": "pytest -q"} for name, url in urls.items()},
    )
    model.script = by_position(
        lead=steps([delegate("coder", f"Fix {name}", repository=name) for name in urls], "Waiting.", "All fixed."),
        coder=steps(FIX, "Fixed.", DOCUMENT, "Documented."),
    )

    asked = retinue.run("ask", "Fix adding everywhere", "--wait")

    one, other = github.pulls
    branch = git(local, "branch", "--list", "retinue/*").strip()
    assert asked.returncode == 0, asked.stdout
    assert all(words in asked.stdout for words in (one.url, other.url, one.branch, other.branch, branch))
    eventually(lambda: other.url in one.body and one.url in other.body and branch in one.text)

    repo = next(name for name in (web, github.repository().name) if f"/{name}/" in one.url)
    github.comment(one.number, "Document it", repo=repo)
    child = ticket_in(github.wait_for("Documented.", one.number, repo=repo))
    github.close(one.number, repo=repo)
    retinue.ended(child, "cancelled")
    github.reopen(one.number, repo=repo)
    retinue.until(child, lambda ticket: ticket["waitingOn"] == "review")
    github.merge(one.number, repo=repo)
    assert events(retinue.ended(child), "completed")
