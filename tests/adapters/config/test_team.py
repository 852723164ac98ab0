import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.adapters.config import TEMPLATES, Home, read_settings, read_team, template
from retinue.domain.config.team import Team
from retinue.domain.errors import RetinueError
from retinue.domain.org import Org
from retinue.domain.values import OPERATOR

REPOSITORY = Path(__file__).parents[3]
SAMPLES = sorted((REPOSITORY.parent / "shared/samples/team").glob("*.yml"))
PRESETS = ["analyst", "assistant", "coder", "orchestrator", "reviewer"]

TEAM = """\
org: acme
nodes:
  - {id: acme, kind: org, orchestratorPosition: lead, children: [web]}
  - {id: web, kind: team}
positions:
  - {id: lead, occupant: {kind: human, im: {channel: telegram, userId: 1001}}}
  - {id: dev, teamId: web, occupant: {kind: agent, preset: orgos-coder}}
"""


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_loads_unchanged(path):
    checked = read_team(path.read_text(encoding="utf-8"), PRESETS)
    assert checked.problems == checked.warnings == []


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_works_as_it_is(name):
    checked = read_team(template(name), PRESETS)
    org = Org(checked.require())
    assert checked.warnings == []
    assert org.position(org.resolve(None)).occupant.kind == "agent"
    assert {identity for each in org.team.positions for identity in each.occupant.identities} <= {OPERATOR}


def test_every_example_in_the_reference_loads(tmp_path):
    reference = (REPOSITORY / "docs/reference/configuration.md").read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n# (\S+)\n(.*?)```", reference, re.DOTALL)
    assert len(examples) == reference.count("```yaml") > 0
    for name, text in examples:
        if name == "team.yml":
            checked = read_team(text, PRESETS)
            assert checked.problems == checked.warnings == []
        elif name == "retinue.yml":
            assert read_settings(text).channels
        else:
            (tmp_path / "presets").mkdir()
            (tmp_path / name).write_text(text)
            assert Home(tmp_path).preset(Path(name).stem).instructions


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n", "---\n", "policy:\nroutes:\nnodes: ~\n"])
def test_a_file_without_an_organisation_gets_the_solo_one(text):
    assert read_team(text).require() == read_team(template("solo")).require()


def test_the_solo_organisation_keeps_the_sections_that_are_written():
    checked = read_team("policy: {mode: off, budget: {tokens: 1_000, usd: }}\nroles: {orgos-coder: {visibility: ''}}")
    team = checked.require()
    assert (team.entry, team.policy.mode, list(team.roles)) == ("coder", "off", ["coder"])
    assert (team.policy.budget.tokens, team.policy.budget.usd) == (1000, 5)
    assert checked.model_dump() == {"ok": True, "nodes": 1, "positions": 2, "problems": [], "warnings": []}


def test_a_team_survives_being_stored_as_json():
    team = read_team(
        TEAM + "acl: {allowCrossTeam: [{from: web, to: acme, scopes: [note]}]}\n"
        "policy: {workingHours: {timezone: UTC, start: 8:30}}\nactions: {a: {run: [x], arguments: {b: }}}"
    ).require()
    assert Team.model_validate_json(team.model_dump_json()) == team


@pytest.mark.parametrize("id", ["-1001234567890", "007", "1_000", "1e3", "12:30", "0x1F", "no", "on", "2025-01-01"])
def test_an_unquoted_id_stays_as_typed(id):
    team = read_team(TEAM.replace("dev", id) + f"routes: [{{channel: telegram, peerId: {id}, target: {id}}}]").require()
    assert team.positions[1].id == team.routes[0].peer_id == id


def test_a_bom_crlf_and_document_markers_change_nothing():
    assert read_team("\ufeff" + f"---\n{TEAM}---\n".replace("\n", "\r\n")).require() == read_team(TEAM).require()


def test_anchors_and_merge_keys_work():
    text = "x-base: &base {run: [a], env: [A]}\nactions:\n  one: *base\n  two: {run: [b], <<: *base}"
    checked = read_team(text)
    assert [(each.run, each.env) for each in checked.team.actions.values()] == [(("a",), ("A",)), (("b",), ("A",))]
    assert checked.warnings == []


def test_every_problem_is_told_at_once_with_its_line():
    text = TEAM.replace("[web]", "[wbe]").replace("kind: team", "kind: squad").replace("teamId: web", "teamId: webb")
    checked = read_team(text + "acl: {delegationDepthMax: 2.5}\norg: again\n")
    assert [(each.line, each.path) for each in checked.problems] == [
        (3, "nodes[0].children[0]"),
        (4, "nodes[1].kind"),
        (4, "nodes[1].id"),
        (7, "positions[1].teamId"),
        (8, "acl.delegationDepthMax"),
        (9, "org"),
    ]
    assert (checked.ok, checked.team) == (False, None)
    with pytest.raises(RetinueError, match=r"(?s)6 problems.*line 7, positions\[1\].teamId.*Did you mean 'web'\?"):
        checked.require()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("org: acme\n", "", "org is missing"),
        ("org: acme", "org: acne", "Did you mean 'acme'?"),
        ("[web]", "web", "must be a list"),
        ("[web]", "[web, web]", "already a child"),
        ("[web]", "[web, dev]", "is a position"),
        ("[web]", "[]", "has no parent"),
        ("kind: team", "kind: team, children: [acme]", "root node"),
        ("kind: team", "kind: team, orchestratorPosition: lead", "already leads"),
        ("kind: team", "kind: team, orchestratorPosition: boss", "no position 'boss'"),
        ("positions:", "  - {id: loop, kind: team, children: [loop]}\npositions:", "contain each other"),
        ("positions:", "  - {id: web, kind: dept}\npositions:", "already has the id"),
        ("id: lead,", "id: lead, teamId: web,", "cannot also be a member"),
        ("teamId: web, ", "", "on no node"),
        ("kind: agent", "kind: agnet", "Did you mean 'agent'?"),
        (", preset: orgos-coder", "", "needs a preset"),
        ("orgos-coder", "../coder", "cannot name a preset"),
        (", im: {channel: telegram, userId: 1001}", "", "needs an account"),
        ("id: dev,", "id: dev, handover: {inheritMemory: all},", "private, team or org"),
    ],
)
def test_one_mistake_in_the_tree_is_one_problem(old, new, words):
    [problem] = read_team(TEAM.replace(old, new)).problems
    assert words in str(problem)


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("entry: nobody", "no position or node"),
        ("routes: [{channel: telegram, target: web}]", "peerId is missing"),
        ("routes: [{channel: telegram, peerId: 1, target: web, repository: app}]", "no repository 'app'"),
        ("acl: {allowCrossTeam: [{from: web, to: acme, scopes: []}]}", "empty"),
        ("acl: {allowCrossTeam: [{from: web, to: acme, scopes: [notes]}]}", "Did you mean 'note'?"),
        ("acl: {block: [{to: nobody}]}", "no position or node"),
        ("acl: {memberConcurrencyMax: 0}", "1 or more"),
        ("roles: {coder: {memory: [self]}}", "private"),
        ("policy: {owners: [1001]}", "channel:userId"),
        ("policy: {budget: {usd: nan}}", "must be a number"),
        ("policy: {workingHours: {timezone: Mars/Base}}", "not a time zone"),
        ("policy: {workingHours: {timezone: UTC, end: 5pm}}", "24-hour clock"),
        ("policy: {rules: [{id: a, instruction: x}, {id: a, instruction: y}]}", "already has the id"),
        ("polcy: {owners: ['a:1']}", "Did you mean 'policy'?"),
        ("repositories: {app: {url: ../app, verfy: pytest}}", "Did you mean 'verify'?"),
        ("repositories: {app: {url: ../app, domains: ['https://a.com']}}", "not a domain"),
        ("actions: {a: {run: [x], approver: ['a:1']}}", "Did you mean 'approvers'?"),
        ("actions: {a: }", "run is missing"),
        ("actions: {a: {run: ['{b}'], arguments: {b: }}}", "fixed program"),
        ("actions: {a: {run: [/bin/sh, -ec, 'echo {b}'], arguments: {b: }}}", "$RETINUE_ARG_B"),
        ("actions: {a: {run: [x], arguments: {b: {pattern: '('}}}}", "not a regular expression"),
        ("actions: {a: {run: [x], arguments: {b: {choices: [c], default: d}}}}", "must be one of c"),
        ("actions: {a: {run: [x], arguments: {b: , B: }}}", "differ only in case"),
    ],
)
def test_one_mistake_in_a_section_is_one_problem(section, words):
    [problem] = read_team(TEAM + section).problems
    assert problem.line == 8
    assert words in str(problem)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEAM.replace("id: dev,", "id: dev, titel: x,"), "Did you mean 'title'?"),
        (TEAM.replace("orgos-coder", "codr"), "Did you mean 'coder'?"),
        (TEAM.replace("id: dev", "id: web"), "both a node and a position"),
        (TEAM + "routes: [&r {channel: a, peerId: 1, target: web}, *r]", "earlier route"),
        (TEAM + "actions: {a: {run: [x, '{stage}']}}", "not an argument"),
    ],
)
def test_a_doubtful_file_loads_with_a_warning(text, words):
    checked = read_team(text, PRESETS)
    [warning] = checked.warnings
    assert checked.require().org == "acme"
    assert words in str(warning)


@pytest.mark.parametrize(
    "text",
    [
        "repositories: {app: {url: 'https://hunter2@example.com/a.git'}}",
        "repositories: {app: {url: 'ssh://me:hunter2@example.com/a.git'}}",
        "repositories: {app: {url: 'https://example.com/a.git?token=hunter2'}}",
        "actions: {a: {run: [x], env: [TOKEN=hunter2]}}",
        "token: hunter2: x",
    ],
)
def test_a_misplaced_secret_is_refused_and_not_repeated(text):
    checked = read_team(text)
    assert not checked.ok
    assert "hunter2" not in checked.model_dump_json()


@pytest.mark.parametrize("url", ["git@example.com:a/b.git", "ssh://git@example.com:22/b", "https://example.com/@a/b"])
def test_an_ordinary_git_url_is_accepted(url):
    assert read_team(f"repositories:\n  app:\n    url: {url}").require().repositories["app"].url == url


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        pytest.param("org: a\nnodes:\n\t- b", 3, "the tab on line 3", id="tab"),
        pytest.param("org:\u00a0a\nnodes: []", 2, "no-break space on line 1", id="pasted"),
        pytest.param("org: a\nnodes: [b,\n", 2, "not valid YAML", id="unclosed"),
        pytest.param("org: a\ntitle: \x00", 2, "control character", id="control"),
        pytest.param("- org", 1, "not a mapping", id="list"),
        pytest.param("org: a\n---\norg: b", 3, "second YAML document", id="two documents"),
        pytest.param("a: &a [*a]", 1, "no anchor", id="self-reference"),
        pytest.param("verify: ! grep -r TODO", 1, "in quotes", id="tag"),
        pytest.param(BOMB, 7, "Aliases expand", id="bomb"),
        pytest.param("a: " + "[" * 200_000, 1, "nest", id="deep"),
        pytest.param("#" * 10_000_001, 1, "10 MB", id="huge"),
    ],
)
def test_an_unreadable_file_is_one_problem(text, line, words):
    [problem] = read_team(text).problems
    assert (problem.path, problem.line) == ("$", line)
    assert words in str(problem)


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data())
def test_whatever_replaces_a_value_the_file_gets_problems_or_a_usable_organisation(data):
    team = yaml.safe_load(
        TEAM + "entry: web\nroutes: [{channel: a, peerId: b, target: web}]\nroles: {coder: {memory: [team]}}\n"
        "acl: {block: [{to: dev}], allowCrossTeam: [{from: web, to: acme, scopes: [note]}]}\n"
        "policy: {workingHours: {timezone: UTC, days: [mon]}, admission: {a: {b: {}}}}\n"
        "actions: {a: {run: [x, y], arguments: {b: {default: c}}}}\nrepositories: {app: {url: x}}"
    )
    slots = list(_slots(team))
    holder, key = slots[data.draw(st.integers(0, len(slots) - 1))]
    holder[key] = data.draw(st.sampled_from([None, "", " ", "web", "acme", "lead", [], [None], [[]], {}, {"a": "b"}]))
    checked = read_team(yaml.safe_dump(team), PRESETS)
    if checked.ok:
        org = Org(checked.require())
        assert all(org.within(each.id, org.team.org) for each in org.team.positions)
    else:
        assert all(each.fix and each.line for each in checked.problems)
