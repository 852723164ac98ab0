from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.domain.config.hours import WorkingHours, after

OFFICE = WorkingHours(timezone="Europe/Berlin", start="9:00", end="17:00")
NIGHTS = WorkingHours(timezone="Europe/Berlin", days=["Saturday"], start="22:00", end="06:00")
WEEKDAYS = WorkingHours(timezone="Asia/Shanghai", start="00:00", end="24:00")


@pytest.mark.parametrize(
    ("hours", "start", "minutes", "end"),
    [
        pytest.param(None, "2025-01-04T23:00+01:00", 0.5, "2025-01-04T22:00:30Z", id="always"),
        pytest.param(OFFICE, "2025-01-06T06:00+01:00", 60, "2025-01-06T10:00+01:00", id="before opening"),
        pytest.param(OFFICE, "2025-01-06T16:00+01:00", 60, "2025-01-06T17:00+01:00", id="at closing"),
        pytest.param(OFFICE, "2025-03-28T16:00+01:00", 120, "2025-03-31T10:00+02:00", id="weekend with new clocks"),
        pytest.param(NIGHTS, "2025-01-05T01:00+01:00", 60, "2025-01-05T02:00+01:00", id="after midnight"),
        pytest.param(NIGHTS, "2025-03-29T22:00+01:00", 480, "2025-04-05T23:00+02:00", id="short night"),
        pytest.param(NIGHTS, "2025-10-25T22:00+02:00", 540, "2025-10-26T06:00+01:00", id="long night"),
        pytest.param(WEEKDAYS, "2025-01-09T23:00+08:00", 1560, "2025-01-13T01:00+08:00", id="whole days"),
    ],
)
def test_only_working_time_counts(hours, start, minutes, end):
    deadline = after(datetime.fromisoformat(start), minutes, hours)
    assert deadline == datetime.fromisoformat(end)
    assert deadline.tzinfo is UTC


@settings(derandomize=True, deadline=None)
@given(st.integers(1_700_000_000, 1_800_000_000), st.integers(1, 5000), st.integers(1, 5000))
def test_two_waits_in_a_row_equal_their_sum(timestamp, first, second):
    start = datetime.fromtimestamp(timestamp, UTC)
    for hours in (OFFICE, NIGHTS, WEEKDAYS):
        assert after(after(start, first, hours), second, hours) == after(start, first + second, hours)
