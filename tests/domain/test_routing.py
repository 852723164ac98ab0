import pytest

from retinue.domain.gate import admission
from retinue.domain.routing import route
from tests.domain.organisation import acme, node

RULE = {"id": "bugs", "instruction": "Fix reported bugs."}
ORG = acme(
    policy={"owners": ["telegram:1"], "allowed": ["telegram:2"]},
    routes=[
        {"channel": "telegram", "peerId": "-10", "target": "back"},
        {"channel": "telegram", "peerId": "-10", "target": "aide"},
        {"channel": "second-bot", "peerId": "-10", "target": "fe-1", "open": True},
        {"channel": "telegram", "peerId": "-20", "target": "guest", "open": True},
    ],
)


@pytest.mark.parametrize(
    ("peer", "sender", "rule"),
    [
        ("-20", "1", "owner"),
        ("-10", "telegram:2", "allowed"),
        ("-10", "7", "position"),
        ("-20", "99", "open-route"),
        ("-10", "99", None),
        ("-10", "local:operator", None),
    ],
)
def test_admission_names_the_strongest_rule(peer, sender, rule):
    assert admission(ORG, "telegram", peer, sender) == rule


@pytest.mark.parametrize(
    ("channel", "peer", "sender", "position"),
    [("telegram", "-10", "2", "cto"), ("second-bot", "-10", "99", "fe-1"), ("telegram", "-30", "2", "ceo")],
)
def test_the_first_exact_route_wins_and_other_chats_go_to_the_entry(channel, peer, sender, position):
    assert route(ORG, channel, peer, sender, direct=False, mentioned=True).enforce() == position


def test_a_group_needs_a_mention_even_from_an_owner_but_a_direct_chat_does_not():
    assert route(ORG, "telegram", "-20", "1", direct=False, mentioned=False).code == "group-require-mention"
    assert route(ORG, "telegram", "1", "1", direct=True, mentioned=False).allowed


@pytest.mark.parametrize(("peer", "direct"), [("-10", False), ("-30", False), ("99", True)])
def test_a_stranger_is_refused_in_bound_groups_too(peer, direct):
    ruling = route(ORG, "telegram", peer, "99", direct=direct, mentioned=True)
    assert (ruling.allowed, ruling.code, ruling.position) == (False, "not-whitelisted", None)
    assert "telegram:99" in ruling.reason


def test_a_restricted_position_is_routable_and_flagged():
    ruling = route(ORG, "telegram", "-20", "99", direct=False, mentioned=True)
    assert ruling.position == "guest"
    assert "restricted" in ruling.reason


def test_with_no_orchestrator_nobody_takes_the_message():
    org = acme(nodes=[node("acme")], positions=[])
    assert route(org, "local", "x", "operator", direct=True, mentioned=True).code == "no-orchestrator-on-chain"


@pytest.mark.parametrize(
    ("cell", "mode", "rules", "code"),
    [
        ("explicit", "off", [], None),
        ("ignore", "auto", [RULE], "admission-ignored"),
        ("inferred", "auto", [RULE], None),
        ("inferred", "auto", [], "no-rule-matched"),
        ("inferred", "observe", [RULE], "mode-observe"),
        ("inferred", "off", [RULE], "mode-off"),
    ],
)
def test_a_row_of_admission_counts_as_it_does_for_a_real_message(cell, mode, rules, code):
    rows = {"telegram": {"other": {"unlistedAddressed": cell}}}
    org = acme(policy={"admission": rows, "mode": mode, "rules": rules})
    ruling = route(org, "telegram", "-30", "99", direct=False, mentioned=True)
    assert (ruling.code, ruling.position) == (code, None if code else "ceo")
