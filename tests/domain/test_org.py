import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.domain.config.team import Team
from retinue.domain.errors import Refused
from retinue.domain.org import Org, Ruling
from retinue.domain.values import OPERATOR
from tests.domain.organisation import acme, agent, node


def test_superiors_come_nearest_first_and_skip_nodes_without_an_orchestrator():
    org = acme()
    assert org.superiors("fe-1") == ("front-lead", "cto", "ceo")
    assert org.superiors("front-lead") == org.superiors("be-1") == ("cto", "ceo")
    assert org.superiors("ceo") == ()


def test_colleagues_are_the_other_members_and_subordinates_the_whole_subtree():
    org = acme()
    assert org.colleagues("fe-1") == ("fe-2", "guest")
    assert org.subordinates("cto") == ("front-lead", "fe-1", "fe-2", "guest", "be-1")
    assert org.subordinates("aide") == ()


def test_a_position_that_was_removed_has_no_relations():
    org = acme()
    assert org.position("gone") is None
    assert org.superiors("gone") == org.colleagues("gone") == org.subordinates("gone") == ()


def test_a_target_resolves_to_itself_or_to_the_nearest_orchestrator():
    org = acme()
    assert [org.resolve(each) for each in ("fe-1", "front", "back", "gone")] == ["fe-1", "front-lead", "cto", None]


def test_without_an_entry_the_first_orchestrator_depth_first_takes_requests():
    nodes = [node("root", None, "a", "b"), node("b", "second"), node("a", None, "deep"), node("deep", "first")]
    team = Team.model_validate({"org": "root", "nodes": nodes, "positions": [agent("second"), agent("first")]})
    assert Org(team).resolve(None) == "first"
    assert Org(team.but(entry="b")).resolve(None) == "second"


def test_identities_match_in_any_case_and_keep_their_spelling():
    org = acme(policy={"owners": ["local:operator", "slack:U1AB"], "allowed": ["github:Bo"]})
    assert org.owners == ("slack:U1AB", OPERATOR)
    assert org.is_owner("Slack:u1ab")
    assert org.positions_of("github:ana") == org.positions_of("telegram:7") == ("ana",)
    assert all(map(org.admits, ("github:bo", "github:ANA", OPERATOR)))
    assert not org.admits("slack:7")


def test_an_account_left_on_an_agent_admits_nobody():
    occupant = {"kind": "agent", "preset": "coder", "im": {"channel": "telegram", "userId": "9"}}
    team = {"org": "root", "nodes": [node("root", "lead")], "positions": [{"id": "lead", "occupant": occupant}]}
    assert not Org(Team.model_validate(team)).admits("telegram:9")


def test_a_refusal_is_raised_with_its_code():
    assert Ruling.allow("cto", "Why not.").enforce() == "cto"
    with pytest.raises(Refused, match="Blocked") as refusal:
        Ruling.refuse("ACL_DENY", "Blocked.").enforce()
    assert refusal.value.code == "ACL_DENY"


def test_a_tree_may_be_deeper_than_the_recursion_limit():
    nodes = [node(f"n{i}", f"p{i}", f"n{i + 1}") for i in range(5000)] + [node("n5000")]
    org = Org(Team.model_validate({"org": "n0", "nodes": nodes, "positions": [agent(f"p{i}") for i in range(5000)]}))
    assert len(org.superiors("p4999")) == len(org.subordinates("p0")) == 4999


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 99), st.booleans()), min_size=1, max_size=10))
def test_in_any_tree_one_is_a_subordinate_of_exactly_ones_superiors(shape):
    parent = {i: pick % i for i, (pick, _) in enumerate(shape) if i}
    leads = {i: f"lead{i}" for i, (_, led) in enumerate(shape) if led}
    nodes = [node(f"n{i}", leads.get(i), *(f"n{c}" for c in parent if parent[c] == i)) for i in range(len(shape))]
    positions = [*map(agent, leads.values()), *(agent(f"member{i}", f"n{i}") for i in range(len(shape)))]
    org = Org(Team.model_validate({"org": "n0", "nodes": nodes, "positions": positions}))
    for upper in org.team.positions:
        for lower in org.team.positions:
            above = org.is_above(upper.id, lower.id)
            assert above == (upper.id in org.superiors(lower.id)) == (lower.id in org.subordinates(upper.id))
