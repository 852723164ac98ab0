"""What CI says of a commit."""

import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from retinue.adapters.channels.base import ChannelError
from retinue.adapters.channels.forge.client import Json, moment
from retinue.adapters.channels.forge.errors import MALFORMED
from retinue.adapters.channels.forge.visible import legible, visible
from retinue.domain.values import clip

_FAILED = ("failure", "error", "timed_out", "startup_failure")
_MAX_WAIT = timedelta(minutes=30)  # A check that waits for a person may never finish.
_DETAILED = 5


class Check(NamedTuple):
    name: str
    outcome: str | None
    """The check's result. None until it has finished."""
    at: datetime | None
    summary: str = ""
    details: tuple[Callable[[], Awaitable[str]], ...] = ()
    """Each fetches more about a failure, such as the end of its log."""


class Checks(NamedTuple):
    commit: str
    all: list[Check]

    @property
    def failed(self) -> list[Check]:
        return sorted((check for check in self.all if check.outcome in _FAILED), key=lambda check: check.name)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(ascii([check.name for check in self.failed]).encode()).hexdigest()[:12]

    def failed_at(self, otherwise: datetime) -> datetime:
        return max((check.at for check in self.failed if check.at), default=otherwise)

    def settled(self, now: datetime) -> bool:
        """Whether every check has finished, or the last failure is old enough to stop waiting.

        Waiting lets one round fix every failure.
        """
        return bool(self.all) and (all(check.outcome for check in self.all) or now - self.failed_at(now) > _MAX_WAIT)


async def describe(checks: Checks) -> str:
    failed = checks.failed
    paragraphs = [clip(f"Checks failed on {checks.commit[:10]}: {', '.join(check.name for check in failed)}.", 2000)]
    for check in failed[:_DETAILED]:
        paragraphs += [f"{clip(check.name, 200)}: {check.outcome}", clip(visible(check.summary), 1500)]
        for detail in check.details:
            with suppress(ChannelError, *MALFORMED):  # The names alone are worth telling.
                paragraphs.append(await detail())
    return legible("\n\n".join(filter(None, paragraphs)))


def from_status(status: Json, state: str) -> Check:
    """A commit status as a check."""
    outcome = None if state == "pending" else state
    return Check(status["context"], outcome, moment(status["updated_at"]), status.get("description") or "")
