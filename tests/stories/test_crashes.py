"""`kill -9` at the worst moments: the Ticket finishes, and nothing finished is repeated."""

import shutil
from datetime import UTC, datetime, timedelta

from retinue.adapters.scripted_model import Call
from tests.installation import events, eventually, git, shell, steps

DEPLOY = Call("run_action", {"name": "deploy", "arguments": {"target": "staging"}})


def test_killed_during_a_model_call(retinue, model, gate, repository):
    replies = steps(shell("echo ran >> count"), "Finished.")
    model.script = lambda prompt: gate.hold("Never heard.") if len(model.prompts) == 2 else replies(prompt)
    id = retinue.ask(repo=str(repository))
    gate.wait()

    retinue.restart()

    ticket = retinue.ended(id)
    assert (ticket["result"], ticket["attempt"]) == ("Finished.", 0)
    assert [prompt.step for prompt in model.prompts] == [0, 1, 1]
    assert git(repository, "show", f"{ticket['branch']}:count") == "ran\n"


def test_killed_during_a_tool(retinue, model, repository):
    slow = shell("sleep 2; echo slow >> count; sleep 600")
    model.script = steps([shell("echo quick >> count; echo quick result"), slow], "Finished.")
    id = retinue.ask(repo=str(repository))
    eventually(
        lambda: any("slow" in file.read_text() for file in retinue.home.glob(f"workspaces/*{id}/box/work/count"))
    )

    retinue.restart()

    ticket = retinue.ended(id)
    quick, cut_off = model.prompts[-1].said("tool")
    assert "quick result" in quick
    assert "interrupted" in cut_off
    assert len(model.prompts) == 2
    assert git(repository, "show", f"{ticket['branch']}:count") == "quick\nslow\n"


def test_killed_with_an_approval_open(retinue, model, telegram, people, deploy):
    retinue.configure(policy=people.policy(approvalTimeoutMinutes=24 * 60), actions=deploy.action())
    model.script = steps(DEPLOY, "Deployed.")
    telegram.say("Deploy", user=people.owner)
    card = telegram.wait_for("Approve the action", chat=people.owner)
    [request] = retinue.json("inbox")

    retinue.restart()

    assert retinue.json("inbox") == [request]
    assert telegram.press(card, "Allow", people.owner) == f"Allow, by User {people.owner}."
    assert "Already settled" in telegram.press(card, "Allow", people.owner)
    telegram.wait_for("Deployed.", chat=people.owner)
    assert f"Allow, by User {people.owner}" in card.text
    assert (deploy.runs, len(model.prompts)) == (["staging"], 2)


def test_an_approval_whose_limit_passed_while_down_is_denied(retinue, model, telegram, people, deploy):
    retinue.configure(policy=people.policy(approvalTimeoutMinutes=0.1), actions=deploy.action())
    model.script = steps(DEPLOY, "Not deployed.")
    telegram.say("Deploy", user=people.owner)
    card = telegram.wait_for("Approve the action", chat=people.owner)
    retinue.kill()
    eventually(lambda: retinue.json("inbox") == [], "the limit to pass")

    retinue.start()

    assert "expired" in telegram.press(card, "Allow", people.owner)
    telegram.wait_for("Not deployed.", chat=people.owner)
    assert deploy.runs == []


def test_killed_during_an_action_a_person_is_asked_and_nothing_is_replayed(retinue, model, deploy):
    retinue.configure(actions=deploy.action(then="; sleep 5"))
    model.script = steps(DEPLOY, "Over.")
    id = retinue.ask()
    retinue.answer(retinue.request(id, "action"), "allow")
    eventually(lambda: deploy.runs)

    retinue.restart()

    retinue.answer(retinue.request(id, "unknown"), "it ran")
    retinue.ended(id)
    assert "local:operator says it ran" in model.prompts[-1].said("tool")[0]
    assert deploy.runs == ["staging"]


def test_messages_from_an_outage_are_answered_once_whatever_their_dates(retinue, model, telegram, people):
    """A host clock five minutes fast is a platform whose dates are five minutes behind."""
    model.script = lambda prompt: f"Answer to {prompt.said('user')[0]}."
    skews = (timedelta(), timedelta(minutes=5))
    retinue.kill()
    for number, skew in enumerate(skews):
        telegram.say(f"/new during {number}", user=people.requester, date=datetime.now(UTC) - skew)
    retinue.start()
    for number, skew in enumerate(skews):
        telegram.say(f"/new after {number}", user=people.requester, date=datetime.now(UTC) - skew)
    telegram.wait_until_confirmed()
    telegram.redeliver()
    telegram.say("/new the last", user=people.requester)

    expected = [f"Answer to {name}." for name in ("after 0", "after 1", "during 0", "during 1", "the last")]
    for answer in expected:
        telegram.wait_for(answer, chat=people.requester)
    assert sorted(f"Answer to {prompt.said('user')[0]}." for prompt in model.prompts) == expected


def test_tickets_are_rebuilt_when_temporal_loses_its_database(retinue, model, deploy):
    retinue.configure(actions=deploy.action())
    model.script = steps(DEPLOY, "Deployed.")
    waiting = retinue.ask()
    request = retinue.request(waiting, "action")
    retinue.stop()
    shutil.rmtree(retinue.home / "temporal")
    stored = retinue.run("ask", "Asked while down", "--key", "down")
    assert "not running" in stored.stderr

    retinue.start()

    assert retinue.show(waiting)["requests"] == [request]
    retinue.request(stored.stdout.split()[0], "action")
    retinue.answer(request, "allow")
    assert len(events(retinue.ended(waiting), "action started")) == 1
