"""How an occupant ends a turn."""

from typing import ClassVar, Literal

from pydantic import Field

from retinue.domain.values import Value


class Report(Value):
    """Say where the work stands. Every state but progress ends your turn."""

    TAKEN: ClassVar[str] = "Reported."
    LONGEST: ClassVar[int] = 100_000

    state: Literal["progress", "done", "failed", "blocked", "dropped"] = Field(
        description="blocked: only a person can clear the way. dropped: there turned out to be nothing to do."
    )
    summary: str = Field(min_length=1, max_length=LONGEST)


class PlainText(Report):
    """A turn that ended in words alone. They claim nothing: what they count as depends on what has changed."""

    state: Literal["done"] = "done"


class Hopeless(Exception):
    """No retry could go differently, so the Ticket fails once."""
