"""The interface between Retinue and an agent."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from retinue.adapters.config import Home, Preset
from retinue.adapters.models import Meter
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.live import Live
from retinue.domain.report import Report


@dataclass(frozen=True)
class Reading:
    """An Input, ready for a model."""

    seq: int
    text: str
    images: Sequence[tuple[bytes, str]] = ()
    """Pictures, each with its media type."""


@dataclass(frozen=True)
class TeamTool:
    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[str, dict[str, Any]], Awaitable[str | None]]
    """Takes the call's id and its arguments, and stores its own result. No result means that a person is asked."""
    useful_after: str | None = None
    """A tool that must be called before this one has anything to act on."""


class Journal(Protocol):
    """Where a turn stores its progress. Every write fails once another turn has taken the Ticket over.

    An executor lets whatever these raise pass: a checkpoint is also where a worker that is stopping ends the turn.
    """

    async def load(self) -> tuple[list[str], dict[str, str | None]]:
        """The checkpoints, and by call the results that came after the last; a call that only began has none."""

    async def unread(self) -> list[Reading]: ...

    async def checkpoint(self, data: str, *, whole: bool, read: Collection[int], doing: Sequence[str]) -> None:
        """Stores the conversation's progress.

        `read` are the Inputs now in the conversation; `doing` is shown to people who follow along.
        """

    async def record(self, call: str, result: str | None) -> None: ...

    async def forget(self, call: str) -> None: ...


def unwatched(live: Live) -> None:
    """Show nothing, for a turn that nobody follows."""


@dataclass(frozen=True)
class Turn:
    home: Home
    preset: Preset
    instructions: str
    meter: Meter
    workspace: Workspace
    journal: Journal
    tools: Sequence[TeamTool]
    permit: Callable[[str | None, str], Awaitable[bool]]
    """Whether an owner has allowed this text, which is all that their card shows. An approval is used once.

    If not, one is asked and the turn should end. With a call's id, a denial is stored as that call's result, and
    an approval that is used marks the call as begun; without, either outcome arrives as a Reading.
    """
    show: Callable[[Live], None] = unwatched
    """Shows text that is still coming, until the next checkpoint. It is cheap enough to call for every piece."""


Executor = Callable[[Turn], Awaitable[Report | None]]
"""Runs until the agent reports, or, returning nothing, until a team tool waits for a person."""
