"""Keeping Temporal's Schedules the same as team.yml's."""

from contextlib import suppress
from datetime import timedelta

from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleState,
    ScheduleUpdate,
)
from temporalio.service import RPCError

from retinue.domain.config.team import Team
from retinue.domain.plan import QUEUE

PREFIX = "schedule:"


async def sync_schedules(client: Client, team: Team, known: set[str]) -> set[str]:
    """Create, update and delete Schedules, and return the ids that now exist.

    `known` are the ids from the last call, since Temporal's own list lags.
    """
    every = timedelta(seconds=max(1, round(team.policy.heartbeat_minutes * 60)))
    beat = ScheduleSpec(intervals=[ScheduleIntervalSpec(every=every)])
    wanted = {"heartbeat": _schedule("heartbeat", None, beat, every, f"every {every}")}
    for name, each in team.schedules.items():
        spec = ScheduleSpec(cron_expressions=[each.cron], time_zone_name=each.timezone)
        window, note = timedelta(minutes=each.catch_up_minutes), f"{each.cron} {each.timezone} {each.catch_up_minutes}"
        wanted[PREFIX + name] = _schedule(PREFIX + name, name, spec, window, note)
    for id, schedule in wanted.items():
        await _put(client, id, schedule)
    listed = {found.id async for found in await client.list_schedules() if found.id.startswith(PREFIX)}
    for id in (known | listed) - wanted.keys():
        with suppress(RPCError):
            await client.get_schedule_handle(id).delete()
    return set(wanted)


def _schedule(id: str, name: str | None, spec: ScheduleSpec, catch_up: timedelta, note: str) -> Schedule:
    return Schedule(
        action=ScheduleActionStartWorkflow("Scheduled", args=[name], id=id, task_queue=QUEUE),
        spec=spec,
        policy=SchedulePolicy(
            overlap=ScheduleOverlapPolicy.BUFFER_ALL, catchup_window=max(catch_up, timedelta(seconds=10))
        ),
        state=ScheduleState(note=note),
    )


async def _put(client: Client, id: str, schedule: Schedule) -> None:
    try:
        await client.create_schedule(id, schedule)
    except ScheduleAlreadyRunningError:
        # Only on a real change: an update forgets the runs that were missed while Retinue was down.
        await client.get_schedule_handle(id).update(
            lambda was: None if was.description.schedule.state.note == schedule.state.note else ScheduleUpdate(schedule)
        )
