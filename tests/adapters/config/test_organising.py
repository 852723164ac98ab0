import re

import pytest

from retinue.adapters.config import TEMPLATES, read_team, template, with_occupant, with_route, without_route
from retinue.domain.config.team import Account, Occupant, Route
from retinue.domain.errors import RetinueError
from tests.adapters.config.test_team import SAMPLES

PERSON = Occupant(kind="human", im=(Account(channel="telegram", user_id="007"),))
REVIEWER = Occupant(kind="agent", preset="reviewer")
TEAM = """\
org: 007
nodes: [ { id: 007, kind: org, title: 研发 } ]
positions:
  - id: a
    teamId: 007
    occupant:  # On trial.
      kind: agent  # For now.
      preset: coder

  # The second.
  - {id: b, teamId: 007, occupant: {kind: agent, preset: coder}}  # Quick.
routes:
  - channel: telegram  # Support.
    peerId: "#1"
    target: a
    open: true
    repository: app
  - {channel: slack, peerId: "#1", target: a}
  - {channel: telegram, peerId: "#1", target: a}  # Again.

# Code.
repositories: {app: {url: ../app}}
"""
SHARED = """\
org: o
nodes: [{id: o, kind: org}]
x-routes: &routes [{channel: t, peerId: 1, target: a}, {channel: t, peerId: 2, target: a},]
positions:
- &first
  id: a
  teamId: o
  occupant: &coder {kind: agent, preset: coder}
- {id: b, teamId: o, occupant: *coder}
- {<<: *first, id: c}
routes: *routes
"""
FILES = [
    *("", "# Only this.", "{}", "---\n", "\ufeff{policy: {}}", "org:\nroutes: ~  # Later.\n", "routes: []"),
    "actions:\n  a:\n    run: [a]\n    description: |\n      Text.\n\n",
    *(TEAM, TEAM.replace("\n", "\r\n"), SHARED),
    *map(template, TEMPLATES),
    *(path.read_text(encoding="utf-8") for path in SAMPLES),
]
every_file = pytest.mark.parametrize("text", FILES, ids=range(len(FILES)))


def comments(text):
    return sorted(re.findall(r"# [^\r\n]*", text))


@every_file
def test_one_occupant_is_replaced_and_nothing_else(text):
    before = read_team(text).require()
    for position in {*before.positions[:2], before.positions[-1]}:
        changed = with_occupant(text, position.id, PERSON)
        expected = tuple(each.but(occupant=PERSON) if each == position else each for each in before.positions)
        assert read_team(changed).require() == before.but(positions=expected)
        assert comments(changed) == comments(text)


@every_file
def test_a_route_is_added_and_every_route_can_be_removed(text):
    before = read_team(text).require()
    route = Route(channel="new", peer_id="-100: #x", target=before.org)
    changed = with_route(text, route.channel, route.peer_id, route.target)
    assert read_team(changed).require() == before.but(routes=(*before.routes, route))
    for each in (route, *before.routes):
        changed = without_route(changed, each.channel, each.peer_id)
    assert read_team(changed).require() == before.but(routes=())
    assert comments(changed) == comments(text)


def test_the_other_lines_keep_their_spelling():
    assert with_occupant(TEAM, "b", REVIEWER) == TEAM.replace("coder}}", "reviewer}}")


def test_a_new_route_replaces_all_for_that_chat_and_is_not_open():
    assert read_team(with_route(TEAM, "telegram", "#1", "b")).require().routes == (
        Route(channel="telegram", peer_id="#1", target="b", repository="app"),
        Route(channel="slack", peer_id="#1", target="a"),
    )


def test_removing_a_route_that_is_not_there_changes_nothing():
    assert without_route("# Mine.", "telegram", "1") == "# Mine."


def test_a_change_that_would_break_the_file_is_refused_with_the_reason():
    with pytest.raises(RetinueError, match="Did you mean 'coder'"):
        with_occupant("", "codr", REVIEWER)
    with pytest.raises(RetinueError, match="A person needs an account"):
        with_occupant("", "coder", Occupant(kind="human"))
    with pytest.raises(RetinueError, match="no position or node 'nobody'"):
        with_route("", "telegram", "1", "nobody")
