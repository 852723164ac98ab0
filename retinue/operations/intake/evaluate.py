"""Eval: what a Trigger becomes. The gate decides, and asks a model only where judgement is needed."""

from datetime import timedelta

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Assessment, Decision, Download, Need, Pick, Question, Transcribe, recheck
from retinue.domain.base_branch import asks_for_backport
from retinue.domain.chat import Message, Trigger
from retinue.domain.config.policy import among
from retinue.domain.gate import gate, listed
from retinue.domain.inputs import Input
from retinue.domain.plain_words import asks_for_status, says_stop
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.operations.intake import accept, card_replies, chat_commands, downloads, review_requests
from retinue.operations.intake.strangers import request_admission
from retinue.operations.messages import status
from retinue.operations.messages.outbox import post, respond
from retinue.operations.tickets import pull_requests
from retinue.operations.tickets.follow_ups import follow_up
from retinue.operations.tickets.policy_changes import lapsed
from retinue.operations.tickets.requests import unanswered_requests

FOLLOW_UP_WINDOW = timedelta(minutes=30)
MAX_CONTEXT = 20
MAX_CANDIDATES = 8

Judgement = Assessment | Pick | str
"""The model's answer to a `Question`, or why there is none."""


def evaluate(tx: Transaction, trigger: Trigger, judgement: Judgement | None = None) -> Need | None:
    """Store a Decision; or change nothing, and return what is needed first."""
    decision = _decide(tx, trigger, judgement)
    if not isinstance(decision, Decision):
        return decision
    tx.triggers.decide(trigger.id, decision, tx.teams.version())
    if decision.kind in ("accept", "follow-up") and trigger.address.reply_to:
        tx.posts.add(trigger.address, trigger.address.reply_to, decision.ticket)
    return None


def refuse(tx: Transaction, trigger: Trigger, reason: str) -> None:
    """Record that a Trigger's Eval raised, which changed nothing. The sender is told why, and the Thread moves on."""
    tx.triggers.decide(trigger.id, Decision("refused", reason), tx.teams.version())
    if trigger.addressed and trigger.human:
        respond(tx, trigger, tx.voice.say(reason))


def _decide(tx: Transaction, trigger: Trigger, judgement: Judgement | None) -> Decision | Need:
    if decision := pull_requests.handle_event(tx, trigger):
        return decision
    standing = gate(tx.org, trigger)
    explicit = standing.rule if standing.strength == "explicit" else None
    admitted = explicit or listed(tx.org, trigger)
    if admitted and tx.triggers.handed_back(trigger.id):
        return accept.requested(tx, trigger, admitted)

    tickets, card = _referents(tx, trigger)
    read = trigger.attachments and (explicit or _would_be_read(tx, trigger, admitted, tickets, card))
    if read and (need := _need(tx, trigger, tickets)):
        return need
    if trigger.recordings and not trigger.text:
        return _keep_as_context(tx, trigger, standing.rule, tickets)
    if trigger.human and (decision := _answer_or_command(tx, trigger, admitted, tickets, card)):
        return decision
    if decision := _work_of_its_own(tx, trigger, explicit, tickets):
        return decision
    # A reviewer changes nothing, so other messages on its pull request are not for it.
    tickets = [ticket for ticket in tickets if not ticket.reviewing or unanswered_requests(tx, ticket)]
    candidates = [ticket for ticket in tickets if _may_follow_up(tx, trigger, ticket, admitted)]
    if candidates and not trigger.aside and (outcome := _follow_up_one(tx, trigger, candidates, judgement)):
        return outcome
    # An alert that keeps firing adds to the Ticket that is on it.
    if explicit and (trigger.human or all(ticket.ended for ticket in tickets)):
        return accept.requested(tx, trigger, explicit)
    if standing.strength == "inferred" and all(ticket.ended for ticket in tickets):
        return _assess(tx, trigger, standing.rule, judgement)
    if trigger.downloaded and not (admitted or read):
        # Its channel had to store the files before anyone knew that they are a stranger's.
        tx.files.drop(file.handle for file in trigger.attachments)
    gone = admitted and tickets and lapsed(tx, tickets[0])
    return _keep_as_context(tx, trigger, f"mandate-lapsed: {gone}" if gone else standing.rule, tickets)


def _need(tx: Transaction, trigger: Trigger, tickets: list[Ticket]) -> Need | None:
    if trigger.recordings:
        return Transcribe()
    files = downloads.wanted(tx, trigger)
    return Download(tuple(files)) if files and downloads.may_reach_a_person(tx, trigger, tickets) else None


def _would_be_read(
    tx: Transaction, trigger: Trigger, admitted: str | None, tickets: list[Ticket], card: str | None
) -> bool:
    """Whether a message could reach a card or a Ticket. Nobody else's voice is sent to a model."""
    if card and tx.requests.get(card).names(trigger.sender):
        return True
    return not trigger.aside and any(_may_follow_up(tx, trigger, ticket, admitted) for ticket in tickets)


def _work_of_its_own(tx: Transaction, trigger: Trigger, rule: str | None, tickets: list[Ticket]) -> Decision | None:
    """Open a Ticket for a review or a backport. Neither is a follow-up, whatever Ticket the conversation has."""
    if not (rule and trigger.human):
        return review_requests.of_every_pull_request(tx, trigger)
    if decision := review_requests.requested(tx, trigger, rule):
        return decision
    # A new pull request may ask for other work, and gets its review as well.
    review_requests.of_every_pull_request(tx, trigger)
    if not asks_for_backport(trigger.text):
        return None
    delivered = next((ticket for ticket in tickets if ticket.work and ticket.work.published), None)
    if not (delivered or trigger.pull):
        return None
    return accept.requested(tx, trigger, rule, prompts.backport_of(delivered) if delivered else "")


def _referents(tx: Transaction, trigger: Trigger) -> tuple[list[Ticket], str | None]:
    """The Tickets that a message may be about, latest first, and the Request whose card it replies to."""
    address = trigger.address
    id, card = tx.posts.about(address, trigger.replies_to)
    # In a thread, every message replies to the first, which says nothing of the Ticket that it means.
    if id and trigger.replies_to != address.topic:
        ticket = tx.tickets.get(id)
        return [tx.tickets.get(ticket.root) if ticket.ended else ticket], card
    if address.topic:
        found = (*tx.tickets.recent(MAX_CANDIDATES, thread=address.thread), *pull_requests.owners(tx, trigger))
        tickets = list({ticket.id: ticket for ticket in found}.values())
        return tickets, None if trigger.aside else _card_in_thread(tx, tickets)
    latest = tx.tickets.latest(address.thread, trigger.sender) if trigger.addressed else None
    return [latest] if latest and (not latest.ended or tx.now - latest.changed_at < FOLLOW_UP_WINDOW) else [], card


def _card_in_thread(tx: Transaction, tickets: list[Ticket]) -> str | None:
    """The thread's only open card, if it takes instructions.

    Some threads have no replies to single messages, so writing there is how to answer it.
    """
    requests = unanswered_requests(tx, *(ticket for ticket in tickets if not ticket.ended))
    return requests[0].id if len(requests) == 1 and requests[0].form.free_text == "retry" else None


def _answer_or_command(
    tx: Transaction, trigger: Trigger, rule: str | None, tickets: list[Ticket], card: str | None
) -> Decision | None:
    command = chat_commands.parse(trigger) if trigger.addressed or (tickets and not trigger.aside) else None
    # A responder needs no other admission: an action's approver may be on no list but that one.
    if command and command.answers and (rule or tx.inboxes.has_open(trigger.sender)):
        return Decision("command", chat_commands.answer(tx, trigger, command, card))
    if rule and not command and (decision := _tell_status(tx, trigger, tickets)):
        return decision
    if not command and (decision := card_replies.handle_reply(tx, trigger, card, tickets)):
        return decision
    if rule and command and command.name == "new" and command.words:
        return accept.requested(tx, trigger.but(text=command.words), rule)
    if rule and command:
        referent = next((ticket for ticket in tickets if not ticket.ended), None)
        return Decision("command", chat_commands.run(tx, trigger, command, referent))
    if trigger.text.strip() or trigger.attachments or trigger.quoted:
        return None
    if rule and trigger.addressed:
        respond(tx, trigger, tx.phrase("help"))
    return Decision("ignore", "empty")


def _tell_status(tx: Transaction, trigger: Trigger, tickets: list[Ticket]) -> Decision | None:
    """Answer "how is it going?" from the store. It is no instruction, and no answer to an open question."""
    if not tickets or trigger.aside or trigger.attachments or not asks_for_status(trigger.text):
        return None
    ticket = next((each for each in tickets if not each.ended), tickets[0])
    ticket = tx.tickets.get(ticket.root) if among(trigger.sender, ticket.requesters) else ticket
    if ticket.private_to and not trigger.address.direct:
        return None
    message = Message(blocks=status.of(tx, ticket).blocks)
    post(tx, WorkflowRef.thread(trigger.address.thread), trigger.address, message, ticket=ticket.id)
    return Decision("command", "a question about the status", ticket.id)


def _may_follow_up(tx: Transaction, trigger: Trigger, ticket: Ticket, admitted: str | None) -> bool:
    """Whether the Ticket's Mandate still covers this sender, in this chat as it is routed today."""
    mandate = ticket.mandate
    its_own = mandate.strength == "explicit" and among(trigger.sender, [mandate.sender]) and not lapsed(tx, ticket)
    if not trigger.human or not (admitted or its_own) or (trigger.pull and trigger.pull.state != "open"):
        return False
    if ticket.final or tx.inputs.unread(ticket.id, "stop") or tx.org.position(ticket.position) is None:
        return False
    if ticket.resting and lapsed(tx, ticket):
        return False
    address = trigger.address
    # Private words must not enter a Ticket that others can read, unless the writer is its occupant.
    ours = ticket.private_to == trigger.sender.casefold() or ticket.position in tx.org.positions_of(trigger.sender)
    if address.private_to and not ours:
        return False
    if ticket.chats.origin is None or ticket.chats.origin.thread != address.thread:
        return its_own or tx.org.admits(trigger.sender)
    bound = tx.org.route(address.channel, address.peer)
    same_repository = not (bound and bound.repository) or ticket.mandate.repositories == (bound.repository,)
    return same_repository and tx.org.resolve(bound.target if bound else None) == ticket.mandate.routed_to


def _follow_up_one(
    tx: Transaction, trigger: Trigger, candidates: list[Ticket], judgement: Judgement | None
) -> Decision | Question | None:
    """Pass the message to one of the candidate Tickets. Returns None if the model finds that it is other work."""
    ticket, reason = candidates[0], "an admitted sender wrote to the Ticket"
    if len(candidates) > 1:
        if judgement is None:
            return prompts.picking(trigger, candidates, tx.triggers.before(trigger))
        picked = judgement if isinstance(judgement, Pick) else Pick(ticket="", reason="")
        if picked.ticket is None and trigger.addressed:
            return None
        # An answer that names no candidate leaves it to the latest, which can still hand it back.
        chosen = next((candidate for candidate in candidates if candidate.id == picked.ticket), None)
        ticket, reason = (chosen, f"picked: {picked.reason}") if chosen else (ticket, "the latest of several Tickets")

    if ticket.ended and says_stop(trigger.text):
        respond(tx, trigger, tx.phrase("stays ended", ticket=ticket.id))
        return Decision("ignore", "the words call off work that has ended")
    # The comments of one review arrive together, and one acknowledgement does for them all.
    acknowledge = trigger.addressed or not tx.inputs.unread(ticket.id, "message")
    text = "\n\n".join(filter(None, [trigger.words or tx.phrase("do as quoted"), prompts.quotation(trigger)]))
    follow_up(tx, ticket.id, trigger.sender, text, trigger)
    words = [tx.phrase("noted", ticket=ticket.id)]
    for request in unanswered_requests(tx, ticket):
        words.append(tx.phrase("waits for", ticket=request.ticket, people=request.responders))
    if acknowledge:
        status.acknowledge(
            tx, ticket, trigger.id, trigger.address, " ".join(dict.fromkeys(words)), WorkflowRef.ticket(ticket)
        )
    return Decision("follow-up", reason, ticket.id)


def _assess(tx: Transaction, trigger: Trigger, rule: str, judgement: Judgement | None) -> Decision | Question:
    policy = tx.org.team.policy
    if not any(each.enabled for each in policy.rules):
        return Decision("ignore", "no-rule-matched: none is enabled")
    if judgement is None:
        return prompts.assessing(policy, trigger, tx.triggers.before(trigger))
    if not isinstance(judgement, Assessment):
        return Decision("unavailable", str(judgement))
    decision = recheck(policy, judgement)
    if decision.kind != "accept":
        return decision
    return decision._replace(ticket=accept.inferred(tx, trigger, rule, judgement).id)


def _keep_as_context(tx: Transaction, trigger: Trigger, why: str, tickets: list[Ticket]) -> Decision:
    """Keep a message that may not start work as context. It wakes nothing and answers nothing."""
    if trigger.addressed and trigger.human:
        request_admission(tx, trigger)
    if not tickets or not trigger.text:
        return Decision("ignore", why)
    words = trigger.quoted if trigger.kind == "event" else trigger.text
    tx.inputs.add(tickets[0].id, Input(kind="context", sender=trigger.sender, text=words))
    # Context with an address is a machine's feedback, such as a failed check, which remarks must not push out.
    remarks = [seq for seq, each in tx.inputs.unread(tickets[0].id, "context").items() if not each.address]
    tx.inputs.mark_read(remarks[:-MAX_CONTEXT])
    return Decision("context", why, tickets[0].id)
