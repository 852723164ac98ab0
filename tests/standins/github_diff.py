"""A pull request's diff as GitHub shows it, which decides the lines that can be commented on."""

import re
from typing import NamedTuple

from tests.standins.github_model import Repository

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*(?:\n[-+ \\].*)*", re.MULTILINE)
_STATUS = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}


class Hunk(NamedTuple):
    text: str
    lines: dict[str, range]
    """By side, LEFT or RIGHT."""

    def up_to(self, side: str, line: int) -> str:
        """A comment's `diff_hunk` ends with the line that it is on."""
        header, *rows = self.text.split("\n")
        on_side = [index for index, row in enumerate(rows) if row[0] in (" -" if side == "LEFT" else " +")]
        return "\n".join([header, *rows[: on_side[self.lines[side].index(line)] + 1]])


class Changed(NamedTuple):
    status: str
    old_path: str
    hunks: list[Hunk]

    def hunk_with(self, side: str, line: int | None) -> Hunk | None:
        return next((hunk for hunk in self.hunks if line in hunk.lines.get(side, ())), None)


def changes(repo: Repository, base: str, head: str) -> dict[str, Changed]:
    """By path, from where `head` left `base`."""
    diff = ("--literal-pathspecs", "diff", "--find-renames", f"{base}...{head}")
    names, found = iter(repo.git(*diff, "--name-status", "-z").split("\0")[:-1]), {}
    for status in names:
        old = next(names)
        path = next(names) if status[0] == "R" else old
        patch = repo.output(*diff, "--unified=3", "--", old, path)
        found[path] = Changed(_STATUS[status[0]], old, [_hunk(match) for match in _HUNK.finditer(patch)])
    return found


def _hunk(match: re.Match[str]) -> Hunk:
    left, removed, right, added = map(int, match.groups("1"))
    return Hunk(match[0], {"LEFT": range(left, left + removed), "RIGHT": range(right, right + added)})
