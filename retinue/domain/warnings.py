"""What people should know about a Ticket's work before they trust it, and which files are held back from it."""

import re
from collections.abc import Iterable, Iterator
from posixpath import basename, dirname
from typing import Annotated, Literal

from pydantic import BeforeValidator

from retinue.domain.text.phrases import phrase
from retinue.domain.values import Language, Value, clip, printable

MAX_FILE_MB = 50
MAX_NAMED = 20

CACHES = (
    "__pycache__/",
    "*.egg-info/",
    ".coverage",
    ".DS_Store",
    ".hypothesis/",
    ".mypy_cache/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".tox/",
)
"""Cache files that are ignored in every repository, as in a developer's own git settings."""

SECRET_FILE = re.compile(
    r"(^|/)(\.env(\.(?!.*(example|sample|template|dist|defaults|schema)$)[^/]+)?|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.netrc|\.pgpass|\.pypirc|\.git-credentials|\.aws/credentials|[^/]+\.(p12|pfx|jks|keystore))$"
)
SECRET_TEXT = "|".join(
    [
        "-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----",
        r"\b(AKIA|ASIA)[A-Z2-7]{16}\b",
        r"\b(gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{60,}|glpat-[A-Za-z0-9_-]{20,}|npm_[A-Za-z0-9]{36})",
        r"\b(sk-(ant|proj|or)-[A-Za-z0-9_-]{32,}|sk-[A-Za-z0-9]{32,}|[sr]k_live_[A-Za-z0-9]{20,})",
        r"\b(xox[bpas]-[0-9]{8,}-[A-Za-z0-9-]{20,}|AIza[A-Za-z0-9_-]{35}|pypi-AgE[A-Za-z0-9_-]{50,})",
    ]
)
"""An extended regular expression for git that finds keys with a well-known format."""
PLACEHOLDER = re.compile(r"EXAMPLE|(\w)\1{7}")

INSTALLED_BY = {
    "pyvenv.cfg": "",
    "CACHEDIR.TAG": "",
    **dict.fromkeys((".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"), "node_modules"),
}
"""Files that mark the top of an installer's folder, each with the folder's name if that is fixed."""

Kind = Literal[
    "secret", "too large", "installed", "ignored", "clone", "submodule", "stash",
    "forced", "tool wrote", "not fetched", "not prepared", "cannot verify", "proposed", "unchecked",
    "base gone", "base rewritten", "new base",
]  # fmt: skip
RELEASABLE: tuple[Kind, ...] = ("secret", "too large", "installed", "clone")
"""The kinds of file that are held back on a guess, which a person may overrule."""

LASTING: tuple[Kind, ...] = ("forced", "tool wrote")
"""The warnings that are kept for as long as the file is among the changes.

Only the commit that adds the file can detect them.
"""
FOR_THE_AGENT: tuple[Kind, ...] = (*RELEASABLE, "ignored", "submodule", "stash", "tool wrote")
"""The warnings that the agent is shown, because it may not know of them and can still fix them."""


class WorkWarning(Value):
    kind: Kind
    subject: Annotated[str, BeforeValidator(printable)]
    """A path, a command or a branch."""


def installed_folders(paths: Iterable[str]) -> list[str]:
    """Virtual environments, installed packages and build caches among these files. Each ends with a slash."""
    marks = (path for path in paths if basename(path) in INSTALLED_BY and dirname(path))
    found = {f"{dirname(mark)}/" for mark in marks if INSTALLED_BY[basename(mark)] in ("", basename(dirname(mark)))}
    return sorted(folder for folder in found if not folder.startswith(tuple(found - {folder})))


def worded(language: Language, warnings: Iterable[WorkWarning]) -> Iterator[str]:
    """The warnings as sentences, one for each kind."""
    subjects: dict[Kind, list[str]] = {}
    for warning in dict.fromkeys(warnings):
        subjects.setdefault(warning.kind, []).append(clip(warning.subject, 300))
    for kind, named in subjects.items():
        more = [phrase(language, "and more", count=len(named) - MAX_NAMED)] if len(named) > MAX_NAMED else []
        yield phrase(language, f"warning {kind}", subjects=", ".join([*named[:MAX_NAMED], *more]), mb=MAX_FILE_MB)
