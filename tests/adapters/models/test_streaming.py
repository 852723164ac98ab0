"""A watched turn's replies are streamed, with the same outcome and cost as whole ones."""

import json

import pytest

from retinue.adapters.executors.base import unwatched
from retinue.adapters.models import streaming
from retinue.adapters.scripted_model import Call
from tests.adapters.executors.agent_rig import MemoryJournal
from tests.adapters.models.test_replies import BROKEN, DONE, NOTE, PROVIDERS, REFUSED
from tests.standins.model_providers import INPUT_TOKENS, OUTPUT_TOKENS, Raw, Said, _chat

WORKING = Said("Let me note it.", [NOTE])


@pytest.fixture(autouse=True)
def shown(rig):
    texts = []
    streaming._servers.clear()  # A later stand-in may get an earlier one's port.
    rig.show = lambda live: texts.append(live.text)
    return texts


def streamed(rig):
    return [bool(request.get("stream")) for request in rig.requests]


@pytest.mark.parametrize("provider", [*PROVIDERS, "local"])
async def test_words_are_shown_and_each_reply_is_charged_once(rig, shown, provider):
    report = await rig.play(provider, WORKING, DONE).turn()
    assert (report.summary, rig.notes, rig.waits) == ("All done.", ["kept"], [])
    assert [usage.tokens for usage in rig.charges] == [INPUT_TOKENS + OUTPUT_TOKENS] * 2
    assert ("Let me note it." in shown, shown[-1]) == (True, "All done.")
    assert provider != "local" or shown[:2] == ["Let m", "Let me not"]


@pytest.mark.parametrize(("provider", "ending"), BROKEN)
async def test_a_cut_reply_is_taken_back_and_none_of_it_runs(rig, shown, provider, ending):
    report = await rig.play(provider, Said("I fixed", [NOTE], ending), DONE).turn()
    assert (report.summary, rig.notes, len(rig.charges)) == ("All done.", [], 2)
    assert ("" in shown, "I fixed" in str(rig.journal.checkpoints)) == (True, False)


@pytest.mark.parametrize(("provider", "ending"), REFUSED)
async def test_a_refused_reply_fails_the_attempt(rig, provider, ending):
    report = await rig.play(provider, Said("I fixed", [NOTE], ending), DONE).turn()
    assert ("refused or filtered" in report.summary, rig.notes) == (True, [])


def _no_reason(events):
    del events[0]["candidates"][0]["finishReason"]
    return events


@pytest.mark.parametrize("provider", [*PROVIDERS, "local"])
async def test_a_stream_that_breaks_off_is_asked_for_again(rig, shown, provider):
    cut = {"google": _no_reason, "anthropic": lambda events: events[:-2]}.get(provider, lambda events: events[:-1])
    report = await rig.play(provider, WORKING, Said("I fixed", [NOTE], change=cut), WORKING, DONE).turn()
    assert (report.summary, rig.notes, shown[-1]) == ("All done.", ["kept", "kept"], "All done.")
    assert "I fixed" not in str(rig.journal.checkpoints)


def _only_when_streamed(rig, fault):
    rig.play("local")
    rig.server.script = lambda asked: fault if asked.get("stream") else DONE if len(rig.notes) == 2 else WORKING


@pytest.mark.parametrize(
    ("fault", "waits"),
    [
        (Raw({"error": {"message": "Unknown field"}}, 400), 0),
        (Raw({"error": {"message": "No such route"}}, 404), 0),
        (Raw(b"<html>", headers={"Content-Type": "text/html"}), 0),
        (Raw({"error": {"message": "Not implemented"}}, 501), 1),
        (Said("Never ends", change=lambda events: events[:-1]), 1),
    ],
)
async def test_a_server_that_cannot_stream_is_asked_to_only_once(rig, fault, waits):
    _only_when_streamed(rig, fault)
    assert (await rig.turn()).summary == "All done."
    assert (streamed(rig), len(rig.waits)) == ([True, False, False, False], waits)


async def test_a_whole_reply_to_a_request_for_a_stream_is_taken(rig):
    replies = (Raw(_chat(said, {"model": "qwen3"})) for said in (WORKING, DONE))
    assert (await rig.play("local", *replies).turn()).summary == "All done."
    assert (rig.notes, [usage.tokens for usage in rig.charges]) == (["kept"], [INPUT_TOKENS + OUTPUT_TOKENS] * 2)


async def test_a_server_whose_streams_state_no_usage_is_estimated_once_and_then_asked_for_whole_replies(rig):
    silent = Said(calls=[NOTE], change=lambda events: [event | {"usage": None} for event in events])
    await rig.play("local", silent, WORKING, DONE).turn()
    assert (streamed(rig), rig.charges[0].tokens > 30) == ([True, False, False], True)


async def test_calls_under_one_id_both_run_and_an_emoji_cut_in_two_is_whole(rig):
    def quirks(events):
        for delta in (event["choices"][0]["delta"] for event in events):
            for call in delta.get("tool_calls") or ():
                call["id"] = "call_0"
        return events

    calls = Said(calls=[NOTE, Call("note", {"text": "too"})], change=quirks)
    report = await rig.play("local", calls, Said("Done\ud83d\ude00 now \ud83d")).turn()
    assert (report.summary, rig.notes) == ("Done😀 now \ufffd", ["kept", "too"])


async def test_a_busy_process_asks_for_whole_replies(rig, monkeypatch):
    monkeypatch.setattr(streaming, "MAX_STREAMS", 0)
    await rig.play("local", DONE).turn()
    assert streamed(rig) == [False]


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_a_stream_costs_what_the_whole_reply_does_cached_tokens_included(rig, provider):
    cached = Said("All done.", cached=9000)
    await rig.play(provider, cached, cached).turn()
    rig.show, rig.journal = unwatched, MemoryJournal()
    await rig.turn()
    as_stream, whole = rig.charges
    assert (as_stream, 0 < whole.weighed < INPUT_TOKENS / 2, whole.usd > 0) == (whole, True, True)


LONG = "word " * 2000
OVERLOADED = {
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    "openai": {"type": "error", "code": "server_error", "message": "Overloaded", "sequence_number": 9},
    "google": {"error": {"code": 503, "status": "UNAVAILABLE", "message": "Overloaded"}},
    "local": {"error": {"code": 500, "type": "server_error", "message": "Overloaded"}},
}


def _failing(provider, error):
    cut = {"google": _no_reason, "anthropic": lambda events: events[:-2]}.get(provider, lambda events: events[:-1])
    return Said(LONG, [NOTE], change=lambda events: [*cut(events), error])


@pytest.mark.parametrize("provider", OVERLOADED)
async def test_what_was_written_before_an_error_is_charged_and_none_of_it_runs(rig, shown, provider):
    report = await rig.play(provider, _failing(provider, OVERLOADED[provider]), DONE).turn()
    assert (report.summary, rig.notes, len(rig.waits), shown[-1]) == ("All done.", [], 1, "")
    assert len(rig.charges) == 2
    assert rig.charges[0].tokens > len(LONG) / 5 + (INPUT_TOKENS if provider == "anthropic" else 0)


async def test_a_refusal_in_mid_stream_is_put_down_to_streaming(rig):
    """vLLM reports a fault of its streaming tool parser as a bad request."""
    error = {"error": {"code": 400, "type": "BadRequestError", "message": "list index out of range"}}
    report = await rig.play("local", WORKING, _failing("local", error), WORKING, DONE).turn()
    assert (report.summary, streamed(rig), len(rig.charges)) == ("All done.", [True, True, False, True], 4)


@pytest.mark.parametrize(
    "quirk",
    [
        lambda call: call.update(index=0),
        lambda call: call.pop("index"),
        lambda call: call.pop("id"),
        lambda call: (call.pop("id"), call.update(index=0)),
        lambda call: call["function"].update(arguments=json.loads(call["function"]["arguments"])),
    ],
    ids=["one index", "no index", "no id", "one index and no id", "arguments as an object"],
)
async def test_calls_are_told_apart_however_a_server_numbers_them(rig, quirk):
    def change(events):
        for event in events:
            for call in event["choices"][0]["delta"].get("tool_calls") or ():
                quirk(call)
        return events

    await rig.play("local", Said(calls=[NOTE, Call("note", {"text": "too"})], change=change), DONE).turn()
    assert rig.notes == ["kept", "too"]


async def test_calls_whose_pieces_alternate_are_joined_by_their_index(rig):
    def pieces(events):
        for size in slice(0), slice(6), slice(6, None):
            for event in events[1:-1]:
                [call] = event["choices"][0]["delta"]["tool_calls"]
                function = {"arguments": call["function"]["arguments"][size]}
                piece = {"index": call["index"], "function": function}
                if size.stop == 0:
                    piece = call | {"function": call["function"] | function}
                yield event | {"choices": [{"index": 0, "delta": {"tool_calls": [piece]}}]}
        yield events[-1]

    await rig.play("local", Said(calls=[NOTE, Call("note", {"text": "too"})], change=pieces), DONE).turn()
    assert (rig.notes, streamed(rig)) == (["kept", "too"], [True, True])


def _thinks_in_chat(events):
    thought = events[0] | {"choices": [{"index": 0, "delta": {"reasoning_content": "Musing"}}]}
    return [thought, *events]


def _thinks_as_claude(events):
    deltas = {"type": "thinking_delta", "thinking": "Musing"}, {"type": "signature_delta", "signature": "c2lnbmVk"}
    thought = [
        {"type": "content_block_start", "content_block": {"type": "thinking", "thinking": "", "signature": ""}},
        *({"type": "content_block_delta", "delta": delta} for delta in deltas),
        {"type": "content_block_stop"},
    ]
    rest = (event | {"index": event["index"] + 1} if "index" in event else event for event in events[1:])
    return [events[0], *(event | {"index": 0} for event in thought), *rest]


def _thinks_as_gemini(events):
    parts = events[0]["candidates"][0]["content"]["parts"]
    parts[-1]["thoughtSignature"] = "c2lnbmVk"
    parts.insert(0, {"text": "Musing", "thought": True})
    return events


@pytest.mark.parametrize(
    ("provider", "change", "sent_back"),
    [
        ("anthropic", _thinks_as_claude, '"signature": "c2lnbmVk"'),
        ("google", _thinks_as_gemini, '"thoughtSignature": "c2lnbmVk"'),
        ("deepseek", _thinks_in_chat, '"reasoning_content": "Musing"'),
    ],
)
async def test_thinking_is_sent_back_as_the_provider_demands_and_never_shown(rig, shown, provider, change, sent_back):
    await rig.play(provider, Said("Let me note it.", [NOTE], change=change), DONE).turn()
    assert (sent_back in json.dumps(rig.requests[1]), "Musing" in str(shown)) == (True, False)
