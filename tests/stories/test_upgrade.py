"""A home that a released Retinue left in the middle of its work opens whole under today's."""

import pytest

from retinue.adapters.scripted_model import Call
from tests.installation import RETINUE, Installation, agent, delegate, git, shell, squad, steps, ticket_in, write
from tests.releases import RELEASED, install
from tests.standins.github import GitHubStandIn

SCRIPTS = {
    "Delivered": steps(write("one", "1"), "Added.", write("two", "2"), "Added more."),
    "Waiting": steps(write("key", "hunter2"), Call("ask_person", {"question": "Go on?"}), shell("mv key b"), "Ok."),
    "Running": steps(shell("echo edited > calc.py"), shell("cat calc.py made"), "Edited."),
    "Approving": steps(Call("run_action", {"name": "deploy"}), write("deployed", ""), "Deployed."),
    "Leading": steps([delegate("coder", "Delivered"), delegate("coder", "Waiting")], "Waiting.", "Both are in."),
    "Proposed": steps(write("fix", "1"), "Fixed.", write("notes", "2"), "Documented."),
}


@pytest.fixture
def github(fresh, tmp_path):
    with GitHubStandIn(tmp_path / "github") as github:
        github.add_repository("acme/site", {"README": ""})
        fresh.add_channel("github", github.options(webhooks=True), github.secrets())
        yield github
        fresh.stop()


@pytest.mark.parametrize("release", RELEASED)
def test_work_that_a_release_began_is_finished_once(fresh, github, model, gate, repository, tmp_path, release):
    def script(prompt):
        task = prompt.said("user")[0].split()[0]
        reply = SCRIPTS[task](prompt)
        return gate.hold(reply) if (task, prompt.step) == ("Running", 1) else reply

    def ask(task, to="coder"):
        return fresh.ask(task, to=to, repo="app")

    model.script = script
    fresh.program = install(release, tmp_path / "released")
    fresh.start()
    fresh.configure(
        **squad(agent("coder")),
        entry="coder",
        policy={"allowed": ["github:requester"]},
        actions={"deploy": {"run": ["sh", "-c", "echo ran >> deploys"]}},
        repositories={
            "app": {"url": str(repository), "prepare": "touch made", "verify": "test -e made"},
            "site": {"url": github.clone_url(), "verify": "true"},
        },
    )
    github.wait_until_listening()
    issue = github.open_issue("Proposed", "There is a typo.", user="requester", mention=True)
    proposed, pull = ticket_in(github.wait_for("Ready for review", issue)), github.wait_for_pull()
    delivered, waiting, approving, leading = ask("Delivered"), ask("Waiting"), ask("Approving"), ask("Leading", "lead")
    assert "warnings" not in fresh.ended(delivered)
    questions = [fresh.request(waiting, "question"), fresh.request(leading, "question")]
    approval = fresh.request(approving, "action")
    running = ask("Running")
    gate.wait()
    assert fresh.run("backup", tmp_path / "backup.zip").returncode == 0
    fresh.kill()
    gate.opened.set()

    fresh.program = RETINUE
    fresh.start()
    assert fresh.request(approving, "action")["expiresAt"] == approval["expiresAt"]
    for question in questions:
        fresh.answer(question, "Yes")
    fresh.answer(approval, "allow")
    fresh.call("POST", f"/tickets/{delivered}/reply", text="More")
    github.comment(pull.number, "Please document it", user="requester")
    github.wait_for("Documented.", pull.number)
    github.merge(pull.number)

    expected = {
        delivered: (["one", "two"], 2),
        waiting: (["b"], 1),
        running: (["calc.py"], 1),
        approving: (["deployed"], 1),
        leading: (["b", "one"], 1),
    }
    for id, (files, commits) in expected.items():
        ticket = fresh.ended(id)
        assert (ticket["files"], ticket["attempt"], ticket["warnings"]) == (files, 0, [])
        assert int(git(repository, "rev-list", "--count", f"main..{ticket['branch']}")) == commits
    assert (fresh.ended(proposed)["outcome"], github.pulls) == ("changed", [pull])
    assert (fresh.home / "deploys").read_text() == "ran\n"
    assert len(fresh.call("GET", "/tickets")) == 8
    assert "Nondeterminism" not in fresh.log.read_text()
    restored = Installation(tmp_path / "restored")
    assert restored.run("restore", tmp_path / "backup.zip").returncode == 0
    assert "+hunter2" in restored.run("diff", waiting).stdout
