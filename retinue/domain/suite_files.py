"""Which files are a repository's tests, and which decide how those run."""

import json
import re
import tomllib
from collections.abc import Iterable
from posixpath import basename, normpath
from typing import Any

TEST_FILE = re.compile(
    r"(^|/)([Tt]ests?|__tests__|__snapshots__|__mocks__|specs?|testdata|e2e)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py)$|[._-](tests?|spec)\.\w+$|(Test|Tests|IT)\.(java|kt|cs|swift|php)$"
)
RUNNER_FILE = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|(site|user)customize\.py|[^/]*\.pth"
    r"|(jest|vitest|vite|karma|playwright|cypress|ava)\.(config|conf|setup|workspace)\.\w+|\.mocharc[^/]*|\.rspec"
    r"|\.npmrc|\.yarnrc[^/]*|(GNU)?[Mm]akefile|[Jj]ustfile|Rakefile|\.cargo/config[^/]*|\.mvn/[^/]*|nextest\.toml)$"
    # These would stand in for the runner itself.
    r"|^(_?pytest|unittest|pluggy)(\.py$|/)|^(\.venv|node_modules)/"
)
CHECK_SCRIPT = re.compile(r"(?<![a-z])((run|self)?tests?|checks?|verify|lint|smoke|ci)(?![a-z])", re.IGNORECASE)
MIXED_FILES = (
    "pyproject.toml",
    "setup.cfg",
    "package.json",
    "Cargo.toml",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
)
"""Files that hold test settings and also list the dependencies, which honest work changes."""
ABOUT_TESTS = re.compile(
    r"skip|surefire|exclude|harness|autotests|\btest\s*[={]|doctest|default-members", re.IGNORECASE
)

SKIPS_TESTS = (
    r"pytest|PYTEST_|SkipTest|unittest|_exit\(|sys\.exit\(0?\)|process\.exit\(0?\)|os\.Exit\(0\)|#\[ignore|#\[test"
)
"""A regular expression for git that finds code which could skip a test, or end a test run early."""


def tests_among(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if TEST_FILE.search(path)]


def runs_the_tests(path: str, commands: Iterable[str]) -> bool:
    """Whether the file holds the runner's settings, or is a check's script.

    A check may also run the product itself, which does not count.
    """
    words = (normpath(word) for command in commands for word in re.findall(r"[\w./-]+", command))
    return bool(RUNNER_FILE.search(path) or (CHECK_SCRIPT.search(path) and path in words))


def commands_in(package_settings: object) -> list[str]:
    """The scripts among a package.json's runner settings."""
    scripts = package_settings[0] if isinstance(package_settings, list) else None
    return (
        [each for name, each in scripts.items() if "test" in name and isinstance(each, str)]
        if isinstance(scripts, dict)
        else []
    )


def is_mixed(path: str) -> bool:
    return basename(path) in MIXED_FILES


def runner_settings(path: str, text: str | None) -> object:
    """The part of a mixed file that decides how tests run."""
    text = (text or "").removeprefix("\ufeff")
    try:
        match basename(path):
            case "pyproject.toml":
                data = tomllib.loads(text)
                tools = ("pytest", "coverage", "tox", "poe", "hatch.envs", "pdm.scripts", "poetry.plugins")
                return [_at(data, "project.entry-points.pytest11"), *(_at(data, f"tool.{tool}") for tool in tools)]
            case "package.json":
                data = json.loads(text or "{}")
                return [_at(data, key) for key in ("scripts", "jest", "mocha", "ava", "tap", "c8", "nyc", "workspaces")]
            case "setup.cfg":
                return re.findall(r"(?ms)^\[(?:tool:pytest|coverage:|tox:|testenv).*?(?=^\[|\Z)", text)
    except (ValueError, RecursionError):
        return text
    return [line.strip() for line in text.splitlines() if ABOUT_TESTS.search(line)]


def _at(data: Any, keys: str) -> Any:
    for key in keys.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data
