"""Following a pull request: reviews, failing checks and conflicts go back to its Ticket; a merge or close ends it."""

from collections.abc import Collection, Sequence

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Decision
from retinue.domain.chat import PullRequest, Trigger
from retinue.domain.gate import trusted_machine
from retinue.domain.inputs import Input
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import ForkCommit
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.transitions import Closed, Merged, Paused, Proposed, Reopened, Revisited
from retinue.domain.values import RETINUE, clip_middle
from retinue.domain.warnings import worded
from retinue.domain.work import Work
from retinue.operations.messages.outbox import say
from retinue.operations.messages.reports import tell_result
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.lifecycle import move, note, renew, send_receipt
from retinue.operations.tickets.policy_changes import lapsed
from retinue.operations.tickets.requests import open_request

MAX_RECENT = 20


def owners(tx: Transaction, trigger: Trigger) -> list[Ticket]:
    """The Tickets that deliver to this pull request, latest first."""
    if trigger.pull is None:
        return []
    # By branch too: a crash may have come between opening the pull request and storing that.
    named = tx.tickets.find(Ticket.id_in(trigger.pull.branch or ""))
    by_branch = [named] if named and named.pull is None and named.branch == trigger.pull.branch else []
    return tx.tickets.delivering_to(trigger.address.thread) or by_branch


def reviews_on(tx: Transaction, trigger: Trigger) -> list[Ticket]:
    """The Tickets that review this pull request, latest first."""
    recent = tx.tickets.recent(MAX_RECENT, thread=trigger.address.thread) if trigger.pull else []
    return [ticket for ticket in recent if ticket.reviewing]


def handle_event(tx: Transaction, trigger: Trigger) -> Decision | None:
    """Handle a pull request's event, or a bot's message on it. Returns None for any other Trigger."""
    if trigger.pull is None or (trigger.human and trigger.kind == "message"):
        return None
    tickets = owners(tx, trigger)
    if trigger.kind == "pull request":
        for owner in tickets:
            _handle_state_change(tx, owner, trigger, trigger.pull)
        return Decision("follow-up", trigger.pull.state, tickets[0].id) if tickets else Decision("ignore", "not ours")
    if not tickets and trigger.kind == "message":
        return None
    ticket = next((ticket for ticket in tickets if not ticket.ended), None)
    if ticket is None or not trusted_machine(tx.org, trigger):
        return Decision("ignore", "not-human")
    if reason := lapsed(tx, ticket):
        return Decision("ignore", f"mandate-lapsed: {reason}", ticket.id)
    if trigger.kind == "base":
        _ask_for_update(tx, ticket, trigger.sender)
        return Decision("follow-up", "the base of the Ticket's pull request has changed", ticket.id)
    text = clip_middle(trigger.text, 12_000)
    tx.inputs.add(ticket.id, Input(kind="feedback", sender=trigger.sender, text=text, address=trigger.address))
    log(tx, ticket, "feedback", text, by=trigger.sender)
    tx.wakes.add(WorkflowRef.ticket(ticket), "pull_request_changed")
    return Decision("follow-up", "a machine wrote on the Ticket's pull request", ticket.id)


def _handle_state_change(tx: Transaction, ticket: Ticket, trigger: Trigger, pull: PullRequest) -> None:
    closed = ticket.state == "cancelled" and ticket.pull is not None and ticket.pull.state == "closed"
    if closed and pull.state != "closed" and not lapsed(tx, ticket):
        if ticket.stage != "review":
            note(tx, ticket, "The pull request was closed while you worked, and is open again. Finish that work.")
        ticket = move(tx, ticket, Reopened(pull.but(state="open")), trigger.sender)
        say(
            tx,
            ticket,
            cards.text(tx.phrase("reopened", who=trigger.sender)),
            cards.link(pull.url),
            to=ticket.chats.first,
        )
        tx.wakes.add(WorkflowRef.ticket(ticket), "pull_request_changed")
    if pull.state == "open":
        # A close that the Ticket has not seen yet is void.
        tx.inputs.mark_read([seq for seq, stop in tx.inputs.unread(ticket.id, "stop").items() if stop.pull])
    elif not ticket.ended:
        stop_on_merge_or_close(tx, ticket, pull, trigger.sender)
    else:
        let_go(tx, ticket, pull, trigger.sender)


def let_go(tx: Transaction, ended: Ticket, pull: PullRequest, by: str) -> Ticket:
    """Stop following the merged or closed pull request of a Ticket that failed or was stopped.

    That ending stands, but the chat hears.
    """
    if ended.pull and ended.pull.state == "open":
        ended = tx.tickets.save(ended.but(pull=None, final=True))
        say(tx, ended, cards.text(tx.phrase(pull.state, who=by)), cards.link(pull.url), to=ended.chats.first)
    return ended


def stop_on_merge_or_close(tx: Transaction, ticket: Ticket, pull: PullRequest, by: str) -> None:
    """End a Ticket whose pull request was merged or closed. As with a stop, its children stop first."""
    tx.inputs.add(ticket.id, Input(kind="stop", sender=by, pull=pull))
    tx.wakes.add(WorkflowRef.ticket(ticket), "pull_request_changed")


def ask_about_fork(tx: Transaction, ticket: Ticket) -> bool:
    """Ask the owners before a fork's commits are pushed, and return whether they were asked.

    A branch of the repository runs CI with its secrets, which a fork's code must not get without a review.
    """
    if not (ticket.on_fork and ticket.work and ticket.work.changed and ticket.grants.fork_commit != ticket.work.public):
        return False
    commit = ticket.work.public
    open_request(
        tx, ticket, ForkCommit(commit=commit), tx.org.owners, cards.text(tx.phrase("fork")), cards.code(commit)
    )
    return True


def propose(tx: Transaction, ticket: Ticket) -> Ticket:
    """Put checked work that is in its pull request up for review, and post the result."""
    ticket = move(tx, ticket, Proposed(), RETINUE)
    if ticket.parent:
        send_receipt(tx, ticket)
    return tell_result(tx, ticket)


def link_others(tx: Transaction, delivered: Ticket) -> None:
    """Have the same request's other pull requests link to a delivery, and its own link to theirs."""
    others = [each for each in tx.tickets.family(tx.tickets.get(delivered.root)) if each.id != delivered.id]
    if others := [each for each in others if each.work and each.work.published]:
        for ticket in (*others, delivered):
            if ticket.pull and not ticket.ended:
                _ask_for_update(tx, ticket, RETINUE)


def _ask_for_update(tx: Transaction, ticket: Ticket, by: str) -> None:
    tx.inputs.add(ticket.id, Input(kind="pull", sender=by))
    tx.wakes.add(WorkflowRef.ticket(ticket), "pull_request_changed")


def note_base(tx: Transaction, ticket: Ticket, work: Work, branches: Collection[str]) -> Ticket:
    """Store what has become of the base of a pull request in review, and tell people if it is gone or rewritten."""
    before = ticket.work
    assert before
    news = []
    if before.base_branch and before.base_branch not in (work.base_branch, *branches):
        news.append(tx.phrase("base replaced", old=before.base_branch, new=work.base_branch))
    if work.base_change not in (None, before.base_change):
        news.append(next(worded(tx.language, work.all_warnings)))
    ticket = ticket.but(work=before.but(base_branch=work.base_branch, base_change=work.base_change))
    if news:
        log(tx, ticket, "warning", " ".join(news), by=RETINUE)
        say(tx, ticket, *map(cards.text, news), to=ticket.places)
    return tx.tickets.save(ticket)


def resolve_conflict(tx: Transaction, ticket: Ticket, files: Sequence[str]) -> bool:
    """Send the Ticket back to work on a conflict with its base, and return whether it had a round left for that."""
    log(tx, ticket, "conflict", ", ".join(files), by=RETINUE)
    cause = Input(kind="note", sender=RETINUE, address=ticket.pull.address if ticket.pull else None)
    return _next_round(tx, ticket, cause, "conflict rounds").stage == "work"


def await_review(tx: Transaction, ticket: Ticket) -> Ticket | None:
    """Send a Ticket in review back to work if it has new messages or feedback. None means keep waiting."""
    if heard := list(tx.inputs.unread(ticket.id, "message", "note").values()):
        return move(tx, renew(tx, ticket, heard[-1]).but(feedback_rounds=0), Revisited(), heard[-1].sender)
    if feedback := tx.inputs.unread(ticket.id, "feedback"):
        return _handle_feedback(tx, ticket, feedback)
    return None if ticket.waiting_on == "review" else move(tx, ticket, Paused("review"))


def _handle_feedback(tx: Transaction, ticket: Ticket, feedback: dict[int, Input]) -> Ticket:
    last = list(feedback.values())[-1]
    ticket = _next_round(tx, ticket, last, "machine rounds")
    if ticket.stage == "review":
        tx.inputs.mark_read(feedback)
        tx.inputs.add(ticket.id, last.but(kind="context"))
    return ticket


def _next_round(tx: Transaction, ticket: Ticket, cause: Input, at_the_limit: str) -> Ticket:
    """Send the Ticket back to work for a cause that is no person's word.

    That renews no budget. After `policy.rounds` rounds it stays in review, and says so once in the given phrase.
    """
    limit, rounds = tx.org.team.policy.rounds, ticket.feedback_rounds + 1
    ticket = ticket.but(feedback_rounds=rounds)
    if rounds <= limit:
        tx.slots.restart_clock(ticket.id)
        return move(tx, ticket.with_chats(latest=cause.address), Revisited(), cause.sender)
    if rounds == limit + 1:
        words = tx.phrase(at_the_limit, ticket=ticket.id, rounds=limit)
        log(tx, ticket, "halted", words, by=RETINUE)
        say(tx, ticket, cards.text(words), to=ticket.places)
    return tx.tickets.save(ticket)


def conclude(tx: Transaction, ticket: Ticket, pull: PullRequest, by: str) -> Ticket:
    unfinished = ticket.stage != "review" or tx.inputs.unread(ticket.id, "message")
    words = " ".join([tx.phrase(pull.state, who=by), tx.phrase("cut short") if unfinished else ""]).strip()
    if pull.base_is_gone and ticket.work:
        ticket = ticket.but(work=ticket.work.but(base_change="base gone"))
        words = f"{words} {tx.phrase('warning base gone', subjects=pull.base)}"
    if ticket.chats.origin:
        # The ending goes to the conversation that asked.
        ticket = ticket.with_chats(latest=None)
    return move(tx, ticket.but(pull=pull), Merged(words) if pull.state == "merged" else Closed(words), by)
