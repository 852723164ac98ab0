"""Replying to a Ticket, from the room, the terminal or the API. What it waits on decides what the words do."""

from typing import Literal, NamedTuple

from retinue.adapters.store import Transaction
from retinue.domain.answers import open_choices
from retinue.domain.chat import Attachment, Trigger
from retinue.domain.config.policy import among
from retinue.domain.errors import Refused
from retinue.domain.inputs import Input
from retinue.domain.plain_words import asks_for_status, holds_back, plain_answer, says_stop
from retinue.domain.request import Answer, Request
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.operations.intake import answers, card_files
from retinue.operations.messages import status
from retinue.operations.tickets import human_tasks
from retinue.operations.tickets.follow_ups import follow_up, require_text
from retinue.operations.tickets.requests import unanswered_requests
from retinue.operations.tickets.uploads import require_kept

Use = Literal["answer", "retry", "choose", "ask back", "correct", "keep", "steer", "wake", "closed"]


class Destination(NamedTuple):
    """What a person's reply to a Ticket would do now."""

    ticket: Ticket
    use: Use
    """`choose` takes only a listed choice. With `keep`, the agent reads the words once something else lets it go on."""
    request: Request | None = None
    """What the Ticket waits on."""

    @property
    def settles(self) -> str:
        """The id of the Request that the words could settle, or else "nothing"."""
        return self.request.id if self.request and self.use in ("answer", "retry", "choose") else "nothing"


class Replied(NamedTuple):
    ticket: Ticket
    said: str
    """What became of the words, and what is still needed."""
    taken: bool = True
    """False for a question about the Ticket's status. Retinue answers that itself, and the Ticket never sees it."""


def destination(tx: Transaction, ticket: Ticket, by: str) -> Destination:
    if ticket.final or (ticket.ended and ticket.parent):
        return Destination(ticket, "closed")
    asked = _still_open(tx, unanswered_requests(tx, ticket))
    questions = [request for request in asked if request.form.kind == "question" and request.names(by)]
    if len(questions) == 1:
        return Destination(ticket, "answer", questions[0])
    own = _still_open(tx, [wait.request for wait in tx.waits.of(ticket.id)])
    if not own:
        return Destination(ticket, "wake" if ticket.resting else "steer")
    request = own[0]
    if request.form.kind == "task":
        return Destination(ticket, "ask back" if among(by, request.responders) else "correct", request)
    if len(own) == 1 and request.form.kind == "decision" and answers.may_answer(tx, request, by):
        return Destination(ticket, "retry" if request.form.free_text else "choose", request)
    return Destination(ticket, "keep", request)


def reply(
    tx: Transaction,
    id: str,
    by: str,
    text: str,
    trigger: Trigger | None = None,
    seen: str | None = None,
    files: tuple[Attachment, ...] = (),
) -> Replied:
    """Answer the Ticket's question, settle its decision, steer it or wake it. Words never grant an approval.

    `seen` is what `Destination.settles` was when the writer began. If that has changed, the reply is refused.
    """
    require_text(text)
    require_kept(tx, files)
    goes, files = destination(tx, tx.tickets.get(id), by), trigger.attachments if trigger else files
    if asks_for_status(text) and not files:
        return Replied(goes.ticket, _status(tx, goes.ticket), taken=False)
    if seen is not None and seen != goes.settles:
        raise Refused("STALE_REVISION", tx.phrase("waits anew"))
    if goes.use == "wake" and goes.ticket.ended and says_stop(text):
        raise Refused("TICKET_ENDED", tx.phrase("stays ended", ticket=id))
    if goes.use in ("retry", "choose") and goes.request and (given := _decision_in(goes.request, text)):
        settled = answers.choose(tx, goes.request.id, by, given)
        # A card that several Tickets share passes its note only to the first.
        unheard = text if given.note and settled.ticket != id else ""
        if unheard or files:
            entry = Input(kind="note", sender=by, text=unheard or "Attached:", attachments=files)
            tx.inputs.add(id, entry.but(address=trigger.address) if trigger else entry)
        return Replied(goes.ticket, cards.outcome(tx.voice, settled))
    ticket = follow_up(tx, id, by, text, trigger, files)
    if goes.use == "ask back":
        # At once: were the task settled with this unread, it would be handed out again.
        human_tasks.forward(tx, ticket)
    needed = (_needed(tx, request, by) for request in unanswered_requests(tx, ticket) if request.form.kind != "task")
    return Replied(ticket, " ".join([tx.phrase("noted", ticket=id), *needed]))


def reply_to_card(tx: Transaction, id: str, by: str, text: str, files: tuple[Attachment, ...] = ()) -> None:
    """Take words that were typed on a card with no choice made. They settle it only as a reply to its Ticket would."""
    require_text(text)
    request = answers.answerable(tx, id, by)
    if request.form.kind in ("question", "decision") and request.ticket and asks_for_status(text) and not files:
        ticket = tx.tickets.get(request.ticket)
        asked = among(by, ticket.requesters)
        raise Refused("STATUS_ONLY", _status(tx, tx.tickets.get(ticket.root) if asked else ticket, discreet=not asked))
    given = _decision_in(request, text) if request.form.kind == "decision" else plain_answer(request, text)
    if given:
        card_files.pass_on(tx, answers.choose(tx, id, by, given), files)
    elif request.form.kind == "task":
        ask_back(tx, id, by, text, files)
    else:
        raise Refused("ANSWER_INVALID", tx.phrase("not understood", choices=_choices(tx, request)))


def ask_back(tx: Transaction, id: str, by: str, text: str, files: tuple[Attachment, ...] = ()) -> None:
    """Send words from a task's card to whoever asked for the task, which stays open."""
    require_text(text)
    request = answers.answerable(tx, id, by)
    if not (request.form.kind == "task" and request.ticket and among(by, request.responders)):
        raise Refused("ANSWER_INVALID", tx.phrase("not understood", choices=_choices(tx, request)))
    human_tasks.ask_back(
        tx, tx.tickets.get(request.ticket), Input(kind="message", sender=by, text=text, attachments=files)
    )


def _status(tx: Transaction, ticket: Ticket, *, discreet: bool = False) -> str:
    return "\n".join(block.text for block in status.of(tx, ticket, discreet=discreet).blocks)


def _decision_in(request: Request, text: str) -> Answer | None:
    """The choice that the words make. Where a retry takes instructions, any words that do not hold back are those."""
    if given := plain_answer(request, text):
        return given
    return Answer(choice="retry", note=text.strip()) if request.form.free_text and not holds_back(text) else None


def _still_open(tx: Transaction, requests: list[Request]) -> list[Request]:
    return [each for each in requests if each.state == "open" and not (each.expires_at and each.expires_at <= tx.now)]


def _needed(tx: Transaction, request: Request, by: str) -> str:
    if not answers.may_answer(tx, request, by):
        return tx.phrase("needs others", people=request.responders, what=request.card.heading)
    choices = _choices(tx, request)
    return tx.phrase("needs choice" if choices else "needs answer", what=request.card.heading, choices=choices)


def _choices(tx: Transaction, request: Request) -> str:
    return " / ".join(tx.phrase(choice) for choice in open_choices(request))
