"""A Ticket has a base, and only delivered trees are published."""

import json
import subprocess

import pytest

from retinue.adapters.scripted_model import Call
from tests.installation import (
    add_commit,
    agent,
    by_position,
    delegate,
    events,
    eventually,
    git,
    shell,
    squad,
    steps,
    write,
)

FIX = write("calc.py", "def add(a, b):\n    return a + b\n")
QUESTION = Call("ask_person", {"question": "Go on?"})
MERGE = Call("merge_base")


def go_on(retinue, id):
    retinue.answer(retinue.request(id, "question"), "Yes")


def follow_up(retinue, id, text="And more"):
    assert retinue.run("reply", id, text, "--wait").returncode == 0, retinue._story(id)
    return retinue.show(id)


def test_a_file_that_was_written_and_deleted_is_in_no_pushed_commit(retinue, model, repository):
    model.script = steps(write("notes.txt", "hunter2"), QUESTION, shell("rm notes.txt"), FIX, "Fixed.")
    go_on(retinue, id := retinue.ask(repo=str(repository)))

    branch = retinue.ended(id)["branch"]

    assert git(repository, "rev-list", "--count", f"main..{branch}") == "1\n"
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=repository)
    assert b"hunter2" not in objects


def test_the_agent_and_the_requester_are_told_what_is_held_back_and_an_owner_can_release_it(retinue, model, repository):
    release = Call("deliver_file", {"path": "id_rsa"})
    model.script = steps([FIX, shell("echo KEY=1 > .env; touch id_rsa")], "Fixed.", release, "Fixed, with a fixture.")
    id = retinue.ask(repo=str(repository))

    request = retinue.request(id, "file")
    assert "Left out, as a likely secret: .env, id_rsa" in model.prompts[2].said("user")[-1]
    retinue.answer(request, "allow")

    ticket = retinue.ended(id)
    assert git(repository, "diff", "--name-only", "main", ticket["branch"]).split() == ["calc.py", "id_rsa"]
    assert ticket["warnings"] == ["Left out, as a likely secret: .env"]
    assert "Left out, as a likely secret: .env" in retinue.run("show", id).stdout


def test_a_childs_warning_reaches_the_requester(retinue, model, repository):
    retinue.configure(**squad(agent("coder")), entry="lead")
    coder = steps([FIX, shell("touch .env")], "Fixed.")
    model.script = by_position(lead=steps(delegate("coder"), "Waiting.", "Fixed."), coder=coder)

    assert retinue.ended(retinue.ask(repo=str(repository)))["warnings"] == ["Left out, as a likely secret: .env"]


def test_work_starts_from_the_base_that_was_asked_for(retinue, model, repository):
    git(repository, "checkout", "-b", "release-2")
    tip = add_commit(repository, {"VERSION": "2"})
    git(repository, "checkout", "main")
    model.script = steps([FIX, shell("cat VERSION; git rev-parse origin/release-2")], "Backported.")

    ticket = retinue.json("ask", "Backport", "--repo", repository, "--base", "release-2", "--wait")

    assert (ticket["base"], ticket["files"]) == ("release-2", ["calc.py"])
    assert f"2{tip}" in model.prompts[-1].said("tool")[-1]
    assert git(repository, "rev-parse", f"{ticket['branch']}^").strip() == tip
    mistyped = retinue.request(retinue.ask(repo=str(repository), base="relaese-2"), "blocked")
    assert "Did you mean 'release-2'?" in mistyped["text"]


def test_a_pull_request_is_opened_against_the_repositorys_base(retinue, model, github):
    git(github.repository().path, "branch", "develop")
    retinue.configure(
        **github.team | {"repositories": {"app": github.team["repositories"]["app"] | {"base": "develop"}}}
    )
    model.script = steps(FIX, "Fixed.")

    retinue.until(retinue.ask(), lambda ticket: ticket["pullRequest"])

    assert github.pulls[-1].base == "develop"


def test_the_agent_has_the_latest_base_merged_in_and_resolves_the_conflict(retinue, model, repository):

    model.script = by_position(coder=steps(FIX, "Fixed.", MERGE, "Merged.", FIX, "Resolved."))
    first = retinue.ended(id := retinue.ask(repo=str(repository), protect=["theirs.txt"]))
    tip = add_commit(repository, {"calc.py": "def add(a, b):\n    return b - a\n", "theirs.txt": ""})

    second = follow_up(retinue, id, "Bring it up to date")

    assert "Resolve the conflict markers in: calc.py" in model.prompts[3].said("tool")[-1]
    assert "Conflict markers remain" in events(second, "attempt failed")[0]["note"]
    assert second["files"] == ["calc.py"]
    assert git(repository, "rev-parse", f"{second['branch']}^@").split() == [first["commit"], tip]
    assert "<<<<" not in git(repository, "log", "-p", "-m", second["branch"])


@pytest.mark.parametrize("branch_is_deleted", [False, True])
def test_a_second_change_after_a_squash_merge_does_not_conflict(retinue, model, repository, branch_is_deleted):
    again = write("calc.py", "def add(a, b):\n    return b + a\n")
    model.script = steps(FIX, "Fixed.", [again, shell("cat later.txt")], "Swapped.")
    branch = retinue.ended(id := retinue.ask(repo=str(repository)))["branch"]
    git(repository, "merge", "--squash", branch)
    git(repository, "commit", "-m", "Squashed")
    add_commit(repository, {"later.txt": "from main"})
    if branch_is_deleted:
        git(repository, "branch", "-D", branch)

    assert follow_up(retinue, id)["files"] == ["calc.py"]

    assert "from main" in model.prompts[-1].said("tool")[-1]
    git(repository, "merge", "--no-edit", branch)
    assert "b + a" in (repository / "calc.py").read_text()


def test_what_a_person_pushes_to_the_branch_is_kept_even_a_revert(retinue, model, repository):
    model.script = steps(FIX, "Fixed.", write("README", "Adds."), "Documented.")
    branch = retinue.ended(id := retinue.ask(repo=str(repository)))["branch"]
    git(repository, "checkout", branch)
    git(repository, "revert", "--no-edit", "HEAD")
    git(repository, "checkout", "main")

    follow_up(retinue, id)

    assert git(repository, "diff", "--name-only", "main", branch) == "README\n"
    assert git(repository, "rev-list", "--count", f"main..{branch}") == "3\n"


def test_diff_and_checkout_reach_work_that_is_under_way_or_was_stopped(retinue, model, repository, gate, tmp_path):
    replies = steps([FIX, write("caf\u00e9.txt", "new\n")], "Fixed.")
    model.script = lambda prompt: gate.hold(replies(prompt)) if prompt.step else replies(prompt)
    id = retinue.ask(repo=str(repository))
    gate.wait()

    eventually(lambda: "+new" in retinue.api.get(f"/tickets/{id}/diff").text)
    retinue.run("stop", id)
    retinue.ended(id, "cancelled")

    patch = retinue.run("diff", id).stdout
    assert retinue.run("checkout", id, tmp_path / "look").returncode == 0
    assert git(tmp_path / "look", "diff", "--binary", "origin/main", "HEAD") == patch
    assert "a + b" in (tmp_path / "look/calc.py").read_text()
    assert "is not empty" in retinue.run("checkout", id, tmp_path / "look").stderr
    subprocess.run(["git", "apply", "--check"], cwd=repository, input=patch, text=True, check=True)
    assert git(repository, "branch") == "* main\n"


def test_a_file_whose_name_is_not_text_is_delivered_and_shown(retinue, model, repository):
    model.script = steps(shell(r"touch $'caf\xe9'"), "Added.")
    asked = retinue.run("ask", "Add it", "--repo", repository, "--wait", "--json")
    assert json.loads(asked.stdout)["files"] == ["caf\\xe9"]


def test_the_checkout_holds_nothing_of_retinues(retinue, model, repository):
    model.script = steps(shell("seq 100000"), shell("git clean -fdx; git status --short --ignored; ls -A"), "Clean.")
    retinue.ended(retinue.ask(repo=str(repository)))
    flood, listing = model.prompts[-1].said("tool")
    assert "earlier bytes are in /tmp/" in flood
    assert listing.split() == [".git", "calc.py", "test_calc.py", "[exit", "code", "0]"]


def test_many_branches_cost_a_workspace_no_file_each(retinue, model, repository):
    wanted = "".join(f"create refs/heads/topic-{number} main\n" for number in range(300))
    subprocess.run(["git", "update-ref", "--stdin"], input=wanted, text=True, cwd=repository, check=True)
    count = "echo branches=$(git branch -r | grep -c topic-) files=$(find .git -name 'topic-*' | wc -l)"
    model.script = steps([FIX, shell(count)], "Fixed.")
    retinue.ended(retinue.ask(repo=str(repository)))
    assert "branches=300 files=0" in model.prompts[1].said("tool")[-1]


def test_a_long_command_is_left_running_and_can_be_stopped(retinue, model):
    def script(prompt):
        if prompt.step == 0:
            return Call("shell", {"command": "echo begun; sleep 600", "timeout": 0.5})
        return (
            shell(prompt.said("tool")[0].split("`")[1] + "; sleep 1; cat /tmp/.jobs/*") if prompt.step == 1 else "Ok."
        )

    model.script = script
    retinue.ended(retinue.ask())
    assert "begun\n\n[exit code 143]" in model.prompts[-1].said("tool")[-1]


def test_the_agent_can_fix_files_that_could_not_be_committed(retinue, model, repository):
    big = shell("head -c 35M /dev/urandom > x; head -c 35M /dev/urandom > y")
    model.script = by_position(coder=steps([FIX, big], "Fixed.", shell("rm x y"), "Fixed again."))
    id = retinue.ask(repo=str(repository))
    assert retinue.ended(id)["attempt"] == 0


def test_a_persons_push_to_a_protected_file_is_not_the_tickets_change(retinue, model, repository):
    model.script = by_position(coder=steps(FIX, "Fixed.", write("README", "Adds."), "Documented."))
    branch = retinue.ended(id := retinue.ask(repo=str(repository), protect=["test_calc.py"]))["branch"]
    git(repository, "checkout", branch)
    add_commit(repository, {"test_calc.py": (repository / "test_calc.py").read_text() + "# mine\n"})
    git(repository, "checkout", "main")
    retinue.run("reply", id, "And a README")
    ticket = retinue.until(id, lambda t: (events(t, "attempt failed") or "README" in t["files"]) and t)
    assert not [event["note"] for event in events(ticket, "attempt failed")]


def test_a_persons_push_is_taken_in_although_the_base_was_deleted(retinue, model, repository):
    git(repository, "branch", "feature")
    model.script = steps(FIX, "Fixed.", write("README", "Adds."), "Documented.")
    branch = retinue.ended(id := retinue.ask(repo=str(repository), base="feature"))["branch"]
    git(repository, "branch", "-D", "feature")
    git(repository, "checkout", branch)
    add_commit(repository, {"theirs.txt": ""})
    git(repository, "checkout", "main")
    retinue.run("reply", id, "And a README")
    eventually(lambda: len(model.prompts) >= 4)
    assert retinue.ended(id)["attempt"] == 0


def test_a_secret_that_was_amended_away_is_not_pushed_again_although_the_base_was_deleted(retinue, model, repository):
    git(repository, "branch", "feature")
    model.script = steps(FIX, "Fixed.", write("pw.txt", "hunter2"), "Added.", write("README", "Adds."), "Documented.")
    branch = retinue.ended(id := retinue.ask(repo=str(repository), base="feature"))["branch"]
    follow_up(retinue, id)
    git(repository, "branch", "-D", "feature")
    git(repository, "branch", "-f", branch, f"{branch}^")
    follow_up(retinue, id)
    assert "pw.txt" not in git(repository, "ls-tree", "--name-only", branch)


def test_a_rebase_after_a_delivery_that_resolved_a_conflict_keeps_the_work(retinue, model, repository):
    merge = Call("merge_base")
    model.script = by_position(
        coder=steps(
            FIX,
            "Fixed.",
            merge,
            [FIX, write("new.py", "x = 1\n")],
            "Merged.",
            shell("git rebase -X theirs origin/main"),
            "Rebased.",
        )
    )
    branch = retinue.ended(id := retinue.ask(repo=str(repository)))["branch"]
    add_commit(repository, {"calc.py": "def add(a, b):\n    return b - a\n"})
    assert "new.py" in follow_up(retinue, id)["files"]
    add_commit(repository, {"later.txt": ""})
    ticket = follow_up(retinue, id, "Rebase it")
    assert "new.py" in git(repository, "ls-tree", "--name-only", branch), ticket["warnings"]


def test_rebase_then_fix_twice(retinue, model, repository):
    rebase = shell("git rebase origin/main")
    model.script = steps(shell("true"), QUESTION, rebase, FIX, QUESTION, rebase, write("README", "Adds."), "Done.")
    first = retinue.request(id := retinue.ask(repo=str(repository)), "question")
    add_commit(repository, {"one.txt": ""})
    retinue.answer(first, "Yes")
    second = retinue.request(id, "question", [first])
    add_commit(repository, {"two.txt": ""})
    retinue.answer(second, "Yes")
    ticket = retinue.ended(id)
    assert ticket["files"] == ["README", "calc.py"], (ticket["state"], ticket["warnings"])


def test_a_force_pushed_base_is_not_brought_back(retinue, model, repository):
    add_commit(repository, {"pw.txt": "hunter2"})
    model.script = steps(FIX, QUESTION, Call("merge_base"), "Fixed.")
    request = retinue.request(id := retinue.ask(repo=str(repository)), "question")
    git(repository, "reset", "--hard", "HEAD^")
    add_commit(repository, {"clean.txt": ""})
    retinue.answer(request, "Yes")
    ticket = retinue.ended(id)
    assert "pw.txt" not in git(repository, "ls-tree", "--name-only", ticket["branch"]), (
        ticket["files"],
        ticket["warnings"],
    )


def test_a_question_after_the_merge_pushes_nothing(retinue, model, repository):
    model.script = steps(FIX, "Fixed.", "Because.")
    branch = retinue.ended(id := retinue.ask(repo=str(repository)))["branch"]
    git(repository, "merge", "--squash", branch)
    git(repository, "commit", "-m", "Squashed")
    was = git(repository, "rev-parse", branch)
    follow_up(retinue, id, "Why did you do that?")
    assert git(repository, "rev-parse", branch) == was
