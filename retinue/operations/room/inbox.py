"""The Requests that a person can answer, and each as a card for that person."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.domain.artifact import Artifact
from retinue.domain.chat import Press
from retinue.domain.config.policy import among
from retinue.domain.delegation import targets
from retinue.domain.errors import Refused
from retinue.domain.request import HANDS_ON, Request
from retinue.domain.scope import Caller, Sight
from retinue.domain.values import OPERATOR
from retinue.operations.intake import answers, card_files, replies
from retinue.operations.room.pagination import Page, numbered
from retinue.operations.tickets.uploads import Uploads, keep_all, or_names

CARDS = 10
COUNTED = 20
RECENT = timedelta(days=1)


class Card(NamedTuple):
    request: Request
    answerable: bool
    ticket_in_view: bool
    targets: list[str]
    """The positions that the work may be handed on to."""
    files: Sequence[Artifact] = ()
    """The files that came with a task."""


def cards(tx: Transaction, caller: Caller, requests: Iterable[Request]) -> list[Card]:
    staff = cache(partial(targets, tx.org))

    def card(request: Request) -> Card:
        ticket, answerable = tx.tickets.find(request.ticket or ""), answers.may_answer(tx, request, caller.name)
        if ticket is None:
            return Card(request, answerable, False, [])
        hands_on = answerable and request.state == "open" and request.purpose in HANDS_ON
        lead = answers.delegator(request, ticket) if hands_on else None
        others = [each.id for each in staff(lead) if each.id != ticket.position] if lead else []
        sight = caller.sight(ticket)
        files = tx.artifacts.given(ticket.id) if request.form.kind == "task" and sight >= Sight.OUTCOME else ()
        return Card(request, answerable, bool(sight), others, files)

    return list(map(card, requests))


def answer(
    tx: Transaction, caller: Caller, id: str, button: str, words: str, position: str = "", sent: Uploads = ()
) -> None:
    """Act on a card: a button with the words and files in its box, or those alone.

    Done needs a report, so no stray tap can complete a task.
    """
    files, said = keep_all(tx, sent), or_names(tx, words, sent)
    if button == "hand on":
        card_files.pass_on(tx, answers.hand_on(tx, id, caller.name, position, words), files)
    elif button == "ask back":
        replies.ask_back(tx, id, caller.name, said, files)
    elif not button:
        replies.reply_to_card(tx, id, caller.name, said, files)
    else:
        request = tx.requests.get(id)
        pressed = {str(index): offer.choice for index, offer in enumerate(request.offers)}.get(button)
        if request.purpose == "task" and pressed == "done" and not said:
            answers.answerable(tx, id, caller.name)
            raise Refused("ANSWER_INVALID", tx.phrase("report needed"))
        if pressed == "accept" and said and among(caller.name, request.responders):
            # Nothing reads the note of an acceptance, and "by Friday" is news for whoever asked.
            replies.ask_back(tx, id, caller.name, said, files)
            files = ()
        answers.press(tx, Press(sender=caller.name, token=f"{id}:{button}"), said if pressed == "done" else words)
        card_files.pass_on(tx, tx.requests.get(id), files)


def count(tx: Transaction, caller: Caller) -> str:
    """The number of Requests for this person, as text. Every page shows it, so counting stops early."""
    found = len(list(islice(_answerable(tx, caller, tx.inboxes.unanswered(caller.name)), COUNTED + 1)))
    return f"{COUNTED}+" if found > COUNTED else str(found or "")


def own(tx: Transaction, caller: Caller, page: int = 1) -> Page[Card]:
    """The Requests for this person, the soonest to expire first."""
    return _page(tx, caller, _answerable(tx, caller, tx.inboxes.unanswered(caller.name)), page)


def others(tx: Transaction, caller: Caller, page: int = 1) -> Page[Card]:
    """The Requests for other people, which the operator may answer for them."""
    if caller.name != OPERATOR:
        return Page([])
    return _page(tx, caller, _answerable(tx, caller, tx.inboxes.of_others()), page)


def missed(tx: Transaction, caller: Caller, page: int = 1) -> Page[Card]:
    """Approvals that expired within a day, and that this person can ask for again."""
    found = (
        request
        for request in tx.inboxes.missed(caller.name, tx.now - RECENT)
        if answers.may_answer(tx, request, caller.name) and answers.asker(tx, request)
    )
    return _page(tx, caller, found, page)


def _answerable(tx: Transaction, caller: Caller, found: Iterator[Request]) -> Iterator[Request]:
    return (request for request in found if answers.may_answer(tx, request, caller.name))


def _page(tx: Transaction, caller: Caller, requests: Iterator[Request], page: int) -> Page[Card]:
    found = numbered(requests, page, CARDS)
    return Page(cards(tx, caller, found.items), found.next)
