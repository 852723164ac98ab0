"""A Ticket's timeline: what happened to it, as people are shown it."""

from datetime import datetime
from typing import Literal

from retinue.domain.values import Value

# These are stored, so removing or renaming one needs a migration.
EventKind = Literal[
    # Transitions
    "opened", "dispatched", "started", "paused", "resumed", "requeued", "reported", "waived", "corrected", "proposed",
    "revisited", "reopened", "attempt failed", "passed up", "escalated", "retried", "woken",
    "completed", "failed", "cancelled",
    # Requests and actions
    "asked", "answered", "expired", "withdrawn", "reminder", "stalled", "reassigned",
    "action started", "action ended", "tool allowed",
    # Messages and decisions
    "message", "feedback", "stopping", "handed back", "undelivered", "chosen", "revised", "refused", "brief changed",
    "policy changed", "halted",
    # The work
    "tool", "progress", "waiting for the model", "still waiting for the model", "set up", "proved", "warning",
    "file sent", "file not sent", "not uploaded",
    "preparing", "prepared", "prepare failed",
    "check passed", "check failed", "conflict", "files lost", "files not stored", "restored", "pruned",
]  # fmt: skip
WAIT: EventKind = "waiting for the model"
LONG_WAIT: EventKind = "still waiting for the model"


class Event(Value):
    """One line of a Ticket's timeline."""

    ticket: str
    at: datetime
    kind: EventKind
    by: str
    note: str = ""
