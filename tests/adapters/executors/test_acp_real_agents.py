"""The pinned agents themselves, which Retinue installs, each against its provider's API on loopback."""

import json

import httpx
import pytest

from retinue.adapters.scripted_model import Call
from retinue.domain.errors import Blocked
from retinue.domain.report import PlainText
from tests.standins.model_providers import Raw, Said

MODELS = {
    "claude": "anthropic:claude-sonnet-5-5",
    "codex": "openai:gpt-5.5",
    "dsh": "openai-chat:gpt-4o",
    "gemini": "google:gemini-3.1-pro-preview",
    "opencode": "openai-chat:gpt-4o",
}
CUT_OFF = {"claude": "max_tokens", "codex": "max_output_tokens", "gemini": "MAX_TOKENS"}


def shell(name, command, **more):
    if name == "codex":
        return Call("exec_command", {"cmd": command, **more})
    tool = {"claude": "Bash", "gemini": "run_shell_command"}.get(name, "bash")
    return Call(tool, {"command": command, "description": "Run it", **more})


def script(outside, *replies):
    """One reply for each step of the work, and the last for every further step. Returns those steps' requests."""
    steps = []

    def answer(asked):
        if "format" in asked.get("text", {}) or not (asked.get("tools") or "additional_tools" in json.dumps(asked)):
            return Said('{"title": "Mend add"}')
        steps.append(asked)
        return replies[min(len(steps), len(replies)) - 1]

    outside.model.script = answer
    return steps


def item(**fields):
    """A reply with one item of the Responses API that is no plain function call."""

    def change(events):
        return [events[0], {"type": "response.output_item.done", "item": {"call_id": "call_1", **fields}}, events[-1]]

    return Said(change=change)


async def turn(outside, name, model=None):
    return await outside.turn(command=(), name=name, model=model or MODELS[name])


@pytest.mark.parametrize("name", MODELS)
async def test_a_call_that_was_cut_off_never_runs_and_the_agent_goes_on(outside, name, monkeypatch):
    # In small pieces, as over a network, so that the proxy holds some back while others arrive.
    whole = httpx.Response.aiter_bytes
    monkeypatch.setattr(httpx.Response, "aiter_bytes", lambda response, size=None: whole(response, 40))
    cut = Said("Writing.", [shell(name, "touch cut")], CUT_OFF.get(name, "length"))
    steps = script(outside, cut, Said("Again.", [shell(name, "touch whole")]), Said("Finished."))
    assert await turn(outside, name) == PlainText(summary="Finished.")
    assert (await outside.workspace.run("ls cut whole", shell=True)).stdout == "whole\n"
    assert "It was discarded" in json.dumps(steps[1])


@pytest.mark.parametrize("name", MODELS)
async def test_one_failing_call_repeated_is_stopped_within_about_ten(outside, name):
    steps = script(outside, Said(calls=[shell(name, "cat missing")]))
    report = await turn(outside, name)
    # It is stopped at the eighth that Retinue has read, and on a busy machine it has made several more by then.
    assert (report.state, len(steps) <= 16) == ("failed", True), (report.summary, len(steps))


@pytest.mark.parametrize("name", MODELS)
async def test_a_request_that_the_provider_refuses_blocks_with_its_cause(outside, name):
    script(outside, Raw({"error": {"type": "invalid_request_error", "message": "Unknown thing"}}, 400))
    with pytest.raises(Blocked, match="Unknown thing"):
        await turn(outside, name)


@pytest.mark.parametrize("name", ["claude", "codex"])
async def test_half_a_reply_is_not_part_of_the_answer(outside, name):
    script(outside, Said("I have fix", change=lambda events: events[:3]), Said("Finished."))
    assert await turn(outside, name) == PlainText(summary="Finished.")


async def test_codex_on_a_model_whose_tools_travel_in_the_input_keeps_them(outside):
    code = 'await tools.mcp__retinue__report({state: "done", summary: "Mended"})'
    steps = script(outside, item(type="custom_tool_call", name="exec", input=code))
    assert (await turn(outside, "codex", "openai:gpt-6.2-sol")).summary == "Mended"
    assert '"name": "exec"' in json.dumps(steps[0]["input"][0]["tools"])


async def test_codex_finds_the_team_tools_through_its_own_search(outside):
    search = item(type="tool_search_call", execution="client", arguments={"query": "report"})
    arguments = json.dumps({"state": "done", "summary": "Mended"})
    steps = script(
        outside, search, item(type="function_call", namespace="mcp__retinue", name="report", arguments=arguments)
    )
    assert (await turn(outside, "codex")).summary == "Mended"
    assert "tool_search" in [tool["type"] for tool in steps[0]["tools"]]
    assert '"name": "report"' in json.dumps(steps[1]["input"][-1]["tools"])


@pytest.mark.parametrize(
    ("name", "model", "call"),
    [
        (
            "codex",
            "openai:gpt-6.2-sol",
            Call("request_user_input_async", {"questions": [{"title": "Which colour?", "options": ["Red", "Blue"]}]}),
        ),
        (
            "claude",
            None,
            Call(
                "AskUserQuestion",
                {
                    "questions": [
                        {
                            "question": "Which colour?",
                            "header": "Colour",
                            "multiSelect": False,
                            "options": [{"label": label, "description": label} for label in ("Red", "Blue")],
                        }
                    ]
                },
            ),
        ),
    ],
)
async def test_an_agents_own_way_of_asking_reaches_the_person(outside, name, model, call):
    steps = script(outside, Said(calls=[call]), Said("Finished."))
    assert await turn(outside, name, model) is None
    [(tool, id, asked)] = outside.used
    assert (tool, asked["question"].splitlines()[0], asked["options"]) == (
        "ask_person",
        "Which colour?",
        ["Red", "Blue"],
    )

    outside.calls[id] = json.dumps("Blue, like the sea")
    assert await turn(outside, name, model) == PlainText(summary="Finished.")
    assert "like the sea" in json.dumps(steps[-1])


async def test_claude_code_cannot_leave_a_command_in_the_background(outside):
    steps = script(
        outside, Said(calls=[shell("claude", "sleep 600", run_in_background=True, timeout=1000)]), Said("Over.")
    )
    await turn(outside, "claude")
    tools = {tool["name"]: tool for tool in steps[0]["tools"]}
    assert "run_in_background" not in tools["Bash"]["input_schema"]["properties"]
    assert not tools.keys() & {"Monitor", "ScheduleWakeup", "CronCreate", "Workflow"}
    results = [block for message in steps[1]["messages"] for block in message["content"] if "tool_use_id" in block]
    assert [result["is_error"] for result in results] == [True]


async def test_codex_cannot_end_on_words_while_its_command_runs(outside):
    script(outside, Said(calls=[shell("codex", "sleep 600", yield_time_ms=250)]), Said("The tests are running."))
    report = await turn(outside, "codex")
    assert (report.state, "still running" in report.summary) == ("failed", True)
