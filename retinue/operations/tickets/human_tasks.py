"""A person's Ticket: the task card, and the chase when it goes unanswered."""

from collections.abc import Iterable

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.chat import Attachment, Block
from retinue.domain.config import hours
from retinue.domain.config.policy import among
from retinue.domain.deciders import is_agent, people_at, revised_by_person
from retinue.domain.delegation import check_delegation, targets
from retinue.domain.inputs import Input
from retinue.domain.plain_words import asks
from retinue.domain.request import HANDS_ON, MAX_OFFERS, Answer, Request, Wait
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import Subject, TheWork
from retinue.domain.text import cards, prompts
from retinue.domain.ticket import Ticket
from retinue.domain.timeline import EventKind
from retinue.domain.transitions import Dispatched, Failed, Paused, Reported, Requeued, Resumed, Started
from retinue.domain.values import RETINUE, clip_middle
from retinue.operations.messages.outbox import direct_chats, say
from retinue.operations.messages.timeline import log
from retinue.operations.tickets import task_files, uploads
from retinue.operations.tickets.children import delegate
from retinue.operations.tickets.lifecycle import move, note
from retinue.operations.tickets.requests import open_request, show, withdraw


def hand_over(tx: Transaction, ticket: Ticket) -> Ticket:
    """Send a person the card for this Ticket: a task, or a review of what they delegated."""
    unread = tx.inputs.unread(ticket.id, *Input.FOR_THE_OCCUPANT)
    tx.inputs.mark_read(unread)
    children = {child.id for child in tx.tickets.children(ticket.id)}
    review = any(entry.sender in children for entry in unread.values())
    news = [prompts.reading(entry) for entry in unread.values() if not _only_files(entry)]
    files = _not_yet_given(tx, ticket, unread.values())
    brief = prompts.brief(ticket.brief)
    body = news if any(brief in item for item in news) else [brief, *news]
    # These are written for any occupant, so in English. The Brief's own words are no sentences of Retinue's.
    # A receipt only names its Ticket, whose title may be the whole Brief.
    receipts = {entry.text for entry in unread.values() if entry.sender in children}
    pieces = ([item] if item in receipts else item.split(brief) for item in body)
    worded = (prompts.brief(ticket.brief, tx.voice.word).join(map(tx.voice.say, each)) for each in pieces)
    blocks = tuple(
        cards.text(clip_middle(item, 10_000))
        for item in dict.fromkeys([*worded, task_files.named(tx, "", files)])
        if item
    )
    _send_card(tx, ticket, TheWork(purpose="review" if review else "task"), blocks, accepted=review)
    task_files.give(tx, ticket, files, direct_chats(people_at(tx.org, ticket.position)))
    return move(tx, ticket, Dispatched("review" if review else "task"))


def _only_files(entry: Input) -> bool:
    """Whether a note is only the heading of its files, such as "Attached:"."""
    return entry.kind == "note" and bool(entry.attachments) and entry.text.endswith(":")


def _not_yet_given(tx: Transaction, ticket: Ticket, unread: Iterable[Input]) -> list[Attachment]:
    """The new files, or all of the Ticket's for someone who takes it over."""
    people = set(people_at(tx.org, ticket.position))
    if any(each.form.kind == "task" and set(each.responders) == people for each in tx.requests.of_ticket(ticket.id)):
        return [file for entry in unread for file in entry.attachments]
    return list(tx.inputs.attachments(ticket.id))


def _send_card(tx: Transaction, ticket: Ticket, subject: Subject, body: tuple[Block, ...], *, accepted: bool) -> None:
    policy = tx.org.team.policy
    staff = (Answer(choice="delegate", position=found.id) for found in targets(tx.org, ticket.position)[:MAX_OFFERS])
    open_request(
        tx,
        ticket,
        subject,
        people_at(tx.org, ticket.position),
        *body,
        offers=(
            *([] if accepted else [Answer(choice="accept")]),
            Answer(choice="done"),
            *staff,
            Answer(choice="reject"),
        ),
        chase_at=hours.after(tx.now, policy.chase.remind_minutes, policy.working_hours),
    )


def forward(tx: Transaction, ticket: Ticket) -> None:
    """Forward unread follow-ups to the person, and add them to their card. Their own words go to whoever asked."""
    unread, occupant = tx.inputs.unread(ticket.id, "message"), people_at(tx.org, ticket.position)
    tx.inputs.mark_read(unread)
    for entry in unread.values():
        own = among(entry.sender, occupant)
        key = "asks back" if own and asks(entry.text) else "forwarded"
        heading = tx.phrase(key, who=entry.sender, ticket=ticket.id)
        words = task_files.named(tx, entry.text, entry.attachments)
        askers = [ticket.chats.current] if ticket.chats.current else direct_chats(ticket.requesters)
        say(tx, ticket, cards.title(heading), cards.text(words), to=askers if own else direct_chats(occupant))
        if own:
            task_files.hand_back_now(tx, ticket, entry.attachments, askers)
        else:
            task_files.give(tx, ticket, entry.attachments, direct_chats(occupant))
        _add_to_card(tx, ticket, cards.text(f"{heading}\n{clip_middle(words, 4000)}"))


def ask_back(tx: Transaction, ticket: Ticket, entry: Input) -> None:
    """Pass the words of a person who has a task to whoever asked for it. The task stays open."""
    log(tx, ticket, "message", uploads.named(tx, entry.text, entry.attachments), entry.sender)
    tx.inputs.add(ticket.id, entry)
    # At once: were the task settled with this unread, it would be handed out again.
    forward(tx, ticket)


def _add_to_card(tx: Transaction, ticket: Ticket, block: Block) -> None:
    """The room shows the card as it is stored, and so does each later card for this task."""
    for request in (wait.request for wait in tx.waits.of(ticket.id) if wait.request.form.kind == "task"):
        tx.requests.swap(request.but(card=request.card.but(body=(*request.card.body, block))), was="open")


def replaced(tx: Transaction, ticket: Ticket, wait: Wait) -> bool:
    """Whether team.yml has since taken the position from the person this card went to, or the agent that raised it."""
    request = wait.request
    if request.state == "open" and ticket.stage == "work" and (wait.call or request.purpose == "stuck"):
        return not is_agent(tx.org, ticket.position)
    position = ticket.decider if request.purpose == "failure" else ticket.position
    if request.state != "open" or request.purpose not in HANDS_ON or position is None:
        return False
    return set(request.responders) != set(people_at(tx.org, position))


def start_over(tx: Transaction, ticket: Ticket) -> Ticket:
    """Withdraw the Ticket's Requests and go on, because its position has another occupant or none.

    No attempt is used.
    """
    withdraw(tx, ticket)
    if ticket.stage == "decide":
        return move(tx, ticket, Resumed(), RETINUE)
    note(tx, ticket, f"{prompts.TAKEN_OVER}\n{prompts.brief(ticket.brief)}")
    return move(tx, ticket.with_grants(tool_calls=()), Requeued(), RETINUE)


def chase_if_due(tx: Transaction, ticket: Ticket, request: Request) -> Request:
    """Remind the person if that is due, and the next time tell their lead.

    Each step counts from when the last was taken, so downtime skips none.
    """
    if request.state != "open" or request.chase_at is None or request.chase_at > tx.now:
        return request
    policy, about = tx.org.team.policy, {"ticket": ticket.id, "title": ticket.title, "position": ticket.position}
    kind: EventKind
    if not request.chased:
        kind, notified = "reminder", request.responders
        chased = request.but(
            chased=1, chase_at=hours.after(tx.now, policy.chase.escalate_minutes, policy.working_hours)
        )
        # A card of its own, so that it can be answered where it is read.
        show(tx, request, WorkflowRef.ticket(ticket), direct_chats(notified), tx.phrase(kind, **about))
    else:
        leads = (people_at(tx.org, above) for above in tx.org.superiors(ticket.position))
        kind, notified = "stalled", next(filter(None, leads), tx.org.owners)
        deadline = hours.after(tx.now, policy.chase.reassign_minutes, policy.working_hours)
        chased = request.but(chased=2, chase_at=None, expires_at=deadline)
        discreet = about | {"title": PRIVATE} if ticket.private_to else about
        say(tx, ticket, cards.text(tx.phrase(kind, **discreet)), to=direct_chats(notified))
    log(tx, ticket, kind, f"told {tx.voice.people(notified)}", by=RETINUE)
    tx.requests.swap(chased, was="open")
    return chased


def answered(tx: Transaction, ticket: Ticket, request: Request) -> Ticket:
    by = request.answered_by
    match request.answer:
        case None:
            return _reassign(tx, ticket)
        case Answer(choice="accept"):
            tx.slots.take(ticket.id, request.id)
            _send_card(tx, ticket, request.subject, request.card.body, accepted=True)
            return move(tx, ticket, Started(), by)
        case Answer(choice="delegate", position=str(position), note=words):
            delegate(tx, ticket, position, revised_by_person(ticket.brief, words))
            return move(tx, ticket, Paused("children"), by)
        case Answer(choice="done", note=words):
            latest = [
                child for child in tx.tickets.children(ticket.id) if child.rounds.of_parent == ticket.rounds.current - 1
            ]
            results = "\n\n".join(child.result or "" for child in latest if child.state == "completed")
            ticket = ticket.with_report(claim="done", outside_files=True)
            return move(tx, ticket, Reported(words or results or tx.phrase("done")), by)
        case Answer(note=words):
            return move(tx, ticket, Failed(f"{ticket.position} rejected the task. {words}".strip()), by)


def _reassign(tx: Transaction, ticket: Ticket) -> Ticket:
    """Give the Ticket to the least loaded colleague who has not had it. With none left, the attempt fails."""
    org, unresponsive = tx.org, (*ticket.unresponsive, ticket.position)
    lead = ticket.delegator or next(iter(org.superiors(ticket.position)), None)
    able = [
        colleague
        for colleague in org.colleagues(ticket.position)
        if colleague not in unresponsive and lead and check_delegation(org, lead, colleague).allowed
    ]
    if not able:
        return move(tx, ticket, Failed(f"{ticket.position} did not answer, and no colleague can take over."), RETINUE)
    load = tx.tickets.load()
    position = min(able, key=lambda colleague: (load.get(colleague, 0), colleague))
    log(tx, ticket, "reassigned", f"{ticket.position} → {position}", by=RETINUE)
    note(tx, ticket, prompts.brief(ticket.brief))
    return move(tx, ticket.but(unresponsive=unresponsive), Requeued(position=position), RETINUE)
