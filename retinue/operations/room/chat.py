"""The room's chat: each person's direct chat with Retinue. Each box either opens a Ticket or replies to one."""

from datetime import datetime
from functools import cache
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.domain.artifact import Artifact
from retinue.domain.assessment import Decision
from retinue.domain.chat import ROOM, Address, Block, Trigger
from retinue.domain.scope import Caller
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.operations.intake import chat_commands, receive
from retinue.operations.intake.replies import Destination
from retinue.operations.messages import status
from retinue.operations.room import tickets
from retinue.operations.room.pagination import PAGE, Page, numbered
from retinue.operations.tickets.follow_ups import require_text
from retinue.operations.tickets.uploads import Uploads, keep_all, named, or_names

NEW = "/new "
WORDLESS = ("status", "run", "start", "help", "room")
"""The commands that take no words. With words after one, as in "/status is down", the message is a request."""


class Remark(NamedTuple):
    key: str
    at: datetime
    own: bool
    blocks: tuple[Block, ...]
    ticket: str | None = None
    replies_to: str = ""
    """For a person's follow-up, the title of the Ticket that it went to."""
    destination: Destination | None = None
    """Where a reply under this remark goes."""
    files: tuple[Artifact, ...] = ()
    status: tuple[Block, ...] = ()
    """Where the work stands, under the remark that acknowledged it and for as long as it goes on."""


def entry(tx: Transaction, caller: Caller) -> str | None:
    """The position that takes this person's new requests."""
    route = tx.org.route(ROOM, _address(caller).peer)
    return tx.org.resolve(route.target if route else None)


def say(tx: Transaction, caller: Caller, key: str, text: str, repository: str = "", files: Uploads = ()) -> None:
    """Store a new request or a command. The key comes with the form, so a form that is sent twice counts once."""
    require_text(text := or_names(tx, text, files))
    trigger = _trigger(tx, caller, key, text, files)
    command = chat_commands.parse(trigger)
    # No other command reads files.
    if command is None or (command.words and command.name in WORDLESS) or (files and command.name != "new"):
        trigger = trigger.but(text=NEW + text)
    if repository and trigger.text.startswith(NEW):
        trigger = trigger.but(text=f"{trigger.text}\n\nrepo:{repository}")
    receive.receive(tx, trigger)


def follow_up(
    tx: Transaction, caller: Caller, key: str, id: str, text: str, seen: str | None = None, files: Uploads = ()
) -> None:
    """Reply to a Ticket from the chat, where the words and what comes of them are then shown."""
    require_text(text := or_names(tx, text, files))
    trigger = _trigger(tx, caller, key, text, files)
    if tx.triggers.add(trigger):
        replied = tickets.reply(tx, caller, id, text, trigger, seen)
        tx.triggers.decide(trigger.id, Decision("follow-up", "written in the Ticket's box", id), tx.teams.version())
        status.acknowledge(
            tx, replied.ticket, trigger.id, trigger.address, replied.said, WorkflowRef.ticket(replied.ticket)
        )


def conversation(tx: Transaction, caller: Caller, page: int) -> Page[Remark]:
    thread, limit = _address(caller).thread, page * 2 * PAGE + 1
    remarks = [
        Remark(each.id, each.at, True, (cards.text(named(tx, each.text.removeprefix(NEW), each.attachments)),))
        if each.text.startswith(NEW)
        else Remark(
            each.id,
            each.at,
            True,
            (cards.text(named(tx, each.text, each.attachments)),),
            tx.triggers.ticket_of(each.id),
        )
        for each in tx.browsing.heard(thread, limit)
    ]
    remarks += [
        Remark(each.key, each.created_at, False, each.message.blocks, each.ticket, files=each.files)
        for each in tx.browsing.said(thread, limit)
        if each.message
    ]
    # A follow-up and its acknowledgement are stored at the same instant.
    latest = numbered(sorted(remarks, key=lambda remark: (remark.at, not remark.own), reverse=True), page, 2 * PAGE)

    @cache
    def destination(id: str) -> Destination | None:
        ticket = tx.tickets.get(id)
        return tickets.destination(tx, caller, tx.tickets.get(ticket.root) if ticket.ended else ticket)

    def linked(remark: Remark) -> Remark:
        if not (remark.ticket and (goes := destination(remark.ticket))):
            return remark
        if remark.own:
            return remark._replace(replies_to=goes.ticket.title)
        acknowledgement = None if goes.ticket.resting else status.acknowledgement(tx, goes.ticket)
        shown = status.of(tx, goes.ticket).blocks if acknowledgement and acknowledgement.key == remark.key else ()
        return remark._replace(destination=goes, status=shown)

    return Page([linked(remark) for remark in reversed(latest.items)], latest.next)


def _trigger(tx: Transaction, caller: Caller, key: str, text: str, files: Uploads) -> Trigger:
    address = _address(caller).but(reply_to=key)
    return Trigger(
        id=f"{ROOM}:{caller.name}:{key}",
        address=address,
        sender=caller.name,
        text=text,
        attachments=keep_all(tx, files),
        at=tx.now,
    )


def _address(caller: Caller) -> Address:
    return Address(channel=ROOM, peer=caller.name.casefold(), direct=True)
