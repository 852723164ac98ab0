"""How an occupant ends a turn."""

import re
from typing import ClassVar, Literal, get_args

from pydantic import Field

from retinue.domain.forge import LineComment
from retinue.domain.proof import Verdict
from retinue.domain.values import Value

Claim = Literal["done", "answered", "undeclared", "dropped"]
"""What a report counts as.

`undeclared` is plain text that changed nothing, from an agent that was asked what it meant and did not say.
"""
Outcome = Literal["changed", "answered", "nothing"]

_VERDICT = r"(pass|conditional|fail|不通过|有条件通过|通过)(?:ed|es|s)?"
STATED_VERDICT = re.compile(rf"(?:verdict|结论)(?:\W{{0,9}}is|是|为)?\W{{0,9}}{_VERDICT}(?![a-z-])", re.IGNORECASE)
OPENING_VERDICT = re.compile(
    rf"\W*{_VERDICT}[*_]*(?: *(?:[.,;!(—–。，：]|:(?! *\d)|$)| - )", re.IGNORECASE | re.MULTILINE
)
VERDICTS: dict[str, Verdict] = {"不通过": "fail", "有条件通过": "conditional", "通过": "pass"}


class Finding(LineComment):
    """A line comment as a model gives it."""

    path: str = Field(max_length=4096)
    line: int = Field(description="As numbered in the diff; the last, for a range.")
    start_line: int | None = None
    text: str = Field(min_length=1, max_length=10_000)
    suggestion: str | None = Field(None, max_length=10_000, description="Code to replace exactly those lines.")


class Reply(Value):
    thread: str = Field(coerce_numbers_to_str=True)
    text: str = Field(max_length=10_000)


class Wording(Value):
    """What an agent wrote for the commit and the pull request."""

    commit: str = ""
    title: str = ""
    description: str = ""
    replies: dict[str, str] = Field(default_factory=dict)
    """The answers to review threads, by thread."""

    def over(self, earlier: "Wording") -> "Wording":
        """These words, with the earlier ones where these give none."""
        return earlier.but(**{name: words for name, words in self if words})


class Report(Value):
    """Say where the work stands. Every state but progress ends your turn."""

    TAKEN: ClassVar[str] = "Reported."
    LONGEST: ClassVar[int] = 100_000

    state: Literal["progress", "done", "answered", "failed", "blocked", "dropped"] = Field(
        description="done: the change is made. answered: no change was wanted. dropped: there is nothing to do. "
        "blocked: only a person can clear the way."
    )
    summary: str = Field(min_length=1, max_length=LONGEST)
    verdict: Verdict | None = Field(None, description="If this is a review.")
    comments: tuple[Finding, ...] = Field((), description="Findings, each on its lines.")
    commit: str | None = Field(None, description="With done: the commit message.")
    title: str | None = Field(None, description="The pull request's title.")
    description: str | None = Field(None, description="The pull request's text. Always of the whole change.")
    replies: tuple[Reply, ...] = Field((), description="An answer for each review thread.")

    @property
    def wording(self) -> Wording:
        return Wording(
            commit=self.commit or "",
            title=self.title or "",
            description=(self.description or "").strip(),
            replies={reply.thread: reply.text for reply in self.replies},
        )


class PlainText(Report):
    """A turn that ended in words alone. They claim nothing: what they count as depends on what has changed."""

    state: Literal["done"] = "done"


def verdict_in(review: str) -> Verdict | None:
    """The verdict that a review's text states or begins with, for a report that leaves the field empty."""
    found = STATED_VERDICT.search(review) or OPENING_VERDICT.match(review)
    return (VERDICTS | {word: word for word in get_args(Verdict)})[found[1].lower()] if found else None


class PermanentFailure(Exception):
    """A failure that no retry can fix, so the Ticket fails at once."""
