"""The whole job on a real forge, in a real project: toolz, as it was published, with one line broken."""

import subprocess
import sys

import pytest

from retinue.adapters.scripted_model import Call
from tests.gitea import BOT, Gitea
from tests.installation import eventually, git, report, shell, steps, ticket_in
from tests.stories.test_pull_requests import done
from tests.stories.test_reviews import verdict

FILE = "toolz/itertoolz.py"
CHECK = "pytest -q toolz/tests/test_itertoolz.py"
COUNTS, BROKEN = "        d[item] += 1\n", "        d[item] = 1\n"
TEMPLATE = "## Summary\n<!-- What, and why? -->\n\n## Checklist\n- [ ] The tests pass\n- [ ] The docs are updated\n"
DESCRIPTION = (
    "## Summary\n`frequencies` set each count to 1 instead of adding to it, so repeated items were counted once.\n\n"
    "## Checklist\n- [x] The tests pass\n- [ ] The docs are updated"
)


@pytest.fixture(scope="session")
def toolz(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toolz")
    install = ["install", "--quiet", "--no-deps", "--no-compile", "--target", folder, "toolz==1.0.0"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    for arguments in ("init", "-b", "main"), ("add", "."), ("commit", "-m", "Release 1.0.0"):
        git(folder, *arguments)
    return folder


@pytest.fixture
def gitea(retinue, gitea_server, toolz, tmp_path):
    gitea = Gitea(gitea_server, tmp_path / "people.git")
    gitea.add_repository(files=toolz)
    gitea.source = (toolz / FILE).read_text()
    retinue.add_channel("gitea", gitea.options(), gitea.secrets())
    repositories = {"toolz": {"url": gitea.clone_url(), "verify": f"PYTHONPATH=. {CHECK}"}}
    retinue.configure(policy={"owners": ["gitea:approver"]}, repositories=repositories)
    gitea.wait_until_listening()
    yield gitea
    retinue.stop_everything()


def line_of(source, text):
    return source[: source.index(text)].count("\n") + 1


def edit(old, new):
    return Call("edit_file", {"path": FILE, "old_text": old, "new_text": new})


@pytest.mark.parametrize(
    "kills", [False, pytest.param(True, marks=pytest.mark.long)], ids=["calm", "killed at each step"]
)
def test_from_a_mention_to_the_merge(retinue, model, gitea, kills):
    kill, start, restart = (retinue.kill, retinue.start, retinue.restart) if kills else [lambda: None] * 3
    source = gitea.source
    gitea.push("main", {FILE: source.replace(COUNTS, BROKEN), ".gitea/pull_request_template.md": TEMPLATE}, "Tidy up")
    model.script = steps(
        edit(BROKEN, COUNTS),
        done("It counts again.", commit="Count repeated items in frequencies", description=DESCRIPTION),
        edit("Find number of occurrences of each value", "Count how often each value occurs"),
        done("I reworded the docstring.", commit="Say plainly what frequencies does"),
        shell(rf"sed -i '/^<<<<<<< /d; /^=======$/,/^>>>>>>> /d; s/d\[item\] += 1$/&  # tally/' {FILE}"),
        done("The base added a comment on the same line; both changes are kept."),
        shell("echo '* `frequencies` counts repeated items again.' > NEWS.md"),
        done("The changelog check wanted an entry.", commit="Note the fix to frequencies in the news"),
    )
    before = len(retinue.call("GET", "/tickets"))

    issue = gitea.open_issue("frequencies is off", "hey, could you please look at why it always gives 1?", mention=True)
    id = ticket_in(gitea.wait_for("On it", issue))
    restart()

    pull = gitea.wait_for_pull(timeout=120)
    kill()

    asked = gitea.review_comment(pull.number, "Reword the docstring too", path=FILE, line=line_of(source, COUNTS))
    start()
    gitea.wait_for("Passed on", pull.number)
    restart()

    head = gitea.wait_for_push(pull.number, after=pull.head, timeout=120)
    kill()

    gitea.push("main", {FILE: source.replace(COUNTS, "        d[item] = 1  # tally\n")}, "Explain the loop")
    start()
    retinue.until(id, lambda ticket: any(event["kind"] == "conflict" for event in ticket["timeline"]))
    restart()

    head = gitea.wait_for_push(pull.number, after=head, timeout=120)
    kill()

    gitea.fail_checks(pull.number, "changelog", "NEWS.md has no entry")
    start()
    retinue.until(id, lambda ticket: any(event["kind"] == "feedback" for event in ticket["timeline"]))
    restart()

    gitea.wait_for_push(pull.number, after=head, timeout=120)
    gitea.wait_for("wanted an entry", pull.number)
    kill()

    gitea.merge(pull.number)
    start()

    gitea.wait_for("Merged:", issue, timeout=120)
    retinue.ended(id)
    [merged], forge = gitea.pulls, gitea.fetch()
    assert (merged.title, gitea.issue(issue).state) == ("Count repeated items in frequencies", "closed")
    assert merged.text.startswith("Passed")
    assert all(words in merged.text for words in ("repeated items were counted once", "Note the fix to frequencies"))
    assert forge("log", "--reverse", f"--author={BOT}", "--format=%s", "main").splitlines() == [
        "Count repeated items in frequencies",
        "Say plainly what frequencies does",
        "Merge branch 'main'",
        "Note the fix to frequencies in the news",
    ]
    assert "d[item] += 1  # tally" in forge("show", f"main:{FILE}")
    assert ["I reworded the docstring." in each.text for each in gitea.thread(asked)] == [False, True]
    assert gitea.api("GET", f"/git/commits/{merged.head}")["author"]["login"] == BOT
    said = [comment.body.partition("-->")[2] for comment in gitea.comments()]
    assert (len(set(said)), len(retinue.call("GET", "/tickets"))) == (len(said), before + 1)


def test_a_forks_pull_request_gets_one_review_on_its_lines(retinue, model, gitea):
    changed = gitea.source.replace(COUNTS, BROKEN)
    number = gitea.open_pull("Simplify frequencies", user="stranger", fork=True, files={FILE: changed})
    line = line_of(changed, BROKEN)
    model.script = steps(
        shell("python -c 'from toolz import frequencies; print(frequencies(\"aab\"))'"),
        verdict(
            "fail",
            "The change breaks counting: `frequencies('aab')` now gives `{'a': 1, 'b': 1}`. cc @requester",
            {"path": FILE, "line": line, "text": "This resets the count for every repeat.", "suggestion": COUNTS},
            {"path": "toolz/recipes.py", "line": 23, "text": "`countby` calls this, and is wrong now too."},
        ),
    )

    gitea.comment(number, "review this please", mention=True)

    [review] = eventually(lambda: gitea.reviews(number))
    assert "{'a': 1, 'b': 1}" in model.prompts[1].said("tool")[0]
    assert (review.state, [(each.path, each.line) for each in review.comments]) == ("COMMENT", [(FILE, line)])
    assert all(words in review.text for words in ("Newly failing", "test_frequencies", "is wrong now too"))
    assert gitea.mentioned() == []


def test_a_pull_request_whose_base_is_deleted_says_so_and_keeps_its_branch(retinue, model, gitea):
    gitea.push("release-1", {"VERSION": "1"})
    model.script = steps(shell("echo 1.1 > VERSION"), report("done", "Raised the version to 1.1."))
    issue = gitea.open_issue("Version", "bump the version on release-1", mention=True)
    id = ticket_in(gitea.wait_for("Ready for review", issue))
    [pull] = gitea.pulls

    gitea.delete_branch("release-1")

    gitea.wait_for("release-1 has been deleted", issue)
    assert (pull.base, gitea.fetch()("show", f"{pull.branch}:VERSION")) == ("release-1", "1.1")
    retinue.until(id, lambda ticket: ticket["base"] == "main" and "has commits" in ticket["warnings"][0])
