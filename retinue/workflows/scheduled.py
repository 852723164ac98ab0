"""What Temporal's Schedules start: the heartbeat, and each piece of recurring work."""

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from retinue.domain.plan import Due
from retinue.domain.signals import literal
from retinue.workflows.calls import call_store
from retinue.workflows.interface import Activities

DUE_AT = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")


@workflow.defn(name="Scheduled")
class ScheduledWorkflow:
    @workflow.run
    async def run(self, schedule: str | None) -> None:
        due = Due(schedule=schedule, at=workflow.info().typed_search_attributes.get(DUE_AT, workflow.now()))
        await call_store(Activities.fall_due, due, f"{literal(schedule or 'the heartbeat')} is due")
