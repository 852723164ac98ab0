"""Who reviews, and the review that a repository may want of Retinue's own work before a person sees it."""

from retinue.adapters.store import Transaction
from retinue.domain import review
from retinue.domain.config.repository import ReviewSettings
from retinue.domain.config.team import preset_id
from retinue.domain.deciders import is_agent
from retinue.domain.review import Reviewing
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.transitions import Paused
from retinue.domain.values import RETINUE
from retinue.operations.repositories.reviews import verdicts_on
from retinue.operations.tickets.children import delegate
from retinue.operations.tickets.lifecycle import move


def settings_of(tx: Transaction, repository: str | None) -> ReviewSettings:
    found = tx.org.team.repositories.get(repository or "")
    return found.review if found else ReviewSettings()


def reviewer(tx: Transaction, repository: str | None, near: str) -> str | None:
    """The agent that reviews for a position: the repository's choice, a reviewer on its team, or else itself."""
    org = tx.org
    team = filter(None, map(org.position, (near, *org.subordinates(near), *org.colleagues(near))))
    reviewers = (each.id for each in team if preset_id(each.occupant.preset or "") == review.PRESET)
    candidates = (settings_of(tx, repository).by, *(id for id in reviewers if not org.blocked_by(id)), near)
    return next((id for id in candidates if id and is_agent(org, id)), None)


def needed_before_delivery(tx: Transaction, ticket: Ticket, commit: str) -> str | None:
    """The position that must review this commit before it is delivered, if one must.

    A review that a lead has asked for will do, if it is that position's and says pass.
    """
    if not settings_of(tx, ticket.repository).own_work or commit in ticket.setup.waived:
        return None
    position = reviewer(tx, ticket.repository, ticket.position)
    given = verdicts_on(tx, ticket, commit)
    passed = any(each.report.verdict == "pass" and (each.reviewing or each.position == position) for each in given)
    return None if passed else position


def open_review(tx: Transaction, ticket: Ticket, position: str) -> None:
    """Have the checked work reviewed. The Ticket waits, and is checked again when the verdict is in."""
    earlier = next((each for each in reversed(tx.tickets.children(ticket.id)) if each.reviewed), None)
    reviewing = Reviewing(since=earlier.reviewed if earlier else None, proof=ticket.evidence.proof)
    delegate(tx, ticket, position, prompts.review_of(ticket, earlier), reviewing=reviewing)
    move(tx, ticket, Paused("children"), RETINUE)
