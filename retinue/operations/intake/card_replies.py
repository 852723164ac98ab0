"""Replies to cards. A clear one settles the card; any other is kept, and its writer is asked what they mean."""

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Decision
from retinue.domain.chat import Trigger
from retinue.domain.inputs import Input
from retinue.domain.plain_words import asks, may_be_an_answer, plain_answer, says_stop
from retinue.domain.request import Answer, Request
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards, prompts
from retinue.domain.ticket import Ticket
from retinue.operations.intake import answers, card_files, chat_commands
from retinue.operations.messages.outbox import post, respond
from retinue.operations.messages.timeline import log
from retinue.operations.tickets import human_tasks, task_files, uploads
from retinue.operations.tickets.follow_ups import require_text
from retinue.operations.tickets.requests import unanswered_requests


def handle_reply(tx: Transaction, trigger: Trigger, card: str | None, tickets: list[Ticket]) -> Decision | None:
    """Handle a message that replies to a card. Returns None if it is an ordinary follow-up."""
    request = tx.requests.get(card) if card else _implied(tx, trigger, tickets)
    if request is None or request.state != "open" or not request.names(trigger.sender):
        return None
    # A question's answer goes in as a follow-up, which carries files too.
    if request.form.kind == "question" and trigger.attachments:
        return None
    if not trigger.text.strip():
        if not (request.form.kind == "task" and trigger.attachments):
            return None
        trigger = trigger.but(text=uploads.named(tx, "", trigger.attachments))
    # A transcript may be misheard, so it makes no choice.
    elif (request.form.kind == "question" or not trigger.spoken) and (given := plain_answer(request, trigger.text)):
        _choose(tx, trigger, request, given)
        return Decision("answer", request.id)
    if request.form.kind not in ("task", "decision"):
        return None
    require_text(trigger.text)
    request = answers.answerable(tx, request.id, trigger.sender)
    if request.ticket:
        keep = _keep_for_task if request.form.kind == "task" else _keep_for_decision
        request = keep(tx, trigger, request, tx.tickets.get(request.ticket))
    if request.form.kind == "task" and asks(trigger.text):
        respond(tx, trigger, tx.phrase("noted", ticket=request.ticket))
    else:
        which = cards.asking_which(tx.voice, tx.org.team.policy, request)
        thread = WorkflowRef.thread(trigger.address.thread)
        post(tx, thread, trigger.address, which, ticket=request.ticket, request=request.id)
    return Decision(
        "follow-up" if request.ticket else "ignore", f"the words do not plainly answer {request.id}", request.ticket
    )


def _choose(tx: Transaction, trigger: Trigger, request: Request, given: Answer) -> None:
    """Settle the card, and pass its files on. Where they have no use, or could not be fetched, the note names them."""
    files = trigger.attachments if card_files.takes_files(request, given) else ()
    if request.form.kind == "task":
        given = given.but(note=task_files.named(tx, given.note, [f for f in files if not tx.files.has(f.handle)]))
    elif not files:
        given = given.but(note=uploads.named(tx, given.note, trigger.attachments))
    card_files.pass_on(tx, answers.choose(tx, request.id, trigger.sender, given), files, trigger.address)


def _implied(tx: Transaction, trigger: Trigger, tickets: list[Ticket]) -> Request | None:
    """The card that a message answers without quoting it, if any.

    People in a hurry do not quote. "No, stop" is for the sender's one card here, if nothing else could be meant.
    """
    if not trigger.addressed or trigger.aside or trigger.replies_to not in (None, trigger.address.topic):
        return None
    request = chat_commands.only_card_here(tx, trigger) if may_be_an_answer(trigger.text) else None
    if request is None or request.form.kind not in ("task", "decision") or request.purpose == "admission":
        return None
    if tickets and request.id not in {each.id for each in unanswered_requests(tx, *tickets)}:
        return None
    given = plain_answer(request, trigger.text)
    # An instruction that quotes nothing may be new work.
    instruction = given and given.choice == "retry" and given.note == trigger.text.strip()
    return request if (given and not instruction) or says_stop(trigger.text) else None


def _keep_for_task(tx: Transaction, trigger: Trigger, request: Request, ticket: Ticket) -> Request:
    """Keep an unclear reply to a task as a remark, and forward it to whoever asked for the work."""
    entry = Input(kind="message", sender=trigger.sender, text=trigger.text, attachments=trigger.attachments)
    human_tasks.ask_back(tx, ticket, entry.but(address=trigger.address))
    request = tx.requests.get(request.id)
    remarked = request.but(remarks=(*request.remarks, task_files.named(tx, trigger.text, trigger.attachments)))
    tx.requests.swap(remarked, was="open")
    return remarked


def _keep_for_decision(tx: Transaction, trigger: Trigger, request: Request, ticket: Ticket) -> Request:
    """Keep an unclear reply to a decision as a note.

    The agent reads it if the work goes on, but a note cannot make the work go on.
    """
    if not ticket.ended:
        entry = Input(kind="message", sender=trigger.sender, text=trigger.text, attachments=trigger.attachments)
        entry = entry.but(address=trigger.address)
        tx.inputs.add(ticket.id, entry.but(kind="note", text=prompts.reading(entry)))
        log(tx, ticket, "message", trigger.text, trigger.sender)
    return request
