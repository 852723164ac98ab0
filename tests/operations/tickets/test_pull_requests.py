from unittest.mock import AsyncMock

import pytest

from retinue.adapters.store.tickets import Superseded
from retinue.domain.assessment import Assessment, RuleFinding
from retinue.domain.chat import Address, PullRequest
from retinue.domain.errors import Blocked
from retinue.domain.plan import Crash
from retinue.domain.work import Evidence, Work
from retinue.operations.intake import evaluate
from retinue.operations.repositories import delivery
from retinue.operations.tickets import follow_ups, pull_requests, pushes, steps
from retinue.operations.tools.catalog import Delegate, RunAction
from tests.installation import agent, squad

REPO = "acme/app"
PULL = PullRequest(address=Address(channel="github", peer=REPO, topic="2"), url="https://git.example/2", ref="p/2")
ON_PULL = {"channel": "github", "chat": REPO, "topic": "2", "pull": PULL.but(branch="feature")}
POLICY = {"owners": ["telegram:1"], "allowed": ["github:reviewer", "telegram:2"]}


def becomes(desk, state):
    desk.hear("", user="reviewer", **ON_PULL | {"kind": "pull request", "pull": PULL.but(state=state)})


def proposes(desk, id):
    desk.do(steps.conclude, desk.ticket(id), lambda tx, it: steps.checked(tx, it.but(evidence=Evidence(), pull=PULL)))


def up_for_review(desk, policy=POLICY, **asking):
    desk.configure(policy=policy)
    id = desk.hear("Work", **asking)
    desk.do(lambda tx: tx.tickets.save((ticket := tx.tickets.get(id)).but(brief=ticket.brief.but(verification=("x",)))))
    assert desk.turn(id, says="Done.") == "check"
    proposes(desk, id)
    return id


def test_a_card_raised_during_review_goes_to_its_responder_and_not_to_the_pull_request(desk):
    id = up_for_review(desk)
    desk.hear("Deploy it too", user="reviewer", **ON_PULL)
    desk.turn(id, (RunAction, {"name": "deploy", "arguments": {"target": "db.internal"}}))
    desk.do(steps.handle_obstacle, desk.ticket(id), Blocked(f"No key in {desk.store.home.env_file}"))
    assert all(words in desk.said() for words in ("db.internal", "No key in $RETINUE_HOME/.env"))
    assert "is waiting for" in desk.said(REPO)
    assert not any(words in desk.said(REPO) for words in ("db.internal", "No key"))


def test_a_ticket_stored_with_no_name_for_its_base_learns_it_in_silence(desk):
    old = Work(base="b", start="b", head="h", published="h")
    ticket = desk.ticket(up_for_review(desk)).but(work=old)
    ticket = desk.do(pull_requests.note_base, ticket, old.but(base_branch="main"), ["main"])
    assert (ticket.work.base_branch, "deleted" in desk.said()) == ("main", False)


def test_an_update_that_keeps_crashing_is_put_to_the_owners(desk):
    crash = Crash(ticket=up_for_review(desk), step="update pull", reason="The worker went silent.", type=None)
    assert [desk.do(steps.crashed, crash).step for _ in range(steps.MAX_CRASHES)][-1] == "wait for person"


def test_other_work_on_a_tickets_pull_request_gets_its_own_branch_and_its_own_stop(desk):
    first = up_for_review(desk)
    second = desk.hear("/new Other work", user="reviewer", **ON_PULL)
    desk.hear("/stop", user="reviewer", addressed=False, **ON_PULL)
    assert desk.ticket(second).branch.endswith(second)
    assert (desk.look(first), desk.look(second)) == ("wait for review", "end")


@pytest.mark.parametrize("read_first", [False, True])
def test_reopening_a_pull_request_voids_its_closing_and_not_a_persons_stop(desk, read_first):
    id = up_for_review(desk)
    becomes(desk, "closed")
    becomes(desk, "open")
    assert desk.look(id) == "wait for review"
    becomes(desk, "closed")
    desk.do(follow_ups.stop, id, "telegram:1")
    if read_first:
        desk.look(id)
    becomes(desk, "open")
    assert (desk.look(id), desk.ticket(id).final) == ("end", True)


@pytest.mark.parametrize(("state", "stop_first"), [("closed", False), ("closed", True), ("merged", True)])
def test_the_chat_hears_of_a_pull_request_that_ended_beside_a_stop(desk, state, stop_first):
    id = up_for_review(desk)
    if stop_first:
        desk.do(follow_ups.stop, id, "telegram:1")
    becomes(desk, state)
    desk.do(follow_ups.stop, id, "telegram:1")
    assert desk.look(id) == "end"
    assert (desk.ticket(id).state, desk.ticket(id).pull) == ("cancelled", None)
    assert state in desk.said()


def test_a_child_that_is_reopened_under_a_pending_stop_is_stopped_too(desk):
    desk.configure(policy=POLICY, **squad(agent("coder")))
    brief = {"task": "Part", "requirements": ["Do it"], "acceptance": ["Done"], "verification": "x"}
    desk.turn(root := desk.hear("Work"), (Delegate, {"target": "coder"} | brief))
    [child] = desk.children(root)
    assert desk.turn(child, says="Done.") == "check"
    proposes(desk, child)
    becomes(desk, "closed")
    assert desk.look(child) == "end"
    desk.do(follow_ups.stop, root, "telegram:1")
    becomes(desk, "open")
    assert not desk.do(pushes.begin, desk.ticket(child), "c0ffee")
    assert (desk.look(child), desk.ticket(child).final) == ("end", True)


def test_remarks_push_out_older_remarks_and_not_a_failed_check(desk):
    id = up_for_review(desk, POLICY | {"rounds": 1})
    desk.do(lambda tx: tx.tickets.save(tx.tickets.get(id).but(feedback_rounds=1)))
    desk.hear("test_login failed", user="ci", human=False, addressed=False, **ON_PULL | {"kind": "checks"})
    assert desk.look(id) == "wait for review"
    remarks = [f"+{number}" for number in range(evaluate.MAX_CONTEXT + 1)]
    for remark in remarks:
        desk.hear(remark, user="passerby", addressed=False, **ON_PULL)
    kept = desk.do(lambda tx: tx.inputs.unread(id, "context"))
    assert [each.text for each in kept.values()] == ["test_login failed", *remarks[1:]]


async def test_a_worker_that_wakes_after_another_has_stopped_the_ticket_proposes_nothing(desk, runtime):
    frozen, forge = desk.ticket(id := up_for_review(desk)), AsyncMock()
    desk.do(follow_ups.stop, id, "telegram:1")
    assert desk.look(id) == "end"

    with pytest.raises(Superseded):
        await delivery.propose(runtime, frozen, frozen.described, forge, REPO)

    forge.propose.assert_not_called()


def test_a_channel_follows_the_threads_and_pull_requests_of_its_tickets_though_one_is_damaged(desk):
    up_for_review(desk)
    for peer, topic in (REPO, "7"), (REPO, "8"), (f"{REPO}2", "9"):
        id = desk.hear("Work", user="reviewer", channel="github", chat=peer, topic=topic)
        if topic == "8":
            desk.damage(id)

    def followed(place):
        found = desk.do(lambda tx: tx.tickets.followed_on(place, 60))
        return {each.address.thread: each.owned for each in found}

    assert followed(f"github:{REPO}") == {f"github:{REPO}:2": True, f"github:{REPO}:7": False}
    assert followed("github") == followed(f"github:{REPO}") | {f"github:{REPO}2:9": False}
    assert followed("telegram") == {"telegram:1": False}


def test_unrequested_work_never_moves_a_persons_branch(desk):
    rule, row = {"id": "copy", "instruction": "Wording."}, {"unlistedUnaddressed": "inferred"}
    desk.configure(policy=POLICY | {"mode": "auto", "rules": [rule], "admission": {"github": {REPO: row}}})
    desk.hear("A typo", user="stranger", addressed=False, **ON_PULL)
    accepted = Assessment(
        **dict.fromkeys(("reason", "title", "scope", "intent_evidence"), "Typo"),
        decision="accept",
        implementation_requested=True,
        requires_design_decision=False,
        rules=[RuleFinding(rule_id="copy", matched=True, reason="Typo")],
        target_basis="specified",
    )
    desk.do(lambda tx: evaluate.evaluate(tx, tx.triggers.get("0"), accepted))
    assert desk.ticket(desk.do(lambda tx: tx.triggers.ticket_of("0"))).branch.startswith("retinue/")


def test_a_requester_whom_only_a_row_admits_can_review_their_own_pull_request(desk):
    policy = POLICY | {"admission": {"github": {"issues": {"unlistedAddressed": "explicit"}}}}
    id = up_for_review(desk, policy, user="guest", channel="github", chat=REPO, topic="1", row="issues")
    desk.hear("Mine too", user="stranger", addressed=False, **ON_PULL)
    assert desk.look(id) == "wait for review"
    desk.hear("One more thing", user="guest", addressed=False, **ON_PULL)
    assert desk.look(id) == "turn"


@pytest.mark.parametrize("event", [{"user": "reviewer"}, {"user": "ci", "human": False, "kind": "checks"}])
def test_a_lapsed_mandate_is_said_on_the_pull_request_and_nothing_wakes_it(desk, event):
    id = up_for_review(desk, user=2)
    desk.configure(policy=POLICY | {"allowed": ["github:reviewer"]})
    desk.hear("It is wrong", addressed=False, **ON_PULL, **event)
    [(_, decision, _)] = desk.do(lambda tx: tx.triggers.decisions(1, None))
    assert (desk.look(id), decision.reason.partition(":")[0]) == ("wait for review", "mandate-lapsed")
    assert all("no longer follows" in desk.said(chat) for chat in (2, REPO))


def test_reopening_resumes_the_round_that_the_close_cut_short(desk):
    id = up_for_review(desk)
    desk.hear("Rename it", user="reviewer", **ON_PULL)
    assert desk.look(id) == "turn"
    desk.do(lambda tx: tx.inputs.mark_read(tx.inputs.unread(id, "message")))
    for state, step in ("closed", "end"), ("open", "turn"):
        desk.hear("", user="reviewer", kind="pull request", **ON_PULL | {"pull": PULL.but(state=state)})
        assert desk.look(id) == step
    assert "reopened by GitHub user reviewer" in desk.said()
