"""The digest: a short summary of a report, which is sent up the tree instead of it. No model is involved."""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from retinue.domain.values import Value, clip

MAX_CONCLUSION = 200
MAX_VERIFICATION = 400
MAX_METRICS = 50
MAX_FOLDED = 20

_HEADING = re.compile(r" {0,3}##(?!#)(.*)")
_NUMBER = re.compile(r"[-+]?([0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5})(\.[0-9]{1,9})?")
_CHINESE = {"结论": "conclusion", "指标": "metrics", "验证": "verification"}


class Metric(Value):
    name: str
    value: str


class Digest(Value):
    conclusion: str
    metrics: tuple[Metric, ...] = ()
    verification: str = ""


def digest(report: str) -> Digest:
    sections = _sections(report)
    first_line = next((line for line in report.splitlines() if line.strip() and not _HEADING.match(line)), report)
    metrics = [metric for line in sections["metrics"] if (metric := _metric(line))]
    return Digest(
        conclusion=clip("\n".join(sections["conclusion"]).strip() or first_line.strip(), MAX_CONCLUSION),
        metrics=tuple(metrics[:MAX_METRICS]),
        verification=clip("\n".join(sections["verification"]).strip(), MAX_VERIFICATION),
    )


def fold(children: Sequence[Digest], others: int = 0) -> Digest:
    """Combine a level's digests into one. Children after the first twenty are only counted, with the `others`."""
    taken = children[:MAX_FOLDED]
    numbered = "; ".join(f"{number}. {' '.join(each.conclusion.split())}" for number, each in enumerate(taken, 1))
    # The cut falls before the count, which would otherwise always be the part that is lost.
    rest = f" (+{more} more)" if (more := len(children) - len(taken) + others) else ""
    values = defaultdict[str, list[str]](list)
    for child in taken:
        for metric in child.metrics:
            values[metric.name].append(metric.value)
    verified = sum(bool(child.verification.strip()) for child in taken)
    return Digest(
        conclusion=clip(numbered, MAX_CONCLUSION - len(rest)) + rest,
        metrics=tuple(Metric(name=name, value=_total(each)) for name, each in values.items())[:MAX_METRICS],
        verification=f"{verified} of {len(taken)} carried verification" if verified else "",
    )


def _total(values: list[str]) -> str:
    if len(values) > 1 and all(map(_NUMBER.fullmatch, values)):
        return f"{sum(Decimal(value.replace(',', '')) for value in values):f}"
    return clip(" / ".join(values), MAX_CONCLUSION)


def _sections(report: str) -> defaultdict[str, list[str]]:
    sections = defaultdict[str, list[str]](list)
    name, fenced = "", False
    for line in report.splitlines():
        # Pasted output has `##` lines of its own; `git status -sb` starts with one.
        fenced ^= line.lstrip().startswith("```") and line.count("```") == 1
        if not fenced and (heading := _HEADING.match(line)):
            title = heading[1].strip(" \t#*:：").casefold()
            name = _CHINESE.get(title, title)
        else:
            sections[name].append(line)
    return sections


def _metric(line: str) -> Metric | None:
    parts = re.split("[:：]", re.sub(r"^\s*[-*]", "", line), maxsplit=1)
    if len(parts) < 2:
        return None
    name, value = (clip(part.strip().strip("*").strip(), MAX_CONCLUSION) for part in parts)
    return Metric(name=name, value=value) if name and value else None
