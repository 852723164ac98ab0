"""What is wrong with a file, as it is shown to the person who wrote it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from retinue.adapters.config.document import Document, Unreadable, parse
from retinue.adapters.config.shapes import MAX_FAULTS, Model, validate
from retinue.adapters.config.typos import typos
from retinue.domain.config.section import Fault, Location, quoted
from retinue.domain.values import Value, clip


class Problem(Value):
    path: str
    line: int
    message: str
    fix: str

    def __str__(self) -> str:
        return f"line {self.line}, {self.path}: {self.message} {self.fix}"


def listing(name: str, problems: Sequence[Problem]) -> str:
    count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
    return "\n".join([f"{name} has {count}:", *(f"  {problem}" for problem in problems)])


def unreadable(error: Unreadable) -> Problem:
    return Problem(path="$", line=error.line, message=str(error), fix=error.fix)


def locate(document: Document, faults: Iterable[Fault]) -> list[Problem]:
    """The faults as problems with line numbers, in the order of the file."""
    placed = sorted(((document.line(fault.at), fault) for fault in faults), key=lambda pair: pair[0])
    return [
        Problem(path=_path(fault.at), line=line, message=fault.message, fix=fault.fix)
        for line, fault in placed[:MAX_FAULTS]
    ]


def duplicates(document: Document) -> list[Problem]:
    return [
        Problem(
            path=_path(at),
            line=line,
            message=f"{quoted(at[-1])} is already set on line {document.line(at)}.",
            fix="Merge the two, or remove one.",
        )
        for at, line in document.duplicates[:MAX_FAULTS]
    ]


def read_strictly(
    model: type[Model], text: str, more_faults: Callable[[dict[str, Any]], Iterable[Fault]] = lambda _: ()
) -> Model | list[Problem]:
    """The file's value, or its problems.

    An unknown key is a problem, because these files have no check command to show warnings.
    """
    try:
        document = parse(text)
    except Unreadable as error:
        return [unreadable(error)]
    value, faults = validate(model, document.data)
    faults += [*more_faults(document.data), *(typo for typo in typos(document.data) if not typo.warning)]
    problems = duplicates(document) + locate(document, faults)
    return problems if problems or value is None else value


def _path(at: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{clip(step, 80)}" for step in at)
    return "".join(steps).removeprefix(".") or "$"
