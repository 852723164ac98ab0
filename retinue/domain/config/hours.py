"""Working hours. The timers for reminders and reassignment run only during them."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from retinue.domain.config.section import Invalid, Section, quoted

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_WEEK: tuple[Day, ...] = get_args(Day)
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ONE_DAY = timedelta(days=1)


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Invalid(f"{quoted(name)} is not a time zone.", "Use an IANA name, such as Europe/Berlin.") from None
    return name


Zone = Annotated[str, AfterValidator(_zone)]


def _day(written: Any) -> Any:
    name = str(written).lower()
    return name[:3] if name in _WEEK or name in _DAY_NAMES else written


def _clock(written: Any) -> time:
    if written == "24:00":
        return time()
    if match := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:00)?", str(written)):
        return time(int(match[1]), int(match[2]))
    raise Invalid(f"{quoted(written)} is not a time of day.", "Use the 24-hour clock, such as 09:00 or 17:30.")


class WorkingHours(Section):
    timezone: Zone
    days: Annotated[tuple[Annotated[Day, BeforeValidator(_day)], ...], Field(min_length=1)] = _WEEK[:5]
    """The days on which a shift starts."""
    start: Annotated[time, BeforeValidator(_clock)] = time(9)
    end: Annotated[time, BeforeValidator(_clock)] = time(18)
    """When a shift ends: on the next day, unless this is later than `start`."""


def after(start: datetime, minutes: float, hours: WorkingHours | None) -> datetime:
    """The moment, in UTC, when `minutes` of working time have passed since `start`."""
    now, left = start.astimezone(UTC), timedelta(minutes=minutes)
    if hours is None:
        return now + left
    shifts = _shifts(hours, now)
    while True:
        opens, closes = next(shifts)
        now = max(now, opens)
        if now < closes:
            if left <= closes - now:
                return now + left
            now, left = closes, left - (closes - now)


def _shifts(hours: WorkingHours, since: datetime) -> Iterator[tuple[datetime, datetime]]:
    """Yield the start and end of every shift, without end.

    They are in UTC, because arithmetic on local times ignores daylight saving.
    """
    zone = ZoneInfo(hours.timezone)
    day = since.astimezone(zone).date() - _ONE_DAY  # Yesterday's night shift may still be running.
    while True:
        if _WEEK[day.weekday()] in hours.days:
            opens = datetime.combine(day, hours.start, zone)
            closes = datetime.combine(day if hours.start < hours.end else day + _ONE_DAY, hours.end, zone)
            yield opens.astimezone(UTC), closes.astimezone(UTC)
        day += _ONE_DAY
