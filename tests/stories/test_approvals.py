"""Actions run once, with exactly what a named person allowed."""

from retinue.adapters.scripted_model import Call
from tests.installation import events, steps, write


def run(target):
    return Call("run_action", {"name": "deploy", "arguments": {"target": target}})


def test_only_a_named_approver_can_allow_and_the_secret_stays_hidden(retinue, model, telegram, people, deploy):
    retinue.configure(policy=people.policy(), actions=deploy.action(approvers=[f"telegram:{people.owner}"]))
    model.script = steps(run("staging"), "Deployed.")
    telegram.say("Deploy", user=people.requester, chat=people.group, mention=True)
    card = telegram.wait_for("Approve the action deploy?", chat=people.group)
    [request] = retinue.json("inbox")
    assert '{"target": "staging"}' in card.text
    assert "Denied after 10 min" in card.text

    for user in people.requester, people.stranger:
        assert telegram.press(card, "Allow", user) == f"Only Telegram user {people.owner} may answer this."
    assert retinue.api.post(f"/requests/{request['id']}/answer", json={"text": "allow"}).status_code == 403
    assert deploy.runs == []

    telegram.press(card, "Allow", people.owner)
    telegram.wait_for("Deployed.", chat=people.group)
    assert deploy.runs == ["staging"]
    assert "deployed with [DEPLOY_TOKEN]" in model.prompts[-1].said("tool")[0]
    for chat in people.group, people.owner:
        assert telegram.wait_for(f"Allow, by User {people.owner}", chat=chat).buttons == {}
    why = retinue.run("why", request["ticket"]).stdout
    assert f"from User {people.requester} (telegram:{people.requester})" in why
    assert f"allow by User {people.owner} (telegram:{people.owner})" in why


def test_a_typed_denial_runs_nothing_and_its_reason_reaches_the_agent(retinue, model, telegram, people, deploy):
    retinue.configure(policy=people.policy(), actions=deploy.action())
    model.script = steps(run("production"), "Left alone.")
    telegram.say("Deploy", user=people.owner)
    telegram.wait_for("Approve the action", chat=people.owner)
    telegram.say("/deny not on a Friday", user=people.owner)
    telegram.wait_for("Left alone.", chat=people.owner)
    assert "denied it. not on a Friday" in model.prompts[-1].said("tool")[0]
    assert deploy.runs == []


def test_silence_denies_and_ask_again_raises_a_new_card(retinue, model, telegram, people, deploy):
    retinue.configure(policy=people.policy(approvalTimeoutMinutes=0.02), actions=deploy.action())
    model.script = steps(run("staging"), "Not deployed.", "Deployed after all.")
    telegram.say("Deploy", user=people.owner)
    card = telegram.wait_for("expired, so it was denied", chat=people.owner)
    done = telegram.wait_for("Not deployed.", chat=people.owner)
    assert "expired" in telegram.press(card, "Allow", people.owner)
    assert deploy.runs == []

    retinue.configure(policy=people.policy(), actions=deploy.action())
    assert telegram.press(card, "Ask again", people.owner) == "Asked again."
    assert "expired" in telegram.press(card, "Ask again", people.owner)
    telegram.press(telegram.wait_for("Approve the action", chat=people.owner, after=done), "Allow", people.owner)
    telegram.wait_for("Deployed after all.", chat=people.owner)
    assert deploy.runs == ["staging"]


def test_a_button_approves_only_its_own_action(retinue, model, telegram, people, deploy):
    retinue.configure(policy=people.policy(approvalTimeoutMinutes=0.25), actions=deploy.action())
    model.script = steps([run("A"), run("B")], run("C"), "Over.")
    telegram.say("Deploy", user=people.owner)
    a, b = (telegram.wait_for(f'"target": "{name}"', chat=people.owner) for name in "AB")
    retinue.configure(policy=people.policy(), actions=deploy.action())

    telegram.press(b, "Allow", people.owner)
    telegram.wait_for('"target": "C"', chat=people.owner)
    assert "expired" in telegram.press(a, "Allow", people.owner)
    assert "Already settled" in telegram.press(b, "Allow", people.owner)

    [waiting] = retinue.json("inbox")
    assert '"target": "C"' in waiting["text"]
    assert deploy.runs == ["B"]


def test_an_action_changed_after_its_card_does_not_run(retinue, model, deploy):
    retinue.configure(actions=deploy.action())
    model.script = steps(run("staging"), "Over.")
    request = retinue.request(id := retinue.ask(), "action")
    retinue.configure(actions=deploy.action(then="; echo more"))
    retinue.answer(request, "allow")
    retinue.ended(id)
    assert "has changed since it was approved" in model.prompts[-1].said("tool")[0]
    assert deploy.runs == []


def test_arguments_never_meet_a_shell_and_undeclared_ones_raise_no_card(retinue, model, tmp_path):
    retinue.configure(actions={"deploy": {"run": ["echo", "{target}"], "arguments": {"target": {}}}})
    words = f"x; touch {tmp_path}/ran $(id)"
    extra = Call("run_action", {"name": "deploy", "arguments": {"target": "x", "force": "yes"}})
    model.script = steps([extra, Call("run_action", {"name": "other"}), run(words)], "Over.")
    retinue.answer(retinue.request(id := retinue.ask(), "action"), "allow")
    ticket = retinue.ended(id)
    invalid, outside, ran = model.prompts[-1].said("tool")
    assert (invalid.split(":")[0], outside.split(":")[0]) == ("ARGUMENTS_INVALID", "OUTSIDE_MANDATE")
    assert ran.endswith(f"{words}\n")
    assert len(events(ticket, "asked")) == 1
    assert not (tmp_path / "ran").exists()


def test_an_action_runs_in_the_home_on_an_export_of_the_commit_on_its_card(retinue, model, repository):
    script = 'pwd; cat "$RETINUE_EXPORT/version"; ls -A "$RETINUE_EXPORT"; echo "key=$OPENAI_API_KEY."'
    retinue.configure(actions={"ship": {"run": ["sh", "-c", script], "export": True}})
    model.script = steps(
        write("version", "one\n"), [Call("run_action", {"name": "ship"}), write("version", "two\n")], "Over."
    )
    request = retinue.request(id := retinue.ask(repo=str(repository)), "action")
    left_by_a_crash = retinue.home / "exports" / request["id"]
    left_by_a_crash.mkdir(parents=True)
    retinue.answer(request, "allow")
    retinue.ended(id)
    output = next(result for result in model.prompts[-1].said("tool") if "ship ran" in result)
    assert "commit:" in request["text"]
    assert output.splitlines()[1:] == [str(retinue.home), "one", "calc.py", "test_calc.py", "version", "key=."]


def test_opening_a_domain_needs_an_owner(retinue, model):
    wanted = [Call("open_domain", {"domain": domain, "reason": "Docs"}) for domain in ("127.0.0.1", "docs.example")]
    model.script = steps(wanted, "Over.")
    request = retinue.request(id := retinue.ask(), "domain")
    retinue.answer(request, "allow")
    retinue.ended(id)
    refused, opened = model.prompts[-1].said("tool")
    assert refused.startswith("ARGUMENTS_INVALID")
    assert (request["kind"], opened) == ("approval", "The sandbox can now reach docs.example.")
