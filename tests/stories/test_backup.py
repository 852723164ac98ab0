"""From a laptop to a fleet: SQLite and embedded Temporal to PostgreSQL and a cluster, with work under way."""

from retinue.adapters.scripted_model import Call
from tests.installation import Installation, agent, by_position, delegate, eventually, git, shell, squad, steps, write
from tests.servers import TemporalServer


def test_open_tickets_move_to_a_running_fleet_and_finish_there(fresh, model, postgres, repository, tmp_path):
    runs = tmp_path / "runs"
    model.script = by_position(
        lead=steps(delegate("coder"), "Waiting.", "The part is in."),
        coder=steps(
            write("first.txt", "from the laptop"),
            Call("ask_person", {"question": "Which colour?"}),
            shell("cp first.txt second.txt"),
            "Written.",
        ),
        deployer=steps(Call("run_action", {"name": "deploy", "arguments": {}}), "Deployed."),
        helper=steps(write("answer.csv", "a,1"), "Answered on the laptop."),
    )
    laptop = fresh.start()
    laptop.configure(
        **squad(agent("coder"), agent("deployer"), agent("helper")),
        actions={"deploy": {"run": ["sh", "-c", f"pwd >> {runs}"]}},
    )
    ended, deploying = laptop.ask(to="helper", key="first"), laptop.ask(to="deployer")
    parent = laptop.ask(to="lead", repo=str(repository))
    laptop.ended(ended)
    approval, question = laptop.request(deploying, "action"), laptop.request(parent, "question")
    laptop.until(parent, lambda ticket: ticket["waitingOn"] == "children")

    file = tmp_path / "backup.zip"
    assert laptop.api.post("/pause").is_success
    assert "4 Ticket(s)" in laptop.run("backup", file).stdout
    laptop.stop()
    laptop.home.rename(tmp_path / "gone")

    fleet = Installation(tmp_path / "fleet", **model.environment)
    with TemporalServer(tmp_path / "cluster") as cluster, fleet.log.open("ab") as log:
        postgres.serve(fleet.home, temporal={"address": cluster.address})
        worker = fleet.spawn("worker", stdout=log, stderr=log)
        try:
            fleet.start("api")
            eventually(lambda: "The worker is running" in fleet.log.read_text(), fleet.log.read_text)
            restored = fleet.run("restore", file, "--moved")
            assert "Restored 4 Ticket(s), 3 of them open" in restored.stdout, restored.stderr
            assert "retinue resume" in restored.stdout
            assert fleet.api.post("/resume").is_success

            assert fleet.ask(to="helper", key="first") == ended
            assert fleet.show(ended)["result"] == "Answered on the laptop."
            [sent] = fleet.show(ended)["artifacts"]
            assert fleet.api.get(f"/tickets/{ended}/files/{sent['id']}").text == "a,1"
            fleet.answer(approval, "allow")
            fleet.answer(question, "Blue")
            fleet.ended(deploying)
            assert runs.read_text().split() == [str(fleet.home)]
            branch = fleet.ended(parent)["branch"]
            assert git(repository, "show", f"{branch}:second.txt") == "from the laptop"
        finally:
            worker.kill()
            worker.wait()
            fleet.stop()
