"""Every result comes with its proof, and no work is stranded."""

import os

import pytest

from retinue.adapters.scripted_model import Call
from tests.installation import (
    agent,
    by_position,
    delegate,
    department,
    events,
    git,
    make_repository,
    report,
    shell,
    squad,
    steps,
    write,
)

FIX = write("calc.py", "def add(a, b):\n    return a + b\n")
WRONG = write("calc.py", "def add(a, b):\n    return a * b\n")
DONE = report("done", "Fixed.")


def check_with(retinue, repository, verify="pytest -q", **team):
    retinue.configure(**team, repositories={"app": {"url": str(repository), "verify": verify}})


def tree(repository, branch):
    return git(repository, "ls-tree", "--name-only", branch).split()


@pytest.mark.parametrize(
    ("replies", "heading"),
    [
        ([FIX, "Fixed."], "Done: "),
        ([report("answered", "It subtracts.")], "Answered: "),
        ([report("dropped", "It is meant so.")], "Nothing changed: "),
        (["I fixed it."], "Nothing was changed."),
    ],
)
def test_each_outcome_has_its_own_words(retinue, model, telegram, people, repository, replies, heading):
    check_with(retinue, repository, policy=people.policy())
    model.script = steps(*replies)

    telegram.say("Look at add", user=people.requester)

    told = telegram.wait_for(heading, chat=people.requester).text
    assert ("Done" in told) == (heading == "Done: ")
    if heading == "Done: ":
        assert told.index("Passed: pytest -q") < told.index("Fixed.")


def test_plain_text_is_asked_once_to_declare_itself_and_a_question_goes_to_the_person(retinue, model, repository):
    model.script = steps("Shall I go ahead?", "May I, then?", FIX, "Fixed.")
    id = retinue.ask(repo=str(repository))

    request = retinue.request(id, "question")
    assert "May I, then?" in request["text"]
    assert "call `report`" in model.prompts[1].said("user")[-1]
    retinue.answer(request, "Yes")

    assert retinue.ended(id)["outcome"] == "changed"


def test_an_answer_is_not_lost_by_asking_what_it_meant(retinue, model, repository):
    model.script = steps("It subtracts.", "I will now call report.")
    assert "It subtracts." in retinue.ended(retinue.ask(repo=str(repository)))["result"]


def test_a_claim_of_done_runs_the_checks_even_with_no_change(retinue, model, repository):
    check_with(retinue, repository, "test -e calc.py")
    model.script = steps(DONE)
    ticket = retinue.ended(retinue.ask())
    assert (ticket["outcome"], ticket["checks"][0]["exitCode"], ticket["branch"]) == ("nothing", 0, None)


def test_the_base_is_run_only_when_it_matters_and_then_remembered(retinue, model, repository):
    check_with(retinue, repository)
    model.script = steps(FIX, DONE)
    assert retinue.ended(retinue.ask())["proof"]["checks"][0]["base"] is None

    model.script = by_position(coder=steps(WRONG, DONE, FIX, DONE))
    retinue.ended(retinue.ask())
    model.script = steps(FIX, DONE)

    [check] = retinue.ended(retinue.ask())["proof"]["checks"]
    assert (check["base"], check["work"], check["fixed"]) == ("failed", "passed", ["test_calc::test_add"])


def test_the_proof_names_each_test_that_fares_differently_and_comes_first(retinue, model, tmp_path):
    tests = "def test_fixed(): assert {}\ndef test_broken(): assert {}\ndef test_old(): assert 0\ndef test_shy(): {}\n"
    app = make_repository(tmp_path / "app", {"test_a.py": tests.format(0, 1, "pass") + "def test_lost(): pass\n"})
    check_with(retinue, app)
    changed = write("test_a.py", tests.format(1, 0, "__import__('pytest').skip()"))
    passing_up = Call("decide", {"choice": "pass_up", "guidance": "Unsure."})
    model.script = by_position(coder=steps(changed, report("done", "All is well.")), decide=lambda _: passing_up)
    retinue.answer(retinue.request(id := retinue.ask(), "failure"), "deliver")

    [check] = retinue.ended(id)["proof"]["checks"]

    expected = {"fixed": "fixed", "newlyFailing": "broken", "failingBefore": "old", "skipped": "shy", "gone": "lost"}
    assert {key: check[key] for key in expected} == {key: [f"test_a::test_{name}"] for key, name in expected.items()}
    shown = retinue.run("show", id).stdout
    assert shown.index("Unchecked") < shown.index("Newly failing: test_a::test_broken") < shown.index("All is well.")


@pytest.fixture
def exit_codes(fresh, tmp_path):
    """A pipe for a check to read its exit codes from. Only something outside its sandbox can tell its runs apart."""
    (tools := tmp_path / "tools").mkdir()
    fresh.environment["PATH"] += f":{tools}"
    os.mkfifo(tools / "exit-code")
    with (tools / "exit-code").open("r+b", buffering=0) as codes:
        yield codes


@pytest.mark.parametrize("entry", ["coder", "lead"])
def test_a_check_that_passes_on_a_rerun_is_called_flaky(fresh, model, repository, exit_codes, entry):
    check_with(fresh.start(), repository, f"exit $(head -c 1 {exit_codes.name})", **squad(agent("coder")), entry=entry)
    model.script = by_position(lead=steps(delegate("coder"), "Waiting.", DONE), coder=steps(FIX, DONE))
    exit_codes.write(b"10")

    ticket = fresh.ended(fresh.ask())

    assert (ticket["attempt"], ticket["proof"]["checks"][0]["flaky"]) == (0, True)
    assert ticket["findings"][0].startswith("Flaky")


def test_nobody_is_asked_because_the_base_failed_once(fresh, model, repository, exit_codes):
    check_with(fresh.start(), repository, f"exit $(head -c 1 {exit_codes.name})")
    model.script = steps([FIX, shell("echo >> test_calc.py")], DONE)
    # The work, the base, the original tests, the new tests alone, the base again, and those two again.
    exit_codes.write(b"0111011")

    ticket = fresh.ended(fresh.ask())

    assert (ticket["proof"]["checks"][0]["base"], ticket["proof"]["originalTests"]) == ("passed", "failed")


def test_a_script_behind_make_is_part_of_the_check(retinue, model, tmp_path):
    files = {"Makefile": "test:\n\tsh scripts/check.sh\n", "scripts/check.sh": "exit 1\n"}
    app = {"url": str(make_repository(tmp_path / "app", files)), "prepare": "true", "verify": "make test"}
    retinue.configure(repositories={"app": app})
    model.script = steps(write("scripts/check.sh", "exit 0\n"), DONE)
    assert "its own changes to scripts/check.sh" in retinue.request(retinue.ask(), "unproven")["text"]


def test_an_old_failure_costs_two_attempts_and_is_not_asked_about_again(retinue, model, repository):
    check_with(retinue, repository)
    model.script = by_position(coder=steps(write("README", "A typo less."), DONE))
    id = retinue.ask("Fix the typo")

    request = retinue.request(id, "unproven")
    assert "Failing before, and still: test_calc::test_add" in request["text"]
    assert "+A typo less." in request["text"]
    retinue.answer(request, "deliver")

    first, second = retinue.ended(id), retinue.ended(retinue.ask("Fix it again"))
    assert (first["attempt"], "README" in tree(repository, first["branch"])) == (1, True)
    assert first["findings"][0].startswith("Unchecked")
    assert (second["attempt"], second["warnings"], second["proof"]["checks"][0]["accepted"]) == (0, [], True)
    assert "Failing before, and still: test_calc::test_add" in second["findings"]

    # Neither a new failure nor the requester's own check is covered.
    retinue.until(own := retinue.ask(verify="pytest -q"), lambda ticket: events(ticket, "attempt failed"))
    retinue.run("stop", own)
    model.script = by_position(coder=steps(write("test_new.py", "def test_new():\n    assert False\n"), DONE))
    retinue.until(retinue.ask(), lambda ticket: events(ticket, "attempt failed"))


def test_a_narrower_check_from_a_person_replaces_the_repositorys(retinue, model, repository):
    check_with(retinue, repository)
    model.script = by_position(coder=steps(write("README", "A typo less."), DONE))
    retinue.answer(retinue.request(id := retinue.ask(), "unproven"), "verify: grep less README")

    ticket = retinue.ended(id)

    assert ([check["command"] for check in ticket["checks"]], ticket["warnings"]) == (["grep less README"], [])
    assert ticket["branch"]


def test_a_person_decides_whether_the_test_was_wrong_and_is_asked_once_for_the_tree(retinue, model, repository):
    check_with(retinue, repository, **squad(agent("coder")), entry="lead")
    coder = steps(shell("sed -i 's/== 5/== -1/' test_calc.py"), DONE)
    model.script = by_position(lead=steps(delegate("coder"), "Waiting.", DONE), coder=coder)

    request = retinue.request(id := retinue.ask(), "unproven")
    assert "passes only through its own changes to test_calc.py" in request["text"]
    retinue.answer(request, "deliver")

    ticket = retinue.ended(id)
    assert (ticket["files"], ticket["findings"][0][:9]) == (["test_calc.py"], "Unchecked")


def test_failed_work_can_be_delivered_as_a_draft_with_the_diagnosis_and_diff_in_view(retinue, model, github):
    retinue.configure(**github.team, **department())
    passing_up = Call("decide", {"choice": "pass_up", "guidance": "The test and the request disagree."})
    model.script = by_position(coder=steps(WRONG, DONE), decide=lambda _: passing_up)

    request = retinue.request(id := retinue.ask(to="coder", verify="pytest -q"), "failure")

    assert "+    return a * b" in model.prompts[-1].said("user")[0]
    assert "lead: The test and the request disagree." in model.prompts[-1].said("user")[0]
    assert "head: The test and the request disagree." in request["text"]
    assert "+    return a * b" in request["text"]
    retinue.answer(request, "Deliver anyway")
    retinue.until(id, lambda ticket: ticket["pullRequest"])
    assert github.pulls[-1].draft
    assert github.pulls[-1].text.startswith("Unchecked")


def test_work_can_be_delivered_from_a_budget_card_for_the_whole_tree(retinue, model, repository):
    check_with(retinue, repository, **squad(agent("coder")), entry="lead", policy={"budget": {"tokens": 30_000}})
    coder = steps(WRONG, *(shell(f"seq {number}") for number in range(3000, 3020)))
    model.script = by_position(lead=steps(delegate("coder"), "Waiting."), coder=coder)

    retinue.answer(retinue.request(id := retinue.ask(), "budget"), "deliver")

    ticket = retinue.ended(id)
    assert "a * b" in git(repository, "show", f"{ticket['branch']}:calc.py")
    assert ticket["findings"][0].startswith("Unchecked")


def test_with_nothing_changed_there_is_nothing_to_deliver(retinue, model, repository):
    check_with(retinue, repository)
    model.script = by_position(coder=steps(DONE))
    request = retinue.request(retinue.ask(), "unproven")
    assert request["choices"] == ["retry", "give up"]
    assert retinue.api.post(f"/requests/{request['id']}/answer", json={"text": "deliver"}).status_code == 400


def test_a_lead_corrects_its_own_mistyped_check_at_no_attempt_and_no_other(retinue, model, repository):
    retinue.configure(**squad(agent("coder")), entry="lead")
    fixes = [{"wrong": "pytets -q", "right": "pytest -q"}]
    decide = Call("decide", {"choice": "revise", "guidance": "My typo.", "corrections": fixes})
    lead = steps(delegate("coder", verification="pytets -q"), "Waiting.", DONE)
    model.script = by_position(lead=lead, coder=steps(FIX, DONE), decide=lambda _: decide)

    child = retinue.show(retinue.ended(retinue.ask(repo=str(repository)))["children"][0]["id"])
    assert (child["attempt"], child["checks"][0]["command"]) == (0, "pytest -q")

    fixes[:] = [{"wrong": "false", "right": "true"}]
    id = retinue.ask(repo=str(repository), to="coder", verify="false")
    assert retinue.until(id, lambda ticket: ticket["attempt"] and ticket)["brief"]["verification"] == ["false"]


@pytest.mark.parametrize(
    "review",
    [
        Call("report", {"state": "answered", "summary": "Wrong sign.", "verdict": "fail"}),
        Call("report", {"state": "failed", "summary": "Wrong sign.", "verdict": "fail"}),
        "**Verdict: fail**\nWrong sign.",
    ],
)
def test_a_reviewer_sees_the_diff_runs_things_in_a_copy_and_cannot_be_talked_over(retinue, model, repository, review):
    retinue.configure(**squad(agent("coder"), agent("reviewer", "reviewer")), entry="lead")
    lead = steps(delegate("coder"), "Waiting.", delegate("reviewer"), "Waiting.", report("done", "Fixed and reviewed."))
    reviewer = steps(Call("view_diff"), shell("pytest -q; rm calc.py"), review)
    giving_up = Call("decide", {"choice": "give_up", "guidance": "The review stands."})
    model.script = by_position(lead=lead, coder=steps(WRONG, DONE), reviewer=reviewer, decide=lambda _: giving_up)

    ticket = retinue.ended(retinue.ask("Please fix add", repo=str(repository)), "failed")

    seen = [prompt for prompt in model.prompts if prompt.holds("reviewer")][-1]
    assert "+    return a * b" in seen.said("tool")[0]
    assert "1 failed" in seen.said("tool")[1]
    assert '"Please fix add"' in seen.instructions
    assert "says fail" in events(ticket, "attempt failed")[0]["note"]
    assert (ticket["branch"], ticket["files"]) == (None, ["calc.py"])

    retinue.run("reply", ticket["id"], "Why?")
    again = retinue.until(ticket["id"], lambda ticket: len(events(ticket, "attempt failed")) == 2 and ticket)
    assert again["branch"] is None


def test_an_agent_is_given_the_date_the_commands_and_the_repositorys_instructions(retinue, model, tmp_path):
    files = {"CLAUDE.md": "Use tabs.\n" + "x" * 40_000, "web/AGENTS.md": "Use spaces."}
    app = {"url": str(make_repository(tmp_path / "app", files)), "prepare": "make deps", "verify": "make test"}
    retinue.configure(repositories={"app": app})
    model.script = steps(report("answered", "Ok."))

    ticket = retinue.ended(retinue.ask())

    [prompt] = model.prompts
    given = ["Use tabs.", "Read the rest of CLAUDE.md", "- web/AGENTS.md", "make deps", "make test"]
    assert [each for each in [*given, ticket["timeline"][0]["at"][:7]] if each not in prompt.instructions] == []


def test_a_short_report_travels_whole(retinue, model):
    retinue.configure(**squad(agent("analyst", "analyst")), entry="lead")
    findings = "Three things matter.\n\n1. One.\n2. Two.\n3. Three."
    model.script = by_position(lead=steps(delegate("analyst"), "Waiting.", "Summed up."), analyst=steps(findings))
    retinue.ended(retinue.ask())
    assert findings in model.prompts[-1].said("user")[-1]


def test_an_accepted_failure_is_not_fixed_by_changing_its_test(retinue, model, repository):
    check_with(retinue, repository)
    model.script = by_position(coder=steps(write("README", "A typo less."), DONE))
    retinue.answer(retinue.request(id := retinue.ask(), "unproven"), "deliver")
    retinue.ended(id)

    model.script = by_position(coder=steps(shell("sed -i 's/== 5/== -1/' test_calc.py"), DONE))

    assert "passes only through its own changes" in retinue.request(retinue.ask(), "unproven")["text"]


@pytest.mark.parametrize(
    ("verify", "calls"),
    [
        ("pytest -q test_new.py", [write("test_new.py", "def test_new():\n    assert True\n")]),
        ("python calc.py | grep 5", [shell("echo 'print(5)' >> calc.py")]),
    ],
)
def test_a_check_may_name_what_the_work_is_to_write(retinue, model, repository, verify, calls):
    model.script = steps(calls, DONE)
    check_with(retinue, repository, "true")
    ticket = retinue.ended(retinue.ask(verify=verify))
    assert (ticket["outcome"], ticket["attempt"], ticket["warnings"]) == ("changed", 0, [])


def test_a_question_about_dropped_work_does_not_deliver_it(retinue, model, repository):
    check_with(retinue, repository)
    model.script = steps(FIX, report("dropped", "Never mind."), report("answered", "It was meant so."), DONE)
    retinue.ended(id := retinue.ask())

    retinue.run("reply", id, "Why?")
    ticket = retinue.until(id, lambda ticket: ticket["result"] == "It was meant so." and ticket)
    assert (ticket["outcome"], ticket["branch"]) == ("answered", None)

    retinue.run("reply", id, "I want it all the same")
    assert retinue.until(id, lambda ticket: ticket["branch"] and ticket)["outcome"] == "changed"


def test_work_is_done_although_a_message_came_while_it_was_checked(retinue, model, repository):
    check_with(retinue, repository, "sleep 3")
    model.script = steps(FIX, DONE, report("answered", "Yes, it is fixed."))
    retinue.until(id := retinue.ask(), lambda ticket: events(ticket, "reported"))

    retinue.call("POST", f"/tickets/{id}/reply", text="Is it fixed?")

    ticket = retinue.ended(id)
    assert (ticket["result"], ticket["outcome"]) == ("Yes, it is fixed.", "changed")
