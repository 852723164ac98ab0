"""What an agent's last words count as. Only a report, or a change, claims that work was done."""

import re

from retinue.adapters.store import Transaction
from retinue.domain.errors import Blocked
from retinue.domain.report import Claim, PlainText, Report, verdict_in
from retinue.domain.text import cards, prompts
from retinue.domain.ticket import Ticket
from retinue.domain.transitions import Reported, Requeued
from retinue.operations.tickets.lifecycle import move, note
from retinue.operations.tickets.requests import open_request

QUESTION = re.compile(r"[?？][\s*_\"')）]*$")


def take_report(tx: Transaction, ticket: Ticket, report: Report) -> None:
    """For a report that ends the work: done, answered, dropped or plain text."""
    tools, elsewhere = _tools(tx, ticket), _children_did_work(tx, ticket)
    can_change = _can_change(tx, ticket, tools)
    acted = report.state == "done" and _ran_an_action(tx, ticket)
    claim: Claim = "dropped" if report.state == "dropped" else "done" if report.state == "done" else "answered"
    verdict = None if can_change else report.verdict or verdict_in(report.summary)
    head, reports_done = ticket.work and ticket.work.head, claim == "done" and not isinstance(report, PlainText)
    dropped = head if claim == "dropped" or (head == ticket.dropped and not reports_done) else None
    has_changes = ticket.work and ticket.work.undelivered and not dropped
    if isinstance(report, PlainText) and not (elsewhere or has_changes):
        claim = "answered"
        if ticket.repository and tools != "none" and not verdict:
            if not ticket.plain_words:
                note(tx, ticket, prompts.DECLARE)
                move(tx, ticket, Requeued(), plain_words=report.summary)
                return
            if QUESTION.search(report.summary):
                open_request(tx, ticket, "question", ticket.requesters, cards.text(report.summary))
                return
            claim = "undeclared"
    elif claim == "done" and not (can_change or acted):
        claim = "answered"
    elsewhere = claim == "done" and (elsewhere or acted)
    said = [tx.phrase("undeclared"), ticket.plain_words] if claim == "undeclared" else []
    summary = "\n\n".join(dict.fromkeys([*said, report.summary]))
    ticket = ticket.but(claim=claim, dropped=dropped, elsewhere=elsewhere, verdict=verdict, owes_reply=False)
    move(tx, ticket, Reported(summary))


def is_review(tx: Transaction, ticket: Ticket, report: Report) -> bool:
    """A reviewer that reports `failed` with a verdict speaks of the work, not of its own attempt."""
    return report.verdict is not None and not _can_change(tx, ticket, _tools(tx, ticket))


def _can_change(tx: Transaction, ticket: Ticket, tools: str) -> bool:
    return tools == "write" or tx.org.leads(ticket.position)


def _tools(tx: Transaction, ticket: Ticket) -> str:
    position = tx.org.position(ticket.position)
    try:
        return tx.home.preset((position and position.occupant.preset) or "").tools
    except Blocked:
        return "write"


def _children_did_work(tx: Transaction, ticket: Ticket) -> bool:
    """Of a kind that does not show in this Ticket's files."""
    children = (child for child in tx.tickets.children(ticket.id) if child.changed_at >= ticket.round_began)
    return any(c.outcome == "changed" and (c.elsewhere or c.repository != ticket.repository) for c in children)


def _ran_an_action(tx: Transaction, ticket: Ticket) -> bool:
    runs = (tx.effects.get(request.action_key) for request in tx.requests.of_ticket(ticket.id) if request.action)
    return any(run and run.state == "sent" and run.created_at >= ticket.round_began for run in runs)
