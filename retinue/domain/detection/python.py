"""Python: an editable install into `.venv` by uv or Poetry, with whatever the project says that its tests need."""

import re
import shlex
from collections.abc import Iterable
from pathlib import PurePosixPath

from retinue.domain.detection import python_needs
from retinue.domain.detection.files import Files, strings, table
from retinue.domain.detection.python_needs import Needs
from retinue.domain.setup import Found

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
SETTINGS = (*MANIFESTS, "Pipfile", "tox.ini", "tox.toml", "hatch.toml")
READ = (*SETTINGS, ".gitmodules")
VENV = "uv venv --seed --allow-existing"
"""Creates the virtual environment with pip in it, so that a later `pip install` installs there."""


def find(files: Files) -> Found | None:
    pyproject = files.toml("pyproject.toml")
    poetry = table(pyproject, "tool", "poetry")
    by_uv = len(files.present("pyproject.toml", "uv.lock")) == 2
    by_poetry = bool(files.present("poetry.lock") or poetry.keys() & {"dependencies", "group", "dev-dependencies"})
    needs = python_needs.for_tests(files, locked=by_uv or by_poetry)
    requirements = python_needs.base_requirements(files)
    declared = by_uv or by_poetry or requirements or needs.sources or "project" in pyproject or _installable(files)
    if by_uv:
        locks, steps = ["uv.lock"], _uv_sync(files, needs)
    elif by_poetry:
        locks, steps = ["poetry.lock"], _poetry(files, needs)
    elif files.present("Pipfile.lock") or (files.present("Pipfile") and not declared):
        locks, steps = ["Pipfile", "Pipfile.lock"], _pipenv(files)
    elif declared:
        listed = _each("-r", dict.fromkeys([*requirements, *needs.files]))
        locks = requirements
        steps = [_pip([*_project(files, needs), *_each("--group", needs.groups), *listed], needs)]
    else:
        return None
    # Without its settings uv ignores a pinned Python, which it could not download, but still heeds `requires-python`.
    venv = f"({VENV} || {VENV} --no-config)" if files.present(".python-version") else VENV
    sources = dict.fromkeys((*files.present(*MANIFESTS)[:1], *files.present(*locks), *needs.sources))
    return Found(prepare=" && ".join([venv, *steps]), verify=_verify(files, needs), sources=tuple(sources))


def _installable(files: Files) -> bool:
    """Whether there is a package to build. An application often lists its dependencies and cannot be built."""
    pyproject = files.toml("pyproject.toml")
    tool = table(pyproject, "tool")
    if table(tool, "uv").get("package") is False or table(tool, "poetry").get("package-mode") is False:
        return False
    if "setup.py" in files.paths or "name" in table(files.ini("setup.cfg"), "metadata"):
        return True
    if "build-system" in pyproject:
        return "project" in pyproject or bool(tool.keys() & {"poetry", "flit"})
    return "project" in pyproject and ("setuptools" in tool or bool(files.matching(r"src/[^/]+/__init__\.py")))


def _verify(files: Files, needs: Needs) -> str | None:
    settings = " ".join(files.text(path) for path in (*SETTINGS, *needs.files, *python_needs.base_requirements(files)))
    usual_names = files.matching(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
    if "pytest" not in settings and not files.matching(r"(.*/)?conftest\.py|\.?pytest\.(ini|toml)"):
        if files.present("manage.py"):
            return "python manage.py test" if files.matching(r"(.*/)?test[^/]*\.py") else None
        if files.present("runtests.py"):
            return "python runtests.py"
        if "unittest" in settings and (unittest := _unittest(files)):
            return unittest
    # `python -m` puts the checkout on the import path, which nothing else does for an application.
    pytest = "pytest -q" if _installable(files) else "python -m pytest -q"
    if usual_names and "testpaths" not in settings:
        # A submodule's tests are another project's, whose dependencies are not installed.
        submodules = re.findall(r"^\s*path\s*=\s*(.*\S)", files.text(".gitmodules"), re.MULTILINE)
        pytest += "".join(f" {shlex.quote(f'--ignore={path}')}" for path in submodules)
    if usual_names or "python_files" in settings or files.matching(r"\.?pytest\.(ini|toml)"):
        return pytest
    # pytest also runs unittest's tests, and fails if it finds none, but must be told about other file names.
    for name, pattern in (("tests.py", "tests"), ("*_tests.py", "[^/]*_tests"), ("test*.py", "test[^/]*")):
        if files.matching(rf"(.*/)?{pattern}\.py"):
            return f"{pytest} -o {shlex.quote(f'python_files={name}')}"
    return None


def _unittest(files: Files) -> str | None:
    """The unittest command, if it will find every test.

    It skips folders that are not packages, and may pass having run nothing.
    """
    for pattern, options in (("test_[^/]*", ""), ("[^/]*_tests", " discover -p '*_tests.py'")):
        modules = files.matching(rf"(.*/)?{pattern}\.py")
        folders = {folder for module in modules for folder in PurePosixPath(module).parents[:-1]}
        if modules and all(files.present(f"{folder}/__init__.py") for folder in folders):
            return f"python -m unittest{options}"
    return None


def _uv_sync(files: Files, needs: Needs) -> list[str]:
    pyproject = files.toml("pyproject.toml")
    uv = table(pyproject, "tool", "uv")
    defaults = strings(uv, "default-groups") if "default-groups" in uv else ["dev"]
    declared = {} if defaults == ["all"] else table(pyproject, "dependency-groups")
    groups = [group for group in needs.groups if group in declared and group not in defaults]
    options = [
        *(["-p", ".venv"] if files.present(".python-version") else []),
        *(["--all-packages"] if "workspace" in uv else []),
        *_each("--extra", needs.extras),
        *_each("--group", groups),
    ]
    return [shlex.join(["uv", "sync", *options]), *_unlocked(needs)]


def _poetry(files: Files, needs: Needs) -> list[str]:
    groups = table(files.toml("pyproject.toml"), "tool", "poetry", "group")
    optional = [name for name in needs.groups if table(groups, name).get("optional")]
    install = shlex.join(["poetry", "install", *_each("--with", optional), *_each("--extras", needs.extras)])
    if files.present("poetry.lock"):
        install = f"({install} || (poetry lock && {install}))"
    else:
        install += " && rm poetry.lock"
    return ["uv tool install poetry", install, *_unlocked(needs)]


def _pipenv(files: Files) -> list[str]:
    install = "pipenv sync --dev" if files.present("Pipfile.lock") else "pipenv install --dev --skip-lock"
    return ["uv tool install pipenv", install, _pip(_project(files, Needs()), Needs())]


def _unlocked(needs: Needs) -> list[str]:
    """Install what the tests need and the lock file does not know of."""
    return (
        [] if needs.brings_pytest and not (needs.files or needs.packages) else [_pip(_each("-r", needs.files), needs)]
    )


def _project(files: Files, needs: Needs) -> list[str]:
    if _installable(files):
        return ["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."]
    if "project" in files.toml("pyproject.toml"):
        return ["-r", "pyproject.toml", *_each("--extra", needs.extras)]
    return []


def _pip(arguments: list[str], needs: Needs) -> str:
    """The `uv pip install` command. It always adds pytest, whatever `verify` is, since people and agents type that."""
    named = any(re.match(r"pytest(?![\w.-])", package) for package in needs.packages)
    return shlex.join(["uv", "pip", "install", *arguments, *needs.packages, *([] if named else ["pytest"])])


def _each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]
