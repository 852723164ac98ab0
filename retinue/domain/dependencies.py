"""What a manifest says about the packages to install, apart from the project's own version and description."""

import json
import re
import tomllib
from posixpath import basename
from typing import Any

from retinue.domain.detection import NOT_OWN_CODE, is_manifest
from retinue.domain.detection.files import table

DESCRIPTIVE = frozenset(
    {
        *("version", "description", "readme", "authors", "maintainers", "license", "license-files", "keywords"),
        *("classifiers", "categories", "urls", "homepage", "repository", "documentation", "requires-python"),
    }
)
PYTHON_INSTALLERS = ("uv", "poetry", "pdm", "hatch", "setuptools", "flit", "rye")
NODE_KEY = re.compile(r".*[dD]ependencies.*|name|overrides|resolutions|workspaces|packageManager|pnpm")
NODE_SCRIPT = re.compile(r"(pre|post)?(install|prepare)|prepublish")
DESCRIPTIVE_TEXT = re.compile(
    r"""(?m)\b(?:version|python_requires)\s*=\s*(?:"[^"\n]*"|'[^'\n]*'|[\d<>~][^\n]*)|^\s*["']?[A-Z][\w ]+ :: .*\n"""
)
FOR_A_TOOL = re.compile(r"(?<![a-z])(docs?|lint|mypy|typing|style|release|tox)(?![a-z])[^/]*$")


def may_list_dependencies(path: str, prepare: str) -> bool:
    """Whether the file is a manifest of the project itself, or one that the `prepare` command names."""
    if path in (word.removeprefix("./") for word in re.findall(r"[\w./-]+", prepare)):
        return True
    # What the tests need of a tool's list is in the detected command.
    own = not (NOT_OWN_CODE.search(path.removesuffix(basename(path))) or FOR_A_TOOL.search(path))
    return own and is_manifest(path)


def dependencies(path: str, text: str | None) -> object:
    """The part of a manifest that decides what is installed. Of one that is not understood, that is all of it."""
    if text is None:
        return None
    try:
        match basename(path):
            case "pyproject.toml":
                data = tomllib.loads(text)
                tools = {name: _undescribed(table(data, "tool", name)) for name in PYTHON_INSTALLERS}
                return data | {"project": _undescribed(table(data, "project")), "tool": tools}
            case "Cargo.toml":
                data = tomllib.loads(text)
                return data | {"package": _undescribed(table(data, "package"))}
            case "uv.lock" | "Cargo.lock":
                return [_undescribed(each) if _is_own(each) else each for each in tomllib.loads(text)["package"]]
            case "package.json":
                data = table(json.loads(text))
                return [_matching(NODE_KEY, data), _matching(NODE_SCRIPT, table(data, "scripts"))]
            case "package-lock.json" | "npm-shrinkwrap.json":
                data = _undescribed(table(json.loads(text)))
                return data | {"packages": table(data, "packages") | {"": _undescribed(table(data, "packages", ""))}}
            case "setup.py" | "setup.cfg":
                return DESCRIPTIVE_TEXT.sub("", text)
    except (ValueError, RecursionError, KeyError, TypeError):
        pass
    return text


def _is_own(package: object) -> bool:
    """Whether a lock file's entry is the project itself, and not a package from elsewhere."""
    source = table(package).get("source")
    return source is None or bool(table(source).keys() & {"editable", "virtual"})


def _undescribed(settings: object) -> dict[str, Any]:
    return {key: value for key, value in table(settings).items() if key not in DESCRIPTIVE}


def _matching(pattern: re.Pattern[str], settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if pattern.fullmatch(key)}
