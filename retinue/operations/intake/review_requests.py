"""Opening a Ticket that reviews a pull request: when a person asks, or when the repository wants every one reviewed."""

from retinue.adapters.store import Transaction
from retinue.domain import review
from retinue.domain.assessment import Decision
from retinue.domain.brief import Brief
from retinue.domain.chat import PullRequest, Trigger
from retinue.domain.gate import EVERY_PULL_REQUEST
from retinue.domain.review import Reviewing
from retinue.domain.text import prompts
from retinue.domain.ticket_parts import Chats
from retinue.operations.intake import accept
from retinue.operations.messages.outbox import respond
from retinue.operations.tickets import reviewers
from retinue.operations.tickets.follow_ups import follow_up, require_text
from retinue.operations.tickets.pull_requests import reviews_on


def requested(tx: Transaction, trigger: Trigger, rule: str) -> Decision | None:
    """Handle an admitted person's request for a review. Returns None for any other message."""
    pull = trigger.pull
    if not (pull and pull.state == "open" and review.asks_for_review(trigger.text)) or trigger.address.review_thread:
        return None
    require_text(trigger.text)
    earlier = reviews_on(tx, trigger)
    if running := next((each for each in earlier if not each.ended and each.started_on == pull.but(branch=None)), None):
        if not review.is_bare(trigger.text):
            follow_up(tx, running.id, trigger.sender, trigger.text, trigger)
        respond(tx, trigger, tx.phrase("noted", ticket=running.id))
        return Decision("follow-up", "this commit is being reviewed", running.id)
    since = next((each.reviewed for each in earlier if each.reviewed), None)
    if since and since == pull.head:
        if review.is_bare(trigger.text):
            respond(tx, trigger, tx.phrase("nothing new", commit=since[:10]))
            return Decision("ignore", "nothing is new since the last review")
        since = None
    return _open(tx, trigger, pull, rule, trigger.text, since)


def of_every_pull_request(tx: Transaction, trigger: Trigger) -> Decision | None:
    """Review a pull request that has just been opened, by anyone, if its repository asks for that."""
    if not (trigger.pull and trigger.pull.state == "open" and trigger.kind == "message" and trigger.row == "pulls"):
        return None
    if not reviewers.settings_of(tx, accept.routed_repository(tx, trigger)).every_pull_request:
        return None
    return _open(tx, trigger, trigger.pull, EVERY_PULL_REQUEST, prompts.REVIEW_THIS, None)


def _open(
    tx: Transaction, trigger: Trigger, pull: PullRequest, rule: str, task: str, since: str | None
) -> Decision | None:
    position, repository = accept.routed(tx, trigger)
    if not (reviewer := reviewers.reviewer(tx, repository, position)):
        return None
    asked, brief = rule != EVERY_PULL_REQUEST, Brief(task=task)
    granted = accept.mandate(tx, trigger, rule, brief, position, repository)
    granted = granted.but(actions=(), strength="explicit" if asked else "inferred")
    ticket = accept.new_root(tx, granted, brief, () if asked else tx.org.owners, reviewer).but(
        title=f"Review {pull.address.peer}#{pull.address.topic}",
        thread=trigger.address.thread,
        chats=Chats(origin=trigger.address),
        started_on=pull.but(branch=None),
        reviewing=Reviewing(since=since),
    )
    accept.open_root(tx, ticket)
    if asked:
        accept.acknowledge(tx, ticket, trigger)
    return Decision("accept", f"a review, asked for by {'a sender admitted as ' if asked else ''}{rule}", ticket.id)
