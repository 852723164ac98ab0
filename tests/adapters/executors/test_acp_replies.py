"""Abnormal replies and loops, as they reach an outside agent: a tiny one, which answers with whatever it gets."""

import pytest

from retinue.adapters.executors.acp import outage
from retinue.adapters.scripted_model import Call
from retinue.domain.errors import Blocked
from retinue.domain.report import PlainText
from tests.standins.model_providers import Raw, Said

TOOLS = [{"type": "function", "name": "write"}]
APIS = {
    "chat": ("openai-chat:gpt-4o", "/v1/chat/completions"),
    "responses": ("openai:gpt-4o", "/v1/responses"),
    "anthropic": ("anthropic:claude-haiku-4-5", "/v1/messages"),
    "gemini": ("google:gemini-2.5-flash", "/v1beta/models/m:generateContent"),
}
# It notes what would make a real agent run the call.
RUNS = {"chat": 'tool_calls": [', "responses": "output_item.done", "anthropic": "block_stop", "gemini": "functionCall"}
WRITE = [Call("write", {"text": "Hal"})]


def calling(api, *, stream=True, tools=TOOLS, then="say(reply)"):
    model, path = APIS[api]
    if api == "gemini" and stream:
        path = path.replace("generateContent", "streamGenerateContent?alt=sse")
    body = {"tools": tools, "stream": stream and api != "gemini"}
    return {"code": f"reply = post({path!r}, {body}); {then}", "model": model}


def in_turn(outside, *replies):
    waiting = list(replies)
    outside.model.script = lambda asked: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("api", "endings"),
    [
        ("chat", ["length", "content_filter", "refusal"]),
        ("responses", ["max_output_tokens", "content_filter", "refusal"]),
        ("anthropic", ["max_tokens", "refusal"]),
        ("gemini", ["MAX_TOKENS", "MALFORMED_FUNCTION_CALL", "SAFETY", "RECITATION"]),
    ],
)
async def test_an_unfinished_reply_is_no_report_and_its_calls_never_reach_the_agent(outside, api, endings, stream):
    then = f"open('ran', 'a').write(str({RUNS[api] if stream else 'Hal'!r} in str(reply))); say(reply)"
    for ending in endings:
        in_turn(outside, Said(calls=WRITE, ending=ending))
        report = await outside.turn(**calling(api, stream=stream, then=then))
        assert (report.state, report.summary[:18]) == ("failed", "The model's reply "), ending
    assert "True" not in (await outside.workspace.run("cat ran", shell=True)).stdout
    assert len(outside.charged) == len(outside.model.requests)

    in_turn(outside, Said(calls=WRITE))
    await outside.said(**calling(api, stream=stream, then=then))
    assert "True" in (await outside.workspace.run("cat ran", shell=True)).stdout


@pytest.mark.parametrize("tools", [TOOLS, []])
async def test_after_a_reply_that_was_cut_off_the_agent_is_told_and_goes_on(outside, tools):
    in_turn(outside, Said("I have fix", ending="length"), Said("Whole"))
    said = await outside.said(**calling("chat", tools=tools, then="say(text + reply)"))
    assert ("It was discarded" in said, "Whole" in said) == (True, True)
    assert "I have fix" not in "".join(outside.checkpoints)


async def test_a_call_for_a_title_neither_hides_nor_causes_a_fault(outside):
    title = "post('/v1/chat/completions', {}); say(reply)"
    in_turn(outside, Raw({"error": {"message": "Unknown parameter"}}, 400), Said("A title"))
    with pytest.raises(Blocked, match="Unknown parameter"):
        await outside.turn(**calling("chat", then=title))
    in_turn(outside, Said("Whole"), Said("A ti", ending="length"))
    assert "Whole" in await outside.said(**calling("chat", then=title))


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("anthropic", Raw({"error": {"message": "You have reached your specified API usage limits."}}, 400)),
        ("responses", Raw({"error": {"type": "usage_limit_reached"}}, 429)),
        ("responses", Said(change=lambda _: [{"type": "error", "code": "insufficient_quota"}])),
        ("chat", Raw({"error": {"message": "Slow down"}}, 429, {"Retry-After": "18000"})),
    ],
)
async def test_a_usage_limit_blocks_at_once(outside, api, reply):
    in_turn(outside, reply)
    with pytest.raises(Blocked, match=r"check the key, name and credit|a wait of 300 minutes"):
        await outside.turn(**calling(api))
    assert len(outside.model.requests) == 1


async def test_a_model_that_a_free_key_may_not_use_names_one_that_it_may(outside):
    said = "Quota exceeded for metric: example/generate_content_free_tier_requests, limit: 0. PerDay"
    in_turn(outside, Raw({"error": {"message": said}}, 429))
    with pytest.raises(Blocked, match=r"free tier has no quota.*flash"):
        await outside.turn(**calling("chat"))


async def test_a_providers_faults_are_waited_out_where_people_can_see(outside, monkeypatch):
    monkeypatch.setattr(outage, "BACKOFF_SECONDS", (0.01,))
    in_turn(
        outside,
        Raw({"error": {"message": "Slow down"}}, 429, {"Retry-After": "1"}),
        Raw({"error": {"message": "Overloaded"}}),
        Raw(b"\n\n"),
        Said("Half", change=lambda events: events[:1]),
        Said("Whole"),
    )
    said = await outside.said(**calling("chat"))
    assert ("Half" in said, "Whole" in said) == (False, True)
    assert [(wait.pause, "Slow down" in wait.cause) for wait in outside.waits] == [(1, True)]


async def test_a_reply_that_trickles_runs_out_of_time(outside, monkeypatch):
    monkeypatch.setattr(outage, "MAX_OUTAGE_SECONDS", 0)
    (outside.home.path / "retinue.yml").write_text("models: {replyMinutes: 0.005}\n")
    in_turn(outside, Raw(b"", trickles=True))
    with pytest.raises(Blocked, match="No whole reply came"):
        await outside.turn(**calling("chat"))


@pytest.mark.parametrize("failure", ["'failed', 'No such file'", "'completed', {'metadata': {'exit': 1}}"])
async def test_an_agent_that_repeats_a_failing_call_is_told_and_then_stopped(outside, failure):
    code = f"""
for _ in range(99 if 'You are repeating' in text else 3):
    step('cat x', {failure})
assert hear()['method'] == 'session/cancel'
stop = 'cancelled'
"""
    report = await outside.turn(code, model=APIS["chat"][0])
    assert (report.state, "kept repeating" in report.summary) == ("failed", True)
    assert "".join(outside.checkpoints).count("tool-return") <= 10


async def test_a_loop_that_the_agent_does_not_show_is_stopped_too(outside):
    in_turn(outside, Said(calls=WRITE))
    options = calling("chat")
    report = await outside.turn(**options | {"code": f"while True: {options['code']}"})
    assert ("kept repeating" in report.summary, len(outside.model.requests)) == (True, 10)


async def test_words_while_a_command_runs_are_no_report(outside):
    code = """
if 'still running: pytest' in text:
    update('tool_call_update', toolCallId='pytest', status='completed'); say('They pass')
else:
    start('pytest'); say('The tests are running')
"""
    assert await outside.said(code, model=APIS["chat"][0]) == "They pass"


async def test_an_agent_that_ends_in_plain_text_can_be_asked_to_declare_itself(outside):
    code = "team('report', state='dropped', summary=text) if 'Declare' in text else say('Looked')"
    assert await outside.turn(code, model=APIS["chat"][0]) == PlainText(summary="Looked")
    outside.inputs[2] = "Declare yourself"
    report = await outside.turn(code, model=APIS["chat"][0])
    assert (isinstance(report, PlainText), report.state, report.summary) == (False, "dropped", "Declare yourself")


async def test_an_agent_that_dies_of_a_broken_reply_is_started_again(outside, monkeypatch):
    monkeypatch.setattr(outage, "BACKOFF_SECONDS", (0.01,))
    in_turn(outside, Said("Half", change=lambda events: events[:1]), Said("Whole"))
    assert "Whole" in await outside.said(**calling("chat", then="say(reply); assert 'finish_reason' in reply"))


async def test_an_agent_that_stops_waiting_for_a_slow_model_has_neither_failed_nor_reported(outside, monkeypatch):
    monkeypatch.setattr(outage, "LONG_SECONDS", 0.05)
    in_turn(outside, Raw(b"", trickles=True))
    code = f"""
import socket; socket.setdefaulttimeout(1)
try: think(tools={TOOLS})
except OSError: say('Request timed out')
"""
    with pytest.raises(Blocked, match="stopped waiting"):
        await outside.turn(code, model=APIS["chat"][0])


@pytest.mark.parametrize(
    ("api", "empty"),
    [
        ("chat", Raw(b'data: {"choices": []}\n\ndata: [DONE]\n\n', headers={"Content-Type": "text/event-stream"})),
        *((api, Raw({"id": "1"})) for api in APIS),
    ],
)
async def test_a_reply_with_nothing_in_it_is_waited_out(outside, monkeypatch, api, empty):
    monkeypatch.setattr(outage, "BACKOFF_SECONDS", (0.01,))
    in_turn(outside, empty, Said("Whole"))
    assert "Whole" in await outside.said(**calling(api))


@pytest.mark.parametrize("usage", [{"prompt_tokens": 0, "completion_tokens": 1}, "unknown"])
async def test_a_reply_that_does_not_count_its_input_is_estimated(outside, usage):
    in_turn(outside, Said("Whole", change=lambda body: body | {"usage": usage}))
    await outside.said("say(think(messages=['word ' * 4000]))", model=APIS["chat"][0])
    assert outside.charged[0].tokens > 4000


async def test_half_an_emoji_is_replaced(outside):
    code = r"step('head', output='\ud83d'); say('\ud83d'); team('report', state='done', summary='Cut \ud83d')"
    assert await outside.said(code, model=APIS["chat"][0]) == "Cut \ufffd"


async def test_a_team_tool_that_the_agent_itself_keeps_refusing_is_a_loop(outside):
    code = "for _ in range(12): step('mcp__retinue__report', 'failed', 'summary is required')\nsay('Went on')"
    assert "kept repeating" in (await outside.turn(code, model=APIS["chat"][0])).summary
