"""Old Tickets are pruned, still show, and can be woken."""

import asyncio
import re
import shutil
from datetime import UTC, datetime

from filelock import FileLock
from temporalio.client import Client

from retinue.adapters.config import Home
from retinue.adapters.config.files import replace_text
from retinue.adapters.programs import ensure_temporal
from retinue.adapters.scripted_model import Call
from retinue.adapters.store import Store
from tests.installation import events, eventually, git, report, shell, steps


def histories(retinue, query):
    async def ids():
        client = await Client.connect(retinue.server["temporal"])
        return {run.id async for run in client.list_workflows(query)}

    return asyncio.run(ids())


def delete_histories_at_once(retinue):
    """Put a Temporal on the PATH that notes every second which runs have closed. It deletes none before that."""
    program, hurry = asyncio.run(ensure_temporal(print)), "history.transferProcessorUpdateAckInterval"
    wrapper = retinue.home.with_suffix(".bin") / "temporal"
    wrapper.write_text(f"""#!/bin/sh\nexec "{program}" "$@" ${{2:+'--dynamic-config-value={hurry}="1s"'}}\n""")
    wrapper.chmod(0o755)


def test_a_pruned_ticket_shows_and_goes_on_from_what_its_repository_has(fresh, model, repository):
    # Housekeeping runs every second, beside the work.
    settings = "worker: {keepMinutes: 0.015, lowDiskGb: 1000000}\n"
    replace_text(fresh.home / "retinue.yml", settings)
    delete_histories_at_once(fresh)
    store, at_first_step = Store(Home(fresh.start().home)), {}

    def stored(id):
        with store.read() as tx:
            return bool(tx.checkpoints.current(id)), bool(tx.bundles.get(id))

    def follow_up(id):
        def script(prompt):
            at_first_step.setdefault(id, stored(id))
            return steps(shell("touch second.txt"), report("done", "Added more."))(prompt)

        model.script = script
        fresh.call("POST", f"/tickets/{id}/reply", text="One more")
        return fresh.ended(id), model.prompts[-1]

    model.script = steps(shell("echo a > first.txt"), Call("send_file", {"path": "first.txt"}), "Added the first.")
    kept, gone = (fresh.ask(f"Add {name}", repo=str(repository), verify="ls *.txt") for name in ("one", "two"))
    before, deleted = fresh.ended(kept), fresh.ended(gone)["branch"]
    assert "--older-than 90" in fresh.run("prune").stderr
    assert fresh.run("prune", "--older-than", 0, "--dry-run").stdout.startswith("Would prune 2 ")
    assert stored(kept) == (True, True)
    eventually(lambda: histories(fresh, "ExecutionStatus = 'Completed'") >= {kept, gone}, "their runs to close")

    pruned, pruned_at = fresh.run("prune", "--older-than", 0), datetime.now(UTC).isoformat()

    assert (pruned.stdout.startswith("Pruned 2 "), pruned.stderr, stored(kept)) == (True, "", (False, False))
    assert not [*fresh.home.glob("workspaces/*"), *fresh.home.glob("mirrors/*/refs/kept/*")]
    after = fresh.show(kept)
    assert (len(before["artifacts"]), after["artifacts"], len(events(after, "pruned"))) == (1, [], 1)
    assert after | {"artifacts": before["artifacts"], "timeline": before["timeline"]} == before
    assert fresh.call("GET", f"/tickets/{kept}/why")["trigger"]["text"] == "Add one"

    git(repository, "branch", "-D", deleted)
    # As on a machine that has never had the commits.
    [source] = fresh.home.glob("mirrors/*.source")
    with FileLock(source.with_suffix(".upkeep")):
        shutil.rmtree(source)
        shutil.rmtree(source.with_suffix(".git"))
    assert "+++ b/first.txt" in fresh.run("diff", kept).stdout
    assert "was pruned" in fresh.run("diff", gone).stderr

    woken, prompt = follow_up(kept)
    earlier, now = (text for text in prompt.said("user") if "Add one" in text or "One more" in text)
    assert ("Added the first." in earlier, "One more" in now) == (True, True)
    assert woken["files"] == ["first.txt", "second.txt"]
    assert git(repository, "rev-parse", f"{woken['branch']}^").strip() == before["commit"]
    assert follow_up(gone)[0]["files"] == ["second.txt"]
    assert at_first_step[kept][1], "Its delivered commit is stored again, for its children and other workers."

    # Temporal deletes in the background, and must spare the later runs under the same ids.
    eventually(lambda: not histories(fresh, f"StartTime < '{pruned_at}' AND WorkflowType = 'Ticket'"), "the deletion")
    assert histories(fresh, "WorkflowType = 'Ticket'") == {kept, gone}
    doctor = fresh.run("doctor")
    assert (doctor.returncode, re.findall(r"FAIL +(\w+).*retinue prune", doctor.stdout)) == (1, ["disk"])

    assert stored(kept) == (True, True)
    replace_text(fresh.home / "retinue.yml", f"{settings}retentionDays: 0.00001\n")
    eventually(lambda: stored(kept) == (False, False), "the retention to prune it again")
    store.engine.dispose()
    log = fresh.log.read_text()
    assert (log.count("GB free, and work stops"), "could not be tidied" in log) == (1, False), log
