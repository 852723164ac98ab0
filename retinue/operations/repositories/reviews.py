"""Reviewers' verdicts. They are read from the reviewers' own Tickets, so no lead's report can change one."""

from retinue.adapters.store import Transaction
from retinue.domain.proof import Review
from retinue.domain.ticket import Ticket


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
