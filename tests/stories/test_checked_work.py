"""Done means checked."""

import json

from retinue.adapters.scripted_model import Call, Refusal
from tests.installation import by_position, events, git, report, shell, steps, write

FIX = write("calc.py", "def add(a, b):\n    return a + b\n")
WRONG = write("calc.py", "def add(a, b):\n    return a * b\n")


def test_a_fix_arrives_as_a_branch_with_its_check_and_cost(retinue, model, repository):
    model.script = steps(shell("pytest -q"), FIX, "Fixed the sign.")
    (repository / "notes.txt").write_text("mine")

    asked = retinue.run(
        "ask",
        "fix the failing test",
        "--repo",
        "app",
        "--verify",
        "pytest -q",
        "--wait",
        "--json",
        cwd=repository.parent,
    )

    ticket = json.loads(asked.stdout)
    assert asked.returncode == 0
    assert (ticket["state"], ticket["result"], ticket["attempt"]) == ("completed", "Fixed the sign.", 0)
    assert "1 passed" in ticket["checks"][0]["output"]
    assert ticket["usage"]["tokens"] > 0
    assert "uncommitted changes" in asked.stderr
    assert "tool: write_file" in asked.stderr
    assert git(repository, "diff", "--name-only", "main", ticket["branch"]) == "calc.py\n"
    assert git(repository, "status", "--short", "--branch") == "## main\n?? notes.txt\n"
    assert "a - b" in (repository / "calc.py").read_text()


def test_a_question_costs_one_model_call_and_starts_no_sandbox(retinue, model, repository):
    model.script = steps(report("answered", "It subtracts."))
    ticket = retinue.ended(retinue.ask("What does add do?", repo=str(repository)))
    assert (ticket["result"], ticket["branch"], len(model.prompts)) == ("It subtracts.", None, 1)
    assert "No files changed" in retinue.run("show", ticket["id"]).stdout
    assert not list((retinue.home / "workspaces").glob(f"*{ticket['id']}*"))


def test_an_agents_word_does_not_pass_a_failing_check(retinue, model, repository):
    model.script = by_position(coder=steps(WRONG, "All tests pass.", FIX, "Now they do."))
    ticket = retinue.ended(retinue.ask(repo=str(repository), verify="pytest -q"))
    assert (ticket["attempt"], ticket["result"]) == (1, "Now they do.")
    assert "assert 6 == 5" in model.prompts[-1].said("user")[-1]
    assert "Try once more." in model.prompts[-1].said("user")[-1]


def test_the_check_sees_only_what_was_committed(retinue, model, repository):
    ignored = shell(
        "echo helper.py > .gitignore; echo 'def add(a, b): return a + b' > helper.py; "
        "echo 'from helper import add' > calc.py"
    )
    model.script = by_position(coder=steps(ignored, "Works here.", FIX, "Works anywhere."))
    ticket = retinue.ended(retinue.ask(repo=str(repository), verify="pytest -q"))
    assert "No module named 'helper'" in events(ticket, "attempt failed")[0]["note"]


def test_the_repository_is_prepared_and_its_own_check_runs_too(retinue, model, repository):
    retinue.configure(
        repositories={"app": {"url": str(repository), "prepare": "touch ready", "verify": "test -e ready"}}
    )
    (repository / "AGENTS.md").write_text("Indent with four spaces.")
    git(repository, "add", ".")
    git(repository, "commit", "-m", "Add rules")
    model.script = steps([FIX, write("test_more.py", "")], "Fixed.")

    ticket = retinue.ended(retinue.ask(verify="pytest -q"))

    assert [check["command"] for check in ticket["checks"]] == ["pytest -q", "test -e ready"]
    assert (ticket["files"], ticket["testFiles"]) == (["calc.py", "test_more.py"], ["test_more.py"])
    assert "Indent with four spaces." in model.prompts[0].instructions


def test_a_check_that_cannot_start_waits_on_the_owners_who_may_replace_it(retinue, model, repository):
    model.script = steps(FIX, "Fixed.")
    id = retinue.ask(repo=str(repository), verify="pytets -q")
    request = retinue.request(id, "blocked")
    assert "cannot start" in request["text"]

    retinue.answer(request, "verify: pytest -q")

    ticket = retinue.ended(id)
    assert (ticket["attempt"], ticket["checks"][0]["command"], len(model.prompts)) == (0, "pytest -q", 2)


def test_pushed_is_not_believed_when_the_remote_rejects_it(retinue, model, repository):
    hook = repository / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho 'the branch policy forbids it' >&2\nexit 1\n")
    hook.chmod(0o755)
    model.script = steps(FIX, "Pushed as deadbeef123.")
    id = retinue.ask(repo=str(repository))

    request = retinue.request(id, "blocked")
    waiting = retinue.show(id)
    assert "the branch policy forbids it" in request["text"]
    assert "deadbeef123" not in request["text"]
    assert (waiting["state"], waiting["result"], waiting["branch"]) == ("waiting", None, None)

    hook.unlink()
    retinue.answer(request, "retry")
    ticket = retinue.ended(id)
    assert git(repository, "rev-parse", ticket["branch"]).strip() == ticket["commit"]
    assert "a + b" in git(repository, "show", f"{ticket['branch']}:calc.py")


def test_a_reply_wakes_an_ended_ticket_onto_the_same_branch(retinue, model, repository):
    model.script = steps(FIX, "Fixed.", write("README", "Adds."), "Documented.")
    first = retinue.ended(id := retinue.ask(repo=str(repository)))

    assert retinue.run("reply", id, "Document it too", "--wait").returncode == 0

    second = retinue.show(id)
    assert (second["result"], second["branch"]) == ("Documented.", first["branch"])
    assert git(repository, "rev-list", "--count", f"main..{second['branch']}") == "2\n"


def test_a_follow_up_steers_a_turn_that_is_under_way(retinue, model, gate):
    replies = steps(report("progress", "Looking."), "Blue.")
    model.script = lambda prompt: gate.hold(replies(prompt))
    id = retinue.ask("Pick a colour")
    gate.wait()
    retinue.call("POST", f"/tickets/{id}/reply", text="Not red")
    gate.opened.set()
    ticket = retinue.ended(id)
    assert "Not red" in model.prompts[1].said("user")[-1]
    assert len(events(ticket, "started")) == 1


def test_a_ticket_does_not_end_while_a_message_is_unread(retinue, model, gate):
    replies = steps("Red.", "Green, then.")
    model.script = lambda prompt: gate.hold(replies(prompt))
    id = retinue.ask("Pick a colour")
    gate.wait()
    retinue.call("POST", f"/tickets/{id}/reply", text="Not red")
    gate.opened.set()
    assert retinue.ended(id)["result"] == "Green, then."


def test_the_agent_sees_no_secret_and_none_of_retinues_state(retinue, model):
    model.script = steps(shell(f"env; cat {retinue.home}/.env {retinue.home}/team.yml; echo looked"), "Nothing.")
    retinue.ended(retinue.ask())
    [seen] = model.prompts[-1].said("tool")
    assert "looked" in seen
    assert not any(word in seen for word in ("scripted-model-key", "DEPLOY_TOKEN", "RETINUE_API_TOKEN"))


def test_passing_model_errors_use_no_attempt(retinue, model):
    failures = iter([Refusal(503, "busy"), Refusal(429, "slow down"), Refusal(500, "oops"), Refusal(502, "gateway")])
    model.script = lambda prompt: next(failures, "There.")
    assert retinue.ended(retinue.ask())["attempt"] == 0
    assert len(model.prompts) == 5


def test_a_rejected_key_puts_one_card_to_the_owners_and_uses_no_attempt(retinue, model):
    model.script = steps(Refusal(401, "Incorrect API key provided: scripted-model-key", "invalid_api_key"))
    first, second = retinue.ask(), retinue.ask()
    request = retinue.request(first, "blocked")
    assert retinue.request(second, "blocked") == request
    assert "scripted-model-key" not in request["text"]

    model.script = steps("There.")
    retinue.answer(request, "allow")
    assert [retinue.ended(id)["attempt"] for id in (first, second)] == [0, 0]


def test_a_question_waits_for_its_answer(retinue, model):
    model.script = steps(Call("ask_person", {"question": "Tabs or spaces?"}), "Noted.")
    id = retinue.ask()
    retinue.request(id, "question")
    [request] = retinue.json("inbox")
    assert (request["kind"], request["ticket"], request["responders"]) == ("question", id, ["local:operator"])
    assert retinue.show(id)["waitingOn"] == "answer"

    assert retinue.run("answer", request["id"], "Spaces: four of them").returncode == 0

    retinue.ended(id)
    assert model.prompts[-1].said("tool") == ["local:operator answers: Spaces: four of them"]


def test_a_blocked_agent_goes_on_after_a_reply(retinue, model):
    model.script = steps(report("blocked", "The VPN is down."), "Through.")
    id = retinue.ask()
    assert "The VPN is down." in retinue.request(id, "stuck")["text"]
    retinue.call("POST", f"/tickets/{id}/reply", text="It is back")
    assert retinue.ended(id)["result"] == "Through."
