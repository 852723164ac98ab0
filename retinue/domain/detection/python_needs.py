"""What a Python project's tests need, from the many places where projects say so."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from retinue.domain.detection.files import Files, strings, table

REQUIREMENTS = re.compile(r"((tests?|testing)/)?[\w.-]*requirements[\w.-]*\.txt|requirements/[\w.-]+\.(txt|in)")
MOST_REQUIREMENTS_FILES = 40
TEST_NAMES = ("test", "tests", "testing", "unittest", "pytest")
DEV_NAMES = ("dev", "develop", "development", "devel", "local")
BASE_NAMES = ("", "base", "common")
NAME = r"[A-Za-z0-9][\w.-]*"
PACKAGE = re.compile(rf"{NAME}\s*(\[[\w, .-]*\])?\s*([<>=!~][\w<>=!~.*+, -]*)?(;[\w<>=!~.*'\"() -]*)?", re.ASCII)


@dataclass(frozen=True)
class Needs:
    """What to install beside the project's own dependencies."""

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    brings_pytest: bool = False
    """Whether pytest, or a plugin that needs it, is in the extras or groups."""


def requirements_files(files: Files) -> list[str]:
    return files.matching(REQUIREMENTS)[:MOST_REQUIREMENTS_FILES]


def base_requirements(files: Files) -> list[str]:
    return _requirements(files, BASE_NAMES)[:1]


def for_tests(files: Files, *, locked: bool) -> Needs:
    """What the tests need, from the first place in the project that names anything.

    Places meant for tests go before `dev`, which brings every other tool, unless the lock file has pytest under `dev`.
    """
    tests, dev = _named(files, TEST_NAMES), _named(files, DEV_NAMES)
    if locked and dev.brings_pytest and not (tests.extras or tests.groups):
        return dev
    places = (tests, _tox(files), _hatch(files), _tests_require(files), dev)
    return next((needs for needs in places if needs.sources), Needs())


def _named(files: Files, names: tuple[str, ...]) -> Needs:
    """The extras and groups with one of these names, or else such a requirements file."""
    pyproject = files.toml("pyproject.toml")
    tool = table(pyproject, "tool")
    extras = {name: found for name, found in _extras(files).items() if name in names}
    groups = {name: found for name, found in _groups(pyproject).items() if name in names}
    if extras or groups:
        sources = tuple(
            dict.fromkeys([*(path for path, _ in extras.values()), *(["pyproject.toml"] if groups else [])])
        )
        brings_pytest = bool(re.search(r"'pytest\b", repr([extras, groups])))
        return Needs(tuple(extras), tuple(groups), sources=sources, brings_pytest=brings_pytest)
    if listed := tuple(_requirements(files, names)[:1]):
        return Needs(files=listed, sources=listed)
    lines = [line for name in names for line in strings(tool, "pdm", "dev-dependencies", name)]
    if "dev" in names:
        lines += strings(tool, "uv", "dev-dependencies") + strings(tool, "rye", "dev-dependencies")
    return _listed(files, "pyproject.toml", lines)


def _extras(files: Files) -> dict[str, tuple[str, object]]:
    """Each extra, with the file that declares it and its contents."""
    pyproject = files.toml("pyproject.toml")
    declared = [
        ("setup.py", _setup_extras(files)),
        ("setup.cfg", table(files.ini("setup.cfg"), "options.extras_require")),
        ("pyproject.toml", table(pyproject, "tool", "setuptools", "dynamic", "optional-dependencies")),
        ("pyproject.toml", table(pyproject, "tool", "flit", "metadata", "requires-extra")),
        ("pyproject.toml", table(pyproject, "tool", "poetry", "extras")),
        ("pyproject.toml", table(pyproject, "project", "optional-dependencies")),
    ]
    return {name: (path, contents) for path, extras in declared for name, contents in extras.items()}


def _setup_extras(files: Files) -> dict[str, None]:
    """The possible extras of `setup.py`: every key that it uses, since its table is often built in steps.

    The file is parsed, never run.
    """
    nodes = _setup_nodes(files, "extras_require")
    commands = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "cmdclass"]
    tables = [node for node in nodes if isinstance(node, ast.Dict) and node not in commands]
    keys = [*(key for node in tables for key in node.keys), *(n.slice for n in nodes if isinstance(n, ast.Subscript))]
    return dict.fromkeys([*_constants(keys), *(n.arg for n in nodes if isinstance(n, ast.keyword) and n.arg)])


def _tests_require(files: Files) -> Needs:
    if lines := strings(files.ini("setup.cfg"), "options", "tests_require"):
        return _listed(files, "setup.cfg", lines)
    nodes = _setup_nodes(files, "tests_require")
    values = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "tests_require"]
    names = {value.id for value in values if isinstance(value, ast.Name)}
    values += [n.value for n in nodes if isinstance(n, ast.Assign) and getattr(n.targets[0], "id", "") in names]
    items = [item for value in values if isinstance(value, ast.List | ast.Tuple) for item in value.elts]
    return _listed(files, "setup.py", _constants(items))


def _setup_nodes(files: Files, wanted: str) -> list[ast.AST]:
    text = files.text("setup.py")
    try:
        return list(ast.walk(ast.parse(text))) if wanted in text else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _constants(nodes: Iterable[ast.expr | None]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _groups(pyproject: dict[str, Any]) -> dict[str, object]:
    poetry = table(pyproject, "tool", "poetry")
    old = {"dev": poetry["dev-dependencies"]} if "dev-dependencies" in poetry else {}
    return {**old, **table(poetry, "group"), **table(pyproject, "dependency-groups")}


def _requirements(files: Files, names: tuple[str, ...]) -> list[str]:
    """The requirements files for these purposes, pinned ones first."""
    found = [path for path in requirements_files(files) if _purpose(path) in names]
    return sorted(found, key=lambda path: (path.endswith(".in"), names.index(_purpose(path))))


def _purpose(path: str) -> str:
    """What a requirements file is for: `test` for `requirements-test.txt` and `requirements/test.txt`.

    The same goes for `test/requirements.txt`.
    """
    words = re.split(r"[/._-]", path.rpartition(".")[0])
    return "-".join(dict.fromkeys(word for word in words if word not in ("requirements", "")))


def _tox(files: Files) -> Needs:
    for path, settings in (
        ("tox.ini", table(files.ini("tox.ini"), "testenv")),
        ("tox.toml", table(files.toml("tox.toml"), "env_run_base")),
        ("pyproject.toml", table(files.toml("pyproject.toml"), "tool", "tox", "env_run_base")),
    ):
        lines = [re.sub(r"\{(toxinidir|tox_root)\}/", "", line) for line in strings(settings, "deps")]
        needs = _listed(files, path, lines, strings(settings, "extras"), strings(settings, "dependency_groups"))
        if needs.sources:
            return needs
    return Needs()


def _hatch(files: Files) -> Needs:
    path = "hatch.toml" if files.present("hatch.toml") else "pyproject.toml"
    environments = table(files.toml(path), "envs") or table(files.toml(path), "tool", "hatch", "envs")
    name = next((name for name in ("hatch-test", *TEST_NAMES) if name in environments), "default")
    settings = table(environments, name)
    lines = strings(settings, "dependencies") + strings(settings, "extra-dependencies")
    return _listed(files, path, lines, strings(settings, "features"), strings(settings, "dependency-groups"))


def _listed(
    files: Files, source: str, lines: list[str], extras: Iterable[str] = (), groups: Iterable[str] = ()
) -> Needs:
    """The needs that these lines list. Only plain requirements count: no condition, substitution, option or URL."""
    included = (line[2:].strip().removeprefix("./") for line in lines if line.startswith("-r"))
    found = (
        _known(extras, _extras(files)),
        _known(groups, _groups(files.toml("pyproject.toml"))),
        files.present(*included),
        tuple(dict.fromkeys(line for line in lines if PACKAGE.fullmatch(line))),
    )
    return Needs(*found, sources=(source,) if any(found) else ())


def _known(lines: Iterable[str], declared: Iterable[str]) -> tuple[str, ...]:
    names = (name.strip() for line in lines if ":" not in line for name in line.split(","))
    return tuple(name for name in names if name in declared and re.fullmatch(NAME, name, re.ASCII))
