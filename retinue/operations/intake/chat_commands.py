"""Chat commands."""

import re
from collections import Counter
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.chat import ROOM, Message, Trigger
from retinue.domain.errors import Refused
from retinue.domain.request import Request
from retinue.domain.scope import Caller
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.operations.intake import answers, card_files
from retinue.operations.messages.outbox import post, respond
from retinue.operations.organisation import chat, oversight, wording
from retinue.operations.team import sign_in
from retinue.operations.tickets import follow_ups

ANSWERS = ("allow", "deny", "answer", "delegate")
NAMES = ("status", "stop", "run", "new", "start", "help", "room", *ANSWERS, *chat.COMMANDS)
COMMAND = re.compile(rf"/({'|'.join(NAMES)})(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)
# Loose on purpose: a mistyped id must be refused, not taken for a note about some other card.
REQUEST_ID = re.compile(r"(r-\w*)\W*?(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)
LISTED = 20


class Command(NamedTuple):
    name: str
    words: str

    @property
    def answers(self) -> bool:
        return self.name in ANSWERS


def parse(trigger: Trigger) -> Command | None:
    found = None if trigger.spoken else COMMAND.fullmatch(trigger.text.strip())
    return Command(found[1].lower(), found[2] or "") if found else None


def only_card_here(tx: Transaction, trigger: Trigger) -> Request | None:
    """The sender's open Request, if exactly one has a card in this conversation."""
    thread = trigger.address.thread
    here = (
        request
        for request in tx.inboxes.shown_in(thread, trigger.sender)
        if any(card.sent and card.address and card.address.thread == thread for card in tx.effects.cards(request.id))
    )
    first = next(here, None)
    return None if next(here, None) else first


def answer(tx: Transaction, trigger: Trigger, command: Command, card: str | None) -> str:
    named = REQUEST_ID.fullmatch(command.words)
    id, words = (named[1].lower(), named[2] or "") if named else (card, command.words)
    if id is None:
        # Only when there can be no doubt: the sender has one card, and it is in this chat.
        if (only := only_card_here(tx, trigger)) is None:
            raise Refused("REQUEST_UNCLEAR", tx.phrase("which request"))
        id = only.id
    typed = {"answer": words, "delegate": f"delegate {words}"}.get(command.name, f"{command.name}: {words}")
    request = answers.answer(tx, id, trigger.sender, typed)
    if request.answer and card_files.takes_files(request, request.answer):
        card_files.pass_on(tx, request, trigger.attachments, trigger.address)
    respond(tx, trigger, tx.phrase("asked again") if request.state == "open" else cards.outcome(tx.voice, request))
    return f"/{command.name} {id}"


def run(tx: Transaction, trigger: Trigger, command: Command, referent: Ticket | None) -> str:
    match command.name:
        case "stop":
            words = _stop(tx, trigger, command, referent)
        case "room":
            _offer_room(tx, trigger)
            words = None
        case name if name in chat.COMMANDS:
            words = chat.run(tx, trigger, name, command.words)
        case "run" if (
            trigger.address.direct and (caller := Caller.person(tx.org, trigger.sender, direct=True)).position
        ):
            words = wording.as_text(tx.voice, oversight.Run(limit=LISTED).run(tx, caller))
        case "status":
            words = "\n".join(_line(tx, trigger, ticket) for ticket in _in_view(tx, trigger, only_open=True))
        case "run":
            tickets = _in_view(tx, trigger, only_open=False)
            states = Counter(ticket.state if ticket.ended else "open" for ticket in tickets)
            counts = {state: states[state] for state in ("open", "completed", "failed", "cancelled")}
            words = tx.phrase("run", count=len(tickets), **counts)
        case _:
            words = tx.phrase("help")
    if words is not None:
        respond(tx, trigger, words or tx.phrase("nothing open"))
    return f"/{command.name}"


def run_despite_pause(tx: Transaction, trigger: Trigger) -> bool:
    """Answer `/room` while Evals are held, since the room is where an owner resumes. False for any other message."""
    asked = trigger.human and trigger.addressed and (command := parse(trigger)) and command.name == "room"
    if not (asked and tx.org.admits(trigger.sender)):
        return False
    try:
        _offer_room(tx, trigger)
    except Refused as refusal:
        message = Message(blocks=(cards.text(tx.voice.say(str(refusal))),))
        post(tx, WorkflowRef.thread(trigger.address.thread), trigger.address, message, despite_pause=True)
    return True


def _offer_room(tx: Transaction, trigger: Trigger) -> None:
    if not trigger.address.direct:
        raise Refused("DIRECT_ONLY", tx.phrase("direct only", command="room"))
    if trigger.address.channel == ROOM:
        # Otherwise a session could renew itself for ever.
        raise Refused("ALREADY_SIGNED_IN", tx.phrase("in the room"))
    link = cards.link(sign_in.offer_link(tx, trigger.sender))
    message = Message(blocks=(cards.text(tx.phrase("room link", minutes=sign_in.LINK_MINUTES)), link))
    post(tx, WorkflowRef.thread(trigger.address.thread), trigger.address, message, secret=True, despite_pause=True)


def _stop(tx: Transaction, trigger: Trigger, command: Command, referent: Ticket | None) -> str | None:
    """Handle `/stop`, and return the reply.

    There is none in the conversation that asked for the Ticket: it reports there itself, once it has stopped.
    """
    id = command.words.lower() or (referent.id if referent and not referent.ended else None)
    if id is None:
        return tx.phrase("nothing open")
    ticket = follow_ups.stop(tx, id, trigger.sender)
    told_here = not ticket.parent and ticket.chats.origin and ticket.chats.origin.thread == trigger.address.thread
    return None if told_here else tx.phrase("stopping", ticket=ticket.id)


def _in_view(tx: Transaction, trigger: Trigger, *, only_open: bool) -> list[Ticket]:
    """This conversation's Tickets. An owner in a direct chat sees everyone's."""
    everything = trigger.address.direct and tx.org.is_owner(trigger.sender)
    return tx.tickets.recent(LISTED, only_open=only_open, thread=None if everything else trigger.address.thread)


def _line(tx: Transaction, trigger: Trigger, ticket: Ticket) -> str:
    title = ticket.title if ticket.private_to in (None, trigger.sender.casefold()) else PRIVATE
    return wording.ticket_line(tx, ticket, title)
