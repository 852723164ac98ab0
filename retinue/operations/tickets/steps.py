"""How a Ticket's long steps begin and end. Each ending is one transaction, which also plans the next step."""

from collections.abc import Callable
from dataclasses import dataclass

from retinue.adapters.store import Transaction
from retinue.domain.deciders import is_agent
from retinue.domain.errors import Blocked
from retinue.domain.plan import BLAMELESS, OVERTAKEN, UNCLAIMED, Crash, Plan
from retinue.domain.report import PermanentFailure, Report
from retinue.domain.subjects import Blocker, TheWork
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import Begun
from retinue.domain.transitions import Failed, GaveUp, PassedUp, Paused, Reported, Requeued, Started
from retinue.domain.usage import OverBudget
from retinue.domain.values import RETINUE, clip_middle
from retinue.domain.work import Work
from retinue.operations.messages.outbox import say
from retinue.operations.messages.timeline import log
from retinue.operations.tickets import budgets, retries, task_queues
from retinue.operations.tickets.claims import is_review, take_report
from retinue.operations.tickets.lifecycle import move, note
from retinue.operations.tickets.next_step import advance, finish
from retinue.operations.tickets.requests import open_request, withdraw
from retinue.operations.tickets.waivers import deliver_anyway, earlier_deliver_answer

MAX_CRASHES = 5
MAY_BE_THE_AGENTS = (None, "WorkspaceUnavailableError")
"""Types of crash that an agent's commands can cause: a worker that went silent, and a sandbox that died."""

Ending = Callable[[Transaction, Ticket], object]
Obstacle = Blocked | OverBudget | PermanentFailure


@dataclass(frozen=True)
class EvenIfStopped:
    """An ending that is stored in spite of a stop, since it records what has happened outside."""

    ending: Ending

    def __call__(self, tx: Transaction, ticket: Ticket) -> object:
        return self.ending(tx, ticket)


def claim(tx: Transaction, id: str, step: Begun) -> bool:
    """Record that a step begins, which fences out earlier ones. False if a later one has begun already.

    Temporal hands steps to a frozen worker too. It begins them when it wakes, long after they went to another.
    """
    ticket = tx.tickets.get(id)
    if ticket.begun and ticket.begun.scheduled_at > step.scheduled_at:
        return False
    tx.tickets.save(ticket.but(begun=step))
    return True


def begin_turn(tx: Transaction, id: str, lease: str, worker: str) -> Ticket | None:
    """Take the Ticket's lease, which fences out any earlier turn. Returns nothing if no turn is due after all."""
    ticket = tx.tickets.get(id)
    due = ticket.state in ("dispatched", "running") and ticket.stage == "work" and not ticket.waiting_on
    if not due or tx.inputs.unread(id, "stop"):
        return None
    full = tx.slots.taken(ticket.seat, besides=id) >= tx.org.team.acl.member_concurrency_max
    if full or tx.paused or not is_agent(tx.org, ticket.position):
        move(tx, ticket, Requeued(), RETINUE)
        return None
    tx.slots.take(id, lease)
    return move(tx, task_queues.assign_worker(tx, ticket, worker), Started())


def end_turn(tx: Transaction, ticket: Ticket, report: Report | None) -> None:
    """Move the Ticket according to how its turn ended. No report means that a tool call waits for a person."""
    waits = tx.waits.of(ticket.id)
    match report:
        case Report(state="failed", summary=reason) if not is_review(tx, ticket, report):
            withdraw(tx, ticket)
            move(tx, ticket, Failed(reason))
        case Report(state="blocked", summary=reason):
            open_request(
                tx, ticket, TheWork(purpose="stuck"), [*ticket.requesters, *tx.org.owners], cards.markdown(reason)
            )
        case _ if waits:
            move(tx, ticket, Paused(waits[0].request.form.waiting_on))
        case _ if tx.tickets.working_children(ticket.id) or tx.inputs.unread(ticket.id, "receipt"):
            if report and ticket.replies.owed:
                log(tx, ticket, "progress", report.summary)
                say(tx, ticket, cards.markdown(report.summary))
            move(tx, ticket.with_replies(owed=False), Paused("children"))
        case Report(state="dropped") if ticket.replies.handed_back and ticket.report.summary:
            move(tx, ticket.with_replies(owed=False), Reported(ticket.report.summary))
        case Report():
            take_report(tx, ticket, report)


def checked(tx: Transaction, ticket: Ticket, fault: str | None = None, for_a_person: bool = False) -> None:
    """End a check. The Ticket comes with the check's evidence in it, not yet saved."""
    for result in ticket.evidence.checks:
        log(tx, ticket, "check passed" if result.passed else "check failed", result.command, by=RETINUE)
    if fault and for_a_person:
        retries.ask_if_unproven(tx, ticket, fault)
    elif fault:
        move(tx, ticket, Failed(fault), RETINUE)
    else:
        finish(tx, ticket)


def handle_obstacle(tx: Transaction, ticket: Ticket, obstacle: Obstacle) -> None:
    """Handle what stopped a step: a used-up budget, a set-up problem, or a failure that no retry can fix."""
    match obstacle:
        case OverBudget() if order := earlier_deliver_answer(tx, ticket, obstacle.account):
            deliver_anyway(tx, ticket, order)
        case OverBudget():
            budgets.ask_for_more(tx, ticket, obstacle)
        case PermanentFailure():
            move(tx, ticket.but(final=True), GaveUp(str(obstacle)), RETINUE)
        case Blocked():
            cause = clip_middle(str(obstacle), 2000)
            # A check's obstacle is this Ticket's own, and its owner may want to change that one Brief.
            key = "" if ticket.stage == "check" else cause[:500]
            open_request(
                tx, ticket, Blocker(cause=cause), tx.org.owners, cards.text(tx.voice.say(cause)), shared_key=key
            )


def current(tx: Transaction, began: Ticket, lease: str | None = None) -> Ticket:
    """The Ticket as it is now. Raises `Superseded` if another process has taken it over since the step began."""
    if not lease:
        return tx.tickets.unchanged(began)
    ticket = tx.tickets.get(began.id)
    tx.slots.fence(ticket.id, lease)
    return ticket


def conclude(tx: Transaction, began: Ticket, ending: Ending, lease: str | None = None) -> Plan:
    """Store how a step ended."""
    ticket = current(tx, began, lease)
    if ticket.attempt.crashes:
        ticket = tx.tickets.save(ticket.with_attempt(crashes=0))
    if isinstance(ending, EvenIfStopped) or not tx.inputs.unread(ticket.id, "stop"):
        ending(tx, ticket)
    return advance(tx, ticket.id)


def crashed(tx: Transaction, crash: Crash) -> Plan:
    """Count a step's crash, and plan the next step.

    Too many fail the attempt, or block the Ticket if the fault is Retinue's. Either way its slot is freed.
    """
    ticket = tx.tickets.get(crash.ticket)
    unclaimed = crash.type == UNCLAIMED
    if crash.type is None and crash.activity:
        # Silence counts once, and only against a step that began. A frozen worker may also repeat this very call.
        if ticket.begun and ticket.begun.activity == crash.activity:
            ticket = tx.tickets.save(ticket.but(begun=ticket.begun.but(activity=None)))
        else:
            unclaimed = True
    if ticket.ended or crash.type == BLAMELESS or tx.inputs.unread(ticket.id, "stop"):
        pass
    elif crash.type == OVERTAKEN:
        # The workflow hears only of its latest step, so it is Temporal's clock that has gone back.
        tx.tickets.save(ticket.but(begun=None))
    elif unclaimed:
        task_queues.block_if_no_worker(tx, ticket)
    elif ticket.attempt.crashes + 1 < MAX_CRASHES:
        tx.tickets.save(ticket.with_attempt(crashes=ticket.attempt.crashes + 1))
    elif crash.type not in MAY_BE_THE_AGENTS or ticket.stage == "review":
        handle_obstacle(tx, tx.tickets.save(ticket.with_attempt(crashes=0)), own_fault(crash))
    else:
        withdraw(tx, ticket)
        reason = f"The {crash.step} kept crashing: {crash.reason}"
        move(tx, ticket.with_attempt(crashes=0), PassedUp() if ticket.stage == "decide" else Failed(reason), RETINUE)
    return advance(tx, ticket.id, anywhere=unclaimed)


def own_fault(crash: Crash) -> Blocked:
    return Blocked(f"Retinue itself keeps failing in the {crash.step}; see its log, then retry. {crash.reason}")


def keep_work(tx: Transaction, id: str, work: Work, bundle: bytes | None, news: str | None = None) -> Ticket:
    if bundle:
        tx.bundles.put(id, bundle)
    if news:
        note(tx, tx.tickets.get(id), news)
    return tx.tickets.save(tx.tickets.get(id).but(work=work))
