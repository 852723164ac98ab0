from contextlib import suppress
from datetime import UTC, datetime
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from retinue.domain import transitions as t
from retinue.domain.brief import Brief
from retinue.domain.chat import Address, PullRequest
from retinue.domain.config.policy import Budget
from retinue.domain.errors import Refused
from retinue.domain.mandate import Mandate
from retinue.domain.ticket import Ticket

NOW = datetime(2030, 1, 1, tzinfo=UTC)
BRIEF = Brief(task="Work")
MANDATE = Mandate(
    policy_version=1,
    sender="chat:1",
    trigger="1",
    rule="owner",
    scope="Work",
    routed_to="coder",
    repositories=("a", "b"),
    actions=(),
    budget=Budget(),
)
NEW = Ticket(
    id="t-1",
    title="Work",
    root="t-1",
    mandate=MANDATE,
    requesters=("chat:1",),
    brief=BRIEF,
    position="coder",
    deciders=("lead", "head"),
    created_at=NOW,
    changed_at=NOW,
)
PULL = PullRequest(address=Address(channel="github", peer="a/b"), url="https://a.example/1", ref="refs/pull/1/head")
MOVES = [
    *(t.Dispatched(), t.Started(), t.Paused("approval"), t.Resumed(), t.Requeued(), t.Reported("Done"), t.Passed()),
    *(t.Failed("No"), t.PassedUp(), t.Retried(BRIEF, "coder"), t.GaveUp("No"), t.Stopped("No"), t.Woken()),
    *(t.Proposed(), t.Revisited(), t.Merged("In"), t.Closed("Out"), t.Reopened(PULL)),
]


def after(*moves, ticket=NEW):
    for move in moves:
        ticket = t.transition(ticket, move)
    return ticket


def test_three_revisions_then_one_attempt_a_level_then_the_owners():
    ticket, asked = NEW, []
    for _ in range(5):
        ticket = after(t.Dispatched(), t.Started(), t.Failed("No"), ticket=ticket)
        asked.append((ticket.attempt.number, ticket.decider, ticket.state))
        ticket = after(t.Retried(BRIEF, "coder"), ticket=ticket)
    assert asked == [*((n, "lead", "running") for n in range(3)), (3, "head", "escalated"), (4, None, "escalated")]


def test_a_wait_returns_to_the_stage_it_interrupted():
    checking = after(t.Dispatched(), t.Started(), t.Reported("Done"), t.Paused("blocked"), t.Resumed())
    assert after(t.Passed(), ticket=checking).result == "Done"
    assert after(t.Dispatched(), t.Started(), t.Paused("answer"), t.Resumed()).state == "queued"


@pytest.mark.parametrize("move", MOVES)
def test_a_stopped_ticket_never_moves_again(move):
    with pytest.raises(Refused, match="is cancelled"):
        after(t.Stopped("No"), move)


@given(st.lists(st.sampled_from(MOVES), max_size=60))
def test_only_a_checked_report_completes_and_escalation_skips_no_level(moves):
    ticket = NEW
    for move in moves:
        with suppress(Refused):
            before, ticket = ticket, t.transition(ticket, move)
            assert ticket.attempt.escalations <= before.attempt.escalations + 1
            assert (
                ticket.state != "completed" or move == t.Merged("In") or (before.stage, move) == ("check", t.Passed())
            )
            assert ticket.state != "waiting" or ticket.waiting_on
            assert ticket.resting == (ticket.result is not None)


def test_every_move_has_a_name_on_the_timeline():
    assert set(t.EVENTS) == set(get_args(t.Move))


@pytest.mark.parametrize("change", [{"state": "faild"}, {"attempt": 1}, {"requesters": "chat:1"}, {"brief": None}])
def test_a_copy_refuses_a_wrong_value(change):
    with pytest.raises(ValidationError):
        NEW.but(**change)


def test_a_copy_refuses_an_unknown_field():
    with pytest.raises(TypeError, match="Ticket has no field 'stat'"):
        NEW.but(stat="failed")
    with pytest.raises(TypeError, match="Attempt has no field 'level'"):
        NEW.with_attempt(level=1)


def test_a_copy_keeps_a_fields_limits():
    with pytest.raises(ValidationError):
        Budget().but(usd=-1)


def test_a_childs_mandate_is_never_wider():
    child = MANDATE.narrowed("Part", "a")
    assert child == MANDATE.but(scope="Part", repositories=("a",))
    with pytest.raises(Refused, match="does not cover b"):
        child.narrowed("Smaller part", "b")
