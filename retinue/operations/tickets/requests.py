"""Opening and settling Requests, and keeping their cards up to date."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.chat import ROOM, Address, Block
from retinue.domain.config.policy import among
from retinue.domain.inputs import Input
from retinue.domain.request import DEFAULT_TIMEOUT, FORMS, Answer, CardText, Request
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import Purpose, Subject
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.values import OPERATOR, RETINUE, clip_middle
from retinue.operations.ids import new_id
from retinue.operations.messages.letters import alert_superior
from retinue.operations.messages.outbox import direct_chats, post, say
from retinue.operations.messages.timeline import log


def new_request(
    tx: Transaction, subject: Subject, responders: Sequence[str], card: CardText, shared_key: str = ""
) -> Request:
    """A Request that is not stored yet, with the usual buttons and deadline for its purpose."""
    form = FORMS[subject.purpose]
    approval = timedelta(minutes=tx.org.team.policy.approval_timeout_minutes)
    return Request(
        id=new_id("r"),
        subject=subject,
        ticket=None,
        shared_key=shared_key,
        responders=tuple(dict.fromkeys(responders)),
        card=card,
        offers=tuple(Answer(choice=choice) for choice in form.choices),
        expires_at=tx.now + (approval if form.kind == "approval" else DEFAULT_TIMEOUT),
    )


def open_request(
    tx: Transaction,
    ticket: Ticket,
    subject: Subject,
    responders: Sequence[str],
    *body: Block,
    call: str | None = None,
    shared_key: str = "",
    offers: tuple[Answer, ...] = (),
    expires_at: datetime | None = None,
    chase_at: datetime | None = None,
) -> None:
    """Make the Ticket wait for these people, and tell them.

    `offers` and `expires_at` replace the usual buttons and deadline. A Request with `chase_at` has no deadline yet.
    """
    purpose = subject.purpose
    if ticket.trial:
        _end_entry(tx, ticket, ticket.trial.id, purpose, "\n".join(block.text for block in body))
        return
    request = tx.requests.latest(purpose, shared_key) if shared_key else None
    shown_at_origin = False
    heading = tx.phrase(f"card {purpose}", position=ticket.position, subject=subject.label)
    if request is None or request.state != "open":
        title = _title(ticket, purpose, responders)
        request = new_request(
            tx, subject, responders, CardText(heading=heading, ticket_title=tx.voice.kept(title), body=body), shared_key
        )
        request = request.but(
            ticket=ticket.id,
            offers=offers or request.offers,
            expires_at=None if chase_at else expires_at or request.expires_at,
            chase_at=chase_at,
        )
        if "deliver" in request.form.choices:
            request = _with_the_work(tx, ticket, request, private=title == PRIVATE)
        addresses = _addresses(ticket, request)
        send(tx, request, WorkflowRef.ticket(ticket), addresses)
        shown_at_origin = ticket.chats.current in addresses
        if request.form.waiting_on == "blocked":
            alert_superior(tx, ticket, "blocked", notified=request.responders)
    tx.waits.add(ticket.id, request.id, call)
    tx.wakes.add(WorkflowRef.ticket(ticket), "request_opened")
    # Not the card's own text, since a shared one names another Ticket.
    asked = "\n".join([heading, *(block.text for block in body)])
    log(tx, ticket, "asked", f"{request.id}, for {tx.voice.people(request.responders)}\n{asked}")
    if not shown_at_origin:
        place = ticket.chats.current
        # The room's chat is sent no cards, even those for its own reader.
        key = (
            "waits for you"
            if place and place.channel == ROOM and among(place.peer, request.responders)
            else "waits for"
        )
        waiting = cards.text(tx.phrase(key, ticket=ticket.id, people=request.responders))
        # Whoever asked is owed the cause; a pull request that the work has since moved to may be public.
        in_first_chat = purpose == "blocked" and [ticket.chats.current] == ticket.chats.first
        say(tx, ticket, waiting, *(body if in_first_chat else ()), in_status=not in_first_chat)


def _end_entry(tx: Transaction, ticket: Ticket, id: str, purpose: Purpose, words: str) -> None:
    """Stop a Trial's Ticket and its tree in place of asking. Nobody is there to answer."""
    reason = words if purpose == "blocked" else f"It needed a person ({purpose}): {words}"
    if (trial := tx.trials.get(id)).entry(ticket.root).needed is None:
        tx.trials.save(trial.with_entry(ticket.root, needed=purpose, reason=clip_middle(reason, 2000)))
    for each in dict.fromkeys([ticket.id, ticket.root]):
        tx.inputs.add(each, Input(kind="stop", sender=RETINUE, text=clip_middle(reason, 2000)))
        tx.wakes.add(WorkflowRef.ticket(tx.tickets.get(each)), "stop_requested")


def _with_the_work(tx: Transaction, ticket: Ticket, request: Request, *, private: bool) -> Request:
    """Add the state of the work to a card that can deliver it. With no work to deliver, remove that button."""
    shown = () if private else cards.state_of_work(tx.language, ticket)
    deliverable = ticket.work and ticket.work.undelivered and ticket.work.head not in ticket.setup.waived
    *offers, last = (offer for offer in request.offers if offer.choice != "deliver")
    card = request.card.but(body=(*request.card.body, *shown))
    return request.but(card=card, offers=(*offers, *([Answer(choice="deliver")] if deliverable else []), last))


def _title(ticket: Ticket, purpose: Purpose, responders: Sequence[str]) -> str:
    """The Ticket's title as these responders may see it.

    A direct chat's words are hidden from whoever approves or decides. Whoever gets a task gets its whole Brief.
    """
    if ticket.private_to is None or FORMS[purpose].kind == "task":
        return ticket.title
    return ticket.title if all(among(who, [ticket.private_to, OPERATOR]) for who in responders) else PRIVATE


def send(tx: Transaction, request: Request, performer: WorkflowRef, addresses: Sequence[Address]) -> None:
    tx.requests.add(request)
    show(tx, request, performer, addresses)


def show(
    tx: Transaction, request: Request, performer: WorkflowRef, addresses: Sequence[Address], words: str = ""
) -> None:
    """Send the card, or with `words` a message that has the card's buttons."""
    message = cards.card(tx.voice, tx.org.team.policy, request, words)
    for address in addresses:
        post(tx, performer, address, message, ticket=request.ticket, request=request.id)


def _addresses(ticket: Ticket, request: Request) -> list[Address]:
    """Where to send a card: the Ticket's conversations where a responder could answer, and direct chats.

    Those are for the responders who are not known to be in such a conversation.
    """
    if request.form.kind == "task":
        return direct_chats(request.responders)

    def can_answer(who: str, place: Address) -> bool:
        return among(who, [f"{place.channel}:{place.peer}"]) if place.direct else who.startswith(f"{place.channel}:")

    places = [place for place in ticket.chats.all if any(can_answer(who, place) for who in request.responders)]
    spoke = ticket.requesters if ticket.mandate.strength == "explicit" else (ticket.mandate.sender,)
    reading = [who for who in spoke if any(can_answer(who, place) for place in places)]
    direct = direct_chats(who for who in request.responders if not among(who, reading))
    return list({address.thread: address for address in (*direct, *places)}.values())


def settle(
    tx: Transaction,
    request: Request,
    state: Literal["answered", "expired", "withdrawn"],
    answer: Answer | None = None,
    answered_by: str | None = None,
) -> Request:
    """Close an open Request. If it is already closed, return it with that earlier outcome."""
    settled = request.but(state=state, answer=answer, answered_by=answered_by, settled_at=tx.now)
    if not tx.requests.swap(settled, was="open"):
        return tx.requests.get(request.id)
    rewrite_cards(tx, settled)
    for waiter in map(tx.tickets.get, tx.waits.on(request.id)):
        chosen = cards.label(tx.language, answer) if answer and answer.choice != "answer" else ""
        note = " ".join(filter(None, [request.id, chosen, answer.note if answer else ""]))
        log(tx, waiter, state, note, by=settled.answered_by or RETINUE)
        tx.wakes.add(WorkflowRef.ticket(waiter), "answered" if settled.answer else "request_closed")
        if request.form.kind in ("approval", "decision"):
            outcome_line = f"{waiter.id} {request.purpose}: {settled.choice or settled.state}"
            tx.audit.add(request.form.kind, settled.answered_by or RETINUE, waiter.position, outcome_line)
    return settled


def rewrite_cards(tx: Transaction, request: Request) -> None:
    message = cards.settled(tx.voice, request)
    for card in tx.effects.cards(request.id):
        if card.address:
            post(tx, card.performer, card.address, message, request=request.id, replaces=card.key)


def expire_if_due(tx: Transaction, request: Request) -> Request:
    due = request.state == "open" and request.expires_at is not None and request.expires_at <= tx.now
    return settle(tx, request, state="expired") if due else request


def unanswered_requests(tx: Transaction, *tickets: Ticket) -> list[Request]:
    """The open Requests that these Tickets or their descendants wait on."""
    family = (member for ticket in tickets for member in tx.tickets.family(ticket) if not member.ended)
    waited_on = {wait.request.id: wait.request for member in family for wait in tx.waits.of(member.id)}
    return [request for request in waited_on.values() if request.state == "open"]


def withdraw(tx: Transaction, ticket: Ticket) -> None:
    """End all of a Ticket's waits, and withdraw their Requests. A shared one stays open for the other Tickets."""
    for wait in tx.waits.of(ticket.id):
        if wait.request.state == "open" and tx.waits.on(wait.request.id) == [ticket.id]:
            settle(tx, wait.request, state="withdrawn")
        tx.waits.remove(ticket.id, wait.request.id)
        _tell_of_dropped_action(tx, ticket, wait.request)


def _tell_of_dropped_action(tx: Transaction, ticket: Ticket, request: Request) -> None:
    allowed = request.purpose == "action" and request.choice == "allow"
    if allowed or (request.purpose == "unknown" and request.state == "open"):
        never_began = allowed and tx.effects.get(request.action_key) is None
        words = tx.phrase("never ran" if never_began else "may have run", name=request.subject.label)
        log(tx, ticket, "action ended", words, by=RETINUE)
        say(tx, ticket, cards.text(words))
