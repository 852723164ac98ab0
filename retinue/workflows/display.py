"""What the Temporal UI shows of a Ticket: its details, its search attributes and the summaries in its history."""

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from retinue.domain.plan import SEARCH_ATTRIBUTES, Deadline, Status
from retinue.domain.signals import literal
from retinue.domain.ticket_parts import RETRIES


def show(status: Status) -> None:
    waits = f", waiting on {status.waiting_on} {', '.join(status.waiting_for)}".rstrip() if status.waiting_on else ""
    workflow.set_current_details(f"**{literal(status.title)}**\n\n{attempt(status)}: {status.state}{literal(waits)}")
    values = (status.title, status.state, status.position, status.waiting_on or "nothing", status.root)
    keys = map(SearchAttributeKey.for_keyword, SEARCH_ATTRIBUTES)
    workflow.upsert_search_attributes([key.value_set(value) for key, value in zip(keys, values, strict=True)])


def attempt(status: Status) -> str:
    limit = "after escalation" if status.escalated or status.retries > RETRIES else f"of {RETRIES + 1}"
    return f"{literal(status.position)}, attempt {status.retries + 1} {limit}"


def decider(status: Status) -> str:
    return literal(status.decider or "the owners")


def action(status: Status) -> str:
    return f"run the approved action {literal(status.action or '')}"


def timer(status: Status, deadline: Deadline) -> str:
    if deadline.then != "expires":
        return f"{literal(status.position)} has not answered: {deadline.then}"
    escalated = f"escalated to {decider(status)}: " if status.state == "escalated" else ""
    return f"{escalated}{literal(deadline.request)} expires"
