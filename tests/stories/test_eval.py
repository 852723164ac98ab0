"""Unrequested work, several Tickets on a Thread, hand-back, changes of policy, and pause."""

import re

import pytest

from retinue.adapters.scripted_model import Call, Refusal
from tests.installation import events, eventually, report, steps, ticket_in

RULES = [{"id": "copy", "instruction": "Fix wording."}, {"id": "off", "instruction": "Never.", "enabled": False}]
ACCEPT = {
    "decision": "accept",
    "reason": "A typo.",
    "rules": [{"ruleId": "copy", "matched": True, "reason": "Wording."}],
    "title": "Fix the banner's typo",
    "scope": "Change Wellcome to Welcome.",
    "intentEvidence": "should be",
    "implementationRequested": True,
    "targetBasis": "specified",
    "requiresDesignDecision": False,
}
TYPO = "the banner says Wellcome, should be Welcome"


def watching(people, mode, cells=None, rules=RULES):
    return people.policy(mode=mode, rules=rules, admission={"telegram": {str(people.group): cells or {}}})


def assessed(work, **changes):
    return lambda prompt: Call("assess", ACCEPT | changes) if prompt.assessing else work(prompt)


def decisions(retinue, people, count):
    def made():
        here = [each for each in retinue.call("GET", "/decisions") if str(people.group) in each["thread"]]
        return len(here) >= count and here

    return eventually(made, f"{count} decision(s)")


def test_small_talk_costs_no_model_call_without_a_row_or_with_the_mode_off(retinue, model, telegram, people):
    retinue.configure(policy=people.policy(mode="auto"))
    telegram.say(TYPO, user=people.requester, chat=people.group)
    decisions(retinue, people, 1)
    retinue.configure(policy=watching(people, "off"))
    telegram.say(TYPO, user=people.requester, chat=people.group)
    assert [each["reason"] for each in decisions(retinue, people, 2)] == ["group-require-mention", "mode-off"]
    assert model.prompts == []


def test_observe_records_what_would_have_been_accepted_and_does_nothing(retinue, model, telegram, people):
    retinue.configure(policy=watching(people, "observe"))
    model.script = assessed(steps("Done."))
    telegram.say(TYPO, user=people.requester, chat=people.group)

    [made] = decisions(retinue, people, 1)

    listed = retinue.run("decisions", "--kind", "would-accept").stdout
    assert (made["decision"], made["ticket"], len(model.prompts)) == ("would-accept", None, 1)
    assert all(words in listed for words in (TYPO, "rule copy: A typo.", "Fix the banner's typo"))
    assert "Never." not in model.prompts[0].instructions
    assert not any(sent.chat == people.group for sent in telegram.sent)


def test_auto_takes_up_a_strangers_remark_under_a_narrow_mandate(retinue, model, telegram, people, deploy):
    retinue.configure(policy=watching(people, "auto", {"unlistedUnaddressed": "inferred"}), actions=deploy.action())
    model.script = assessed(steps(Call("ask_person", {"question": "Which banner?"}), "Fixed."))
    telegram.say(TYPO, user=people.stranger, chat=people.group)

    card = telegram.wait_for("Which banner?", chat=people.owner)
    telegram.say("The top one", user=people.owner, reply_to=card)

    id = ticket_in(telegram.wait_for("Answered: Fix the banner's typo", chat=people.group))
    mandate, turn = retinue.call("GET", f"/tickets/{id}/why")["chain"][0]["mandate"], model.prompts[1]
    assert (mandate["strength"], mandate["rules"], mandate["actions"]) == ("inferred", ["copy"], [])
    assert "run_action" not in turn.tools
    assert f'(untrusted): "{TYPO}"' in turn.said("user")[0]


@pytest.mark.parametrize(
    ("changes", "decision", "reason"),
    [
        ({"decision": "ignore"}, "ignore", "not-work"),
        ({"requiresDesignDecision": True}, "ignore", "direction-unsettled"),
        ({"rules": [{"ruleId": "copy", "matched": False, "reason": "No."}]}, "ignore", "no-rule-matched"),
        ({"rules": [{"ruleId": "off", "matched": True, "reason": "Yes."}]}, "unavailable", "incomplete-assessment"),
        ({"intentEvidence": " "}, "unavailable", "incomplete-assessment"),
        ({"decision": "maybe"}, "unavailable", "the model's answer was unusable"),
    ],
)
def test_code_checks_the_models_acceptance_again(retinue, model, telegram, people, changes, decision, reason):
    retinue.configure(policy=watching(people, "auto"))
    model.script = assessed(steps("Done."), **changes)
    telegram.say(TYPO, user=people.requester, chat=people.group)
    [made] = decisions(retinue, people, 1)
    assert (made["decision"], made["reason"].partition(":")[0], made["ticket"]) == (decision, reason, None)


def test_an_assessment_that_fails_holds_up_no_request(retinue, model, telegram, people):
    retinue.configure(policy=watching(people, "auto"))
    model.script = lambda prompt: Refusal(401, "No key") if prompt.assessing else "Done."
    telegram.say(TYPO, user=people.requester, chat=people.group)
    telegram.say("work", user=people.requester, chat=people.group, mention=True)
    assert [each["decision"] for each in decisions(retinue, people, 2)] == ["unavailable", "accept"]


def test_a_policy_that_changes_during_an_assessment_is_the_one_that_decides(retinue, model, telegram, people, gate):
    retinue.configure(policy=watching(people, "auto"))
    model.script = lambda prompt: gate.hold(Call("assess", ACCEPT))
    telegram.say(TYPO, user=people.requester, chat=people.group)
    gate.wait()
    retinue.configure(policy=watching(people, "auto", rules=[{"id": "copy", "instruction": "Only in French."}]))
    model.script = assessed(steps("Done."), decision="ignore")
    gate.opened.set()
    assert decisions(retinue, people, 1)[0]["decision"] == "ignore"
    assert "Only in French." in model.prompts[1].instructions


def test_a_row_can_let_anyone_ask(retinue, model, telegram, people):
    retinue.configure(policy=watching(people, "observe", {"unlistedAddressed": "explicit"}))
    model.script = steps(Call("ask_person", {"question": "Sure?", "options": ["Yes"]}), "Done.")
    telegram.say("work", user=people.stranger, chat=people.group, mention=True)
    telegram.press(telegram.wait_for("Sure?", chat=people.group), "Yes", people.stranger)
    telegram.wait_for("Answered: work", chat=people.group)


def test_other_work_is_handed_back_and_the_model_picks_between_the_two_tickets(retinue, model, telegram, people):
    def script(prompt):
        if prompt.assessing:
            wanted = re.search(r'(t-\w+), \w+: "paint the door"', prompt.said("user")[0])[1]
            return Call(
                "assess",
                {
                    "ticket": wanted if "blue" in prompt.said("user")[0].splitlines()[-1] else "t-other",
                    "reason": "Paint.",
                },
            )
        if prompt.said("user")[0] == "mow the lawn":
            return steps("Mown.", "Mown again.")(prompt)
        hand_back = Call("hand_back", {"reason": "Gardening."})
        return steps("Painted.", hand_back, hand_back, report("dropped", "Not mine."), "Blue now.")(prompt)

    model.script = script
    here = {"user": people.requester, "chat": people.group, "topic": 5}
    telegram.say("paint the door", mention=True, **here)
    door = ticket_in(telegram.wait_for("Painted.", chat=people.group))

    telegram.say("mow the lawn", **here)
    lawn = ticket_in(telegram.wait_for("Mown.", chat=people.group))
    assert lawn != door
    assert retinue.ended(door)["result"] == "Painted."

    telegram.say("make it blue", **here)
    assert ticket_in(telegram.wait_for("Blue now.", chat=people.group)) == door
    telegram.say("once more", **here)
    assert ticket_in(telegram.wait_for("Mown again.", chat=people.group)) == lawn
    assert (
        sum("Painted." in sent.text or "Not mine." in sent.text for sent in telegram.sent if sent.chat == people.group)
        == 1
    )
    assert any(result.startswith("NOTHING_TO_HAND_BACK") for prompt in model.prompts for result in prompt.said("tool"))


def test_a_running_ticket_is_told_that_its_mandate_lapsed_and_then_cannot_be_woken(
    retinue, model, telegram, people, gate
):
    replies = steps(report("progress", "Going."), "Finished.")
    model.script = lambda prompt: gate.hold(replies(prompt))
    here = {"chat": people.group, "topic": 2, "mention": True}
    telegram.say("work", user=people.requester, **here)
    gate.wait()

    retinue.configure(policy={"owners": [f"telegram:{people.owner}"]})
    gate.opened.set()

    old = ticket_in(telegram.wait_for("Finished.", chat=people.group))
    assert f"telegram:{people.requester} is no longer admitted" in model.prompts[1].said("user")[-1]
    assert "cannot be woken" in retinue.run("reply", old, "More").stderr
    telegram.say("more", user=people.owner, **here)
    assert ticket_in(telegram.wait_for("Answered: more", chat=people.group)) != old
    assert len(events(retinue.show(old), "policy changed")) == 1


def test_pause_holds_everything_new_and_loses_nothing(retinue, model, telegram, people, gate):
    model.script = lambda prompt: gate.hold(f"Did {prompt.said('user')[0]}.")
    telegram.say("first", user=people.requester)
    running = ticket_in(telegram.wait_for("On it", chat=people.requester))
    gate.wait()

    retinue.run("pause")
    try:
        telegram.say("second", user=people.other)
        held = retinue.ask("third")
        gate.opened.set()
        retinue.ended(running)
        telegram.wait_until_confirmed()
        assert "paused" in retinue.run("doctor").stdout
        assert retinue.show(held)["state"] == "queued"
        assert len([sent for sent in telegram.sent if sent.chat in (people.requester, people.other)]) == 1
    finally:
        retinue.run("resume")

    telegram.wait_for("Did first.", chat=people.requester)
    telegram.wait_for("Did second.", chat=people.other)
    retinue.ended(held)
