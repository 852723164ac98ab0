import time

import pytest

from retinue.domain.base_branch import asks_for_backport, named_in
from retinue.domain.deciders import SETTING
from retinue.domain.errors import Blocked

BRANCHES = ["main", "develop", "docs", "parser", "release-2", "release/3.x", "v1.4", "8.1.x", "stable", "dev", "3.12"]


@pytest.mark.parametrize(
    ("text", "base"),
    [
        ("Backport this to release-2", "release-2"),
        ("can u backport #41 to `release-2`?", "release-2"),
        ("pls cherry-pick 3f2a1bc onto origin/release-2.", "release-2"),
        ("back-port the fix in calc.py to the 3.x branch", "release/3.x"),
        ("backport to 1.4", "v1.4"),
        ("Backport to Stable", "stable"),
        ("fix the crash on develop", "develop"),
        ("open a PR against 8.1.x that bumps the version", "8.1.x"),
        ("Fix the typo, targeting release-2", "release-2"),
        ("update the index page on the docs branch", "docs"),
        ("tidy up base:parser", "parser"),
        ("Tidy up\nbase: parser", "parser"),
        ("把这个修复回合到release-2", "release-2"),
        ("在 docs 分支上修一下错别字", "docs"),
        ("fix it on the 3.x branch", "release/3.x"),
        ("fix the typo in 8.1.x", "8.1.x"),
        ("port this to main", "main"),
        ("open a PR against 3.12", "3.12"),
        (f"```\n{'a long log ' * 900}\n```\nfix it on develop", "develop"),
        ("add ruff to dev dependencies", None),
        ("add ruff to dev", None),
        ("update the docs link to point to stable", None),
        ("bump the version to v1.4", None),
        ("fix the crash in main()", None),
        ("fix the tests on 3.12", None),
        ("fix the regression introduced in 8.1.x", None),
        ("Fix this, it works on release-2", None),
        ("make it behave like on release-2", None),
        ("在release-2上是好的，现在坏了", None),
        ("this fails:\n```yaml\nbase: develop\n```", None),
        ("this fails:\nname: deploy\nbase: develop", None),
        ("why does f(a, base:int) fail?", None),
        ("> backport this to release-2\n\nNo, fix the tests", None),
        ("git cherry-pick fails on 3.9, make the script cope", None),
        ("The backport to 1.9 broke the import", None),
        ("backport tomllib for 3.10", None),
        ("add a page to docs", None),
        ("fix the bug in parser", None),
        ("It works on release-2. Find out why it fails now", None),
        ("backport this to Python syntax that is older", None),
        ("fix it, but don't backport it to release-2", None),
        ("add support for 3.12", None),
        ("this config fails:\n  base: ubuntu\n  tag: 1", None),
        ("database:postgres is down", None),
    ],
)
def test_the_base_is_read_from_loose_words_and_only_where_a_branch_is_meant(text, base):
    assert named_in(text, BRANCHES) == base


@pytest.mark.parametrize(
    "text",
    [
        "backport this to release-3",
        "base:relase-2 fix it",
        "Fix it\nbase: relase-2",
        "fix it on the relase-2 branch",
        "open a PR against release-3",
    ],
)
def test_a_branch_that_is_plainly_named_must_exist(text):
    with pytest.raises(Blocked, match=r"no branch .*release-2.*base: BRANCH"):
        named_in(text, BRANCHES)


def test_only_a_backport_to_a_branch_is_other_work():
    asked = ("backport this to release-2", "we will backport this to release-2", "backport the helper to calc")
    assert list(map(asks_for_backport, asked)) == [True, False, False]


def test_a_long_answer_is_read_quickly():
    began, value = time.process_time(), f"a{' ' * 100_000}b"
    assert SETTING.findall(f"base: {value} \r\n") == [("base", value)]
    assert time.process_time() - began < 2
