"""Recurring work, as the `schedules` of team.yml describe it."""

import re
from datetime import UTC, datetime
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from retinue.domain.config.hours import Zone
from retinue.domain.config.section import Invalid, Minutes, Section, Text, quoted, shaped

ChannelName = Annotated[
    str, shaped(r"[^\s:]+", "This cannot name a channel.", "Use a name without spaces or colons, such as telegram.")
]
ScheduleName = Annotated[
    str, shaped(r"\w[\w.-]{0,59}", "This cannot name a schedule.", "Use up to 60 letters, digits, _, . or -.")
]

_EVERY = re.compile(r"@every [1-9][0-9]{0,5}[smh]")
_FIELDS = (
    'Write minute, hour, day of month, month and day of week in quotes, such as "0 9 * * mon-fri", or "@every 2h".'
)
# cronsim knows more than Temporal does: the last day or weekday, the nth weekday, and a step of a step.
_EXTENSION = re.compile(r"#|(?<!JU)L|/[^,\s]*/", re.IGNORECASE)


def _cron(written: str) -> str:
    fields = written.split()
    cron = " ".join(fields)
    if cron.startswith("@every"):
        if not _EVERY.fullmatch(cron):
            raise Invalid(f"{quoted(cron)} is not an interval.", 'Write "@every 30s", "@every 5m" or "@every 2h".')
        return cron
    if len(fields) != 5:
        raise Invalid(f"{quoted(cron)} does not have five fields.", _FIELDS)
    try:
        # Temporal wants both days to match, so the date must exist whatever the weekday.
        for expression in cron, " ".join([*fields[:4], "*"]):
            CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC))
    except (CronSimError, ValueError) as error:
        raise Invalid(f"{quoted(cron)} is not a cron expression: {str(error).lower()}.", _FIELDS) from None
    if _EXTENSION.search(cron):
        raise Invalid(
            "Temporal does not read L, # or a second step in a cron expression.",
            'Name the days instead: "0 9 1-7 * mon" is the first Monday of the month.',
        )
    return cron


class Post(Section):
    channel: ChannelName
    peer_id: Text
    topic: Text | None = None


class Schedule(Section):
    cron: Annotated[str, AfterValidator(_cron)]
    timezone: Zone = "UTC"
    position: Text
    text: Text
    post: Post | None = None
    """The chat that gets the result."""
    repository: Text | None = None
    catch_up_minutes: Minutes = 1440
    """How late a run may still start after an outage."""
