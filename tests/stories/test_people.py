"""People hold positions."""

from datetime import UTC, datetime, timedelta

from tests.installation import agent, by_position, delegate, events, eventually, person, report, squad, steps, write

HURRIED = {"remindMinutes": 0.01, "escalateMinutes": 0.01, "reassignMinutes": 0.01}


def test_a_person_accepts_a_task_gets_follow_ups_and_reports(retinue, model, telegram, people):
    retinue.configure(**squad(person("designer", people.other)), policy=people.policy())
    model.script = steps(delegate("designer", "Draw the logo"), "Waiting.", "We have a logo.")
    id = retinue.ask()
    card = telegram.wait_for("Draw the logo", chat=people.other)
    assert "Acceptance:" in card.text
    assert "Only" in telegram.press(card, "Accept", people.owner)

    telegram.press(card, "Accept", people.other)
    accepted = telegram.wait_for("Draw the logo", chat=people.other, after=card)
    [child] = retinue.show(id)["children"]
    assert (child["state"], child["waitingOn"]) == ("running", "task")
    retinue.call("POST", f"/tickets/{child['id']}/reply", text="Make it round")
    telegram.wait_for("Make it round", chat=people.other)
    telegram.say("I sent it to Bob.", user=people.other, reply_to=accepted)
    telegram.press(telegram.wait_for("is still open", chat=people.other), "Done", people.other)

    retinue.ended(id)
    assert "Its report:\nI sent it to Bob." in model.prompts[-1].said("user")[-1]


def test_a_refusal_in_words_is_not_done_and_stop_is_not_a_retry(retinue, telegram, people):
    retinue.configure(
        **squad(person("designer", people.other), lead=person("lead", people.requester)), policy=people.policy()
    )
    id = retinue.ask("Draw the logo", to="designer")

    telegram.say("I can't do this", user=people.other, reply_to=telegram.wait_for("Draw the logo", chat=people.other))
    telegram.say(
        "no, stop", user=people.requester, reply_to=telegram.wait_for("rejected the task", chat=people.requester)
    )

    ticket = retinue.ended(id, "failed")
    assert (ticket["attempt"], ticket["outcome"]) == (0, None)


def test_silence_brings_a_reminder_then_the_lead_then_reassignment(retinue, model, telegram, people):
    team = squad(person("designer", people.other), agent("coder"), lead=person("lead", people.requester))
    retinue.configure(**team, policy=people.policy(chase=HURRIED))

    ticket = retinue.ended(retinue.ask("Draw the logo", to="designer"))

    kinds = [event["kind"] for event in ticket["timeline"]]
    assert [kind for kind in kinds if kind in ("reminder", "stalled", "reassigned")] == [
        "reminder",
        "stalled",
        "reassigned",
    ]
    assert (ticket["position"], ticket["attempt"]) == ("coder", 0)
    assert "Draw the logo" in model.prompts[0].said("user")[0]
    telegram.wait_for("Reminder:", chat=people.other)
    telegram.wait_for("designer has not answered", chat=people.requester)
    card = telegram.wait_for("This request expired", chat=people.other)
    assert "expired" in telegram.press(card, "Done", people.other)


def test_the_chase_keeps_to_working_hours(retinue, people):
    day = datetime.now(UTC) + timedelta(days=3)
    hours = {"timezone": "UTC", "days": [day.strftime("%a").lower()], "start": "09:00", "end": "17:00"}
    retinue.configure(**squad(person("designer", people.other)), policy=people.policy(workingHours=hours))
    request = retinue.request(retinue.ask(to="designer"), "task")
    assert request["expiresAt"] == f"{day:%Y-%m-%d}T13:00:00Z"


def test_a_person_who_leads_delegates_from_the_card_and_reviews(retinue, model, telegram, people, repository):
    retinue.configure(**squad(agent("coder"), lead=person("lead", people.other)), policy=people.policy())
    model.script = steps(write("logo.svg", "<svg/>"), "Drew it.")
    id = retinue.ask("Draw the logo", repo=str(repository))
    card = telegram.wait_for("A task for lead", chat=people.other)

    telegram.say("/delegate nobody", user=people.other)
    telegram.wait_for("nobody", chat=people.other, after=card)
    telegram.press(card, "Delegate to coder", people.other)
    review = telegram.wait_for("The delegated work is back", chat=people.other)
    assert "Its report:\nDrew it." in review.text
    assert retinue.show(id)["waitingOn"] == "review"
    telegram.press(review, "Done", people.other)

    ticket = retinue.ended(id)
    assert (ticket["result"], ticket["files"]) == ("Drew it.", ["logo.svg"])
    assert ticket["branch"]


def test_a_person_who_delegated_by_command_decides_on_a_card(retinue, model, telegram, people):
    team = squad(agent("coder"), agent("spare"), lead=person("lead", people.other))
    retinue.configure(**team, policy=people.policy())
    model.script = by_position(coder=steps(report("failed", "No pencil.")), spare=steps("Drew it."))
    id = retinue.ask("Draw the logo")
    telegram.wait_for("A task for lead", chat=people.other)
    eventually(lambda: retinue.show(id)["waitingOn"])

    telegram.say("/delegate coder: keep it small", user=people.other)
    card = telegram.wait_for("No pencil.", chat=people.other)
    telegram.press(card, "Reassign to spare", people.other)

    telegram.wait_for("Its report:\nDrew it.", chat=people.other)
    assert "keep it small" in model.prompts[0].said("user")[0]
    assert not any(prompt.deciding for prompt in model.prompts)


def test_a_rejected_task_goes_to_the_decider(retinue, model, telegram, people):
    retinue.configure(**squad(person("designer", people.other)), policy=people.policy())
    model.script = by_position()
    id = retinue.ask("Draw the logo", to="designer")
    card = telegram.wait_for("Draw the logo", chat=people.other)
    telegram.say("reject: no brand colours yet", user=people.other, reply_to=card)
    again = telegram.wait_for("Try once more.", chat=people.other)
    assert "no brand colours yet" in model.prompts[0].said("user")[0]
    telegram.press(again, "Done", people.other)
    assert retinue.ended(id)["attempt"] == 1


def test_the_operator_answers_for_a_person_who_cannot_be_reached(retinue, telegram, people):
    away = {"id": "away", "occupant": {"kind": "human", "im": {"channel": "elsewhere", "userId": "u1"}}}
    retinue.configure(**squad(away), policy=people.policy())
    id = retinue.ask(to="away")
    telegram.wait_for("elsewhere user u1 could not be delivered", chat=people.owner)
    retinue.answer(retinue.request(id, "task"), "Done by phone.")
    ticket = retinue.ended(id)
    assert (ticket["result"], events(ticket, "answered")[0]["by"]) == ("Done by phone.", "local:operator")
