"""The room's chat box: each person's direct chat with Retinue, evaluated like any other."""

from datetime import datetime
from typing import NamedTuple

from retinue.adapters.store import Transaction
from retinue.domain.chat import ROOM, Address, Block, Trigger
from retinue.domain.scope import Caller
from retinue.domain.text import cards
from retinue.operations.intake import receive
from retinue.operations.room.pagination import PAGE, Page, numbered
from retinue.operations.tickets.follow_ups import require_text


class Remark(NamedTuple):
    key: str
    at: datetime
    own: bool
    blocks: tuple[Block, ...]
    ticket: str | None = None


def say(tx: Transaction, caller: Caller, key: str, text: str) -> None:
    """Store a message from the chat box. The key comes with the form, so a form that is sent twice counts once."""
    require_text(text)
    id = f"{ROOM}:{caller.name}:{key}"
    address = _address(caller).but(reply_to=key)
    receive.receive(tx, Trigger(id=id, address=address, sender=caller.name, text=text, at=tx.now))


def conversation(tx: Transaction, caller: Caller, page: int) -> Page[Remark]:
    thread, limit = _address(caller).thread, page * 2 * PAGE + 1
    remarks = [
        Remark(each.id, each.at, True, (cards.text(each.text.removeprefix("/new ")),))
        for each in tx.browsing.heard(thread, limit)
    ]
    remarks += [
        Remark(each.key, each.created_at, False, each.message.blocks, each.ticket)
        for each in tx.browsing.said(thread, limit)
        if each.message
    ]
    latest = numbered(sorted(remarks, key=lambda remark: remark.at, reverse=True), page, 2 * PAGE)
    return Page(latest.items[::-1], latest.next)


def _address(caller: Caller) -> Address:
    return Address(channel=ROOM, peer=caller.name.casefold(), direct=True)
