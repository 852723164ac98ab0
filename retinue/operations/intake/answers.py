"""A person's answer to a Request, by button or in words. The first authorised one counts."""

from retinue.adapters.store import Transaction
from retinue.domain.answers import open_choices, typed_answer
from retinue.domain.chat import Press
from retinue.domain.config.policy import among
from retinue.domain.deciders import people_at
from retinue.domain.delegation import check_delegation
from retinue.domain.errors import Refused
from retinue.domain.inputs import Input
from retinue.domain.plain_words import plain_answer
from retinue.domain.request import HANDS_ON, Answer, Request
from retinue.domain.subjects import BudgetLimit, Failure, Stranger, TeamEdit
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.values import OPERATOR
from retinue.operations.messages.status import STOP
from retinue.operations.organisation.team_changes import apply_approved
from retinue.operations.team import versions
from retinue.operations.tickets import actions
from retinue.operations.tickets.follow_ups import require_text, require_valid_mandate, stop
from retinue.operations.tickets.lifecycle import wake_ended
from retinue.operations.tickets.policy_changes import lapsed
from retinue.operations.tickets.requests import expire_if_due, open_request, rewrite_cards, settle

UNLISTED = ("open-route", "admission")


def answer(tx: Transaction, id: str, by: str, words: str) -> Request:
    require_text(words)
    request = _authorised(tx, id, by)
    if words.strip().lower() == cards.AGAIN and request.may_ask_again:
        return _ask_again(tx, request, by)
    _require_open(tx, request)
    if understood := typed_answer(request, words):
        return _settle(tx, request, by, understood)
    raise _not_understood(tx, request)


def answer_in_conversation(tx: Transaction, id: str, by: str, words: str) -> Request:
    """Settle a Request only if the words clearly answer it.

    This is for a prompt that interrupts someone, whose words may be no answer at all.
    """
    request = answerable(tx, id, by)
    if understood := plain_answer(request, words):
        return choose(tx, id, by, understood)
    raise _not_understood(tx, request)


def choose(tx: Transaction, id: str, by: str, given: Answer) -> Request:
    """Settle a Request with an answer that is already understood."""
    if given.note:
        require_text(given.note)
    return _settle(tx, answerable(tx, id, by), by, given)


def answerable(tx: Transaction, id: str, by: str) -> Request:
    """The Request, if it is open and this person may answer it."""
    request = _authorised(tx, id, by)
    _require_open(tx, request)
    return request


def press(tx: Transaction, pressed: Press, note: str = "") -> str:
    """Handle a button press, and return what the person is shown.

    In the room, a card that takes words has a box for a note.
    """
    tx.names.remember(pressed.sender, pressed.sender_name)
    if pressed.token.startswith(STOP):
        return tx.phrase("stopping", ticket=stop(tx, pressed.token.removeprefix(STOP), pressed.sender).id)
    id, _, button = pressed.token.partition(":")
    request = _authorised(tx, id, pressed.sender)
    if button == cards.AGAIN and request.may_ask_again:
        _ask_again(tx, request, pressed.sender)
        return tx.phrase("asked again")
    _require_open(tx, request)
    button, _, remark = button.partition(":")
    note = note or {str(index): words for index, words in enumerate(request.remarks)}.get(remark, "")
    offers = {str(index): offer for index, offer in enumerate(request.offers)}
    if button not in offers:
        raise _not_understood(tx, request)
    given = offers[button]
    if note and request.form.free_text:
        require_text(note)
        given = given.but(note=f"{given.note}\n{note}".strip())
    return cards.outcome(tx.voice, _settle(tx, request, pressed.sender, given))


def hand_on(tx: Transaction, id: str, by: str, position: str, note: str) -> Request:
    """Delegate or reassign to any position, where a chat's card has buttons for only a few."""
    request = answerable(tx, id, by)
    if request.purpose not in HANDS_ON:
        raise _not_understood(tx, request)
    if not position:
        raise Refused("ANSWER_INVALID", tx.phrase("which position"))
    if note:
        require_text(note)
    return _settle(tx, request, by, Answer(choice=HANDS_ON[request.purpose], position=position, note=note))


def may_answer(tx: Transaction, request: Request, by: str) -> bool:
    return request.names(by) and _still_entitled(tx, request, by)


def delegator(request: Request, ticket: Ticket) -> str | None:
    """The position in whose name an answer hands the work on; none for the owners."""
    return ticket.decider if request.purpose == "failure" else ticket.position


def asker(tx: Transaction, request: Request) -> Ticket | None:
    """The Ticket that can ask again for an expired approval, if any."""
    ticket = tx.tickets.get(request.ticket or "")
    repository = ticket.repository
    # A child that was denied has usually ended by now, so the question is put for whoever is still above it.
    while ticket.ended and ticket.parent and not ticket.final:
        ticket = tx.tickets.get(ticket.parent)
    other_repository = request.action and request.action.commit and ticket.repository != repository
    return None if ticket.final or other_repository else ticket


def _authorised(tx: Transaction, id: str, by: str) -> Request:
    request = tx.requests.get(id)
    if not request.names(by):
        raise Refused("NOT_A_RESPONDER", tx.phrase("not yours", people=request.responders))
    if not _still_entitled(tx, request, by):
        raise Refused("NOT_A_RESPONDER", tx.phrase("no longer yours"))
    return expire_if_due(tx, request)


def _still_entitled(tx: Transaction, request: Request, by: str) -> bool:
    """Whether today's team.yml still lets this person answer. It may have changed since the card was sent."""
    org = tx.org
    if request.action and (action := org.team.actions.get(request.action.name)):
        return among(by, action.approvers or org.owners)
    if request.ticket is None or request.purpose in (
        "action",
        "domain",
        "tool",
        "fork",
        "setup",
        "file",
        "budget",
        "blocked",
    ):
        return org.is_owner(by)
    if isinstance(request.subject, Failure) and request.subject.for_owners:
        return org.is_owner(by)
    ticket = tx.tickets.get(request.ticket)
    if request.purpose in HANDS_ON and request.state == "open" and by != OPERATOR:
        return among(by, people_at(org, delegator(request, ticket) or ""))
    # Whoever asked through an open route or an admission row is on no list, and counts while their Mandate would.
    return (
        org.admits(by) or request.purpose == "unknown" or (ticket.mandate.rule in UNLISTED and not lapsed(tx, ticket))
    )


def _require_open(tx: Transaction, request: Request) -> None:
    if request.state != "open":
        outcome = cards.outcome(tx.voice, request)
        raise Refused("REQUEST_SETTLED", tx.phrase("settled", outcome=outcome) if request.answer else outcome)


def _not_understood(tx: Transaction, request: Request) -> Refused:
    choices = ", ".join(tx.phrase(choice).lower() for choice in open_choices(request))
    return Refused("ANSWER_INVALID", tx.phrase("not understood", choices=choices or tx.voice.word("text").upper()))


def _settle(tx: Transaction, request: Request, by: str, given: Answer) -> Request:
    subject = request.subject
    if given.position and request.ticket:
        given = given.but(position=_handed_to(tx, request, request.ticket, given.position))
    if isinstance(subject, BudgetLimit) and given.choice == "go on":
        tx.ledger.renew(subject.account)
    if isinstance(subject, Stranger) and given.choice == "allow":
        versions.admit(tx, subject, by)
    settled = settle(tx, request, state="answered", answer=given, answered_by=by)
    if isinstance(subject, TeamEdit) and given.choice == "allow":
        apply_approved(tx, request.id, subject, by)
    return settled


def _handed_to(tx: Transaction, request: Request, id: str, target: str) -> str:
    if caller := delegator(request, tx.tickets.get(id)):
        return check_delegation(tx.org, caller, target).enforce()
    if tx.org.position(target) is None:
        raise Refused("TARGET_NOT_FOUND", f"team.yml has no position {target}; name one that it has.")
    return target


def _ask_again(tx: Transaction, request: Request, by: str) -> Request:
    if (ticket := asker(tx, request)) is None:
        raise Refused("TICKET_ENDED", f"{request.ticket} has ended; ask for the work again instead.")
    if ticket.ended:
        require_valid_mandate(tx, ticket)
        ticket = wake_ended(tx, ticket, Input(kind="message", sender=by))
    if request.action:
        actions.ask_approval(tx, ticket, request.action, call=None)
    else:
        open_request(tx, ticket, request.subject, tx.org.owners, *request.card.body)
    asked = request.but(asked_again=True)
    tx.requests.swap(asked, was="expired")
    rewrite_cards(tx, asked)
    return tx.requests.of_ticket(ticket.id)[-1]
