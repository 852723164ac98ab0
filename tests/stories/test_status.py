"""One status message for each request, edited in place."""

from retinue.adapters.scripted_model import Call
from tests.installation import agent, by_position, delegate, eventually, person, shell, squad, steps, ticket_in


def to(telegram, chat):
    return [sent for sent in telegram.sent if sent.chat == chat]


def test_a_long_job_shows_its_parts_and_waits_in_one_message_and_notifies_only_twice(
    retinue, model, telegram, people, deploy, gate
):
    retinue.configure(**squad(agent("coder")), policy=people.policy(), actions=deploy.action())
    coder = steps(
        [Call("report", {"state": "progress", "summary": "Halfway, @everyone"}), shell("echo private-command")],
        Call("run_action", {"name": "deploy", "arguments": {"target": "staging"}}),
        "Deployed.",
    )
    model.script = by_position(
        lead=steps(delegate("coder", "Ship the footer"), "Waiting.", "It is out."),
        coder=lambda prompt: gate.hold(coder(prompt)) if prompt.step == 1 else coder(prompt),
    )

    telegram.say("Ship it", user=people.requester)

    status = telegram.wait_for("coder (Ship the footer): running a command · Halfway", chat=people.requester)
    assert (status.text.startswith("On it"), list(status.buttons), status.live) == (True, ["Stop"], [])
    assert all(words in status.text for words in ("lead: has handed parts on", "Under a minute", "tokens"))
    gate.opened.set()
    assert telegram.wait_for("needs an approval", chat=people.requester) is status
    telegram.press(telegram.wait_for("Approve the action", chat=people.owner), "Allow", user=people.owner)

    result = telegram.wait_for("It is out.", chat=people.requester)
    eventually(lambda: "lead: finished" in status.text)
    assert (to(telegram, people.requester), status.buttons, len(model.prompts)) == ([status, result], {}, 6)
    assert "private-command" not in "".join(status.versions)


def test_the_stop_button_obeys_only_those_who_may_stop_and_a_woken_ticket_gets_a_new_status(
    retinue, model, telegram, people, gate
):
    model.script = lambda prompt: gate.hold("Never heard.") if prompt.step else "First."
    telegram.say("Work", user=people.requester, chat=people.group, mention=True)
    first = telegram.wait_for("First.", chat=people.group)
    telegram.say("And more", user=people.requester, reply_to=first)

    status = telegram.wait_for("coder: working", chat=people.group, after=first)
    assert status.text.startswith("Passed on")
    assert "may stop" in telegram.press(status, "Stop", user=people.other)
    assert "Stopping" in telegram.press(status, "Stop", user=people.requester)

    retinue.ended(ticket_in(status), "cancelled")
    eventually(lambda: "was stopped" in status.text and not status.buttons)
    assert "nothing to stop" in telegram.press(status, "Stop", user=people.requester)


def test_a_question_about_the_cost_is_answered_and_leaves_the_agents_question_open(retinue, model, telegram, people):
    model.script = steps(Call("ask_person", {"question": "Which colour?"}), "Painted.")
    telegram.say("Paint it", user=people.requester)
    card = telegram.wait_for("Which colour?", chat=people.requester)

    telegram.say("wait, how much has this cost so far?", user=people.requester, reply_to=card)
    assert "needs an answer" in telegram.wait_for("tokens", chat=people.requester, after=card).text
    telegram.say("Blue", user=people.requester)

    telegram.wait_for("Painted.", chat=people.requester)
    assert model.prompts[-1].said("tool")[-1].endswith("answers: Blue")


def test_a_person_with_a_task_asks_back_and_finds_the_answer_on_the_card(retinue, telegram, people):
    retinue.configure(**squad(person("designer", people.other)), policy=people.policy(), entry="designer")
    telegram.say("Draw the logo", user=people.requester)
    card = telegram.wait_for("Draw the logo", chat=people.other)

    telegram.say("Round or square?", user=people.other, reply_to=card)
    telegram.say("Round", user=people.requester, reply_to=telegram.wait_for("asks about", chat=people.requester))
    telegram.wait_for("adds to", chat=people.other)
    telegram.press(card, "Accept", user=people.other)

    accepted = telegram.wait_for("Draw the logo", chat=people.other, after=card)
    assert ("Round or square?" in accepted.text, ":\nRound\n" in accepted.text) == (True, True)
