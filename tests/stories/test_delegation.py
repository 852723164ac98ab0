"""Work goes down the tree, and receipts, commits and failures come back up."""

import threading

from retinue.adapters.scripted_model import Call
from tests.installation import agent, by_position, delegate, department, events, git, report, shell, squad, steps, write


def deciding(prompts):
    return [prompt.instructions.split()[4].rstrip(".") for prompt in prompts if prompt.deciding and not prompt.step]


def test_children_run_in_parallel_and_their_commits_come_back_merged(retinue, model, repository):
    retinue.configure(**squad(agent("left"), agent("right")))
    together = threading.Barrier(2, timeout=60)
    long_report = "## Conclusion\nWrote it.\n\n## Metrics\n- lines: 1\n\n## Notes\n" + "detail " * 500

    def writing(name):
        def script(prompt):
            together.wait()
            return steps(write(name, name), long_report)(prompt)

        return script

    model.script = by_position(
        lead=steps([delegate("left"), delegate("right", verification="test -e b.txt")], "Waiting.", "Both are in."),
        left=writing("a.txt"),
        right=writing("b.txt"),
    )

    ticket = retinue.ended(retinue.ask(repo=str(repository), verify="test -e a.txt -a -e b.txt"))

    receipts = "\n".join(model.prompts[-1].said("user")[1:])
    assert receipts.count(long_report.strip()) == 2
    assert ticket["files"] == ["a.txt", "b.txt"]
    assert git(repository, "branch", "--format=%(refname:short)").split() == ["main", ticket["branch"]]
    assert ticket["usage"]["tokens"] > sum(child["usage"]["tokens"] for child in ticket["children"]) > 0


def test_a_conflict_reopens_the_child_until_its_markers_are_gone(retinue, model, repository):
    retinue.configure(**squad(agent("left"), agent("right")))

    def writing(text):
        return steps(write("calc.py", text), "Written.", "Nothing to do.", write("calc.py", "both\n"), "Resolved.")

    model.script = by_position(
        lead=steps([delegate("left"), delegate("right")], "Waiting.", "Merged."),
        left=writing("left\n"),
        right=writing("right\n"),
    )

    ticket = retinue.ended(retinue.ask(repo=str(repository)))

    assert [event["note"] for event in events(ticket, "conflict")] == ["calc.py"]
    assert "Conflict markers remain" in events(ticket, "attempt failed")[0]["note"]
    assert git(repository, "show", f"{ticket['branch']}:calc.py") == "both\n"


def test_protected_files_are_inherited_and_enforced(retinue, model, repository):
    retinue.configure(**department())
    model.script = by_position(
        head=steps(delegate("lead", protectedFiles=["test_*.py"]), "Waiting.", "Done."),
        lead=steps(delegate("coder"), "Waiting.", "Done."),
        coder=steps(
            write("test_calc.py", ""), "Green.", shell("git checkout HEAD~1 test_calc.py; touch ok"), "Put back."
        ),
    )
    ticket = retinue.ended(retinue.ask(repo=str(repository)))
    assert "Protected files were changed" in events(ticket, "attempt failed")[0]["note"]
    assert ticket["files"] == ["ok"]


def test_each_refused_delegation_names_its_rule_and_opens_nothing(retinue, model):
    team = department()
    team["positions"] += [agent("guest", teamId="team", restricted=True), agent("outsider", teamId="org")]
    retinue.configure(**team)
    attempts = [
        delegate("coder", requirements=[]),
        delegate("nobody"),
        delegate("outsider"),
        delegate("lead"),
        delegate("guest"),
        delegate("auto"),
        delegate("coder", repository="elsewhere"),
    ]
    model.script = steps(attempts, "None went.")

    ticket = retinue.ended(retinue.ask(to="lead"))

    assert ticket["children"] == []
    assert [result.partition(":")[0] for result in model.prompts[-1].said("tool")] == [
        *("BRIEF_INVALID", "TARGET_NOT_FOUND", "OUT_OF_SUBTREE", "OUT_OF_SUBTREE"),
        *("ACL_DENY", "TARGET_NOT_FOUND", "OUTSIDE_MANDATE"),
    ]


def test_an_orchestrator_cannot_write_and_a_member_cannot_delegate(retinue, model):
    retinue.configure(**squad(agent("web", capabilityProfile=["css"]), agent("data", capabilityProfile=["sql"])))
    model.script = by_position(lead=steps(delegate("auto", "Tune the SQL query"), "Waiting."), data=steps("Tuned."))
    ticket = retinue.ended(retinue.ask())
    lead, member = (next(set(prompt.tools) for prompt in model.prompts if prompt.holds(id)) for id in ("lead", "data"))
    assert [child["position"] for child in ticket["children"]] == ["data"]
    assert lead - member >= {"team_delegate", "team_steer", "team_setup"}
    assert member - lead >= {"shell", "write_file", "edit_file"}


def test_a_full_position_queues_work_in_order(retinue, model, gate):
    retinue.configure(acl={"memberConcurrencyMax": 1})
    model.script = lambda prompt: gate.hold("Done.")
    ids = [retinue.ask(f"Job {number}") for number in range(4)]
    gate.wait()
    assert [retinue.show(id)["state"] for id in ids] == ["running", "queued", "queued", "queued"]
    gate.opened.set()
    for id in ids:
        retinue.ended(id)
    assert [prompt.said("user")[0] for prompt in model.prompts] == ["Job 0", "Job 1", "Job 2", "Job 3"]


def test_failure_gets_three_revisions_then_each_level_then_a_person(retinue, model):
    retinue.configure(**department())
    model.script = by_position(
        head=steps(delegate("lead"), "Waiting."),
        lead=steps(delegate("coder"), "Waiting."),
        coder=steps(report("failed", "It will not compile.")),
    )
    id = retinue.ask()

    request = retinue.request(id, "failure")
    stuck = retinue.show(request["ticket"])
    assert deciding(model.prompts) == ["lead", "lead", "lead", "head"]
    assert (stuck["state"], stuck["attempt"], stuck["waitingOn"]) == ("escalated", 4, "decision")
    assert "It will not compile." in request["text"]

    calls = len(model.prompts)
    retinue.answer(request, "give up")
    ticket = retinue.ended(id, "failed")
    assert "It will not compile." in ticket["result"]
    assert len(model.prompts) == calls
    assert len(retinue.call("GET", f"/tickets/{id}/why")["requests"]) == 1


def test_a_root_with_no_agent_above_revises_itself_and_the_owner_may_retry(retinue, model):
    model.script = by_position(
        decide=lambda prompt: "Not a decision.",
        coder=lambda prompt: "Found it." if "Look in lib" in prompt.said("user")[-1] else report("failed", "Lost."),
    )
    id = retinue.ask()
    request = retinue.request(id, "failure")
    assert deciding(model.prompts) == ["coder"] * 3
    retinue.answer(request, "Look in lib")
    assert retinue.ended(id)["attempt"] == 4


def test_a_decider_with_no_usable_answer_passes_up_and_the_next_may_reassign(retinue, model):
    team = department()
    team["positions"].append(agent("spare", teamId="team"))
    retinue.configure(**team)
    reassign = Call("decide", {"choice": "reassign", "position": "spare", "guidance": "Start afresh."})
    model.script = by_position(
        decide=lambda prompt: reassign if prompt.holds("head") else "Hmm.",
        coder=steps(report("failed", "Lost.")),
        spare=steps("Found."),
    )
    ticket = retinue.ended(retinue.ask(to="coder"))
    assert (ticket["position"], deciding(model.prompts)) == ("spare", ["lead", "head"])


def test_a_child_that_is_given_up_is_one_failed_attempt_of_its_parent(retinue, model):
    retinue.configure(**squad(agent("coder")))
    verdicts = iter(["give_up", "revise"])
    model.script = by_position(
        decide=lambda prompt: Call("decide", {"choice": next(verdicts), "guidance": "Do without."}),
        lead=steps(delegate("coder"), "Waiting.", "Did without."),
        coder=steps(report("failed", "Impossible.")),
    )
    ticket = retinue.ended(retinue.ask())
    assert (ticket["attempt"], ticket["children"][0]["state"]) == (1, "failed")


def test_an_attempt_that_runs_too_long_fails(retinue, model, gate):
    retinue.configure(**squad(agent("coder")))
    model.script = by_position(
        lead=steps(delegate("coder", timeoutMinutes=1), "Waiting.", "Done."),
        coder=lambda prompt: "Quick now." if "timed out" in prompt.said("user")[-1] else gate.hold("Slow."),
    )
    ticket = retinue.ended(retinue.ask())
    assert (ticket["children"][0]["attempt"], ticket["children"][0]["result"]) == (1, "Quick now.")


def test_two_agents_cannot_talk_for_ever(retinue, model, telegram, people):
    retinue.configure(**squad(agent("writer"), agent("reviewer", "reviewer")), policy=people.policy())
    model.script = by_position(
        lead=lambda prompt: (
            "Waiting."
            if prompt.step % 2
            else delegate(("writer", "reviewer")[prompt.step // 2 % 2], f"Pass {prompt.step}")
        ),
        writer=lambda prompt: f"Please review draft {len(model.prompts)}.",
        reviewer=lambda prompt: f"Change point {len(model.prompts)}.",
    )
    telegram.say("Write the essay", user=people.requester)

    summary = telegram.wait_for("reached its limit of rounds", chat=people.requester)
    calls = len(model.prompts)
    assert (summary.text.count("Please review"), summary.text.count("Change point")) == (3, 3)

    telegram.press(summary, "Stop", people.requester)
    telegram.wait_for("Stopped:", chat=people.requester)
    assert len(model.prompts) == calls
    assert [sent for sent in telegram.sent if "reached its limit of rounds" in sent.text] == [summary]
