"""People are called by name, and a name that someone chose on a platform passes for nobody else."""

import pytest

from retinue.adapters.config import read_team
from retinue.cli import rendering
from retinue.domain.chat import Press
from retinue.domain.errors import Refused
from retinue.domain.values import OPERATOR
from retinue.operations.admin import views
from retinue.operations.intake import answers
from retinue.operations.tools import catalog
from tests.operations.conftest import POLICY

DEPLOY = (catalog.RunAction, {"name": "deploy", "arguments": {"target": "staging"}})


def called(desk, *identities):
    return desk.do(lambda tx: [tx.name_of(identity) for identity in identities])


def test_a_card_its_outcome_and_the_terminal_use_names_and_json_keeps_identities(desk):
    id = desk.hear("deploy", user=2, chat=-5, sender_name="Requester")
    desk.turn(id, DEPLOY)
    assert "For Telegram user 1." in desk.said(-5)
    token = f"{desk.inbox[0].id}:0"
    with pytest.raises(Refused, match=r"^Only Telegram user 1 may answer this\.$"):
        desk.do(answers.press, Press(sender="telegram:2", token=token))
    assert desk.do(answers.press, Press(sender="telegram:1", sender_name="Owner", token=token)) == "Allow, by Owner."

    why, shown = desk.do(views.why, id), desk.do(views.show, id)
    assert "from Requester (telegram:2)" in rendering.why(why)
    assert "allow by Owner (telegram:1)" in rendering.why(why)
    assert "  Owner  answered" in rendering.detail(shown)
    assert "telegram:" not in rendering.detail(shown) + desk.said(-5) + desk.said(1)
    assert (why.model_dump()["requests"][0]["answeredBy"], "names" in why.model_dump()) == ("telegram:1", False)


def test_team_yml_comes_first_then_the_platforms_latest_name_then_the_account(desk):
    desk.hear("/status", user=1, sender_name="Chosen")
    for name in "Old", "New", "":
        desk.hear("/status", user=2, sender_name=name)
    desk.configure(names={"Given": "Telegram:1"})
    everyone = "telegram:1", "telegram:2", "github:octocat", "corp:7", OPERATOR, "coder", "retinue"
    expected = ["Given", "New", "GitHub user octocat", "corp user 7", "the operator", "coder", "retinue"]
    assert called(desk, *everyone) == expected
    desk.configure(policy=POLICY | {"language": "zh"})
    assert called(desk, "telegram:1", "telegram:3", OPERATOR) == ["Chosen", "Telegram 用户 3", "管理员"]


def test_a_chosen_name_is_one_short_line_and_passes_for_nobody_else(desk):
    desk.configure(names={"Release manager": "telegram:1"})
    for name in "release  Manager", "The Operator", "Retinue", "coder", "telegram:1", "Telegram user 1", "管理员":
        desk.hear("hello", user=9, sender_name=name)
        assert called(desk, "telegram:9") == [f"{' '.join(name.split())} (Telegram user 9)"]
    assert "Admit release Manager (telegram:9)?" in desk.said(1)
    assert called(desk, "telegram:1") == ["Release manager"]

    for name, shown in ("\u202eA\nB\0 {who}", "A B {who}"), ("x" * 100_000, "x" * 39 + "…"):
        desk.hear("hello", user=9, sender_name=name)
        assert called(desk, "telegram:9") == [shown]
    desk.hear("hello", user=8, sender_name="\u3164\u200b")
    assert called(desk, "telegram:8") == ["Telegram user 8"]

    desk.hear("/status", user=2, sender_name="Twin")
    desk.hear("/status", user=3, sender_name="twin")
    assert called(desk, "telegram:2", "telegram:3") == ["Twin (Telegram user 2)", "twin (Telegram user 3)"]


def test_one_persons_accounts_share_a_name(desk):
    accounts = [{"channel": "telegram", "userId": "2"}, {"channel": "slack", "userId": "U2"}]
    team = {
        "org": "a",
        "nodes": [{"id": "a", "kind": "org", "orchestratorPosition": "lead"}],
        "positions": [{"id": "lead", "occupant": {"kind": "human", "im": accounts}}],
    }
    desk.configure(**team)
    desk.hear("/status", user=2, sender_name="Lead")
    desk.hear("/status", user="U2", channel="slack", sender_name="Lead")
    assert desk.do(lambda tx: tx.voice.people(["telegram:2", "slack:U2", OPERATOR])) == "Lead"
    desk.configure(**team, names={"Given": "telegram:2"})
    assert called(desk, "slack:U2") == ["Given"]


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        ("{A: 'x:1', B: ['X:1']}", "'X:1' is already called 'A'."),
        ("{'x:1': Somebody}", "This is not an identity."),
        (f"{{{'n' * 41}: 'x:1'}}", "This is not a name."),
    ],
)
def test_a_mistake_in_names_is_explained(names, problem):
    assert [found.message for found in read_team(f"names: {names}").problems] == [problem]
