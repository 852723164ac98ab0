"""Python: an editable install into `.venv` by uv or Poetry, with whatever the project says that its tests need."""

import re
import shlex
from collections.abc import Iterable

from retinue.domain.detection import python_needs
from retinue.domain.detection.files import Files, Found, strings, table
from retinue.domain.detection.python_needs import Needs

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")
READ = (*MANIFESTS, "tox.ini", "tox.toml", "hatch.toml")
VENV = "uv venv --seed --allow-existing"
"""Seeded with pip, so that a later `pip install` lands in it."""


def find(files: Files) -> Found | None:
    pyproject = files.toml("pyproject.toml")
    needs = python_needs.for_tests(files)
    requirements = python_needs.base_requirements(files)
    poetry = table(pyproject, "tool", "poetry")
    installable = _installable(files)
    if not (
        installable or poetry or requirements or needs.sources or "project" in pyproject or "Pipfile" in files.paths
    ):
        return None
    verify = _verify(files, needs, installable)
    runner = ["pytest"] if "pytest" in (verify or "") else []
    if lock := files.present("uv.lock") if "pyproject.toml" in files.paths else ():
        steps = _uv_sync(files, needs, runner)
    elif files.present("poetry.lock") or poetry.keys() & {"dependencies", "group", "dev-dependencies"}:
        lock, steps = files.present("poetry.lock"), _poetry(files, needs, runner)
    elif files.present("Pipfile") and not (installable or requirements):
        lock = files.present("Pipfile.lock")
        steps = [f"uvx pipenv {'sync --dev' if lock else 'install --dev --skip-lock'}", _pip(runner)]
    else:
        lock, steps = tuple(requirements), [_pip([*_project(files, needs), *_arguments(needs, requirements), *runner])]
    # Without its settings uv ignores a pinned Python, which it could not download, but still heeds `requires-python`.
    venv = f"({VENV} || {VENV} --no-config)" if files.present(".python-version") else VENV
    sources = dict.fromkeys((*files.present(*MANIFESTS)[:1], *lock, *needs.sources))
    return Found(prepare=" && ".join(filter(None, [venv, *steps])), verify=verify, sources=tuple(sources))


def _installable(files: Files) -> bool:
    """Whether there is a package to build. An application often lists its dependencies and cannot be built."""
    pyproject = files.toml("pyproject.toml")
    tool = table(pyproject, "tool")
    if table(tool, "uv").get("package") is False or table(tool, "poetry").get("package-mode") is False:
        return False
    named = "project" in pyproject or "name" in table(tool, "poetry") or "flit" in tool
    named = named or "name" in table(files.ini("setup.cfg"), "metadata")
    return "setup.py" in files.paths or (
        named
        and ("build-system" in pyproject or "setuptools" in tool or bool(files.matching(r"src/[^/]+/__init__\.py")))
    )


def _verify(files: Files, needs: Needs, installable: bool) -> str | None:
    settings = " ".join(files.text(path) for path in (*READ, *needs.files, *python_needs.base_requirements(files)))
    uses_pytest = "pytest" in settings or files.matching(r"(.*/)?conftest\.py|\.?pytest\.(ini|toml)")
    if files.present("manage.py") and not uses_pytest:
        return "python manage.py test" if files.matching(r"(.*/)?test[^/]*\.py") else None
    # `python -m` puts the checkout on the import path, which nothing else does for an application.
    pytest = "pytest -q" if installable else "python -m pytest -q"
    if files.matching(r"(.*/)?(test_[^/]*|[^/]*_test)\.py") or "python_files" in settings:
        return pytest
    # pytest also runs unittest's tests, but must be told about files with other names.
    if modules := files.matching(r"([^/]+/)?tests?\.py"):
        return f"{pytest} {shlex.join(f'./{path}' if path.startswith('-') else path for path in modules[:20])}"
    if files.matching(r"tests?/.*\.py"):
        return pytest if uses_pytest else "python -m unittest"
    return None


def _uv_sync(files: Files, needs: Needs, runner: list[str]) -> list[str]:
    pyproject = files.toml("pyproject.toml")
    uv = table(pyproject, "tool", "uv")
    defaults = strings(uv, "default-groups") if "default-groups" in uv else ["dev"]
    groups = [group for group in needs.groups if group not in defaults and defaults != ["all"]]
    options = [
        *(["-p", ".venv"] if files.present(".python-version") else []),
        *(["--all-packages"] if "workspace" in uv else []),
        *_each("--extra", needs.extras),
        *_each("--group", groups),
    ]
    return [shlex.join(["uv", "sync", *options]), _unlocked(needs, runner)]


def _poetry(files: Files, needs: Needs, runner: list[str]) -> list[str]:
    groups = table(files.toml("pyproject.toml"), "tool", "poetry", "group")
    optional = [name for name in needs.groups if table(groups, name).get("optional")]
    install = shlex.join(["poetry", "install", *_each("--with", optional), *_each("--extras", needs.extras)])
    if files.present("poetry.lock"):
        install = f"({install} || (poetry lock && {install}))"
    else:
        install += " && rm poetry.lock"
    return ["uv tool install poetry", install, _unlocked(needs, runner)]


def _unlocked(needs: Needs, runner: list[str]) -> str:
    """Install what the tests need and the lock file does not know of."""
    return "" if needs.locks_pytest else _pip([*_each("-r", needs.files), *needs.packages, *runner])


def _project(files: Files, needs: Needs) -> list[str]:
    if _installable(files):
        return ["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."]
    if "project" in files.toml("pyproject.toml"):
        return ["-r", "pyproject.toml", *_each("--extra", needs.extras)]
    return []


def _arguments(needs: Needs, requirements: list[str]) -> list[str]:
    listed = dict.fromkeys([*requirements, *needs.files])
    return [*_each("--group", needs.groups), *_each("-r", listed), *needs.packages]


def _pip(arguments: list[str]) -> str:
    if any(re.match(r"pytest(?![\w.-])", argument) for argument in arguments[:-1]) and arguments[-1] == "pytest":
        arguments = arguments[:-1]
    return shlex.join(["uv", "pip", "install", *arguments]) if arguments else ""


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
