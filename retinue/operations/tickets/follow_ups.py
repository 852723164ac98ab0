"""Following up on a Ticket, and stopping it."""

import re

from retinue.adapters.store import Transaction
from retinue.domain.chat import Attachment, Trigger
from retinue.domain.config.policy import among
from retinue.domain.errors import Refused
from retinue.domain.inputs import Input
from retinue.domain.request import Answer
from retinue.domain.scope import Caller
from retinue.domain.signals import WorkflowRef
from retinue.domain.ticket import Ticket
from retinue.operations.messages.timeline import log
from retinue.operations.tickets import uploads
from retinue.operations.tickets.lifecycle import request_stop, wake_ended
from retinue.operations.tickets.policy_changes import lapsed
from retinue.operations.tickets.requests import expire_if_due, settle, unanswered_requests

MAX_TEXT = 100_000
UNDECODABLE = re.compile("[\ud800-\udfff]")


def require_text(text: str) -> None:
    if not text.strip():
        raise Refused("TEXT_EMPTY", "There is no text; say what you need.")
    if UNDECODABLE.search(text):
        raise Refused("TEXT_INVALID", "The text is not valid UTF-8; send it again in that encoding.")
    if len(text) > MAX_TEXT:
        raise Refused("TEXT_TOO_LONG", f"The text exceeds {MAX_TEXT:,} characters; put it in a file in the repository.")


def require_valid_mandate(tx: Transaction, ticket: Ticket) -> None:
    if ticket.resting and (reason := lapsed(tx, ticket)):
        raise Refused("MANDATE_LAPSED", f"{ticket.id} cannot be woken: {reason}. Ask again to open a new Ticket.")


def follow_up(
    tx: Transaction, id: str, by: str, text: str, trigger: Trigger | None = None, files: tuple[Attachment, ...] = ()
) -> Ticket:
    """Answer the Ticket's open question, steer it while it works, or wake it if it has ended."""
    require_text(text)
    ticket = tx.tickets.get(id)
    if ticket.trial:
        raise Refused("TICKET_ENDED", f"{id} is part of a trial, and takes no messages.")
    if ticket.final:
        raise Refused("TICKET_ENDED", f"{id} has ended and cannot be reopened; ask again to open a new Ticket.")
    if ticket.ended and ticket.parent:
        raise Refused("TICKET_ENDED", f"{id} has given its result to its parent; reply to {ticket.root} instead.")
    require_valid_mandate(tx, ticket)
    entry = Input(kind="message", sender=by, text=text, attachments=files)
    if trigger:
        entry = entry.but(
            attachments=trigger.attachments, address=trigger.address, trigger=trigger.id, spoken=trigger.spoken
        )
    log(tx, ticket, "message", uploads.named(tx, text, entry.attachments), by)
    requests = unanswered_requests(tx, ticket)
    questions = [request for request in requests if request.form.kind == "question" and request.names(by)]
    # With several open, only a reply to its card says which one is meant.
    question = questions[0] if len(questions) == 1 and expire_if_due(tx, questions[0]).state == "open" else None
    if question:
        settle(tx, question, state="answered", answer=Answer(choice="answer", note=text), answered_by=by)
    if entry.attachments or not question:
        tx.inputs.add(question.ticket if question and question.ticket else id, entry)
    tx.wakes.add(WorkflowRef.ticket(ticket), "followed_up")
    return wake_ended(tx, ticket, entry) if ticket.ended else ticket


def stop(tx: Transaction, id: str, by: str) -> Ticket:
    ticket = tx.tickets.get(id)
    if not (among(by, ticket.requesters) or Caller.person(tx.org, by).commands(ticket.position)):
        raise Refused("PERMISSION_DENIED", f"Only its requester, a superior or an owner may stop {id}; ask one.")
    if ticket.ended:
        raise Refused("TICKET_ENDED", f"{id} is already {ticket.state}, so there is nothing to stop.")
    log(tx, ticket, "stopping", by=by)
    request_stop(tx, ticket, by)
    return ticket
