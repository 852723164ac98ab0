"""The status of a request in words: what is happening, who holds which part, any wait, and the time and cost so far."""

from collections.abc import Sequence
from datetime import timedelta

from retinue.domain.request import Request
from retinue.domain.text.phrases import phrase
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import Event, EventKind
from retinue.domain.usage import Usage
from retinue.domain.values import Language, clip

ACTIVITY_EVENTS: tuple[EventKind, ...] = (
    "started", "tool", "progress", "preparing", "prepared", "waiting for the model", "still waiting for the model",
)  # fmt: skip
_TOOLS = {
    **dict.fromkeys(("read_file", "list_files", "grep", "view_diff"), "doing reading"),
    **dict.fromkeys(("write_file", "edit_file"), "doing editing"),
    "shell": "doing command",
}


def activity(language: Language, ticket: Ticket, events: Sequence[Event]) -> str:
    """What a running Ticket is doing. It names no command or file, since the conversation may be public."""
    own = [event for event in events if event.ticket == ticket.id and event.at >= ticket.changed_at]
    match [event for event in own if event.kind != "progress"]:
        case [*_, Event(kind="waiting for the model" | "still waiting for the model")]:
            key = "doing model"
        case [*_, Event(kind="preparing")]:
            key = "doing set-up"
        case [*_, Event(kind="tool", note=call)]:
            key = _TOOLS.get(call.partition(" ")[0], "doing work")
        case _:
            key = "doing work"
    said = next((event.note for event in reversed(own) if event.kind == "progress"), "")
    return " · ".join(filter(None, [phrase(language, key), clip(" ".join(said.split()), 200)]))


def phase(ticket: Ticket, requests: Sequence[Request]) -> str:
    """The phrase for where a Ticket stands. With `doing work`, `activity` says more."""
    if ticket.ended:
        return f"part {ticket.state}"
    if requests:
        return f"needs {'unblocking' if requests[0].purpose == 'blocked' else requests[0].form.kind}"
    if ticket.waiting_on == "children":
        return "doing children"
    return "doing queue" if ticket.state == "queued" else f"doing {ticket.stage}"


def so_far(language: Language, elapsed: timedelta, usage: Usage) -> str:
    """Time and cost. A model with no known price shows no dollars, which would read as free."""
    hours, minutes = divmod(int(elapsed.total_seconds() // 60), 60)
    time = phrase(language, "hours" if hours else "minutes" if minutes else "moments", hours=hours, minutes=minutes)
    dollars = f"${usage.usd:.2f}" if usage.usd >= 0.01 else "< $0.01" if usage.usd else ""
    return " · ".join(filter(None, [time, phrase(language, "tokens", tokens=usage.tokens), dollars]))
