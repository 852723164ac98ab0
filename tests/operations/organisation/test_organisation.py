"""Mail, the board, memory, heartbeats, handover and costs, under each caller's scope."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from retinue.adapters.store import Store
from retinue.domain.chat import Address
from retinue.domain.errors import Refused
from retinue.domain.plan import Due
from retinue.domain.scope import Caller
from retinue.domain.usage import OverBudget, Usage
from retinue.operations.intake import answers, receive, schedules
from retinue.operations.organisation import ACTS
from retinue.operations.organisation.briefing import brief_on_organisation
from retinue.operations.team import versions
from retinue.operations.tickets import budgets
from retinue.operations.tools.catalog import AskPerson, Delegate, SetupTool
from tests.installation import agent, person

TEAM = {
    "org": "org",
    "nodes": [
        {"id": "org", "kind": "org", "orchestratorPosition": "head", "children": ["web", "data"]},
        {"id": "web", "kind": "team", "orchestratorPosition": "web-lead"},
        {"id": "data", "kind": "team", "orchestratorPosition": "data-lead"},
    ],
    "positions": [
        *(agent("head", "orchestrator"), agent("web-lead", "orchestrator"), person("data-lead", 2)),
        *(agent("web-1", teamId="web"), person("web-2", 3, teamId="web"), agent("data-1", teamId="data")),
        agent("guest", teamId="web", restricted=True),
    ],
}
BY_NAME = {act.name.removeprefix("team_"): act for act in ACTS}


@pytest.fixture
def act(desk):
    """Act as an agent's position, or as a person's identity."""
    desk.configure(**TEAM)

    def act(who, name, /, store=desk.store, **arguments):
        with store.write() as tx:
            caller = Caller.person(tx.org, who) if ":" in who else Caller(tx.org, who, who, agent=True)
            return BY_NAME[name].parse(arguments).run(tx, caller)

    return act


def refusal(act, *arguments, **more):
    with pytest.raises(Refused) as raised:
        act(*arguments, **more)
    return raised.value.code


def ask(desk, to, text="Work"):
    return desk.do(receive.ask, receive.Ask(text=text, to=to)).id


def beat(desk):
    desk.do(schedules.fall_due, Due(schedule=None, at=datetime.now(UTC)))


def test_mail_follows_the_acl_is_read_once_and_starts_no_turn(desk, act):
    assert refusal(act, "web-1", "mail_send", to="data-1", body="Hi") == "ACL_DENY"
    assert refusal(act, "web-1", "mail_send", to="data-1", body=" ") == "EMPTY_BODY"
    assert refusal(act, "telegram:9", "mail_send", to="web-1", body="Hi") == "NO_POSITION"
    act("telegram:3", "mail_send", to="web-1", body="The logo is ready")
    act("web-1", "mail_send", to="web-2", body="Thanks")

    assert desk.do(lambda tx: tx.tickets.open_ids()) == []
    assert "Thanks" in desk.said(3)
    id = ask(desk, "web-1")
    assert [desk.do(brief_on_organisation, id) for _ in range(2)] == ["", ""]
    [notice] = desk.do(lambda tx: tx.inputs.unread(id, "notice")).values()
    assert "The logo is ready" in notice.text
    assert act("web-1", "mail_recv") == act("data-1", "mail_recv", all=True) == []
    assert {letter.body for letter in act("web-lead", "mail_recv", all=True)} == {"(private)"}
    assert {letter.body for letter in act("head", "mail_recv", all=True)} == {"The logo is ready", "Thanks"}


def test_an_announcement_reaches_exactly_its_recipients(desk, act):
    assert refusal(act, "web-1", "announce", scope="team", body="Hi") == "BROADCAST_FORBIDDEN"
    assert refusal(act, "web-lead", "announce", scope="org", body="Hi") == "BROADCAST_FORBIDDEN"
    act("web-lead", "announce", scope="team", body="Team")
    desk.configure(**TEAM, roles={"orchestrator": {"subscription": ["team"]}})
    act("head", "announce", scope="org", body="All")
    heard = {
        id: [letter.body for letter in act(id, "mail_recv")] for id in ("head", "web-lead", "web-1", "data-1", "guest")
    }
    assert heard == {"head": ["Team"], "web-lead": [], "web-1": ["Team", "All"], "data-1": ["All"], "guest": []}


def test_the_board_keeps_its_rules_and_a_refusal_changes_nothing(desk, act):
    first = act("web-lead", "task_create", title="Design", assignee="web-1")
    second = act("web-lead", "task_create", title="Build", assignee="web-1", deps=[first.id, first.id])
    ticket = ask(desk, "web-1")
    refusals = [
        refusal(act, "web-1", "task_create", title="Help", assignee="data-1"),
        refusal(act, "web-1", "task_create", title="Help", assignee="web-1", deps=["b-none"]),
        refusal(act, "data-1", "task_claim", taskId=first.id),
        refusal(act, "web-1", "task_claim", taskId=first.id, expectedRevision=7),
        refusal(act, "web-lead", "task_remove", taskId=first.id),
        refusal(act, "web-1", "task_complete", taskId=ticket),
    ]
    assert refusals == [
        "ACL_DENY",
        "TASK_NOT_FOUND",
        "TASK_NOT_FOUND",
        "STALE_REVISION",
        "TASK_HAS_DEPENDENTS",
        "STATE_ILLEGAL",
    ]
    assert [(row.id, row.revision) for row in act("web-1", "task_list")] == [(first.id, 1), (second.id, 1), (ticket, 1)]

    act("web-1", "task_complete", taskId=first.id)
    act("head", "task_remove", taskId=second.id)
    assert refusal(act, "web-1", "task_claim", taskId=second.id) == "TASK_DELETED"
    assert [letter.kind for letter in act("web-lead", "mail_recv")] == ["result"]


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["web-1", "web-lead", "head", "telegram:1"]), min_size=2, max_size=4))
def test_of_racing_claims_one_wins(desk, act, claimants):
    task = act("web-lead", "task_create", title="Build", assignee="web-1")

    def claim(who):
        try:
            return act(who, "task_claim", store=Store(desk.store.home), taskId=task.id).revision
        except Refused:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert list(filter(None, pool.map(claim, claimants))) == [2]


def test_an_agent_sees_only_that_a_peers_task_exists_if_a_person_has_it(act):
    act("telegram:3", "task_create", title="See the dentist", assignee="web-2")
    assert [[task.title for task in act(who, "task_list")] for who in ("web-1", "web-lead", "head")] == [
        *([], ["(private)"], ["See the dentist"])
    ]


def test_memory_is_found_in_english_and_chinese_within_scope(desk, act):
    deploys = act("web-1", "memory_save", level="team", content="Deployments need the staging flag")
    payment = act("web-1", "memory_save", level="team", content="支付服务周五不发布")
    act("web-1", "memory_save", level="private", content="I deploy slowly")
    assert refusal(act, "web-1", "memory_save", level="org", content="Mine") == "MEMORY_FORBIDDEN"
    assert refusal(act, "web-1", "memory_save", level="team", teamId="data", content="Mine") == "MEMORY_FORBIDDEN"

    assert act("head", "memory_recall", query="how is a deployment flagged?") == [deploys]
    assert act("web-lead", "memory_recall", query="什么时候可以发布支付？") == [payment]
    assert act("data-1", "memory_recall") == act("guest", "memory_recall") == []
    briefing = desk.do(brief_on_organisation, id := ask(desk, "web-1", "Fix the staging server"))
    assert ("staging flag" in briefing, "支付" in briefing) == (True, False)

    assert refusal(act, "web-lead", "memory_forget", id=deploys.id) == "PERMISSION_DENIED"
    act("telegram:3", "memory_correct", id=deploys.id, content="Use the canary")
    assert desk.do(brief_on_organisation, id).endswith('"Use the canary"')
    act("telegram:3", "memory_forget", id=payment.id)
    assert [memory.content for memory in act("head", "memory_recall")] == ["Use the canary"]


def test_a_direct_chats_words_show_nowhere_else(desk, act):
    desk.turn(id := desk.hear("violet-42", user=2), says="Kept violet-42.")
    desk.hear("/new violet-42 again", user=2)
    desk.hear("/status")
    beat(desk)
    shown = [
        act("telegram:1", name, **more)
        for name, more in (("status", {}), ("status", {"ticket": id}), ("run", {}), ("task_list", {}))
    ]
    assert all("violet" not in str(each) and "(private)" in str(each) for each in (*shown, desk.said(1)))


def test_a_heartbeat_folds_once_a_level_and_a_quiet_organisation_sends_nothing(desk, act):
    beat(desk)
    assert act("telegram:1", "mail_recv", all=True) == []
    for position in "web-1", "data-1":
        desk.turn(ask(desk, position), says=f"## Conclusion\nDone by {position}.\n## Metrics\n- tests: 2")
    beat(desk)
    beat(desk)

    [summary] = act("head", "mail_recv")
    assert all(words in summary.body for words in ("web-lead:", "Done by data-1", "tests: 4", "completed: 2"))
    assert desk.said(2).count("Done by data-1") == 1
    assert "web-1" not in desk.said(2)


def test_anomalies_rise_without_waiting_for_a_fold(desk, act):
    desk.turn(id := ask(desk, "data-1"), says="No VPN.", state="blocked")
    assert f"{id} (Work): blocked" in desk.said(2)
    task = act(
        "telegram:2", "task_create", title="Late", assignee="data-1", deadlineAt=datetime.now(UTC) - timedelta(1)
    )
    beat(desk)
    beat(desk)
    assert desk.said(2).count(f"{task.id} of data-1 is overdue") == 1


@pytest.mark.parametrize(("policy", "step"), [("transfer", "wait for person"), ("cancel", "end")])
def test_replacing_an_occupant_hands_over_its_work(desk, act, policy, step):
    positions = [each | {"handover": {"reassignOpenTasks": policy}} for each in TEAM["positions"]]
    desk.do(versions.apply, "# Ours.\n" + yaml.safe_dump(TEAM | {"positions": positions}))
    id = ask(desk, "web-1", "Draw the logo")
    act("web-lead", "task_create", title="Build", assignee="web-1")
    assert refusal(act, "telegram:2", "replace", position="web-1", occupant="telegram:7") == "PERMISSION_DENIED"
    assert refusal(act, "web-lead", "replace", position="web-1", occupant="wizard") == "PRESET_NOT_FOUND"

    done = act("web-lead", "replace", position="web-1", occupant="telegram:7")

    assert (done.tasks, done.tickets, done.cancelled, desk.look(id)) == (1, 1, 2 * (policy == "cancel"), step)
    assert [request.responders for request in desk.inbox] == [("telegram:7",)] * (policy == "transfer")
    assert "the agent coder → Telegram user 7" in desk.said(7)
    assert [memory.kind for memory in act("telegram:7", "memory_recall")] == ["handover"]
    assert desk.store.home.team_file.read_text().startswith("# Ours.")


def test_a_handover_whose_note_may_not_be_saved_changes_nothing(desk, act):
    positions = [each | {"handover": {"inheritMemory": "org"}} for each in TEAM["positions"]]
    desk.configure(**TEAM | {"positions": positions})
    before = desk.store.home.team_file.read_text()
    assert refusal(act, "web-lead", "replace", position="web-1", occupant="analyst") == "MEMORY_FORBIDDEN"
    assert desk.store.home.team_file.read_text() == before


@pytest.mark.parametrize("choice", ["allow", "deny"])
def test_team_setup_waits_for_an_owner(desk, act, choice):
    bind = {"action": "bind", "channel": "telegram", "peerId": "-5"}
    with pytest.raises(Refused, match="not you or below you"):
        desk.turn(ask(desk, "web-lead"), (SetupTool, bind | {"target": "data-1"}))
    desk.turn(id := ask(desk, "web-lead"), (SetupTool, bind | {"target": "web-1"}))
    [request] = desk.inbox
    assert (desk.do(lambda tx: tx.org.team.routes), '"target":"web-1"' in request.text) == ((), True)
    desk.do(answers.answer, request.id, "telegram:1", choice)
    assert desk.look(id) == "turn"
    assert len(desk.do(lambda tx: tx.org.team.routes)) == (choice == "allow")


def test_authority_is_a_ceiling_on_delegation(desk, act):
    desk.configure(**TEAM, roles={"orchestrator": {"authority": "team"}})
    with pytest.raises(Refused) as raised:
        desk.turn(
            ask(desk, "head"), (Delegate, {"target": "web-1", "task": "Go", "requirements": ["a"], "acceptance": ["b"]})
        )
    assert raised.value.code == "AUTHORITY_EXCEEDED"


def test_removing_a_position_says_what_happens_to_its_work(desk, act):
    id, task = ask(desk, "web-1"), act("web-lead", "task_create", title="Build", assignee="web-1")
    fewer = TEAM | {"positions": [each for each in TEAM["positions"] if each["id"] != "web-1"]}
    applied = desk.do(versions.replace, yaml.safe_dump(fewer))
    assert applied.consequences == (
        f"{id} was with web-1: its attempt fails, and web-lead may reassign it.",
        f"{task.id} was with web-1: it passes to web-lead.",
    )
    assert (desk.look(id), act("web-lead", "task_list")[0].assignee) == ("decide", "web-lead")
    assert "-- id: web-1" in desk.do(versions.history)[0].diff


def test_costs_are_scoped_and_a_monthly_cap_holds_only_its_position(desk, act):
    desk.configure(**TEAM | {"positions": [each | {"monthlyUsd": 1} for each in TEAM["positions"]]})
    web, data = (desk.ticket(ask(desk, position)) for position in ("web-1", "data-1"))
    desk.do(budgets.charge, web, "web-1", "big", Usage(tokens=10, usd=1.5))
    desk.do(budgets.charge, data, "data-1", "small", Usage(tokens=5, usd=0.25))

    assert [(cost.key, cost.usd) for cost in act("telegram:2", "costs")] == [("data-1", 0.25)]
    assert [cost.key for cost in act("head", "costs", by="model")] == ["big", "small"]
    assert [(cost.key, cost.tokens) for cost in act("head", "costs", by="week")] == [
        (f"{datetime.now(UTC):%G-W%V}", 15)
    ]
    desk.do(budgets.check, data, "data-1")
    with pytest.raises(OverBudget) as over:
        desk.do(budgets.check, web, "web-1")
    desk.do(budgets.ask_for_more, web, over.value)
    assert ("This month web-1" in desk.inbox[0].text, desk.inbox[0].expires_at.day) == (True, 1)


def test_the_audit_and_doctor_keep_to_the_readers_subtree(desk, act):
    ask(desk, "web-1")
    ask(desk, "data-1")
    assert [row.position for row in act("web-lead", "run").rows] == ["web-1"]
    assert "configuration" in act("telegram:1", "run").events
    assert "reaches guest" in act("web-lead", "doctor")
    assert act("telegram:2", "doctor") == "No faults."


def test_chat_commands_work_only_in_a_direct_chat(desk, act):
    desk.hear("/remember team Fridays are frozen", user=3)
    desk.hear("/memory friday", user=3, chat=-5)
    desk.hear("/task", user=3)
    desk.hear("/send web-1 See the memory", user=3)
    assert ("direct chat" in desk.said(-5), "frozen" in desk.said(-5)) == (True, False)
    assert "/task ASSIGNEE TITLE" in desk.said(3)
    assert [letter.body for letter in act("web-1", "mail_recv")] == ["See the memory"]
    assert len(act("web-1", "memory_recall", query="friday")) == 1


def test_a_direct_reply_about_a_shared_ticket_opens_a_private_one(desk, act):
    shared = desk.hear("Work", chat=-5)
    desk.do(lambda tx: tx.posts.add(Address(channel="telegram", peer="1", direct=True), "card", shared))
    private = desk.hear("violet-42", replies_to="card")
    assert (private != shared, desk.ticket(private).private_to) == (True, "telegram:1")


def test_only_the_new_occupant_reads_what_the_handed_over_work_is(desk, act):
    act("telegram:3", "task_create", title="Salary review", assignee="web-2")
    done = act("web-lead", "replace", position="web-2", occupant="telegram:7")
    assert "Salary review" in desk.said(7)
    assert "Salary" not in done.note + str(act("web-1", "memory_recall"))
    assert refusal(act, "telegram:2", "replace", position="data-1", occupant="telegram:99") == "PERMISSION_DENIED"


def test_an_owner_who_looks_at_an_agents_mail_leaves_it_unread(act):
    act("web-lead", "mail_send", to="head", body="News")
    assert [len(act(who, "mail_recv")) for who in ("telegram:1", "head", "head")] == [1, 1, 0]


def test_an_agents_open_question_goes_when_a_person_takes_its_place(desk, act):
    desk.turn(id := ask(desk, "web-1"), (AskPerson, {"question": "Which?"}))
    act("telegram:1", "replace", position="web-1", occupant="telegram:7")
    desk.look(id)
    assert [request.purpose for request in desk.inbox] == ["task"]


def test_tasks_follow_a_person_across_their_positions_and_a_position_across_nodes(desk, act):
    desk.configure(**TEAM | {"positions": [*TEAM["positions"], person("web-3", 2, teamId="web")]})
    task = act("web-lead", "task_create", title="Build", assignee="web-3")
    assert act("telegram:2", "task_claim", taskId=task.id).status == "claimed"
    desk.configure(**TEAM | {"positions": [*TEAM["positions"], agent("web-3", teamId="data")]})
    assert [row.team_id for row in act("telegram:2", "task_list")] == ["data"]
