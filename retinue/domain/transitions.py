"""The one state machine of delegation.

queued → dispatched → running → completed
            ↑            ↓ ↘
         (resumed) ← waiting  an attempt fails → its decider → retried (queued), escalated, or failed

With a pull request, checked work is proposed instead: it waits for review, is revisited, and ends merged or closed.
"""

from dataclasses import dataclass

from retinue.domain.brief import Brief
from retinue.domain.chat import PullRequest
from retinue.domain.errors import Refused
from retinue.domain.ticket import State, Ticket, WaitingOn
from retinue.domain.timeline import EventKind
from retinue.domain.work import Evidence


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

    brief: Brief | None = None
    position: str | None = None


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
    """Every check has passed."""


@dataclass(frozen=True)
class Proposed:
    """Every check has passed, and the work is in a pull request."""


@dataclass(frozen=True)
class Revisited:
    """A review or a failing check has sent the work back."""


@dataclass(frozen=True)
class Merged:
    result: str


@dataclass(frozen=True)
class Closed:
    result: str


@dataclass(frozen=True)
class Reopened:
    """The Ticket's closed pull request is open again."""

    pull: PullRequest


@dataclass(frozen=True)
class Failed:
    """The attempt has failed. The Ticket has not, until its deciders give up."""

    reason: str


@dataclass(frozen=True)
class PassedUp:
    """The decider has passed the decision to the next level, or has not answered."""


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

EVENTS: dict[type[Move], EventKind] = {
    Dispatched: "dispatched", Started: "started", Paused: "paused", Resumed: "resumed", Requeued: "requeued",
    Reported: "reported", Waived: "waived", Corrected: "corrected", Passed: "completed",
    Proposed: "proposed", Revisited: "revisited", Merged: "completed", Closed: "cancelled", Reopened: "reopened",
    Failed: "attempt failed", PassedUp: "passed up", Retried: "retried", GaveUp: "failed", Stopped: "cancelled",
    Woken: "woken", LeftOut: "failed",
}  # fmt: skip
"""How the timeline shows each move."""


def transition(ticket: Ticket, move: Move) -> Ticket:  # noqa: C901 - one case for each arrow
    """The Ticket after this move. Raises `Refused` if its state does not allow the move."""
    # Whatever it waited on is over, unless the move says otherwise.
    moved = ticket.but(waiting_on=None)
    match ticket.state, ticket.stage, move:
        case "completed" | "failed", _, Woken():
            woken = _with_new_work(moved).with_grants(tool_calls=())
            return woken.but(times_woken=ticket.times_woken + 1, evidence=Evidence())
        case "completed", _, LeftOut(reason) if ticket.parent:
            return moved.but(state="failed", result=reason)
        case "cancelled", _, Reopened(pull) if ticket.pull and ticket.pull.state == "closed":
            reopened = moved.but(pull=pull, result=ticket.replies.last_result, final=False)
            return reopened.but(state="waiting", stage="review", waiting_on="review")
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
        case _, "work" | "check", Requeued(brief, position):
            return moved.but(
                state="queued", stage="work", brief=brief or ticket.brief, position=position or ticket.position
            )
        case "dispatched" | "running" | "waiting", "work", Reported(summary):
            reported = moved.with_report(summary=summary, undeclared_text="").with_grants(tool_calls=())
            return reported.but(state="running", stage="check", evidence=Evidence())
        case _, _, Waived(summary):
            return moved.with_report(summary=summary).with_grants(tool_calls=()).but(state="running", stage="check")
        case _, "decide", Corrected(brief):
            return moved.but(state="running", stage="check", brief=brief, agent_checks=ticket.agent_checks.corrected())
        case "running", "check", Passed():
            return moved.but(state="completed", result=ticket.report.summary)
        case "running", "check", Proposed():
            return moved.but(state="waiting", stage="review", waiting_on="review", result=ticket.report.summary)
        case _, "review", Revisited():
            return _with_new_work(moved)
        case _, _, Merged(result):
            return moved.but(state="completed", result=result, final=True)
        case _, "work" | "check", Failed(reason):
            failed = moved.but(stage="decide", attempt=ticket.attempt.failed(reason)).with_grants(tool_calls=())
            return failed.but(state=_active(failed))
        case _, "decide", PassedUp():
            return moved.but(state="escalated", attempt=ticket.attempt.passed_up())
        case _, "decide", Retried(brief, position):
            again = moved.with_report(summary="").but(attempt=ticket.attempt.retried(), evidence=Evidence())
            return again.but(state="queued", stage="work", brief=brief, position=position)
        case _, _, GaveUp(reason):
            return moved.but(state="failed", result=reason)
        case _, _, Stopped(reason) | Closed(reason):
            return moved.but(state="cancelled", result=reason, final=True)
    raise Refused("STATE_ILLEGAL", f"{ticket.id} is {ticket.state}, so it cannot be {name_of(move)}.")


def name_of(move: Move) -> str:
    return {PassedUp: "passed up", GaveUp: "given up", LeftOut: "left out"}.get(type(move), type(move).__name__.lower())


def _with_new_work(ticket: Ticket) -> Ticket:
    queued = ticket.but(state="queued", stage="work", attempt=ticket.attempt.renewed(), result=None)
    return queued.with_rounds(child_warnings=())


def _active(ticket: Ticket) -> State:
    if ticket.stage == "work":
        return "queued"
    return "escalated" if ticket.stage == "decide" and ticket.attempt.escalations else "running"
