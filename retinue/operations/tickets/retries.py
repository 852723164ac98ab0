"""When an attempt fails: ask the decider, then each level above, and last of all the owners."""

from retinue.adapters.store import Transaction
from retinue.domain.brief import Brief
from retinue.domain.deciders import (
    SETTING,
    DeciderAnswer,
    is_agent,
    people_at,
    revised_by_agent,
    revised_by_person,
    union,
)
from retinue.domain.delegation import check_delegation, targets
from retinue.domain.plain_words import may_mean_stop
from retinue.domain.request import MAX_OFFERS, Answer, Request
from retinue.domain.subjects import Failure, TheWork
from retinue.domain.text import cards, prompts
from retinue.domain.ticket import Ticket
from retinue.domain.transitions import Corrected, Failed, GaveUp, PassedUp, Retried
from retinue.domain.values import RETINUE, clip, clip_middle
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.lifecycle import move, note
from retinue.operations.tickets.requests import open_request
from retinue.operations.tickets.waivers import deliver_anyway

FOLLOW_THE_MESSAGE = "A message has come since; follow it."


def request_decision(tx: Transaction, ticket: Ticket) -> Ticket | None:
    """Ask whoever decides on the failure. Returns None if that is an agent, which takes a model call."""
    # A tree asks the owners once each time that it is opened or woken.
    key = f"owners:{ticket.root}:{tx.tickets.get(ticket.root).times_woken}"
    owners = tx.requests.latest("failure", key)
    heard = owners is not None and owners.state in ("answered", "expired")
    decider = ticket.decider
    # Retries do not multiply: once the owners let part of a tree go, the rest of it is not retried either.
    # But work is not stranded: having asked for a retry, they are asked about what that has left to deliver.
    stranded = bool(ticket.work and ticket.work.undelivered)
    if owners and heard and (owners.choice in (None, "give up") or (decider is None and not stranded)):
        if _take_unread_messages(tx, ticket):
            return _retry(tx, ticket, ticket.brief, ticket.position, RETINUE, FOLLOW_THE_MESSAGE)
        return move(tx, ticket, GaveUp(tx.phrase("owners asked", reason=ticket.attempt.failure)), RETINUE)
    evidence = cards.code(clip_middle(tx.voice.say(ticket.attempt.failure), 2000))
    if decider is None:
        open_request(tx, ticket, Failure(for_owners=True), tx.org.owners, evidence, shared_key=key)
    elif is_agent(tx.org, decider):
        return None
    elif people := people_at(tx.org, decider):
        others = [found.id for found in targets(tx.org, decider) if found.id != ticket.position][:MAX_OFFERS]
        reassign = (Answer(choice="reassign", position=other) for other in others)
        offers = (Answer(choice="retry"), *reassign, Answer(choice="give up"))
        open_request(tx, ticket, Failure(), people, evidence, offers=offers)
    else:
        return move(tx, ticket, PassedUp(), RETINUE)
    return ticket


def decided_by_agent(tx: Transaction, ticket: Ticket, decider: str, answer: DeciderAnswer | None) -> Ticket:
    if answer is None and decider == ticket.position:
        # With nobody to pass to but people, the evidence itself is the revision.
        answer = DeciderAnswer(
            choice="revise", guidance=f"Do not repeat this failure: {clip(ticket.attempt.failure, 300)}"
        )
    if answer and answer.choice == "give_up" and _take_unread_messages(tx, ticket):
        answer = DeciderAnswer(choice="revise", guidance=FOLLOW_THE_MESSAGE)
    if answer is None or answer.choice == "pass_up":
        return move(tx, _with_diagnosis(ticket, decider, answer), PassedUp(), decider)
    if answer.choice == "give_up":
        reason = f"{answer.guidance}\n\n{tx.voice.say(ticket.attempt.failure)}"
        return move(tx, ticket, GaveUp(tx.phrase("given up", who=decider, reason=reason)), decider)
    fixes = {
        fix.wrong: fix.right.strip()
        for fix in answer.corrections
        if ticket.agent_checks.may_correct(fix.wrong, decider)
    }
    if fixes := {wrong: right for wrong, right in fixes.items() if right and wrong in ticket.brief.verification}:
        brief = ticket.brief.but(verification=union((), (fixes.get(each, each) for each in ticket.brief.verification)))
        ticket = _written_by(ticket, brief, decider)
        if answer.choice == "revise" and ticket.report.summary:
            return move(tx, ticket, Corrected(brief), decider)
        ticket = ticket.but(brief=brief)
    position = ticket.position
    if answer.choice == "reassign" or ticket.delegator == decider:
        wanted = (answer.position or "") if answer.choice == "reassign" else position
        ruling = check_delegation(tx.org, decider, wanted)
        if ruling.allowed:
            position = ruling.enforce()
        else:
            log(tx, ticket, "refused", ruling.reason, by=decider)
            # An agent that decides on its own work keeps its retries, even if it names someone who cannot take over.
            if decider != position:
                return move(tx, _with_diagnosis(ticket, decider, answer), PassedUp(), decider)
    brief = revised_by_agent(ticket.brief, answer)
    return _retry(tx, _written_by(ticket, brief, decider), brief, position, decider, answer.guidance)


def _with_diagnosis(ticket: Ticket, decider: str, answer: DeciderAnswer | None) -> Ticket:
    """Keep what a decider said of the failure, for the next one up."""
    said = f"{decider}: {answer.guidance}" if answer and answer.guidance.strip() else ""
    return ticket.with_attempt(diagnosis=f"{ticket.attempt.diagnosis}\n{said}".strip())


def _written_by(ticket: Ticket, brief: Brief, position: str) -> Ticket:
    new = [check for check in brief.verification if check not in ticket.brief.verification]
    return ticket.but(agent_checks=ticket.agent_checks.adding(new, position))


def decided_by_person(tx: Transaction, ticket: Ticket, request: Request) -> Ticket:
    answer, by = request.answer, request.answered_by or RETINUE
    if answer is None and ticket.decider:
        return move(tx, ticket, PassedUp(), by)
    if answer is None or answer.choice == "give up":
        return give_up(tx, ticket, request, ticket.attempt.failure)
    if request.ticket != ticket.id:
        # The card showed another Ticket of this tree, so only its yes carries over.
        answer = Answer(choice="retry")
    elif answer.choice == "deliver":
        return deliver_anyway(tx, ticket, request)
    brief = revised_by_person(ticket.brief, answer.note)
    return _retry(
        tx, with_persons_settings(ticket, answer.note), brief, answer.position or ticket.position, by, answer.note
    )


def ask_if_unproven(tx: Transaction, ticket: Ticket, fault: str) -> None:
    """Ask people about work that the checks cannot prove.

    An agent may not decide whether the tests or the code were wrong, or whether an old failure matters.
    """
    ticket = tx.tickets.save(ticket.with_attempt(failure=fault))
    responders = (*ticket.requesters, *tx.org.owners)
    open_request(
        tx, ticket, TheWork(purpose="unproven"), responders, cards.code(clip_middle(tx.voice.say(fault), 2000))
    )


def decided_on_proof(tx: Transaction, ticket: Ticket, request: Request) -> Ticket:
    if request.answer is None:
        return give_up(tx, ticket, request, ticket.attempt.failure)
    failed = move(tx, ticket, Failed(ticket.attempt.failure), RETINUE) if request.choice == "retry" else ticket
    return decided_by_person(tx, failed, request)


def with_persons_settings(ticket: Ticket, note: str) -> Ticket:
    """Apply a person's `base:` and `verify:` lines. A check also replaces the repository's, and any proposed one."""
    settings = {key.lower(): value for key, value in SETTING.findall(note)}
    if base := settings.get("base"):
        ticket = ticket.but(setup=ticket.setup.but(base=base.strip("`'\". ")))
    if "verify" not in settings:
        return ticket
    setup = ticket.setup.but(own_check=True, only_own_check=True, proposed_checks=())
    return ticket.but(setup=setup, agent_checks=ticket.agent_checks.replaced_by_person())


def give_up(tx: Transaction, ticket: Ticket, request: Request, reason: str) -> Ticket:
    result = tx.phrase("given up" if request.answer else "unanswered", who=request.answered_by, reason=reason)
    if tx.inputs.unread(ticket.id, "message"):
        result = f"{result}\n{tx.phrase('left unread')}"
    return move(tx, ticket, GaveUp(result), request.answered_by or RETINUE)


def _take_unread_messages(tx: Transaction, ticket: Ticket) -> bool:
    """Turn unread messages into notes, and return whether they earn one more attempt.

    Only a person ends a Ticket that has an unread message. As a note, each earns an attempt only once. Words that may
    ask to stop earn none.
    """
    unread = tx.inputs.unread(ticket.id, "message")
    if any(may_mean_stop(entry.text) for entry in unread.values()):
        return False
    tx.inputs.mark_read(unread)
    for entry in unread.values():
        tx.inputs.add(ticket.id, entry.but(kind="note", text=prompts.reading(entry)))
    return bool(unread)


def _retry(tx: Transaction, ticket: Ticket, brief: Brief, position: str, by: str, guidance: str) -> Ticket:
    log(tx, ticket, "revised", guidance, by)
    retried = move(tx, ticket, Retried(brief, position), by)
    tx.slots.restart_clock(ticket.id)
    note(tx, retried, prompts.retry(retried))
    return retried
