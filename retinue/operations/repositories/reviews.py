"""Reviewers' verdicts. They are read from the reviewers' own Tickets, so no lead's report can change one."""

from retinue.adapters.store import Transaction
from retinue.domain.proof import Review
from retinue.domain.ticket import Ticket
from retinue.domain.values import clip_middle


def with_reviews(tx: Transaction, ticket: Ticket) -> Ticket:
    """The Ticket with its reviews in its proof."""
    if not (ticket.rounds.current or ticket.report.verdict):
        return ticket
    proof = ticket.evidence.proof
    found = reviews(tx, ticket, proof.commit or (ticket.work.head if ticket.work else None))
    return ticket.but(evidence=ticket.evidence.but(proof=proof.but(reviews=found)))


def reviews(tx: Transaction, ticket: Ticket, commit: str | None) -> tuple[Review, ...]:
    """Each position's latest review, in this Ticket or under it.

    A review counts if it is of this commit, or was made since the Ticket was last woken.
    """

    def stands(review: Ticket) -> bool:
        of_commit = review.work is not None and review.work.head == commit
        return review.state == "completed" and (of_commit or review.changed_at >= ticket.round_began)

    family = sorted(tx.tickets.family(ticket), key=lambda member: member.created_at)
    latest = {
        member.position: Review(
            ticket=member.id,
            position=member.position,
            verdict=member.report.verdict,
            current=member.repository != ticket.repository or not member.work or commit == member.work.head,
        )
        for member in family
        if member.report.verdict and (member.id == ticket.id or stands(member))
    }
    return tuple(latest.values())


def verdicts_on(tx: Transaction, ticket: Ticket, commit: str) -> list[Ticket]:
    """The Tickets under this one that have reviewed exactly this commit."""
    found = (tx.tickets.get(review.ticket) for review in reviews(tx, ticket, commit))
    return [each for each in found if each.id != ticket.id and each.work and each.work.head == commit]


def objection(tx: Transaction, ticket: Ticket, commit: str) -> str | None:
    """Why a review holds this commit back, if one does. A review that the repository requires must say pass."""
    for review in reviews(tx, ticket, commit):
        reviewer = tx.tickets.get(review.ticket)
        if review.current and (review.verdict == "fail" or (reviewer.reviewing and review.verdict != "pass")):
            said = f"The review by {review.position} ({review.ticket}) says {review.verdict}"
            return f"{said}, and nothing has changed since.\n{clip_middle(reviewer.result or '', 6000)}"
    return None
