import pytest

from retinue.adapters.config import TEMPLATES, read_team, template, with_identity
from retinue.domain.errors import RetinueError

TEAM = """\
# Ours.
---
policy:
  mode: off  # For now.
  allowed:
    - "telegram:1"  # Ana

# Outside the sandbox.
actions:
  count: {run: [seq, 007, 1e3, 1_000, True, 'no'], description: ~}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_adding_an_identity_adds_one_line_and_changes_no_other(newline):
    expected = TEAM.replace("# Ana\n", "# Ana\n    - 'telegram:2'\n")
    assert with_identity(TEAM.replace("\n", newline), "allowed", "telegram:2") == expected.replace("\n", newline)


def test_an_identity_that_is_there_changes_nothing():
    assert with_identity(TEAM, "allowed", "Telegram:1") == TEAM


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only this.",
        "policy: ~",
        "policy:\n  owners:  # Later.\n",
        "\ufeff{policy: {}}",
        *map(template, TEMPLATES),
    ],
    ids=lambda text: text[:20],
)
def test_the_list_is_created_where_it_is_missing_and_comments_stay(text):
    changed = with_identity(text, "owners", "telegram:2")
    before, after = read_team(text).require(), read_team(changed).require()
    assert after == before.but(policy=before.policy.but(owners=("telegram:2",)))
    assert changed.count("#") == text.count("#")


@pytest.mark.parametrize(
    "text",
    [
        "policy:\n  owners: &us [a:1]\n  allowed: *us",
        "policy:\n  allowed: &us [a:1]\n  owners: *us",
        "x-base: &base {owners: [a:1], allowed: [a:1]}\npolicy:\n  <<: *base",
    ],
)
def test_admitting_someone_to_a_shared_list_makes_no_owner(text):
    policy = read_team(with_identity(text, "allowed", "a:2")).require().policy
    assert (policy.owners, policy.allowed) == (("a:1",), ("a:1", "a:2"))


def test_a_malformed_identity_is_refused():
    with pytest.raises(RetinueError, match="not an identity"):
        with_identity(TEAM, "owners", "1001")
