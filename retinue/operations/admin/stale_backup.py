"""Making a restored backup safe.

The source may have kept working, so what it could have done is not repeated without asking.
"""

from datetime import datetime

from retinue.adapters.store import Transaction
from retinue.domain.chat import Block
from retinue.domain.request import Request
from retinue.domain.subjects import UnknownOutcome
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE, clip
from retinue.operations.messages.outbox import say
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.requests import open_request, settle
from retinue.operations.tickets.task_queues import abandon_workspace


def mark_uncertain(tx: Transaction, at: datetime, *, moved: bool) -> int:
    """Mark the messages and actions that the source may have finished, and return the number of such actions.

    After a move, the source was paused and has started nothing new.
    """
    when, count = f"{at:%Y-%m-%d %H:%M} UTC", 0
    for effect in tx.effects.pending():
        # So that a platform which can is asked whether it has the message already.
        tx.effects.save(effect.but(uncertain_sends=effect.uncertain_sends or 1))
    for ticket in tx.tickets.whole(tx.tickets.open_ids()):
        if ticket.placement.worker:
            # That worker may be here still, with files from after the backup.
            ticket = tx.tickets.save(abandon_workspace(tx, ticket))
        if not moved:
            notice = tx.phrase("restored", ticket=ticket.id, when=when)
            log(tx, ticket, "restored", notice, by=RETINUE)
            if ticket.parent is None:
                say(tx, ticket, cards.text(notice))
        count += _ask_what_ran(tx, ticket, cards.text(tx.phrase("unknown since backup", when=when)), moved)
    return count


def _ask_what_ran(tx: Transaction, ticket: Ticket, why: Block, moved: bool) -> int:
    waits = [wait for wait in tx.waits.of(ticket.id) if _may_have_run(wait.request, moved)]
    for wait in waits:
        request = wait.request
        if request.state == "open":
            # Its old card, or an answer that a channel delivers again, must allow nothing here.
            settle(tx, request, state="withdrawn")
        tx.waits.remove(ticket.id, request.id)
        shown = (
            cards.action_shown(tx.language, request.action) if request.action else (cards.code(request.subject.label),)
        )
        responders = [*request.responders, *tx.org.owners]
        subject = UnknownOutcome(name=clip(request.subject.label, 100))
        open_request(tx, ticket, subject, responders, *shown, why, call=wait.call)
    # A turn under way finishes in spite of a pause, and may use up what it was permitted.
    if permits := ticket.grants.tool_calls:
        ticket = tx.tickets.save(ticket.with_grants(tool_calls=()))
    for permit in permits:
        open_request(tx, ticket, UnknownOutcome(name=clip(permit, 100)), tx.org.owners, cards.code(permit), why)
    return len(waits) + len(permits)


def _may_have_run(request: Request, moved: bool) -> bool:
    """Whether the source may have run this action or tool call. One allowed just before a pause may start after it."""
    return request.purpose in ("action", "tool") and (
        request.choice == "allow" or (request.state == "open" and not moved)
    )
