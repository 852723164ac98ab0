"""Pruning: deleting the transcripts, commits and files of Tickets that ended long ago.

The Ticket, its result and proof, its timeline, its Requests, the messages and the audit all stay, and it can be woken.
"""

import asyncio
import logging
import time
from datetime import datetime

from pydantic import ValidationError

from retinue.adapters.store import Transaction
from retinue.adapters.store.pruning import Position
from retinue.adapters.store.space import PAUSE_SECONDS
from retinue.domain.inputs import Input
from retinue.domain.text import prompts
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE
from retinue.operations.messages.timeline import log
from retinue.operations.runtime import Runtime
from retinue.operations.tickets.task_queues import abandon_workspace

TRANSACTION_SECONDS = 0.05
"""When a transaction takes no further tree. Each tree is pruned whole, so that a follow-up never finds half of one."""

logger = logging.getLogger(__name__)


async def prune(runtime: Runtime, before: datetime, by: str, *, dry_run: bool = False) -> int:
    """Prune every tree whose Tickets all ended before a time, and return how many Tickets that is."""
    total = 0
    after: Position | None = (0, "")
    while after:
        count, after = await (runtime.read if dry_run else runtime.write)(_prune_some, before, after, by, dry_run)
        total += count
        await asyncio.sleep(PAUSE_SECONDS if after and not dry_run else 0)
    if total and not dry_run:
        await runtime.write(_record, before, by, total)
    return total


def _prune_some(
    tx: Transaction, before: datetime, after: Position, by: str, dry_run: bool
) -> tuple[int, Position | None]:
    """Returns how many Tickets were pruned, and where to go on if there may be more."""
    count, deadline = 0, time.monotonic() + TRANSACTION_SECONDS
    while found := tx.pruning.next_tree(before.timestamp(), after):
        after = found
        for ticket in _due(tx, found[1], before):
            count += 1
            if not dry_run:
                _prune(tx, ticket, by)
        if time.monotonic() > deadline:
            return count, after
    return count, None


def _due(tx: Transaction, id: str, before: datetime) -> list[Ticket]:
    """What is left to prune of a Ticket and its descendants, if all are over. A damaged tree holds up no other."""
    try:
        tree = tx.tickets.family(tx.tickets.get(id))
        over = all(_is_over(tx, ticket, before) for ticket in tree)
    except ValidationError as error:
        logger.warning("%s is not pruned, because part of it is damaged in the store: %s", id, error)
        return []
    return [ticket for ticket in tree if over and not ticket.pruned]


def _is_over(tx: Transaction, ticket: Ticket, before: datetime) -> bool:
    """Whether nothing needs the Ticket's work any more: no unsent message has its files, and no Trial will score it."""
    if not ticket.ended or ticket.changed_at >= before or tx.effects.having("pending", ticket.id):
        return False
    return ticket.trial is None or tx.trials.get(ticket.trial.id).ended_at is not None


def _prune(tx: Transaction, ticket: Ticket, by: str) -> None:
    if ticket.placement.worker:
        ticket = abandon_workspace(tx, ticket)
    # Both are added before anything is deleted, since SQLite would use the numbers of deleted rows again.
    log(tx, ticket, "pruned", by=by)
    if wakeable := _can_be_woken(ticket):
        # A note would send a Ticket whose pull request is reopened back to work, with nothing asked of it.
        tx.inputs.add(ticket.id, Input(kind="notice", sender=RETINUE, text=prompts.after_pruning(ticket)))
    tx.pruning.strip(ticket.root, ticket.id, keep_input=wakeable)
    tx.tickets.save(ticket.but(pruned_at=tx.now, work=ticket.work and ticket.work.but(preview="")))


def _can_be_woken(ticket: Ticket) -> bool:
    """Whether a follow-up, or the reopening of its pull request, can give it more work."""
    if ticket.pull and ticket.pull.state == "closed":
        return True
    return not (ticket.final or ticket.trial) and (ticket.parent is None or ticket.pull is not None)


def _record(tx: Transaction, before: datetime, by: str, total: int) -> None:
    tx.runs.expire(before.timestamp())
    tx.audit.add("prune", by, None, f"{total} Ticket(s) that ended before {before:%Y-%m-%d %H:%M} UTC")
