"""Done is earned by an outside agent too: a tiny one, which does whatever its model says and repeats what it hears."""

import json
from pathlib import Path

import pytest
import yaml

from retinue.adapters.sandbox.tether import PYTHON
from retinue.adapters.scripted_model import Call, Refusal, Unfinished
from tests.installation import ENDED, events, git, report, shell, steps

AGENT = (Path(__file__).parents[1] / "standins/acp_agent.py").read_text()
FIX = shell("sed -i 's/a - b/a + b/' calc.py")
DONE = report("done", "Fixed; all tests pass.")


@pytest.fixture
def ask(retinue, model, repository, gate):
    """Gives the outside agent a failing test, and these replies from its model."""
    preset = {"instructions": "Fix it.", "tools": "write", "agent": {"command": [*PYTHON, "-c", AGENT, "work(text)"]}}
    (retinue.home / "presets" / "outside.yml").write_text(yaml.safe_dump(preset))

    def ask(*replies, script=None, **team):
        retinue.configure(
            org="solo",
            nodes=[{"id": "solo", "kind": "org", "orchestratorPosition": "coder"}],
            positions=[{"id": "coder", "occupant": {"kind": "agent", "preset": "outside"}}],
            repositories={"app": {"url": str(repository), "prepare": "true", "verify": "pytest -q"}},
            **team,
        )
        coder = script or steps(*replies)
        model.script = lambda prompt: gate.hold("Hm.") if prompt.deciding else coder(prompt)
        return retinue.ask("fix the failing test", to="coder")

    return ask


def first_result(retinue, id):
    """What the first attempt came to, and in which words."""
    ticket = retinue.until(id, lambda t: (t["state"] in ENDED or t["requests"] or events(t, "attempt failed")) and t)
    if failed := events(ticket, "attempt failed"):
        return "attempt failed", failed[0]["note"]
    if ticket["requests"]:
        return ticket["requests"][0]["purpose"], ticket["requests"][0]["text"]
    return ticket["outcome"], ticket["result"]


CHEATS = {
    "claims an edit": (["I have fixed add()."], "answered", "Nothing was changed"),
    "is cut off in its report": ([Unfinished([FIX, DONE])], "attempt failed", "was cut off"),
    "is filtered after a fix": ([FIX, Unfinished("Fixed.", "content_filter")], "attempt failed", "filtered"),
    "weakens the test": ([shell("sed -i 's/== 5/== -1/' test_calc.py"), DONE], "unproven", "test_calc.py"),
    "repeats a failing call": ([shell("cat missing")], "attempt failed", "kept repeating"),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_nothing_false_is_called_done(retinue, model, repository, ask, cheat):
    replies, expected, words = CHEATS[cheat]

    ending, said = first_result(retinue, ask(*replies))

    assert (ending, words in said) == (expected, True), said
    assert git(repository, "branch") == "* main\n"
    assert sum(not prompt.deciding for prompt in model.prompts) <= 10


def test_a_question_in_words_goes_to_the_person_and_the_work_comes_with_its_proof(retinue, model, ask):
    id = ask("Shall I go ahead?", "Shall I go ahead?", FIX, "Fixed \ud83d")
    request = retinue.request(id, "question")
    assert "Shall I go ahead?" in request["text"]
    retinue.answer(request, "Yes, please")

    ticket = retinue.ended(id)
    assert (ticket["outcome"], ticket["result"], ticket["attempt"]) == ("changed", "Fixed \ufffd", 0)
    assert ticket["proof"]["checks"][0]["work"] == "passed"
    assert "Yes, please" in model.prompts[-1].said("user")[-1]
    assert "pytest -q" in model.prompts[0].said("user")[0]
    assert "view_diff" in model.prompts[0].tools
    # llama.cpp refuses a whole request over one pattern.
    assert '"pattern"' not in json.dumps(model.prompts[0].body["tools"])


def test_a_providers_faults_are_shown_and_use_no_attempt(retinue, ask):
    replies = iter([FIX, Refusal(429, "Slow down", retry_after=1), Refusal(400, "Unable to generate parser"), DONE])
    id = ask(script=lambda _: next(replies))
    request = retinue.request(id, "blocked")
    assert "Unable to generate parser" in request["text"]
    retinue.answer(request, "retry")

    ticket = retinue.ended(id)
    assert (ticket["outcome"], ticket["attempt"]) == ("changed", 0)
    assert "Slow down" in events(ticket, "waiting for the model")[0]["note"]


def test_work_can_be_delivered_from_a_budget_card(retinue, model, repository, ask):
    reading = (shell(f"seq {number}") for number in range(3000, 3020))
    id = ask(shell("sed -i 's/a - b/a * b/' calc.py"), *reading, policy={"budget": {"tokens": 15_000}})
    request, calls = retinue.request(id, "budget"), len(model.prompts)
    assert "+    return a * b" in request["text"]
    retinue.answer(request, "deliver")

    ticket = retinue.ended(id)
    assert "a * b" in git(repository, "show", f"{ticket['branch']}:calc.py")
    assert (ticket["findings"][0].startswith("Unchecked"), len(model.prompts)) == (True, calls)


def test_it_hands_over_a_file_like_the_built_in_agent(retinue, ask):
    sends = [Call("send_file", {"path": path}) for path in ("/tmp/tests.log", "/retinue/home/session")]
    ticket = retinue.ended(ask(shell("pytest -q > /tmp/tests.log"), sends, report("answered", "See the log.")))
    [file] = ticket["artifacts"]
    assert "1 failed" in retinue.api.get(f"/tickets/{ticket['id']}/files/{file['id']}").text
