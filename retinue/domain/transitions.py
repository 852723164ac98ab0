"""The one state machine of delegation.

queued → dispatched → running → completed
            ↑            ↓ ↘
         (resumed) ← waiting  an attempt fails → its decider → retried (queued), escalated, or failed

With a pull request, checked work is proposed instead: it waits for review, is revisited, and ends merged or closed.
"""

from dataclasses import dataclass

from retinue.domain.brief import Brief
from retinue.domain.errors import Refused
from retinue.domain.ticket import Evidence, State, Ticket, WaitingOn

RETRIES = 3


@dataclass(frozen=True)
class Dispatched:
    """An agent's slot is reserved, or a person has the task card."""

    waiting_on: WaitingOn | None = None


@dataclass(frozen=True)
class Started:
    """A turn began, or the person accepted."""


@dataclass(frozen=True)
class Paused:
    on: WaitingOn


@dataclass(frozen=True)
class Resumed:
    """The wait is over."""


@dataclass(frozen=True)
class Requeued:
    """There is more to read or another occupant to try; no attempt is used."""


@dataclass(frozen=True)
class Reported:
    summary: str


@dataclass(frozen=True)
class Waived:
    """A person wants the work as it is."""

    summary: str


@dataclass(frozen=True)
class Corrected:
    """The check was at fault, so the same work is checked again and no attempt is used."""

    brief: Brief


@dataclass(frozen=True)
class Passed:
    """Every check holds."""


@dataclass(frozen=True)
class Proposed:
    """Every check holds, and the work is in a pull request."""


@dataclass(frozen=True)
class Revisited:
    """A review or a failing check has come back."""


@dataclass(frozen=True)
class Merged:
    result: str


@dataclass(frozen=True)
class Closed:
    result: str


@dataclass(frozen=True)
class Reopened:
    """Its closed pull request is open again."""


@dataclass(frozen=True)
class Failed:
    """The attempt failed, not yet the Ticket."""

    reason: str


@dataclass(frozen=True)
class PassedUp:
    """The decider has no answer."""


@dataclass(frozen=True)
class Retried:
    brief: Brief
    position: str


@dataclass(frozen=True)
class GaveUp:
    reason: str


@dataclass(frozen=True)
class Stopped:
    reason: str


@dataclass(frozen=True)
class Woken:
    """An ended Ticket has something new to do."""


@dataclass(frozen=True)
class LeftOut:
    """A completed child's work keeps conflicting with its parent's."""

    reason: str


Move = (
    Dispatched | Started | Paused | Resumed | Requeued | Reported | Waived | Corrected | Passed
    | Proposed | Revisited | Merged | Closed | Reopened
    | Failed | PassedUp | Retried | GaveUp | Stopped | Woken | LeftOut
)  # fmt: skip


def transition(ticket: Ticket, move: Move) -> Ticket:  # noqa: C901 - one case for each arrow
    # Whatever it waited on is over, unless the move says otherwise.
    moved = ticket.but(waiting_on=None)
    match ticket.state, ticket.stage, move:
        case "completed" | "failed", _, Woken():
            fresh = moved.but(wakings=ticket.wakings + 1, retries=0, level=0, result=None, evidence=Evidence())
            return fresh.but(state="queued", stage="work", permits=(), inherited=())
        case "completed", _, LeftOut(reason) if ticket.parent:
            return moved.but(state="failed", result=reason)
        case "cancelled", _, Reopened() if ticket.pull and ticket.pull.state == "closed":
            return moved.but(state="waiting", stage="review", waiting_on="review", result=ticket.told, final=False)
        case "completed" | "failed" | "cancelled", _, _:
            pass
        case "queued", _, Dispatched(on):
            return moved.but(state="dispatched", waiting_on=on)
        case "dispatched" | "running", "work", Started():
            return ticket.but(state="running")
        case _, _, Paused(on):
            return moved.but(state="escalated" if ticket.state == "escalated" else "waiting", waiting_on=on)
        case "waiting" | "escalated", _, Resumed():
            return moved.but(state=_active(ticket))
        case _, "work" | "check", Requeued():
            return moved.but(state="queued", stage="work")
        case "dispatched" | "running" | "waiting", "work", Reported(summary):
            return moved.but(
                state="running", stage="check", report=summary, evidence=Evidence(), plain_words="", permits=()
            )
        case _, _, Waived(summary):
            return moved.but(state="running", stage="check", report=summary, permits=())
        case _, "decide", Corrected(brief):
            return moved.but(state="running", stage="check", brief=brief, corrections=ticket.corrections + 1)
        case "running", "check", Passed():
            return moved.but(state="completed", result=ticket.report)
        case "running", "check", Proposed():
            return moved.but(state="waiting", stage="review", waiting_on="review", result=ticket.report)
        case _, "review", Revisited():
            return moved.but(state="queued", stage="work", retries=0, level=0, result=None, inherited=())
        case _, _, Merged(result):
            return moved.but(state="completed", result=result, final=True)
        case _, "work" | "check", Failed(reason):
            exhausted = ticket.level > 0 or ticket.retries >= RETRIES
            failed = moved.but(stage="decide", failure=reason, diagnosis="", level=ticket.level + exhausted, permits=())
            return failed.but(state=_active(failed))
        case _, "decide", PassedUp():
            return moved.but(state="escalated", level=ticket.level + 1)
        case _, "decide", Retried(brief, position):
            again = moved.but(attempt=ticket.attempt + 1, retries=ticket.retries + 1, report="", evidence=Evidence())
            return again.but(state="queued", stage="work", brief=brief, position=position)
        case _, _, GaveUp(reason):
            return moved.but(state="failed", result=reason)
        case _, _, Stopped(reason) | Closed(reason):
            return moved.but(state="cancelled", result=reason, final=True)
    raise Refused("STATE_ILLEGAL", f"{ticket.id} is {ticket.state}, so it cannot be {name_of(move)}.")


def name_of(move: Move) -> str:
    return {PassedUp: "passed up", GaveUp: "given up", LeftOut: "left out"}.get(type(move), type(move).__name__.lower())


def _active(ticket: Ticket) -> State:
    if ticket.stage == "work":
        return "queued"
    return "escalated" if ticket.stage == "decide" and ticket.level else "running"
