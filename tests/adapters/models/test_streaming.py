"""A watched turn's replies are streamed, with the same outcome and cost as whole ones."""

import pytest

from retinue.adapters.models import streaming
from retinue.adapters.scripted_model import Call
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
