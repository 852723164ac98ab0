"""Several workers with their own folders, on one PostgreSQL and one Temporal."""

import os
import signal

import pytest

from retinue.adapters.scripted_model import Call
from tests.fleet import Fleet
from tests.installation import (
    agent,
    events,
    eventually,
    git,
    shell,
    squad,
    steps,
    write,
)

ASK = Call("ask_person", {"question": "Go on?"})


@pytest.fixture(scope="module")
def running(tmp_path_factory, model):
    with Fleet(tmp_path_factory.mktemp("fleet"), model.environment) as fleet:
        fleet.front = fleet.api()
        yield fleet


@pytest.fixture
def fleet(running, model):
    """With two workers."""
    alive = [member for member in running.members if "worker" in member.home.name and member.process.poll() is None]
    running.workers(2 - len(alive), keepMinutes=0.02)
    running.front.configure()
    model.prompts.clear()
    yield running
    running.front.stop_everything()


def workspaces(worker, id):
    return list(worker.home.glob(f"workspaces/*{id}*"))


def test_turns_go_back_to_their_workspace_which_is_removed_after_the_end(fleet, model):
    model.script = steps(shell("echo kept > ../home/note"), ASK, ASK, ASK, shell("cat ../home/note"), "Finished.")
    id, answered = fleet.front.ask(), []
    worker = fleet.holder(id)
    for _ in range(3):
        answered.append(fleet.front.request(id, "question", other_than=answered))
        assert workspaces(worker, id)
        fleet.front.answer(answered[-1], "Yes")

    fleet.front.ended(id)

    assert "kept" in model.prompts[-1].said("tool")[-1]
    eventually(lambda: not workspaces(worker, id), "the workspace to be removed")


def test_a_position_with_a_label_waits_on_the_owners_until_such_a_worker_comes(fleet, model):
    fleet.front.configure(**squad(agent("trainer", runsOn="gpu")))
    model.script = steps("Trained.")
    id = fleet.front.ask(to="trainer")
    assert "No worker has the label gpu" in fleet.front.request(id, "blocked")["text"]
    assert model.prompts == []

    [labelled] = fleet.workers(1, "--label", "gpu")

    assert fleet.front.ended(id)["attempt"] == 0
    assert fleet.holder(id) is labelled
    labelled.stop()


def test_outages_stall_a_command_under_way_and_lose_nothing(fleet, model, repository):
    command = "echo once >> count; touch ../began; until [ -e /attachments/go ]; do sleep 0.1; done; echo over"
    model.script = steps(shell(command), "Finished.")
    id = fleet.front.ask(repo=str(repository))
    [began] = eventually(lambda: list(fleet.holder(id).home.glob(f"workspaces/*{id}/box/began")))

    fleet.postgres.kill()
    refused = fleet.front.api.post("/tickets", json={"text": "Not stored"})
    fleet.temporal.kill()
    (began.parents[1] / "attachments/go").touch()
    fleet.postgres.start()
    stored = fleet.front.ask("Stored while Temporal is down", key="down")
    fleet.temporal.start()

    ticket = fleet.front.ended(id)
    assert (ticket["attempt"], git(repository, "show", f"{ticket['branch']}:count")) == (0, "once\n")
    assert any("over" in said for prompt in model.prompts for said in prompt.said("tool"))
    assert refused.status_code == 503
    fleet.front.until(stored, lambda ticket: events(ticket, "started"))


def test_a_worker_that_is_told_to_stop_finishes_its_step_and_another_goes_on(fleet, model, repository):
    slow = shell("touch ../began; until [ -e /attachments/go ]; do sleep 0.1; done; echo whole > slow; echo over")
    model.script = steps(slow, write("after", "after"), "Finished.")
    id = fleet.front.ask(repo=str(repository))
    first = fleet.holder(id)
    [began] = eventually(lambda: list(first.home.glob(f"workspaces/*{id}/box/began")))

    first.process.terminate()
    eventually(lambda: len(fleet.read(lambda tx: tx.workers.alive())) == 1, "the worker to take no more")
    (began.parents[1] / "attachments/go").touch()

    assert first.process.wait(60) == 0
    ticket = fleet.front.ended(id)
    assert (ticket["attempt"], ticket["files"]) == (0, ["after", "slow"])
    assert [prompt.step for prompt in model.prompts] == [0, 1, 2]
    assert "over" in model.prompts[-1].said("tool")[0]
    assert fleet.holder(id) is not first


def test_a_frozen_worker_is_replaced_from_the_last_step_and_changes_nothing_when_it_wakes(
    fleet, model, gate, repository
):
    def script(prompt):
        if len(model.prompts) == 3:
            return gate.hold(write("stale", "from the frozen worker"))
        return steps(write("one", "1"), shell("echo 2 > two; rm calc.py"), shell("cat one two"), ASK, "Done.")(prompt)

    model.script = script
    id = fleet.front.ask(repo=str(repository))
    gate.wait()
    frozen = fleet.holder(id)

    assert os.getsid(frozen.process.pid) == frozen.process.pid
    frozen.process.send_signal(signal.SIGSTOP)
    gate.opened.set()
    question = fleet.front.request(id, "question")
    frozen.process.send_signal(signal.SIGCONT)
    eventually(
        lambda: not workspaces(frozen, id),
        lambda: f"the frozen worker (exit {frozen.process.poll()}) to drop its workspace\n{frozen.log.read_text()}",
    )
    fleet.front.answer(question, "Yes")

    ticket = fleet.front.ended(id)
    assert "12" in model.prompts[-1].said("tool")[2]
    assert (ticket["attempt"], ticket["files"]) == (0, ["calc.py", "one", "two"])
    assert [prompt.step for prompt in model.prompts] == [0, 1, 2, 2, 3, 4]
