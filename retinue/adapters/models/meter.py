"""How a model call reports its cost, and any wait, to its caller."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from retinue.domain.usage import Usage


@dataclass(frozen=True)
class ModelWait:
    cause: str
    left: float
    """Seconds until this wait is given up."""
    long: bool
    """Whether the wait is long enough to tell the person who asked for the work."""
    pause: float | None = None
    """Seconds until the next try. None while a slow reply is still coming."""


async def _unwatched(wait: ModelWait) -> None:
    """Ignore the wait, for a call that belongs to no Ticket."""


@dataclass
class Meter:
    """The budget of whoever makes a model call: `check` before each raises `OverBudget`, and `charge` after it."""

    check: Callable[[], Awaitable[None]]
    charge: Callable[[str, Usage], Awaitable[None]]
    """Called after each reply, with the model's name and the usage."""
    stalled: bool = False
    """True while the provider is failing; that time is not the attempt's."""
    waiting: Callable[[ModelWait], Awaitable[None]] = _unwatched
    """Called when a wait begins, and again when it becomes long."""
