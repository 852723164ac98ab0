"""What a Ticket does once a Request that it waits on is settled."""

from typing import assert_never

from retinue.adapters.store import Transaction
from retinue.domain.deciders import revised_by_person, union
from retinue.domain.request import Request, Wait
from retinue.domain.subjects import (
    ActionCall,
    Blocker,
    BudgetLimit,
    Domain,
    Failure,
    ForkCommit,
    HeldFile,
    RoundLimit,
    Stranger,
    TeamEdit,
    TheWork,
    ToolCall,
    UnknownOutcome,
)
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.transitions import Requeued
from retinue.operations.tickets import human_tasks, repository_choice, retries
from retinue.operations.tickets.lifecycle import log_revision, move, note, request_stop, tell_agent
from retinue.operations.tickets.waivers import deliver_anyway


def act_on(tx: Transaction, ticket: Ticket, wait: Wait) -> Ticket:  # noqa: C901 - one case for each purpose
    """Act on a settled Request's outcome. An allowed action does not come here: it takes a step of its own."""
    request, subject, allowed = wait.request, wait.request.subject, wait.request.choice == "allow"
    tx.waits.remove(ticket.id, request.id)
    match subject:
        case TheWork(purpose="task" | "review"):
            return human_tasks.answered(tx, ticket, request)
        case Failure():
            return retries.decided_by_person(tx, ticket, request)
        case TheWork(purpose="unproven"):
            return retries.decided_on_proof(tx, ticket, request)
        case Blocker() | BudgetLimit() if request.choice == "deliver":
            # For the others that shared the card, the obstacle still stands, and they meet it again.
            return deliver_anyway(tx, ticket, request) if request.ticket == ticket.id else ticket
        case Blocker():
            return _unblocked(tx, ticket, request, subject)
        case BudgetLimit() | RoundLimit():
            return _limit_decided(tx, ticket, request, subject)
        case Domain(host=host) if allowed:
            tell_agent(tx, ticket, wait, f"The sandbox can now reach {host}.")
            return tx.tickets.save(ticket.with_grants(domains=union(ticket.grants.domains, [host])))
        case ToolCall(shown=shown) if allowed:
            if not wait.call:
                note(tx, ticket, f"{request.answered_by} allowed this, once; make the same call again:\n{shown}")
            return tx.tickets.save(ticket.with_grants(tool_calls=(*ticket.grants.tool_calls, shown)))
        case HeldFile(path=path) if allowed:
            tell_agent(tx, ticket, wait, f"{path} will be delivered.")
            setup = ticket.setup.but(released=union(ticket.setup.released, [path]))
            return tx.tickets.save(ticket.but(setup=setup))
        case TheWork(purpose="repository") if request.answer:
            return repository_choice.chosen(tx, ticket, request.answer.note)
        case ForkCommit(commit=commit) if allowed:
            return tx.tickets.save(ticket.with_grants(fork_commit=commit))
        case ForkCommit():
            return retries.give_up(tx, ticket, request, tx.phrase("card fork"))
        case TeamEdit() if allowed:
            # The answer itself applies the change. Where it has not, the call has no result and is made again.
            pass
        case ActionCall() | Domain() | ToolCall() | TeamEdit() | HeldFile():
            why = f"{request.answered_by} denied it" if request.answer else "nobody answered in time, so it was denied"
            words = request.answer.note if request.answer else ""
            tell_agent(tx, ticket, wait, f"{subject.label} was not allowed: {why}. {words}".strip())
        case UnknownOutcome(name=name):
            finding = f"{request.answered_by} says {request.choice}" if request.answer else "nobody knows if it ran"
            tell_agent(tx, ticket, wait, f"The action {name} was interrupted; {finding}.")
        case TheWork():
            if request.answer is None:
                return retries.give_up(tx, ticket, request, request.text)
            tell_agent(tx, ticket, wait, prompts.answer(request.answered_by or "", request.answer.note))
        case Stranger():
            pass
        case _:
            assert_never(subject)
    return ticket


def _unblocked(tx: Transaction, ticket: Ticket, request: Request, blocker: Blocker) -> Ticket:
    if request.answer is None or request.choice != "retry":
        return retries.give_up(tx, ticket, request, blocker.cause)
    brief = revised_by_person(ticket.brief, request.answer.note)
    if request.ticket != ticket.id:
        return ticket
    ticket = retries.with_persons_settings(ticket, request.answer.note)
    if brief.requirements != ticket.brief.requirements:
        note(tx, ticket, f"{request.answered_by} revised the Brief:\n{prompts.brief(brief)}")
        if ticket.stage == "check":
            return move(tx, ticket, Requeued(brief=brief), request.answered_by)
    log_revision(tx, ticket, brief, request.answered_by)
    return tx.tickets.save(ticket.but(brief=brief))


def _limit_decided(tx: Transaction, ticket: Ticket, request: Request, limit: BudgetLimit | RoundLimit) -> Ticket:
    """Go on or stop, after a Request about a budget or a limit on rounds.

    To go on, nothing needs restarting: the call that met the limit has no result, so it runs again.
    """
    new_day = isinstance(limit, BudgetLimit) and limit.scope != "tree" and not request.answer
    if request.choice == "go on" or new_day:
        return tx.tickets.save(ticket.with_rounds(counted_from=ticket.rounds.current))
    if request.answered_by is None:
        return retries.give_up(tx, ticket, request, limit.reason)
    # The limit is the tree's, so the whole tree stops; otherwise the parent would only delegate again.
    for stopped in ticket, tx.tickets.get(ticket.root):
        request_stop(tx, stopped, request.answered_by, limit.reason if request.purpose == "budget" else "")
    return ticket
