"""Storing a message's files before it is evaluated, if they may have to be passed from one person to another.

An agent's turn fetches its own files. A person's task has no turn, and one platform's handle is no use on another.
"""

from collections.abc import Mapping

from retinue.adapters.store import Transaction
from retinue.domain.chat import Attachment, Trigger
from retinue.domain.ticket import Ticket
from retinue.operations.tickets.uploads import KEEP_DAYS


def wanted(tx: Transaction, trigger: Trigger) -> list[Attachment]:
    """The files that are still only on the platform, unless that has been tried."""
    return [] if trigger.downloaded else [file for file in trigger.attachments if not tx.files.has(file.handle)]


def may_reach_a_person(tx: Transaction, trigger: Trigger, tickets: list[Ticket]) -> bool:
    """Whether a person holds, or is under, a position that the message may go to."""
    org = tx.org
    route = org.route(trigger.address.channel, trigger.address.peer)
    takers = {org.resolve(route.target if route else None), *(ticket.position for ticket in tickets)}
    people = (position.id for position in org.team.positions if position.occupant.kind == "human")
    return any(not takers.isdisjoint((id, *org.superiors(id))) for id in people)


def store(tx: Transaction, trigger: Trigger, fetched: Mapping[Attachment, bytes]) -> None:
    """Put the stored copies in place of the platform's. A file that could not be fetched stays as it was."""
    handles = {file: tx.files.keep(data, KEEP_DAYS * 24 * 3600) for file, data in fetched.items()}
    files = tuple(file.but(handle=handles.get(file, file.handle)) for file in trigger.attachments)
    tx.triggers.replace(trigger.but(attachments=files, downloaded=True))
