"""What makes work count as done: commands that pass, and protected files left alone."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from retinue.domain.values import Value

COMMAND_NOT_FOUND = 127
TIMED_OUT = 124  # As timeout(1) has it.
INLINE_SECRET = re.compile(
    r"""(?<![\w-])(\w*(?:KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL)\w*)=(["']?)(?![$`])((?:(?!\2)[^\n])+(?=\2)|[^\s;&|"']+)"""
)


class CheckResult(Value):
    command: str
    exit_code: int
    output: str

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def could_not_start(self) -> bool:
        """Whether a program is missing from the machine. A missing `./script` is the work's own fault."""
        if self.exit_code == COMMAND_NOT_FOUND:
            return "/" not in self.command.split()[0]
        missing = re.fullmatch(r"\S+: No module named (\w+)\s*", self.output)
        return bool(missing and missing[1] in ("pytest", "tox", "nox") and not self.passed)

    @property
    def may_be_flaky(self) -> bool:
        return not (self.passed or self.tests_nothing or self.could_not_start or self.exit_code == TIMED_OUT)

    @property
    def tests_nothing(self) -> bool:
        """Whether no test ran: the command could not start, or pytest found no test."""
        return self.exit_code in (126, COMMAND_NOT_FOUND) or (
            self.exit_code == 5 and "no tests ran" in self.output.lower()
        )


def inline_secrets(command: str) -> dict[str, str]:
    """The secrets that are written into the command itself, as in `API_KEY=… pytest`."""
    return {found[1]: found[3] for found in INLINE_SECRET.finditer(command) if len(found[3]) >= 6}


def shown(command: str) -> str:
    """The command with its inline secrets hidden, for agents and other people to see."""
    for name, secret in inline_secrets(command).items():
        command = command.replace(secret, f"[{name}]")
    return command


def protected(paths: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The paths that are protected: a pattern names them, names a folder above them, or matches as a glob."""
    stems = {pattern.removeprefix("./").strip("/") for pattern in patterns}
    globs = {glob for stem in stems for bare in (stem, stem.replace("**/", "")) for glob in (bare, f"{bare}/*")}
    if stems & {"", "."}:
        globs.add("*")
    return [path for path in paths if path in stems or any(fnmatchcase(path, glob) for glob in globs)]
