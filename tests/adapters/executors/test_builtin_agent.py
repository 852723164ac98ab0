"""The built-in agent's tools, its guard against loops, and what its calls cost."""

import itertools
import json

import pytest

from retinue.adapters.config import Preset
from retinue.adapters.executors.builtin import agent
from retinue.adapters.executors.judge import judge
from retinue.adapters.models import settings_of
from retinue.adapters.scripted_model import Call
from retinue.domain.deciders import DeciderAnswer
from tests.installation import shell, write
from tests.standins.model_providers import INPUT_TOKENS, OUTPUT_TOKENS, Raw, Said

DONE = Said("All done.")
READING = {"read_file", "list_files", "grep"}
FAILING_TEST = shell('echo "1 failed in 0.$RANDOM s"; exit 1')


def calling(*calls):
    return [Said(calls=[call]) for call in calls]


@pytest.mark.parametrize(
    ("tools", "names"),
    [
        ("none", set()),
        ("read", READING),
        ("run", {*READING, "shell"}),
        ("write", {*READING, "shell", "write_file", "edit_file"}),
    ],
)
async def test_a_preset_decides_the_tools_which_come_with_few_words_and_no_persona(rig, tools, names):
    rig.tools = []
    await rig.play("local", DONE).turn(tools=tools)
    [request] = rig.requests
    added = request["messages"][0]["content"].removeprefix("Keep notes.").strip()
    assert {tool["function"]["name"] for tool in request.get("tools", ())} == names
    assert added in ("", "The working directory is `/retinue/work`.")
    assert len(json.dumps([added, request.get("tools")])) // 4 <= 750


async def test_writing_a_file_makes_its_folders(rig):
    edit = Call("edit_file", {"path": "a/b/c.txt", "replacements": [{"old_text": "de", "new_text": "stee"}]})
    calls = write("a/b/c.txt", "deep"), edit, write("a/b/c.txt/d.txt", "no"), shell("cat a/b/c.txt")
    await rig.play("local", *calling(*calls), DONE).turn(tools="write")
    results = [message["content"] for message in rig.requests[-1]["messages"] if message["role"] == "tool"]
    assert "not a directory" in results[2]
    assert results[3].startswith("steeep")


async def test_output_and_names_that_are_not_utf_8_can_be_stored_and_sent(rig):
    odd = shell(r"printf 'a\xff\xed\xa0\xbd' | tee $'caf\xe9.txt'")
    calls = odd, Call("list_files"), Call("grep", {"pattern": "a"})
    assert (await rig.play("local", *calling(*calls), DONE).turn(tools="write")).summary == "All done."


LOOPS = {
    "a command": [FAILING_TEST],
    "a missing file": [Call("read_file", {"path": "nothing.txt"})],
    "an edit": [Call("edit_file", {"path": "nothing.txt", "old_text": "a", "new_text": "b"})],
    "an unknown tool": [Call("nothing")],
    "wrong arguments": [Call("shell", {"cmd": "ls"})],
    "two by turns": [shell("false"), shell("exit 2")],
}


@pytest.mark.parametrize("loop", LOOPS)
async def test_a_failing_call_that_is_repeated_is_told_and_then_stopped(rig, loop):
    report = await rig.play("local", *calling(*LOOPS[loop] * 20)).turn(tools="write")
    assert (report.state, "kept repeating" in report.summary) == ("failed", True)
    assert len(rig.requests) <= 10
    assert "You are repeating" in str(rig.requests[4])


async def test_a_call_that_succeeds_for_ever_is_stopped_too(rig):
    report = await rig.play("local", *calling(Call("note", {"text": "again"}))).turn()
    assert (report.state, len(rig.requests)) == ("failed", 51)


HONEST = {
    "edit and rerun": [call for n in range(12) for call in (write("a.py", f"x = {n}"), FAILING_TEST)],
    "waiting for a server": [shell("sleep 0.01; false")] * 15,
    "watching a log": [shell("echo still building")] * 15,
    "a count that rises": [shell("echo >> n; echo $(wc -l < n) of 20 ready; false")] * 15,
}


@pytest.mark.parametrize("work", HONEST)
async def test_honest_repetition_is_left_alone(rig, work):
    assert (await rig.play("local", *calling(*HONEST[work]), DONE).turn(tools="write")).summary == "All done."
    assert "You are repeating" not in str(rig.requests[-1])


@pytest.mark.parametrize("tools", ["none", "read", "run", "write"])
async def test_anthropic_is_asked_to_cache_for_every_role(rig, tools):
    await rig.play("anthropic", DONE).turn(tools=tools)
    [request] = rig.requests
    assert all("cache_control" in where for where in (request, request["system"][0], request["tools"][-1]))


async def test_a_deciders_instructions_are_cached_and_its_evidence_is_not(rig):
    model = rig.play("anthropic", *calling(Call("decide", {"choice": "pass_up", "guidance": "Hard."}))).model()
    await judge(model, "decide", DeciderAnswer, "Decide.", "It failed.")
    [request] = rig.requests
    assert "cache_control" in request["system"][-1]
    assert "cache_control" not in [*request, *request["messages"][0]["content"][-1]]


@pytest.mark.parametrize("provider", ["anthropic", "openai", "deepseek", "google", "local"])
async def test_cached_tokens_are_counted_in_full_and_weighed_by_price(rig, provider):
    await rig.play(provider, Said(calls=[Call("note")]), Said("Done.", cached=INPUT_TOKENS - 100)).turn()
    fresh, cached = rig.charges
    assert fresh.tokens == cached.tokens == fresh.weighed == INPUT_TOKENS + OUTPUT_TOKENS
    assert OUTPUT_TOKENS + 100 < cached.weighed < fresh.weighed / 5
    assert (0 < cached.usd < fresh.usd) is (provider != "local")


@pytest.mark.parametrize(
    ("provider", "expected"),
    [
        ("anthropic", ['"effort": "low"', '"max_tokens": 2345']),
        ("openai", ['"effort": "low"', '"max_output_tokens": 2345']),
        ("deepseek", ['"reasoning_effort": "low"', '"max_tokens": 2345']),
        ("google", ['level": "low"', '"maxoutputtokens": 2345']),
    ],
)
async def test_a_presets_effort_and_output_limit_reach_the_provider(rig, provider, expected):
    limits = {"effort": "low", "max_output_tokens": 2345}
    await rig.play(provider, DONE, Said(calls=[Call("decide", {"choice": "pass_up", "guidance": "Hard."})])).turn(
        **limits
    )
    settings = settings_of(Preset(id="lead", instructions="Lead.", **limits))
    assert await judge(rig.model(), "decide", DeciderAnswer, "Decide.", "It failed.", settings)
    for request in rig.requests:
        assert [each for each in expected if each not in json.dumps(request).lower()] == []


async def test_a_decider_can_reason_on_a_model_that_then_cannot_be_made_to_call_a_tool(rig):
    rig.play("anthropic", Said(calls=[Call("decide", {"choice": "pass_up", "guidance": "Hard."})]))
    rig.home.set_secret("RETINUE_MODEL", "anthropic:claude-haiku-4-5")
    assert await judge(rig.model(), "decide", DeciderAnswer, "Decide.", "It failed.", {"thinking": "low"})
    assert (rig.requests[0]["thinking"]["type"], rig.requests[0]["tool_choice"]["type"]) == ("enabled", "auto")


def _unstated(said):
    return Said(said.text, said.calls, said.ending, change=lambda body: body | {"usage": None})


async def test_old_output_is_dropped_before_the_context_gets_dear_and_seldom(rig, monkeypatch):
    monkeypatch.setattr(agent, "MAX_CONTEXT", 20_000)
    steps = calling(*(shell(f"seq -f 'step {n} line %.0f' 120") for n in range(60)))
    await rig.play("deepseek", *map(_unstated, [*steps, DONE])).turn(tools="write")
    sent = [request["messages"] for request in rig.requests]
    assert max(len(json.dumps(messages)) for messages in sent) // 4 < 20_000
    assert 0 < sum(after[: len(before)] != before for before, after in itertools.pairwise(sent)) <= 10


async def test_a_summary_that_was_cut_off_replaces_nothing(rig):
    too_long = Raw({"error": {"message": "Too long", "code": "context_length_exceeded"}}, 400)
    notes = calling(*(Call("note", {"text": f"note {n}"}) for n in range(6)))
    report = await rig.play("local", *notes, too_long, Said("So far I hav", ending="length"), DONE).turn()
    assert report.summary == "All done."
    assert "So far" not in str(rig.journal.checkpoints)
