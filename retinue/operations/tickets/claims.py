"""What an agent's last words count as. Only a report, or a change, claims that work was done."""

import re

from retinue.adapters.store import Transaction
from retinue.domain.closing_words import says_done
from retinue.domain.errors import Blocked
from retinue.domain.report import Claim, PlainText, Report, verdict_in
from retinue.domain.review import Reviewing, with_comments
from retinue.domain.subjects import TheWork
from retinue.domain.text import cards, prompts
from retinue.domain.ticket import Ticket
from retinue.domain.ticket_parts import LastReport
from retinue.domain.transitions import Failed, Reported, Requeued
from retinue.domain.values import RETINUE
from retinue.domain.work import Evidence
from retinue.operations.tickets.lifecycle import move, note
from retinue.operations.tickets.requests import open_request

QUESTION = re.compile(r"[?？][\s*_\"')）]*$")


def take_report(tx: Transaction, ticket: Ticket, report: Report) -> None:
    """Store a report that ends the work (done, answered, dropped or plain text), and decide what it claims."""
    if ticket.reviewing:
        _take_review(tx, ticket, ticket.reviewing, report)
        return
    tools, outside_files = _tools(tx, ticket), _children_did_work(tx, ticket)
    can_change = _can_change(tx, ticket, tools)
    acted = report.state == "done" and _ran_an_action(tx, ticket)
    claim: Claim = "dropped" if report.state == "dropped" else "done" if report.state == "done" else "answered"
    verdict = None if can_change else report.verdict or verdict_in(report.summary)
    head, reports_done = ticket.work and ticket.work.head, claim == "done" and not isinstance(report, PlainText)
    dropped = head if claim == "dropped" or (head == ticket.report.dropped_commit and not reports_done) else None
    has_changes = ticket.work and ticket.work.undelivered and not dropped
    if ticket.is_bare and claim != "dropped" and not reports_done:
        # Nothing stands between a bare agent's words and whoever reads them.
        claim = "done" if says_done(report.summary, changed=bool(has_changes)) else "answered"
    elif isinstance(report, PlainText) and not (outside_files or has_changes):
        claim = "answered"
        if ticket.repository and tools != "none" and not verdict:
            if not ticket.report.undeclared_text:
                note(tx, ticket, prompts.DECLARE)
                move(tx, ticket.with_report(undeclared_text=report.summary), Requeued())
                return
            if QUESTION.search(report.summary):
                open_request(tx, ticket, TheWork(purpose="question"), ticket.requesters, cards.text(report.summary))
                return
            claim = "undeclared"
    elif claim == "done" and not (can_change or acted):
        claim = "answered"
    outside_files = claim == "done" and (outside_files or acted)
    said = [tx.phrase("undeclared"), ticket.report.undeclared_text] if claim == "undeclared" else []
    summary = "\n\n".join(dict.fromkeys([*said, report.summary]))
    # A second attempt tells of its own fix, while the first delivery is of the whole change.
    unpublished = ticket.work and not ticket.work.published and ticket.report.claim == "done"
    wording = report.wording.over(ticket.report.wording) if unpublished else report.wording
    taken = LastReport(
        claim=claim, verdict=verdict, wording=wording, dropped_commit=dropped, outside_files=outside_files
    )
    move(tx, ticket.but(report=taken).with_replies(owed=False), Reported(summary))


def _take_review(tx: Transaction, ticket: Ticket, reviewing: Reviewing, report: Report) -> None:
    """Store a review. One with no verdict is sent back once, since it may be only a model thinking aloud."""
    verdict, earlier = report.verdict or verdict_in(report.summary), ticket.report.undeclared_text
    required, dropped = ticket.parent is not None, report.state == "dropped"
    if not verdict and (required or (isinstance(report, PlainText) and not report.comments)):
        if not earlier:
            note(tx, ticket, prompts.VERDICT_MISSING)
            move(tx, ticket.with_report(undeclared_text=report.summary or "…"), Requeued())
            return
        if required:
            move(tx, ticket.with_report(undeclared_text=""), Failed("The review has no verdict."), RETINUE)
            return
    body = report.summary if verdict else "\n\n".join(dict.fromkeys(filter(None, [earlier, report.summary])))
    reviewing = reviewing.but(body=body, comments=report.comments)
    taken = LastReport(claim="dropped" if dropped and not verdict else "answered", verdict=verdict)
    ticket = move(tx, ticket.but(report=taken, reviewing=reviewing), Reported(with_comments(body, report.comments)))
    tx.tickets.save(ticket.but(evidence=Evidence(proof=reviewing.proof)))


def is_review(tx: Transaction, ticket: Ticket, report: Report) -> bool:
    """Whether the report is a reviewer's verdict. Then `failed` is about the reviewed work, not its own attempt."""
    return bool(report.verdict and (ticket.reviewing or not _can_change(tx, ticket, _tools(tx, ticket))))


def _can_change(tx: Transaction, ticket: Ticket, tools: str) -> bool:
    return tools == "write" or tx.org.leads(ticket.position)


def _tools(tx: Transaction, ticket: Ticket) -> str:
    position = tx.org.position(ticket.position)
    try:
        return tx.home.preset((position and position.occupant.preset) or "").tools
    except Blocked:
        return "write"


def _children_did_work(tx: Transaction, ticket: Ticket) -> bool:
    """Whether a child has done work that does not show in this Ticket's files."""
    children = (child for child in tx.tickets.children(ticket.id) if child.changed_at >= ticket.round_began)
    return any(
        c.outcome == "changed" and (c.report.outside_files or c.repository != ticket.repository) for c in children
    )


def _ran_an_action(tx: Transaction, ticket: Ticket) -> bool:
    runs = (tx.effects.get(request.action_key) for request in tx.requests.of_ticket(ticket.id) if request.action)
    return any(run and run.state == "sent" and run.created_at >= ticket.round_began for run in runs)
