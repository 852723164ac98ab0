"""What activities tell workflows: small frozen values. The content stays in the store."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from retinue.domain.signals import WorkflowRef
from retinue.domain.ticket import State, WaitingOn
from retinue.domain.values import Value

QUEUE = "retinue"
TURN_QUEUE = "retinue-turns"
"""The task queue for long sandboxed steps. It is separate, so that a busy worker still sends messages."""
TRIAL_STEPS_PER_WORKER = 2
SEARCH_ATTRIBUTES = ("RetinueTitle", "RetinueState", "RetinuePosition", "RetinueWaitingOn", "RetinueRoot")

Step = Literal["turn", "check", "decide", "action", "merge", "update pull"]
"""What a Ticket runs as an activity."""
Next = Step | Literal["wait for slot", "wait for person", "wait for children", "wait for review", "paused", "end"]

UNCLAIMED = "Unclaimed"
"""The failure type of a step that no worker took."""
BLAMELESS = "Blameless"
"""The failure type of a step that was cut off by an outage or by a worker's shutdown."""
OVERTAKEN = "Overtaken"
"""The failure type of a step that found a later one begun, as happens to a worker that was frozen."""


def label_queue(label: str | None) -> str:
    return f"{TURN_QUEUE}:{label}" if label else TURN_QUEUE


def worker_queue(worker: str) -> str:
    return f"{TURN_QUEUE}@{worker}"


def trial_queue(queue: str) -> str:
    """The queue beside this one for a Trial's steps. It has its own capacity, so real work never waits behind them."""
    return f"{queue}+trials"


def activity_key(workflow_run: str | None, activity: str) -> str:
    return f"{workflow_run}/{activity}"


class Pending(Value):
    """What is stored for a workflow to do beside its main work."""

    children: tuple[WorkflowRef, ...] = ()
    messages: bool = False
    stop: bool = False
    assessment: bool = False
    next_part: float = 0
    """For how many seconds a Thread's message waits for the next part of its send."""


class Status(Value):
    """Where a Ticket stands: the answer to its `status` query, and what the Temporal UI shows."""

    title: str
    root: str
    position: str
    state: State
    attempt: int
    """The attempt's number, counted from 0 over the Ticket's whole life."""
    retries: int
    """Attempts used since it was opened or last woken."""
    escalated: bool
    """Whether its retries are used up, or a decider has passed the decision up."""
    decider: str | None
    """The position that decides on a failed attempt; none once that is for the owners."""
    action: str | None = None
    """The action that is approved and about to run."""
    waiting_on: WaitingOn | None = None
    waiting_for: tuple[str, ...] = ()


class Deadline(Value):
    """When a wait for a person ends by itself."""

    at: datetime
    request: str
    """A few words for the Request, such as "approval of deploy"."""
    then: Literal["expires", "remind", "tell the lead"] = "expires"


class TaskQueue(Value):
    """Where a step is queued, and how long it may wait there for a worker."""

    name: str = QUEUE
    timeout: timedelta | None = None


class Plan(Value):
    """What a Ticket does next."""

    step: Next
    status: Status
    deadline: Deadline | None = None
    queue: TaskQueue = Field(default_factory=TaskQueue)
    pending: Pending = Field(default_factory=Pending)


class Crash(Value):
    """An activity of a Ticket that failed instead of returning."""

    ticket: str
    step: Step | Literal["next step"]
    reason: str
    type: str | None
    activity: str | None = None
    """Which run of the step it was, as `activity_key` names it."""


class Due(Value):
    """One firing of a Schedule: the named recurring work, or the heartbeat if there is no name."""

    schedule: str | None
    at: datetime


class TrialJob(Value):
    trial: str
    kind: Literal["read", "prove", "grade"]
    subject: str = ""
    """The commit to prove, or the Ticket to grade."""


class TrialPlan(Value):
    """What a Trial does next."""

    ended: bool
    jobs: tuple[TrialJob, ...]
    pending: Pending
    shown: str
