"""Actions: commands that the owners define and an agent may ask to run, with the arguments it may fill in."""

import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from retinue.domain.config.section import Identity, Invalid, Minutes, Section, Variable, quoted, shaped
from retinue.domain.errors import Refused

MAX_VALUE = 500

_NAME = r"[A-Za-z][A-Za-z0-9_]*"
PLACEHOLDER = re.compile(rf"(?<!\$)\{{({_NAME})\}}")
_SHELLS = frozenset({"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"})
# Fillers and variation selectors count as printable, yet an approver would not see them on the card.
UNSEEN = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")

ArgumentName = Annotated[
    str, shaped(_NAME, "This cannot name an argument.", "Use letters, digits and _, starting with a letter.")
]


class Argument(Section):
    description: str = ""
    pattern: str | None = None
    """A regular expression that the whole value must match."""
    choices: tuple[str, ...] = ()
    default: str | None = None
    """The value to use if none is given. Without a default, the argument is required."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise Invalid(f"This is not a regular expression: {error}.", "Correct it, inside single quotes.") from None
        return pattern

    @field_validator("default")
    @classmethod
    def _fits(cls, default: str, info: ValidationInfo) -> str:
        if default and (fault := _mismatch(default, info.data.get("pattern"), info.data.get("choices", ()))):
            raise Invalid(f"The default {fault}.", "Change the default, or widen what the argument accepts.")
        return default


class Action(Section):
    description: str = ""
    arguments: dict[ArgumentName, Argument] = Field(default_factory=dict)
    run: Annotated[tuple[str, ...], Field(min_length=1)]
    """The program and its arguments, in which `{name}` stands for an argument's value."""
    env: tuple[Variable, ...] = ()
    """The names of the secrets it gets."""
    approvers: tuple[Identity, ...] = ()
    """Who may approve it. Empty means the owners."""
    export: bool = False
    """Whether it needs a read-only export of the commit."""
    timeout_minutes: Minutes = 10

    @field_validator("arguments")
    @classmethod
    def _distinct_as_variables(cls, arguments: dict[str, Argument]) -> dict[str, Argument]:
        if len({name.upper() for name in arguments}) < len(arguments):
            raise Invalid("Two arguments differ only in case, so they share one RETINUE_ARG_ variable.", "Rename one.")
        return arguments

    @field_validator("run")
    @classmethod
    def _values_never_become_code(cls, run: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if not run[0].strip() or PLACEHOLDER.search(run[0]):
            raise Invalid("The first item must name a fixed program.", "Write the program first, then its arguments.")
        for name in PLACEHOLDER.findall(_shell_script(run)):
            if name in info.data.get("arguments", ()):
                raise Invalid(
                    f"{{{name}}} is inside a shell script, where its value would run as code.",
                    f'Write "$RETINUE_ARG_{name.upper()}" there instead.',
                )
        return run


def bind(action: Action, arguments: Mapping[str, Any]) -> dict[str, str]:
    """Validate the arguments and add the defaults. The result is exactly what an approval shows and covers."""
    takes = ", ".join(action.arguments) or "none"
    faults = [f"{quoted(name)} is not an argument (it takes {takes})" for name in arguments.keys() - action.arguments]
    bound = {}
    for name, argument in action.arguments.items():
        given = argument.default if arguments.get(name) is None else arguments[name]
        if not isinstance(given, str | int | float):
            faults.append(f"{name} is missing" if given is None else f"{name} must be one text or number")
            continue
        bound[name] = value = str(given).lower() if isinstance(given, bool) else str(given)
        if value != argument.default and (fault := _fault(argument, value)):
            faults.append(f"{name} {fault}")
    if faults:
        raise Refused("ARGUMENTS_INVALID", f"Correct the arguments and ask again: {'; '.join(sorted(faults))}.")
    return bound


def argv(action: Action, bound: Mapping[str, str]) -> list[str]:
    """The command line, with the arguments filled in.

    It takes one pass, so a value that looks like a placeholder stays as it was approved.
    """
    program, *words = action.run
    return [program, *(PLACEHOLDER.sub(lambda match: bound.get(match[1], match[0]), word) for word in words)]


def _fault(argument: Argument, value: str) -> str | None:
    if len(value) > MAX_VALUE:
        return f"is longer than {MAX_VALUE} characters"
    if not value.isprintable() or UNSEEN.search(value):
        return "contains a control or invisible character"
    if argument.pattern or argument.choices:
        return _mismatch(value, argument.pattern, argument.choices)
    if value.startswith("-"):
        return "starts with '-', so the program could take it for an option"
    return None if value.strip() else "is blank"


def _mismatch(value: str, pattern: str | None, choices: tuple[str, ...]) -> str | None:
    if choices and value not in choices:
        return f"must be one of {', '.join(choices)}"
    if pattern and not re.fullmatch(pattern, value):
        return f"must match {pattern}"
    return None


def _shell_script(run: tuple[str, ...]) -> str:
    """The script of a command such as `bash -ec SCRIPT`, or nothing."""
    in_shell = False
    for word, following in pairwise(run):
        if in_shell and re.fullmatch(r"-[a-z]*c[a-z]*", word):
            return following
        in_shell = in_shell or PurePosixPath(word).name in _SHELLS
    return ""
