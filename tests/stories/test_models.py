"""Whose fault it is when a model call goes wrong, and who hears of it."""

from retinue.adapters.scripted_model import Call, Refusal, Unfinished
from tests.installation import agent, by_position, delegate, events, eventually, free_port, report, squad, steps
from tests.standins.socks import Socks


def test_a_leads_call_that_was_cut_off_is_not_run_and_costs_no_attempt(retinue, model):
    retinue.configure(**squad(agent("coder")))
    replies = iter([Unfinished(delegate("coder", "Half of a ta")), report("done", "Whole.")])
    model.script = lambda prompt: next(replies)
    ticket = retinue.ended(retinue.ask())
    assert (ticket["result"], ticket["attempt"], ticket["children"]) == ("Whole.", 0, [])


def test_a_refused_request_blocks_with_its_cause_and_uses_no_attempt(retinue, model):
    model.script = steps(Refusal(400, "Unable to generate parser for this template"))
    id = retinue.ask()
    request = retinue.request(id, "blocked")
    assert "Unable to generate parser" in request["text"]
    # A server that has never streamed is also asked for a whole reply.
    assert [bool(prompt.body.get("stream")) for prompt in model.prompts] in ([True], [True, False], [False])
    model.script = steps("Done.")
    retinue.answer(request, "retry")
    assert retinue.ended(id)["attempt"] == 0


def test_a_long_wait_is_on_the_timeline_and_the_requester_hears_of_it_once(retinue, model, telegram, people):
    retinue.configure(**squad(agent("one"), agent("two")), policy=people.policy())
    busy = steps(Refusal(429, "Slow down", retry_after=300))
    model.script = by_position(lead=steps([delegate("one"), delegate("two")], "Waiting."), one=busy, two=busy)
    telegram.say("Do it", user=people.requester)
    told = telegram.wait_for("The model is slow or unavailable", chat=people.requester)
    [id] = (ticket["id"] for ticket in retinue.call("GET", "/tickets?open=true") if ticket["id"] in told.text)

    waits = eventually(lambda: len(found := events(retinue.show(id), "still waiting for the model")) == 2 and found)
    assert all("Trying again in 300 s" in wait["note"] and "Slow down" in wait["note"] for wait in waits)
    retinue.call("POST", f"/tickets/{id}/stop")
    telegram.wait_for("topped", chat=people.requester)
    assert sum("The model is slow" in sent.text for sent in telegram.api.sent if sent.chat == people.requester) == 1


def test_a_decider_that_answers_in_prose_is_asked_again(retinue, model):
    retinue.configure(**squad(agent("coder")), entry="coder")
    verdict = Call("decide", {"choice": "give_up", "guidance": "It cannot be done."})
    model.script = by_position(decide=steps("I think we should stop.", verdict), coder=steps(report("failed", "No.")))
    assert "It cannot be done." in retinue.ended(retinue.ask(), "failed")["result"]


def test_a_decider_has_its_presets_settings(retinue, model):
    (retinue.home / "presets" / "terse.yml").write_text("{instructions: Lead., effort: low, maxOutputTokens: 2345}")
    retinue.configure(**squad(agent("coder"), lead=agent("lead", "terse")), entry="lead")
    verdict = Call("decide", {"choice": "give_up", "guidance": "It cannot be done."})
    lead = steps(delegate("coder"), "Waiting.")
    model.script = by_position(decide=steps(verdict), lead=lead, coder=steps(report("failed", "No.")))
    retinue.ask()
    asked = eventually(lambda: next((prompt.body for prompt in model.prompts if prompt.deciding), None))
    assert asked.get("max_completion_tokens") == 2345


def test_a_report_that_was_made_before_the_answer_came_is_not_the_result(retinue, model):
    hasty = [Call("ask_person", {"question": "Is it Paris?"}), report("answered", "It is Paris.")]
    model.script = steps(hasty, report("answered", "It is Rome."))
    retinue.answer(retinue.request(id := retinue.ask(), "question"), "No, Rome")
    assert retinue.ended(id)["result"] == "It is Rome."


def test_a_fault_of_retinues_own_blocks_and_uses_no_attempt(fresh, model, tmp_path):
    plugin = tmp_path / "plugin" / "faulty-1.0.dist-info"
    plugin.mkdir(parents=True)
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1.0\n")
    (plugin / "entry_points.txt").write_text("[retinue.executors]\nfaulty = faulty:run_turn\n")
    (plugin.parent / "faulty.py").write_text("async def run_turn(turn):\n    return {}['nothing']\n")
    fresh.environment["PYTHONPATH"] += f":{plugin.parent}"
    (fresh.start().home / "presets" / "clerk.yml").write_text("{instructions: Keep notes., executor: faulty}")
    eventually(lambda: "In another terminal: retinue setup" in fresh.log.read_text(), fresh.log.read_text)
    fresh.configure(**squad(agent("clerk", "clerk")), entry="clerk")
    id = fresh.ask()
    assert "Retinue itself keeps failing in the turn" in fresh.request(id, "blocked")["text"]
    assert (fresh.show(id)["attempt"], events(fresh.show(id), "attempt failed")) == (0, [])


def test_doctor_tries_a_real_turn_with_the_real_tools(retinue, model):
    def finding():
        return next(found for found in retinue.json("doctor") if found["name"] == "model")

    retinue.configure(**squad(agent("coder")))
    model.script = steps(Call("list_files"), "OK")
    assert finding() == {"name": "model", "ok": True, "detail": "openai-chat:scripted answered"}
    assert {"shell", "edit_file", "report", "team_delegate"} <= set(model.prompts[0].tools)

    model.script = steps(Call("list_files"), Refusal(400, "The template has no role for tools"))
    assert "no role for tools" in (found := finding())["detail"]
    assert not found["ok"]

    model.script = steps("I would call list_files.")
    assert "did not call a tool" in finding()["detail"]


def test_a_model_is_reached_through_a_socks_proxy(fresh, model):
    with Socks() as proxy:
        kept = {name: value for name, value in fresh.environment.items() if not name.lower().endswith("_proxy")}
        url = kept["OPENAI_BASE_URL"].replace("127.0.0.1", "model.test")
        fresh.environment = kept | {"ALL_PROXY": proxy.url, "OPENAI_BASE_URL": url}
        assert "scripted answered" in fresh.run("setup").stdout
    assert {host for host, _ in proxy.asked} == {"model.test"}


def test_a_model_on_loopback_is_reached_past_a_desktops_proxies(fresh, model):
    closed = f"127.0.0.1:{free_port()}"
    settings = {"http_proxy": f"http://{closed}/", "all_proxy": f"socks://{closed}/", "no_proxy": "127.0.0.0/8"}
    fresh.environment |= settings | {name.upper(): value for name, value in settings.items()}
    model.prompts.clear()
    fresh.run("doctor")
    assert model.prompts
