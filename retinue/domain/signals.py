"""The signals that tell a workflow to read the store, and the references that say which workflow."""

import re
from typing import Literal

from retinue.domain.ticket import Ticket
from retinue.domain.values import Value

THREAD_PREFIX, TRIAL_PREFIX = "thread:", "trial-"

Signal = Literal[
    "opened", "followed_up", "answered", "stop_requested", "request_opened", "request_closed",
    "child_opened", "child_ended", "merge_conflicted", "slot_freed", "pull_request_changed", "team_changed",
    "message_received", "message_queued", "resumed", "reconciled",
]  # fmt: skip
"""The signals' names.

Each says what was stored, for whoever reads the history. A workflow treats them all alike: it reads the store.
"""

FORMAT_MEMO, FORMAT = "format", 3
"""The version of the Ticket and Thread workflows. A run of an older one is ended, and rebuilt from the store."""


def literal(text: str) -> str:
    """Escape text for the Temporal UI, which reads Markdown. A title could otherwise become a link or a picture."""
    return re.sub(r"[\\`*_\[\]<>&]", r"\\\g<0>", text)


class WorkflowRef(Value):
    """A Ticket's, Thread's or Trial's workflow, with what is needed to start it if it is not running."""

    workflow: str
    summary: str

    @classmethod
    def thread(cls, key: str) -> "WorkflowRef":
        return cls(workflow=THREAD_PREFIX + key, summary=key)

    @classmethod
    def ticket(cls, ticket: Ticket) -> "WorkflowRef":
        return cls(workflow=ticket.id, summary=ticket.public_title)

    @classmethod
    def trial(cls, id: str) -> "WorkflowRef":
        return cls(workflow=id, summary=id)

    @property
    def shown(self) -> str:
        return literal(self.summary)

    @property
    def type(self) -> str:
        if self.workflow.startswith(TRIAL_PREFIX):
            return "Trial"
        return "Thread" if self.workflow.startswith(THREAD_PREFIX) else "Ticket"
