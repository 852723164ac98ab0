"""What a Ticket does once a Request that it waits on is settled."""

from typing import assert_never

from retinue.adapters.store import Transaction
from retinue.domain.deciders import revised_by_person, union
from retinue.domain.request import Wait
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.transitions import Requeued
from retinue.domain.usage import tree_account
from retinue.operations.tickets import human_tasks, repository_choice, retries
from retinue.operations.tickets.lifecycle import log_revision, move, note, request_stop, tell_agent
from retinue.operations.tickets.waivers import deliver_anyway


def act_on(tx: Transaction, ticket: Ticket, wait: Wait) -> Ticket:  # noqa: C901 - one case for each purpose
    """Every outcome but an allowed action, which takes a step of its own."""
    request = wait.request
    tx.waits.remove(ticket.id, request.id)
    match request.purpose:
        case "task" | "review":
            return human_tasks.answered(tx, ticket, request)
        case "failure":
            return retries.decided_by_person(tx, ticket, request)
        case "unproven":
            return retries.decided_on_proof(tx, ticket, request)
        case "blocked" | "budget" if request.choice == "deliver":
            # For the others that shared the card, the obstacle still stands, and they meet it again.
            return deliver_anyway(tx, ticket, request) if request.ticket == ticket.id else ticket
        case "blocked":
            return _unblocked(tx, ticket, wait)
        case "budget" | "rounds":
            return _limit_decided(tx, ticket, wait)
        case "domain" if request.choice == "allow":
            tell_agent(tx, ticket, wait, f"The sandbox can now reach {request.subject}.")
            return tx.tickets.save(ticket.but(domains=union(ticket.domains, [request.subject])))
        case "tool" if request.choice == "allow":
            if not wait.call:
                note(
                    tx,
                    ticket,
                    f"{request.answered_by} allowed this, once; make the same call again:\n{request.subject}",
                )
            return tx.tickets.save(ticket.but(permits=(*ticket.permits, request.subject)))
        case "file" if request.choice == "allow":
            tell_agent(tx, ticket, wait, f"{request.subject} will be delivered.")
            released = union(ticket.setup.released, [request.subject])
            return tx.tickets.save(ticket.but(setup=ticket.setup.but(released=released)))
        case "repository" if request.answer:
            return repository_choice.chosen(tx, ticket, request.answer.note)
        case "fork" if request.choice == "allow":
            return tx.tickets.save(ticket.but(cleared=request.subject))
        case "fork":
            return retries.give_up(tx, ticket, request, request.card[0].text)
        case "setup" if request.choice == "allow":
            # The answer itself applies the change. Where it has not, the call has no result and is made again.
            pass
        case "action" | "domain" | "tool" | "setup" | "file":
            why = f"{request.answered_by} denied it" if request.answer else "nobody answered in time, so it was denied"
            words = request.answer.note if request.answer else ""
            tell_agent(tx, ticket, wait, f"{request.subject} was not allowed: {why}. {words}".strip())
        case "unknown":
            finding = f"{request.answered_by} says {request.choice}" if request.answer else "nobody knows if it ran"
            tell_agent(tx, ticket, wait, f"The action {request.subject} was interrupted; {finding}.")
        case "question" | "stuck" | "repository":
            if request.answer is None:
                return retries.give_up(tx, ticket, request, request.text)
            tell_agent(tx, ticket, wait, f"{request.answered_by} answers: {request.answer.note}")
        case "admission":
            pass
        case _:
            assert_never(request.purpose)
    return ticket


def _unblocked(tx: Transaction, ticket: Ticket, wait: Wait) -> Ticket:
    request = wait.request
    if request.answer is None or request.choice != "retry":
        return retries.give_up(tx, ticket, request, request.card[2].text)
    brief = revised_by_person(ticket.brief, request.answer.note)
    if request.ticket != ticket.id:
        return ticket
    ticket = retries.heeding_own_check(ticket, request.answer.note)
    if brief.requirements != ticket.brief.requirements:
        note(tx, ticket, f"{request.answered_by} revised the Brief:\n{prompts.brief(brief)}")
        if ticket.stage == "check":
            return move(tx, ticket, Requeued(), request.answered_by, brief=brief)
    log_revision(tx, ticket, brief, request.answered_by)
    return tx.tickets.save(ticket.but(brief=brief))


def _limit_decided(tx: Transaction, ticket: Ticket, wait: Wait) -> Ticket:
    """The call that met the limit has no result, so it simply runs again."""
    request = wait.request
    new_day = request.purpose == "budget" and request.subject != tree_account(ticket.root) and not request.answer
    if request.choice == "go on" or new_day:
        return tx.tickets.save(ticket.but(counted_from=ticket.round))
    limit = request.card[2].text
    if request.answered_by is None:
        return retries.give_up(tx, ticket, request, limit)
    # The limit is the tree's, so the whole tree stops; otherwise the parent would only delegate again.
    for stopped in tx.tickets.get(ticket.root), ticket:
        request_stop(tx, stopped, request.answered_by, limit if request.purpose == "budget" else "")
    return ticket
