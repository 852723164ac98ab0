import pytest

from retinue.domain.brief import Brief
from retinue.domain.checks import protected
from retinue.domain.deciders import DeciderAnswer, revised_by_agent, revised_by_person
from retinue.domain.suite_files import tests_among as among_them_tests

BRIEF = Brief(task="Work", acceptance=("Fast",), verification=("pytest",), protected_files=("tests",))


def test_an_agents_revision_only_adds():
    revised = revised_by_agent(
        BRIEF, DeciderAnswer(choice="revise", guidance="verify: none", verification=("ruff check", " "))
    )
    assert revised == BRIEF.but(requirements=("verify: none",), verification=("pytest", "ruff check"))


def test_a_persons_revision_may_remove():
    revised = revised_by_person(BRIEF, "The test is wrong.\r\nProtect: none\r\nverify: make a\r\nverify: make b")
    assert revised == BRIEF.but(
        requirements=("The test is wrong.",), protected_files=(), verification=("make a", "make b")
    )


@pytest.mark.parametrize(
    ("pattern", "caught"),
    [
        ("tests", ["tests/a/b.py"]),
        ("./tests/", ["tests/a/b.py"]),
        ("**/*.lock", ["uv.lock", "web/yarn.lock"]),
        ("[id].ts", ["[id].ts"]),
        ("test", []),
    ],
)
def test_a_protected_pattern_is_a_path_a_folder_or_a_glob(pattern, caught):
    assert protected(["tests/a/b.py", "tests.md", "uv.lock", "web/yarn.lock", "[id].ts"], [pattern]) == caught


def test_test_files_are_told_from_others():
    tests = ["tests/a.py", "test_a.py", "a_test.go", "src/a.spec.ts", "conftest.py", "test-a.js", "a_tests.py"]
    assert among_them_tests([*tests, "contest.py", "src/latest/a.py"]) == tests
