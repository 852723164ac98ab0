import json
import sys

import psutil
import pytest
import yaml

from retinue.adapters.scripted_model import Call, Refusal
from tests.installation import agent, by_position, events, eventually, free_port, report, squad, steps
from tests.standins import mcp_notes
from tests.stories.conftest import SECRET

# The server logs its secret in a way that the protocol has deprecated, and that servers still use.
pytestmark = pytest.mark.filterwarnings("ignore:The logging capability")


def employ(retinue, policy=None, **preset):
    (retinue.home / "presets" / "clerk.yml").write_text(yaml.safe_dump({"instructions": "Keep notes.", **preset}))
    retinue.configure(**squad(agent("clerk", "clerk")), entry="clerk", policy=policy)


def add(text):
    return Call("mcp_notes_add", {"text": text})


def results(model):
    return model.prompts[-1].said("tool")


@pytest.fixture
def notes(tmp_path):
    (file := tmp_path / "notes").touch()
    return file


@pytest.fixture
def remote(notes):
    with mcp_notes.serving(notes, SECRET) as url:
        yield {"url": url, "tokenEnv": "DEPLOY_TOKEN"}


@pytest.fixture
def command(notes):
    return {"run": [sys.executable, mcp_notes.__file__, str(notes)], "env": ["DEPLOY_TOKEN"]}


def all_gone(notes):
    return not any(psutil.pid_exists(int(pid)) for pid in notes.with_suffix(".pids").read_text().split())


def test_reading_tools_run_unasked_and_show_no_secret(retinue, model, remote):
    employ(retinue, tools="write", mcp={"notes": remote | {"safe": ["count"]}})

    def script(prompt):
        picture = next(tool for tool in prompt.tools if tool.startswith("mcp_notes_notes_picture_"))
        calls = [Call(f"mcp_notes_{tool}") for tool in ("whoami", "shell", "count")]
        return steps([*calls, Call(picture)], "Read.")(prompt)

    model.script = script
    ticket = retinue.ended(retinue.ask())
    whoami, failed, count, _ = results(model)
    assert (json.loads(whoami)["token"], count) == ("[DEPLOY_TOKEN]", "no notes")
    assert "[DEPLOY_TOKEN] may not" in failed
    assert {"shell", "mcp_notes_shell"} <= set(model.prompts[0].tools)
    assert "data:image/png" in str(model.prompts[-1].body)
    assert not events(ticket, "asked")
    assert SECRET not in f"{model.prompts}{ticket}{retinue.log.read_text()}"


def test_each_write_needs_its_own_approval_of_exactly_its_arguments(retinue, model, remote, notes):
    employ(retinue, mcp={"notes": remote})
    text = "买\u202e\ufe0f tea"
    model.script = steps(add("x" * 9000), add(text), add(text), "Noted.")
    id = retinue.ask()
    first = retinue.request(id, "tool")
    assert 'server: "notes"' in first["text"]
    assert 'tool: "add"\narguments: {"text": "买\\u202e\\ufe0f tea"}' in first["text"]
    assert notes.read_text() == ""
    retinue.answer(first, "allow")
    retinue.answer(retinue.request(id, "tool", other_than=[first]), "deny")
    retinue.ended(id)
    too_long, added, denied = results(model)
    assert "8,000 characters at most" in too_long
    assert (added, notes.read_text()) == ("added", f"{text}\n")
    assert "denied it" in denied


def test_a_write_that_nobody_approves_is_denied(retinue, model, remote, notes):
    employ(retinue, {"approvalTimeoutMinutes": 0.01}, mcp={"notes": remote})
    model.script = steps(add("tea"), "Left alone.")
    retinue.ended(retinue.ask())
    assert "nobody answered in time" in results(model)[0]
    assert notes.read_text() == ""


def test_a_command_dies_with_a_killed_worker_and_its_write_is_not_repeated(retinue, model, command, notes):
    employ(retinue, mcp={"notes": command})
    model.script = steps(Call("mcp_notes_whoami"), add("hang"), "Looked.")
    id = retinue.ask()
    request = retinue.request(id, "tool")
    eventually(lambda: all_gone(notes), "the server to end with its turn")
    retinue.answer(request, "allow")
    eventually(notes.read_text)
    retinue.kill()
    eventually(lambda: all_gone(notes), "the server to die with its worker")
    retinue.start()
    ticket = retinue.ended(id)
    whoami, cut_off = results(model)
    seen = json.loads(whoami)
    assert (seen["token"], seen["folder"]) == ("[DEPLOY_TOKEN]", str(retinue.home))
    assert not {"OPENAI_API_KEY", "TELEGRAM_BOT_TOKEN", "RETINUE_HOME"} & set(seen["variables"])
    assert "interrupted by a restart" in cut_off
    assert (notes.read_text(), len(events(ticket, "asked"))) == ("hang\n", 1)
    assert SECRET not in retinue.log.read_text()
    assert not any(SECRET.encode() in file.read_bytes() for file in retinue.home.glob("retinue.*"))


def test_a_server_that_is_down_or_hangs_blocks_and_costs_no_attempt(retinue, model, remote, notes):
    employ(retinue, mcp={"notes": {"url": f"http://127.0.0.1:{free_port()}/mcp"}})
    model.script = steps(add("hang"), "Looked.")
    id = retinue.ask()
    down = retinue.request(id, "blocked")
    assert "The MCP server notes of the preset clerk failed" in down["text"]
    employ(retinue, mcp={"notes": remote | {"timeoutMinutes": 0.02}})
    retinue.answer(down, "retry")
    retinue.answer(retinue.request(id, "tool"), "allow")
    hung = retinue.request(id, "blocked", other_than=[down])
    assert "no answer in 1.2 s" in hung["text"]
    eventually(notes.read_text)
    retinue.answer(hung, "retry")
    assert retinue.ended(id)["attempt"] == 0
    assert "may have taken effect" in results(model)[0]
    assert notes.read_text() == "hang\n"


def test_a_skill_is_listed_then_loaded_and_its_files_stay_readable_after_a_wait(retinue, model, gate):
    for name in "tea", "coffee":
        (folder := retinue.home / "skills" / f"{name}-1.0.0").mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Brewing {name}.\n---\nSee times.txt.\n")
        (folder / "times.txt").write_text("Three minutes.")
    employ(retinue, skills=["tae"], tools="write")
    script = steps(
        [Call("load_capability", {"id": "tea"}), Call("ask_person", {"question": "Milk?"})],
        [Call("read_skill_file", {"skill": "tea", "path": path}) for path in ("times.txt", "../../.env")],
        "Brewed.",
    )
    model.script = lambda prompt: gate.hold(script(prompt)) if prompt.step == 2 else script(prompt)
    id = retinue.ask()
    blocked = retinue.request(id, "blocked")
    assert "There is no skill 'tae'. Did you mean 'tea'?" in blocked["text"]
    employ(retinue, skills=["tea"], tools="write")
    retinue.answer(blocked, "retry")
    retinue.answer(retinue.request(id, "question"), "No")
    gate.wait()
    assert "bwrap" not in [each.name() for each in psutil.Process(retinue.process.pid).children(recursive=True)]
    gate.opened.set()
    retinue.ended(id)
    first = str(model.prompts[0].body)
    assert ("Brewing tea" in first, "Brewing coffee" in first, "times.txt" in first) == (True, False, False)
    assert "See times.txt." in str(model.prompts[-1].body)
    assert results(model)[-2] == "Three minutes."
    assert "outside the directory" in results(model)[-1]


def test_fallbacks_answer_in_order_and_a_failing_model_is_given_a_rest(retinue, model):
    settings = retinue.home / "retinue.yml"
    settings.write_text(f"{settings.read_text()}models: {{fallback: ['openai-chat:busy', 'openai-chat:spare']}}\n")
    faults = {"scripted": Refusal(401, "Wrong key"), "busy": Refusal(503, "Busy"), "own": Refusal(404, "Gone")}
    model.script = lambda prompt: faults.get(prompt.body["model"]) or steps(report("progress", "On"), "Done.")(prompt)
    retinue.ended(retinue.ask())
    asked = [prompt.body["model"] for prompt in model.prompts]
    assert (asked[:2], asked[-3:]) == (["scripted", "busy"], ["busy", "spare", "spare"])

    employ(retinue, fallback=["openai-chat:own"])
    text = retinue.request(retinue.ask(), "blocked")["text"]
    assert ("Wrong key" in text, "openai-chat:own" in text, "spare" in text) == (True, True, False)


def test_a_retry_moves_from_lite_to_pro(fresh, model):
    del fresh.environment["RETINUE_MODEL"]
    (fresh.home / "retinue.yml").write_text("models: {lite: 'openai-chat:small', pro: 'openai-chat:large'}")
    employ(fresh.start(), tier="lite")
    model.script = by_position(clerk=lambda p: report("failed", "Too hard") if p.body["model"] == "small" else "Done.")
    model.prompts.clear()
    assert fresh.ended(fresh.ask())["attempt"] == 1
    assert [prompt.body["model"] for prompt in model.prompts if prompt.holds("clerk")] == ["small", "large"]


def test_doctor_tries_servers_skills_and_fallbacks(retinue, model, remote):
    servers = {"notes": remote | {"safe": ["count"]}, "locked": {"url": remote["url"]}}
    employ(retinue, mcp=servers, skills=["nothing"], fallback=["openai-chat:own"])
    model.script = lambda prompt: Refusal(404, "Gone") if prompt.body["model"] == "own" else "OK"
    found = {finding["name"]: finding for finding in retinue.json("doctor")}
    assert found["mcp clerk/notes"]["detail"] == "5 tool(s); approval is needed for add"
    assert "takes the token" in found["mcp clerk/locked"]["detail"]
    assert "no skill 'nothing'" in found["skills clerk"]["detail"]
    assert "openai-chat:own does not answer" in found["model"]["detail"]
