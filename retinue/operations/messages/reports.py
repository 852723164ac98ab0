"""Where a Ticket's result is posted: in its chats, in each review thread that it answers, or as a review."""

from functools import partial

from retinue.adapters.store import Transaction
from retinue.domain.chat import Address, Message
from retinue.domain.inputs import Input
from retinue.domain.text import cards, prompts
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE
from retinue.operations.messages.files import post_with, take

MAX_NOTIFIED = 8


def tell_result(tx: Transaction, ticket: Ticket) -> Ticket:
    read = tx.inputs.read_after(ticket.id, ticket.replies.answered_through, "message", "feedback")
    # Woken by a message that it only handed back, it has nothing new to say.
    if not (ticket.replies.handed_back and ticket.result == ticket.replies.last_result):
        files = [] if ticket.state == "cancelled" else take(tx, ticket)
        messages = _messages(tx, ticket, [entry.address for entry in read.values()])
        last = {address.thread: at for at, (address, _) in enumerate(messages)}
        for at, (address, message) in enumerate(messages):
            post_with(tx, ticket, address, message, files if at == last[address.thread] else ())
    if ticket.reviewed and ticket.thread:
        _pass_on_review(tx, ticket, ticket.thread)
    sent = ticket.replies.last_result if ticket.final else ticket.result
    through = max(read, default=ticket.replies.answered_through) if ticket.outcome else ticket.replies.answered_through
    return tx.tickets.save(ticket.with_replies(last_result=sent, handed_back=False, answered_through=through))


def _messages(tx: Transaction, ticket: Ticket, asked: list[Address | None]) -> list[tuple[Address, Message]]:
    language, usage, here = tx.language, tx.tickets.usage(ticket.id), ticket.chats.current
    if ticket.reviewed and ticket.started_on:
        return [(ticket.started_on.address, cards.review(language, ticket, usage))]
    result = partial(cards.result, tx.voice, ticket, usage)
    if ticket.state in ("failed", "cancelled"):
        return [(address, result(address)) for address in ticket.chats.all]
    asked = asked if ticket.replies.last_result else [ticket.chats.origin, *asked]
    threads = {each.review_thread: each for each in asked if each and each.review_thread and not ticket.final}
    replies = [(address, cards.reply(tx.voice, ticket, thread, usage)) for thread, address in threads.items()]
    if not (here and here.review_thread in threads):
        return [*replies, *([(here, result(here))] if here else [])]
    # Whoever wrote outside the threads gets the whole result, as does a new pull request.
    elsewhere = [each for each in asked if each and not each.review_thread]
    if not elsewhere and ticket.pull and ticket.pull.address.thread != here.thread:
        elsewhere = [here.outside_review_thread]
    return [*replies, *((address, result(address)) for address in elsewhere[-1:])]


def _pass_on_review(tx: Transaction, review: Ticket, thread: str) -> None:
    """Show a review to the other Tickets on its pull request. They never hear Retinue's own posts."""
    others = (*tx.tickets.recent(MAX_NOTIFIED, thread=thread), *tx.tickets.delivering_to(thread))
    for id in {each.id for each in others if not (each.reviewing or each.final)}:
        tx.inputs.add(id, Input(kind="notice", sender=RETINUE, text=prompts.earlier_review(review)))
