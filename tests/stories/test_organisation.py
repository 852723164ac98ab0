"""The organisation at work: its flows, its memory, its schedules, and an occupant swapped part-way."""

import json
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest

from retinue.adapters.scripted_model import Call
from tests.installation import agent, by_position, delegate, eventually, git, squad, steps, write
from tests.standins.web_search import SearchStandIn

SAMPLE = sorted((Path(__file__).parents[3] / "shared/samples/team").glob("team-quant.yml"))
RUNBOOK = Call("team_doc_create", {"provider": "wiki", "title": "Runbook", "body": "Turn it off."})


@pytest.mark.parametrize("sample", SAMPLE, ids=lambda path: path.stem)
def test_six_flows_and_a_swap_on_twenty_eight_positions(retinue, model, telegram, people, repository, gate, sample):
    policy = json.dumps(people.policy(heartbeatMinutes=0.03))
    retinue.call("PUT", "/team", text=f"{sample.read_text()}\npolicy: {policy}\n")
    assert retinue.json("check")["positions"] == 28

    java = steps(
        [
            write("ledger.txt", "half done"),
            Call("team_mail_send", {"to": "qa-1", "body": "The ledger is coming"}),
            Call("team_memory_save", {"level": "team", "content": "The ledger rounds to four places"}),
            Call("team_task_create", {"title": "Load-test the ledger", "assignee": "qa-1"}),
        ],
    )
    model.script = by_position(
        tech_director=steps(delegate("eng-lead", "Build the ledger"), "Waiting.", "The ledger is built."),
        eng_lead=steps(
            delegate("java-1", "Write the ledger"),
            "Waiting.",
            delegate("qa-1", "Test the ledger"),
            "Waiting.",
            "Built and tested.",
        ),
        java_1=lambda prompt: gate.hold("Never heard.") if prompt.step else java(prompt),
        qa_1=steps("It holds."),
    )

    # An announcement goes to everyone, and delegation goes down.
    assert "27 position(s)" in retinue.run("announce", "Freeze on Friday").stdout
    id = retinue.ask("Build the ledger", to="tech-director", repo=str(repository))
    gate.wait()
    assert "Freeze on Friday" in "".join(model.prompts[0].said("user"))

    # The heartbeat comes up, folded.
    def heartbeat():
        return [each for each in retinue.json("mail", "read", "--as", "ceo-pmo") if each["kind"] == "heartbeat"]

    assert "tech-director" in eventually(heartbeat)[-1]["body"]

    # A person takes the agent's place in the middle of its turn.
    assert retinue.json("replace", "java-1", f"telegram:{people.other}")["tickets"] == 1
    card = telegram.wait_for("A task for java-1", chat=people.other)
    telegram.wait_for("Handover of java-1", chat=people.other)
    telegram.say("/memory ledger rounding", user=people.other)
    telegram.wait_for("The ledger rounds to four places", chat=people.other)
    telegram.say("Finished by hand.", user=people.other, reply_to=card)

    # Receipts come up; mail and the board went sideways; memory reached a colleague.
    ticket = retinue.ended(id)
    tester = next(prompt for prompt in model.prompts if prompt.holds("qa-1"))
    assert all(words in "".join(tester.said("user")) for words in ("The ledger is coming", "Load-test the ledger"))
    assert "rounds to four places" in tester.instructions
    assert any("Its report:\nFinished by hand." in "".join(prompt.said("user")) for prompt in model.prompts)
    assert git(repository, "show", f"{ticket['branch']}:ledger.txt") == "half done"
    [task] = retinue.json("task", "list", "--as", "qa-1")
    later = retinue.json("task", "add", "qa-1", "Later", "--deadline", "2031-01-31T17:00", "--after", task["id"])
    assert (later["deps"], later["deadlineAt"][:4]) == ([task["id"]], "2031")
    later = retinue.json("task", "edit", later["id"], "--deadline", "none", "--after", "none")
    assert (later["title"], later["deps"], later["deadlineAt"]) == ("Later", [], None)
    retinue.call("POST", "/org/team_task_remove", taskId=later["id"])
    assert retinue.json("task", "done", task["id"], "--as", "qa-1")["status"] == "done"
    assert retinue.json("memory", "list", "ledger", "--as", "ios-1") == []
    assert {"handover", "delegation", "mail", "memory", "settle"} <= set(
        retinue.json("audit", "--as", "eng-lead")["events"]
    )
    assert {"eng-lead", "java-1", "qa-1"} <= {cost["key"] for cost in retinue.json("costs")}
    assert "集团根节点" in (retinue.home / "team.yml").read_text()


def test_one_persons_memory_reaches_nobody_else(retinue, model, telegram, people):
    def script(prompt):
        results = prompt.said("tool")
        if "violet" in prompt.said("user")[0]:
            return steps(Call("team_memory_save", {"level": "team", "content": "Remember: violet-42"}), "Kept.")(prompt)
        return f"I remember {results[0]}" if results else Call("team_memory_recall")

    model.script = script
    telegram.say("remember violet-42", user=people.owner)
    telegram.wait_for("Kept.", chat=people.owner)
    model.prompts.clear()

    replies = []
    for user, chat in (
        (people.requester, people.requester),
        (people.requester, people.group),
        (people.owner, people.group),
    ):
        telegram.say("what do you remember?", user=user, chat=chat, mention=chat < 0)
        replies.append(telegram.wait_for("I remember", chat=chat, after=replies[-1] if replies else None))
    assert "violet" not in str([[sent.text for sent in replies], [prompt.body for prompt in model.prompts]])
    assert "violet" not in retinue.run("memory", "list").stdout

    telegram.say("/new what do you remember?", user=people.owner)
    recalled = telegram.wait_for("I remember", chat=people.owner)
    assert "violet-42" in recalled.text
    telegram.say("/memory violet", user=people.owner)
    id = telegram.wait_for("violet-42", chat=people.owner, after=recalled).text.split()[0]
    telegram.say(f"/forget {id}", user=people.owner)
    telegram.say("/memory violet", user=people.owner)
    telegram.wait_for("Nothing.", chat=people.owner)


def test_recurring_work_is_raised_once_each_across_a_restart(retinue, model, telegram, people):
    post = {"channel": "telegram", "peerId": people.owner}
    schedule = {"cron": "@every 3s", "position": "coder", "text": "Report the news", "post": post}
    retinue.configure(policy=people.policy(), schedules={"news": schedule})

    def due():
        made = [
            each for each in retinue.call("GET", "/decisions?limit=500") if each["trigger"].startswith("schedule:news")
        ]
        return sorted(datetime.fromisoformat(each["at"]).timestamp() for each in made)

    telegram.wait_for("Answered: Report the news", chat=people.owner)
    retinue.restart()
    restarted = time.time()
    times = eventually(lambda: (found := due()) and found[-1] > restarted and found)
    retinue.configure()

    assert {later - earlier for earlier, later in pairwise(times)} == {3}


@pytest.fixture
def wiki(retinue, repository):
    with (retinue.home / "retinue.yml").open("a") as settings:
        settings.write(f"documents: {{wiki: {{provider: git-wiki, repoPath: '{repository}.git'}}}}\n")
    git(repository.parent, "clone", "--bare", repository, f"{repository}.git")
    retinue.configure(**squad(agent("coder"), agent("writer")))
    return f"{repository}.git"


def test_a_call_that_comes_just_after_a_stop_writes_no_document_and_sends_no_mail(retinue, model, wiki):
    def stopped_first(call):
        def script(_):
            retinue.api.post(f"/tickets/{eventually(lambda: asked)[0]}/stop")
            return call

        asked, model.script = [], script
        asked.append(retinue.ask(to="writer"))
        retinue.ended(asked[0], "cancelled")

    stopped_first(RUNBOOK)
    stopped_first(Call("team_mail_send", {"to": "lead", "body": "Too late"}))

    assert "Runbook" not in git(wiki, "log", "--all")
    assert "Too late" not in retinue.api.post("/org/team_mail_recv?as=lead", json={}).raise_for_status().text


def test_an_agent_writes_a_document_that_the_api_reads(retinue, model, wiki):
    model.script = steps(RUNBOOK, "Written.")

    retinue.ended(retinue.ask(to="writer"))

    [found] = retinue.call("POST", "/org/team_doc_search", query="turn it")["documents"]
    assert "Turn it off." in retinue.run("doc", "read", found["id"]).stdout
    assert (
        retinue.api.post("/org/team_mail_send?as=coder", json={"to": "nobody", "body": "Hi"}).json()["code"]
        == "RECIPIENT_NOT_FOUND"
    )


def test_an_agents_setup_waits_for_an_owner_and_can_be_rolled_back(retinue, model):
    def routed():
        return retinue.json("explain", "route", "local", "desk", "--sender", "operator")["position"]

    retinue.configure(**squad(agent("coder")))
    bind = Call("team_setup", {"action": "bind", "channel": "local", "peerId": "desk", "target": "coder"})
    model.script = steps(bind, "Bound.")
    request = retinue.request(id := retinue.ask(), "setup")
    assert routed() == "lead"

    retinue.answer(request, "allow")
    retinue.ended(id)

    changed, before = retinue.json("history")[:2]
    assert (routed(), "desk" in changed["diff"]) == ("coder", True)
    assert retinue.run("rollback", before["version"]).returncode == 0
    assert routed() == "lead"
    assert "schedules" in json.loads(retinue.run("schema").stdout)["properties"]


def test_a_monthly_cap_holds_a_ticket_and_apply_says_what_removing_its_position_does(retinue, model, tmp_path):
    retinue.configure(**squad(agent("capped", monthlyUsd=0.0001)))
    model.script, model.answers_as = steps(Call("team_memory_recall"), "Finished."), "gpt-4o"
    try:
        assert "This month capped" in retinue.request(id := retinue.ask(to="capped"), "budget")["text"]
    finally:
        model.answers_as = None
    assert len(model.prompts) == 1
    (fewer := tmp_path / "team.yml").write_text(json.dumps(squad()))
    assert f"{id} was with capped: its attempt fails" in retinue.run("apply", fewer).stdout


def test_an_agent_searches_the_web_through_the_configured_provider(retinue, model):
    model.script = steps(Call("web_search", {"query": "tea"}), "Found.")
    with SearchStandIn() as service:
        with (retinue.home / "retinue.yml").open("a") as settings:
            settings.write(f"search: {{provider: searxng, baseUrl: '{service.url}'}}\n")
        retinue.ended(retinue.ask())
    assert "About tea" in model.prompts[-1].said("tool")[0]


def test_the_boards_tools_are_sent_to_the_model_once_there_is_a_task(retinue, model):
    def script(prompt):
        if prompt.step == 1:
            return Call("team_task_complete", {"taskId": json.loads(prompt.said("tool")[0])["id"]})
        return "Noted." if prompt.step else Call("team_task_create", {"title": "Tidy up", "assignee": "planner"})

    retinue.configure(**squad(agent("planner"), agent("other")), entry="planner")
    model.script = script
    for _ in range(2):
        retinue.ended(retinue.ask("Plan it"))

    assert ["team_task_complete" in prompt.tools for prompt in model.prompts] == [False, *[True] * 5]
    assert json.loads(model.prompts[2].said("tool")[1])["status"] == "done"
