"""What holds in every organisation."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.domain import transitions as t
from retinue.domain.deciders import deciders
from retinue.domain.delegation import check_delegation, targets
from retinue.domain.errors import Refused
from retinue.domain.scope import Caller
from retinue.domain.ticket_parts import RETRIES
from tests.domain.test_transitions import BRIEF, MANDATE, NEW, after
from tests.domain.trees import MEMORY, PEOPLE, trees

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def agent(org, position, private_to=None):
    return Caller(org, position, position, agent=True, private_to=private_to)


@seeded
@given(trees())
def test_a_position_sees_and_commands_exactly_its_scope(tree):
    org = tree.org()
    for me, other in product(tree.seats, repeat=2):
        caller = agent(org, me)
        assert caller.sees(other) == caller.sees(None, "removed", other) == tree.sees(me, other)
        assert caller.commands(other) == tree.commands(me, other)
    for me, node in product(tree.seats, tree.parents):
        assert agent(org, me).sees_node(node) == tree.sees_node(me, node)


@seeded
@given(trees())
def test_a_position_remembers_only_its_levels_and_the_teams_of_its_subtree(tree):
    org = tree.org()
    for me, level, node in product(tree.seats, MEMORY, tree.parents):
        inside = level != "team" or tree.seats[me].node in tree.upward(node)
        assert agent(org, me).remembers(level, node) == (level in tree.scope(me, "memory") and inside)


@seeded
@given(trees())
def test_an_agent_reads_the_work_of_a_person_only_from_a_node_above(tree):
    org = tree.org()
    for me, other in product(tree.seats, repeat=2):
        above = tree.seats[me].node in tree.upward(tree.seats[other].node)[1:]
        assert agent(org, me).reads(other) == (above or not tree.seats[other].human)


@seeded
@given(trees())
def test_a_direct_chat_is_read_only_from_that_chat_even_by_an_owner(tree):
    org = tree.org()
    for position, private_to in product(tree.seats, PEOPLE[:2]):
        for person, direct in product(PEOPLE, (True, False)):
            reader = Caller.person(org, person, direct=direct)
            assert reader.reads(position, private_to) == (direct and person == private_to)
        for me, elsewhere in product(tree.seats, (None, PEOPLE[2])):
            assert not agent(org, me, elsewhere).reads(position, private_to)


@seeded
@given(trees())
def test_a_person_who_is_no_owner_gets_nothing_beyond_the_positions_they_hold(tree):
    org = tree.org()
    for person in (*PEOPLE, "chat:stranger"):
        caller, owner = Caller.person(org, person), person in tree.owners
        held = [id for id, seat in tree.seats.items() if seat.occupant == person]
        for other in tree.seats:
            for answer, rule in (caller.sees(other), tree.sees), (caller.commands(other), tree.commands):
                granted = owner or any(rule(mine, other) for mine in held)
                assert answer == granted if owner or len(held) < 2 else answer <= granted
        for level in MEMORY[1:]:
            granted = owner or any(level in tree.scope(mine, "memory") for mine in held)
            assert any(caller.remembers(level, node) for node in tree.parents) <= granted


@seeded
@given(trees())
def test_delegation_is_allowed_exactly_within_authority_depth_and_the_acl(tree):
    org = tree.org()
    for me in tree.seats:
        expected = set()
        for other, seat in tree.seats.items():
            path = tree.upward(seat.node)
            near = tree.seats[me].node in path[: tree.depth_max + 1]
            rest = me in tree.line(other) and near and not seat.restricted and not {other, *path} & {*tree.blocked}
            ruling = check_delegation(org, me, other)
            assert ruling.allowed == (rest and tree.commands(me, other))
            assert (ruling.code == "AUTHORITY_EXCEEDED") == (rest and not tree.commands(me, other))
            expected |= {other} if ruling.allowed else set()
        assert {position.id for position in targets(org, me)} == expected
        for node in tree.parents:
            assert check_delegation(org, me, node).position in {None, *expected}


@seeded
@given(st.sets(st.sampled_from("abc")), st.lists(st.tuples(st.text(max_size=3), st.sampled_from([None, *"abcd"]))))
def test_a_mandate_is_never_wider_than_any_before_it(repositories, chain):
    mandate = root = MANDATE.but(repositories=tuple(sorted(repositories)), actions=("deploy",))
    for scope, repository in chain:
        if repository not in (None, *mandate.repositories):
            with pytest.raises(Refused, match="does not cover"):
                mandate.narrowed(scope, repository)
            continue
        parent, mandate = mandate, mandate.narrowed(scope, repository)
        assert set(mandate.repositories) == ({repository} if repository else set(parent.repositories))
        assert mandate.but(scope=root.scope, repositories=root.repositories) == root


@seeded
@given(trees(), st.data())
def test_escalation_asks_every_level_in_order_and_then_the_owners(tree, data):
    position = data.draw(st.sampled_from(list(tree.seats)))
    line = tree.line(position)
    delegator = data.draw(st.sampled_from([*line, None]))
    if delegator:
        line = line[line.index(delegator) :]
    elif not tree.seats[position].human and all(tree.seats[above].human for above in line):
        line = [position, *line]  # An agent tries again by itself before a person is troubled.
    if len(line) > 1 and tree.seats[line[-1]].occupant in tree.owners:
        line = line[:-1]  # They are asked next, as an owner.

    fails = t.Dispatched(), t.Started(), t.Failed("No")
    ticket = after(*fails, ticket=NEW.but(position=position, deciders=deciders(tree.org(), position, delegator)))
    asked = [ticket.decider]
    while ticket.decider:
        moves = data.draw(st.sampled_from([(t.Retried(BRIEF, position), *fails), (t.PassedUp(),)]))
        ticket = after(*moves, ticket=ticket)
        asked.append(ticket.decider)

    first = asked.count(asked[0])
    assert first <= 1 + RETRIES
    assert asked[first - 1 :] == [*line, None]
