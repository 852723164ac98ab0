"""A home that a released Retinue left in the middle of its work opens whole under today's."""

import os
import subprocess
from pathlib import Path

import pytest

from retinue.adapters.scripted_model import Call
from tests.installation import Installation, git, shell, steps, write

RELEASED = ["d4ec8a2"]


@pytest.mark.parametrize("release", RELEASED)
def test_work_that_a_release_began_is_finished_once(fresh, model, gate, repository, tmp_path, release):
    (code := tmp_path / "released").mkdir()
    archive = subprocess.check_output(["git", "-C", Path(__file__).parents[2], "archive", release, "retinue"])
    subprocess.run(["tar", "-xC", code], input=archive, check=True)
    scripts = {
        "Delivered": steps(write("one", "1"), "Added.", write("two", "2"), "Added more."),
        "Waiting": steps(write("key", "hunter2"), Call("ask_person", {"question": "Go on?"}), shell("mv key b"), "Ok."),
        "Running": steps(shell("echo edited > calc.py"), shell("cat calc.py made"), "Edited."),
    }

    def script(prompt):
        task = prompt.said("user")[0].split()[0]
        reply = scripts[task](prompt)
        return gate.hold(reply) if (task, prompt.step) == ("Running", 1) else reply

    model.script = script
    today = fresh.environment.copy()
    fresh.environment |= {"PYTHONPATH": f"{code}{os.pathsep}{today['PYTHONPATH']}", "PYTHONSAFEPATH": "1"}
    fresh.start()
    fresh.configure(repositories={"app": {"url": str(repository), "prepare": "touch made", "verify": "test -e made"}})
    delivered = fresh.ask("Delivered")
    assert "warnings" not in fresh.ended(delivered)
    question = fresh.request(waiting := fresh.ask("Waiting"), "question")
    running = fresh.ask("Running")
    gate.wait()
    assert fresh.run("backup", tmp_path / "backup.zip").returncode == 0
    fresh.kill()
    gate.opened.set()

    fresh.environment = today
    fresh.start()
    fresh.answer(question, "Yes")
    fresh.call("POST", f"/tickets/{delivered}/reply", text="More")

    for id, files, commits in (delivered, ["one", "two"], 2), (waiting, ["b"], 1), (running, ["calc.py"], 1):
        ticket = fresh.ended(id)
        assert (ticket["files"], ticket["attempt"], ticket["warnings"]) == (files, 0, [])
        assert int(git(repository, "rev-list", "--count", f"main..{ticket['branch']}")) == commits
    restored = Installation(tmp_path / "restored")
    assert restored.run("restore", tmp_path / "backup.zip").returncode == 0
    assert "+hunter2" in restored.run("diff", waiting).stdout
