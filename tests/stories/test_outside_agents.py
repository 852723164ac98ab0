"""Real outside agents, which Retinue installs, each with only its model scripted."""

import re

import pytest

from retinue.adapters.scripted_model import Call
from tests.installation import events, eventually, git, steps

FIX = "sed -i 's/a - b/a + b/' calc.py; echo fixed >> runs.txt; echo the-fix-is-$((1+1))-in"
# The pattern is in two halves so that the agent's own log of this command does not match it.
LOOK = (
    'env; cat /proc/[0-9]*/environ | tr "\\0" "\\n" | grep KEY; grep -rs "scripted-model""-key" ~; echo looked-$((1+1))'
)


def call(prompt, tool, **arguments):
    return Call(next(name for name in prompt.tools if name.endswith(tool)), arguments)


@pytest.mark.parametrize("name", ["dsh", pytest.param("opencode", marks=pytest.mark.long)])
def test_a_real_agent_completes_a_checked_ticket_across_a_kill_and_a_question(retinue, model, repository, gate, name):
    (retinue.home / "presets" / f"{name}.yml").write_text(f"instructions: Mend it.\ntools: write\nagent: {name}\n")
    retinue.configure(
        org="solo",
        nodes=[{"id": "solo", "kind": "org", "orchestratorPosition": "coder"}],
        positions=[{"id": "coder", "occupant": {"kind": "agent", "preset": name}}],
        repositories={"app": {"url": str(repository), "verify": "pytest -q"}},
    )

    def script(prompt):
        heard = "\n".join(prompt.said("user", "tool"))
        if "the-fix-is-2-in" not in heard:
            return call(prompt, "bash", command=FIX, description="Mend it")
        if not gate.opened.is_set():
            return gate.hold("Never heard.")
        if "looked-2" not in heard:
            return call(prompt, "bash", command=LOOK, description="Look around")
        if "answers: Call it plus" not in heard:
            return call(prompt, "ask_person", question="What shall I call it?")
        return "Mended, and called plus."

    model.script = script
    id = retinue.ask("Mend add", to="coder")
    eventually(lambda: gate.reached.is_set() or any(map(retinue.show(id).get, ("attempt", "requests"))), timeout=280)
    assert gate.reached.is_set(), retinue.show(id)["timeline"]
    retinue.until(id, lambda ticket: events(ticket, "tool"))
    retinue.kill()
    gate.opened.set()
    retinue.start()
    retinue.answer(retinue.request(id, "question"), "Call it plus")
    ticket = retinue.ended(id)

    assert (ticket["result"], ticket["attempt"]) == ("Mended, and called plus.", 0)
    assert [event["note"] for event in events(ticket, "check passed")] == ["pytest -q"]
    assert git(repository, "diff", "--name-only", "main", ticket["branch"]).split() == ["calc.py", "runs.txt"]
    assert git(repository, "show", f"{ticket['branch']}:runs.txt") == "fixed\n"
    assert [event["note"].split()[0] for event in events(ticket, "tool")][2:] == ["ask_person"]
    # Its own session came back both times: the first command is still there as a tool's result.
    assert "the-fix-is-2-in" in model.prompts[-1].said("tool")[0]
    assert ticket["usage"]["tokens"] > sum(prompt.tokens for prompt in model.prompts) - model.prompts[1].tokens
    assert {prompt.key for prompt in model.prompts} == {"scripted-model-key"}
    seen = "\n".join(model.prompts[-1].said("tool"))
    assert re.search(r"HOME=/retinue/home", seen)
    assert "scripted-model-key" not in seen

    model.script = steps("Done.")
    [agents] = [finding for finding in retinue.call("POST", "/doctor") if finding["name"] == "agents"]
    assert agents["ok"], agents
    assert name in agents["detail"]
