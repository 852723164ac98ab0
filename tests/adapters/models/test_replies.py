"""The providers' real clients, against replies that are not what their documentation shows first."""

import json

import pytest
from pydantic_ai import ToolDefinition
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest, ModelResponse, TextPart
from pydantic_ai.models import ModelRequestParameters

from retinue.adapters.executors.base import TeamTool
from retinue.adapters.executors.judge import judge
from retinue.adapters.models import metered
from retinue.adapters.scripted_model import Call
from retinue.domain.deciders import DeciderAnswer
from retinue.domain.errors import Blocked
from tests.standins.model_providers import INPUT_TOKENS, OUTPUT_TOKENS, Raw, Said

PROVIDERS = ("anthropic", "openai", "deepseek", "google")
DONE = Said("All done.")
NOTE = Call("note", {"text": "kept"})
DECIDE = Call("decide", {"choice": "revise", "guidance": "Again."})
LLAMA_FULL = "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it"
HALVES = {"words": {"text": "I fixed the fir"}, "a call": {"calls": [Call("note", {"text": "I fixed the fir"})]}}
BROKEN = [
    ("anthropic", "max_tokens"),
    ("openai", "max_output_tokens"),
    ("openai", "incomplete"),
    ("deepseek", "length"),
    ("google", "MAX_TOKENS"),
    ("google", "MALFORMED_FUNCTION_CALL"),
    ("google", "OTHER"),
    ("local", "max_tokens"),
]
REFUSED = [
    ("anthropic", "refusal"),
    ("openai", "content_filter"),
    ("openai", "refusal"),
    ("deepseek", "content_filter"),
    ("google", "SAFETY"),
    ("google", "RECITATION"),
    ("local", "refusal"),
]


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize(("provider", "ending"), BROKEN)
async def test_a_broken_reply_is_charged_and_discarded_and_the_turn_goes_on(rig, provider, ending, half):
    report = await rig.play(provider, Said(**HALVES[half], ending=ending), DONE).turn()
    assert (report.summary, rig.notes, len(rig.charges)) == ("All done.", [], 2)
    assert "I fixed" not in str(rig.journal.checkpoints)
    assert "none of its calls ran" in str(rig.requests[-1])


@pytest.mark.parametrize(("provider", "ending"), BROKEN)
async def test_broken_replies_in_a_row_fail_the_attempt_with_their_cause(rig, provider, ending):
    report = await rig.play(provider, Said("I fixed the fir", ending=ending)).turn()
    assert (report.state, len(rig.requests)) == ("failed", 3)
    assert ending in report.summary


async def test_broken_replies_between_whole_ones_fail_nothing(rig):
    cut = Said("I fixed the fir", ending="length")
    report = await rig.play("local", *[cut, cut, Said(calls=[NOTE])] * 3, DONE).turn()
    assert (report.summary, len(rig.notes)) == ("All done.", 3)


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize(("provider", "ending"), REFUSED)
async def test_a_refused_reply_fails_the_attempt_with_its_cause(rig, provider, ending, half):
    report = await rig.play(provider, Said(**HALVES[half], ending=ending), DONE).turn()
    assert (report.state, rig.notes, len(rig.charges)) == ("failed", [], 1)
    assert "refused or filtered" in report.summary
    assert "I fixed" not in str(rig.journal.checkpoints)


async def test_a_cut_reply_that_an_earlier_version_stored_is_no_report(rig):
    stored = [ModelRequest.user_text_prompt("Fix it"), ModelResponse([TextPart("I fix")], finish_reason="length")]
    rig.journal.checkpoints, rig.journal.inputs = [ModelMessagesTypeAdapter.dump_json(stored).decode()], []
    assert (await rig.play("local", DONE).turn()).summary == "All done."
    assert "I fix" not in str(rig.journal.checkpoints)


async def test_arguments_that_break_off_are_not_repaired(rig):
    cut = Said(calls=[NOTE], change=_calls(lambda call: _arguments(call, '{"text": "ke')))
    assert (await rig.play("local", cut, DONE).turn(tools="write")).summary == "All done."
    assert rig.notes == []


def _without(*keys):
    return lambda body: {key: value for key, value in body.items() if key not in keys}


def _calls(change):
    def changed(body):
        message = body["choices"][0]["message"]
        message["tool_calls"] = [change(call) for call in message["tool_calls"]]
        return body

    return changed


def _arguments(call, arguments):
    return call | {"function": call["function"] | {"arguments": arguments}}


NEARLY = {
    "no usage": _without("usage"),
    "null usage": lambda body: body | {"usage": None},
    "usage of nothing": lambda body: body | {"usage": {"prompt_tokens": 0, "completion_tokens": 0}},
    "no total": lambda body: body | {"usage": _without("total_tokens")(body["usage"])},
    "only choices": _without("id", "object", "created", "model", "usage"),
    "a bare choice": lambda body: body | {"choices": [_without("index", "finish_reason")(body["choices"][0])]},
    "an ending of its own": lambda body: body | {"choices": [body["choices"][0] | {"finish_reason": "eos_token"}]},
    "arguments as an object": _calls(lambda call: _arguments(call, json.loads(call["function"]["arguments"]))),
    "calls without id or type": _calls(_without("id", "type")),
    "calls with one id": _calls(lambda call: call | {"id": "call_0"}),
    "blank lines first": lambda body: b"\n\n\n" + json.dumps(body).encode(),
}


@pytest.mark.parametrize("provider", ["local", "ollama", "deepseek"])
@pytest.mark.parametrize("quirk", NEARLY)
async def test_a_server_that_is_nearly_openais_is_understood_and_metered(rig, provider, quirk):
    report = await rig.play(provider, Said(calls=[NOTE, NOTE], change=NEARLY[quirk]), DONE).turn()
    assert (report.summary, rig.notes, rig.waits) == ("All done.", ["kept", "kept"], [])
    assert rig.charges[0].tokens > 30


@pytest.mark.parametrize("provider", [*PROVIDERS, "local"])
async def test_half_an_emoji_is_replaced(rig, provider):
    replies = Said("Look \ud83d", [Call("note", {"text": "a \ud83d b 😀"})]), Said("Done \udc00")
    assert (await rig.play(provider, *replies).turn()).summary == "Done \ufffd"
    assert rig.notes == ["a \ufffd b 😀"]


PASSING = {
    "an error inside a 200": Raw({"error": {"message": "Upstream is busy", "code": 502}}),
    "blank lines": Raw(b"\n\n\n"),
    "nothing": Raw({}),
    "a list": Raw(b"[]"),
    "a page": Raw(b"<html>Sign in</html>", headers={"Content-Type": "text/html"}),
    "half of the JSON": Raw(b'{"choices": [{"mess'),
    "a cut body": Raw(b'{"choices": [{"mess', headers={"Content-Length": "5000"}),
    "a 429": Raw({"error": {"message": "Slow down"}}, 429),
    "a 529": Raw({"error": {"message": "Overloaded"}}, 529),
}
ABANDONED = [
    ("deepseek", Said("I fixed the fir", [NOTE], "insufficient_system_resource")),
    ("deepseek", Said(change=lambda body: body | {"choices": []})),
    ("local", Said("I fixed the fir", [NOTE], "error")),
    ("local", Raw({"error": "The model is loading"})),
    ("openai", Said("I fixed the fir", [NOTE], "failed")),
    ("anthropic", Said("I fixed the fir", [NOTE], change=lambda events: events[:-2])),
    ("anthropic", Said("I fixed the fir", change=lambda events: events[:3])),
]


@pytest.mark.parametrize(
    ("provider", "fault"),
    [*(pytest.param(p, PASSING[name], id=f"{p}-{name}") for p in PROVIDERS for name in PASSING), *ABANDONED],
)
async def test_the_providers_fault_is_waited_out_and_shown_once(rig, provider, fault):
    report = await rig.play(provider, *[fault] * 5, DONE).turn()
    assert (report.summary, rig.notes, len(rig.requests)) == ("All done.", [], 6)
    assert [wait.long for wait in rig.waits] == [False]


async def test_an_abandoned_reply_is_charged_what_it_states(rig):
    await rig.play("deepseek", Said(change=lambda body: body | {"choices": []}), DONE).turn()
    assert [usage.tokens for usage in rig.charges] == [INPUT_TOKENS + OUTPUT_TOKENS] * 2


@pytest.mark.parametrize(
    ("provider", "status"), [*((provider, 400) for provider in PROVIDERS), ("local", 422), ("local", 200)]
)
async def test_a_request_that_is_refused_blocks_with_its_cause(rig, provider, status):
    refusal = Raw({"error": {"message": "Bad schema", "type": "invalid_request_error", "code": 400}}, status)
    with pytest.raises(Blocked, match=r"refused the request.*Bad schema"):
        await rig.play(provider, refusal).turn()
    assert len(rig.requests) == 1


@pytest.mark.parametrize(
    ("provider", "full"),
    [
        ("anthropic", Said("I fixed the fir", ending="model_context_window_exceeded")),
        ("local", Raw({"error": {"code": 400, "type": "exceed_context_size_error", "message": LLAMA_FULL}}, 400)),
    ],
)
async def test_a_full_context_is_made_smaller_and_blocks_nothing(rig, provider, full):
    async def dump(call, arguments):
        return "line\n" * 5000

    rig.tools = [TeamTool("note", "Dump.", {"type": "object"}, dump)]
    assert (await rig.play(provider, Said(calls=[NOTE]), full, DONE).turn()).summary == "All done."
    assert "Too long for your context" in str(rig.requests[-1])


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_reply_that_trickles_is_shown_then_dropped_and_at_last_blocks(rig, provider, monkeypatch):
    monkeypatch.setattr(metered, "LONG_SECONDS", 0.1)
    monkeypatch.setattr(metered, "MAX_OUTAGE_SECONDS", 1)
    (rig.home.path / "retinue.yml").write_text("models: {replyMinutes: 0.005}")
    with pytest.raises(Blocked, match=r"has not answered.*No whole reply"):
        await rig.play(provider, Raw(b"\n", trickles=True)).turn()
    assert (rig.waits[0].long, rig.waits[0].pause) == (True, None)


async def test_a_model_that_a_free_key_may_not_use_blocks_at_once_and_names_one_that_it_may(rig):
    said = "Quota exceeded for metric: example/generate_content_free_tier_requests, limit: 0, model: gemini-3.1-pro"
    refusal = Raw({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": said}}, 429)
    with pytest.raises(Blocked, match=r"free tier has no quota.*models\.pro.*flash"):
        await rig.play("google", refusal).turn()
    assert len(rig.requests) == 1


async def test_a_decider_that_hangs_is_on_the_same_clock(rig, monkeypatch):
    monkeypatch.setattr(metered, "MAX_OUTAGE_SECONDS", 0)
    (rig.home.path / "retinue.yml").write_text("models: {replyMinutes: 0.005}")
    with pytest.raises(Blocked, match="No whole reply"):
        await judge(
            rig.play("local", Raw(b"", trickles=True)).model(), "decide", DeciderAnswer, "Decide.", "It failed."
        )


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_retry_after_is_shown_at_once_and_cannot_outlast_the_clock(rig, provider, monkeypatch):
    monkeypatch.setattr(metered, "MAX_OUTAGE_SECONDS", 2)
    monkeypatch.setattr(metered, "LONG_SECONDS", 1.9)
    with pytest.raises(Blocked, match=r"has not answered.*Slow down"):
        await rig.play(provider, Raw({"error": {"message": "Slow down"}}, 429, {"Retry-After": "300"})).turn()
    assert len(rig.requests) <= 2
    assert all(wait.long for wait in rig.waits)


@pytest.mark.parametrize("first", [Said("I would revise it."), Said("I would rev", ending="length")])
@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_decider_that_does_not_call_its_tool_is_asked_again(rig, provider, first):
    if first.ending:
        first = Said(first.text, ending=next(ending for name, ending in BROKEN if name == provider))
    model = rig.play(provider, first, Said(calls=[DECIDE])).model()
    assert (await judge(model, "decide", DeciderAnswer, "Decide.", "It failed.")).choice == "revise"


async def test_a_decider_that_only_ever_talks_has_no_answer(rig):
    assert (
        await judge(rig.play("local", Said("Hmm.")).model(), "decide", DeciderAnswer, "Decide.", "It failed.") is None
    )
    assert len(rig.requests) == 3


async def test_a_tool_whose_schema_has_changed_is_sent_as_it_is_now(rig):
    for argument in "name", "number", "name":
        schema = {"type": "object", "properties": {argument: {"type": "string"}}}
        offered = ModelRequestParameters(function_tools=[ToolDefinition(name="find", parameters_json_schema=schema)])
        await rig.play("local", DONE).model().request([ModelRequest.user_text_prompt("Find it.")], None, offered)
        [sent] = rig.requests[-1]["tools"]
        assert [*sent["function"]["parameters"]["properties"]] == [argument]


async def test_llama_cpp_gets_one_system_message_and_nothing_that_it_cannot_compile(rig):
    text = {"type": "string", "pattern": r"\S", "maxLength": 100_000}
    schema = {"type": "object", "properties": {"pattern": text, "more": {"type": "array", "items": text}}}
    rig.tools = [TeamTool("find", "Find.", schema, None)]
    (rig.home.skills_folder / "tea").mkdir(parents=True)
    (rig.home.skills_folder / "tea" / "SKILL.md").write_text("---\nname: tea\ndescription: Tea.\n---\nBoil water.")
    load = Said(calls=[Call("load_capability", {"id": "tea"})])
    await rig.play("local", load, DONE).turn(tools="write", skills=("tea",))

    assert "Boil water" in str(rig.requests[-1])
    for request in rig.requests:
        assert [index for index, message in enumerate(request["messages"]) if message["role"] == "system"] == [0]
    [sent] = (tool["function"]["parameters"] for tool in rig.requests[0]["tools"] if tool["function"]["name"] == "find")
    assert sent["properties"] == {"pattern": {"type": "string"}, "more": {"type": "array", "items": {"type": "string"}}}
