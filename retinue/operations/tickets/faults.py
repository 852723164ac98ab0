"""What becomes of a Ticket for which `advance` keeps raising, because of an error in Retinue or a damaged row."""

import logging

from retinue.adapters.store import Outage, Transaction
from retinue.domain.chat import Message
from retinue.domain.plan import Crash, Plan
from retinue.domain.request import Request
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.transitions import Paused, Stopped
from retinue.domain.values import RETINUE
from retinue.operations.messages.outbox import direct_chats, post
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import settled_requests, steps
from retinue.operations.tickets.lifecycle import move
from retinue.operations.tickets.next_step import plan
from retinue.operations.tickets.requests import expire_if_due

logger = logging.getLogger(__name__)


async def record_fault(runtime: Runtime, crash: Crash) -> Plan | None:
    """Do as much as the error allows. Returns no Plan if the Ticket cannot even be blocked."""
    for operation in _act_on_answers, _block:
        try:
            return await runtime.write(operation, crash)
        except Outage:
            raise
        except Exception:
            logger.exception("%s cannot go on", crash.ticket)
    await runtime.write(_tell_owners, crash)
    return None


def _act_on_answers(tx: Transaction, crash: Crash) -> Plan:
    """Retry, give up or stop the Ticket if a person has said so. If it is still open then, it is blocked."""
    ticket = tx.tickets.get(crash.ticket)
    for wait in tx.waits.of(ticket.id):
        if wait.request.purpose == "blocked" and (request := expire_if_due(tx, wait.request)).state != "open":
            ticket = settled_requests.act_on(tx, ticket, wait.but(request=request))
    if not ticket.ended and (stop := next(iter(tx.inputs.unread(ticket.id, "stop").values()), None)):
        ticket = move(tx, ticket, Stopped(tx.phrase("stopped by", who=stop.sender, reason=stop.text)), stop.sender)
    return plan(tx, ticket, "end", ()) if ticket.ended else _block(tx, crash)


def _block(tx: Transaction, crash: Crash) -> Plan:
    """Have the Ticket wait on one open card for the owners."""

    def blocking() -> list[Request]:
        return [wait.request for wait in tx.waits.of(crash.ticket) if wait.request.purpose == "blocked"]

    ticket = tx.tickets.get(crash.ticket)
    for request in blocking():
        if expire_if_due(tx, request).state != "open":
            tx.waits.remove(ticket.id, request.id)
    if not blocking():
        steps.handle_obstacle(tx, ticket, steps.own_fault(crash))
        ticket = move(tx, ticket, Paused("blocked"), RETINUE)
    return plan(tx, ticket, "wait for person", blocking())


def _tell_owners(tx: Transaction, crash: Crash) -> None:
    """Tell the owners once, without reading the Ticket."""
    tx.wakes.clear(crash.ticket)
    if tx.switches.on(told := f"fault of {crash.ticket}"):
        return
    tx.switches.set(told, True)
    words = tx.phrase("cannot go on", ticket=crash.ticket)
    tx.audit.add("fault", RETINUE, None, words)
    for chat in direct_chats(tx.org.owners):
        post(tx, WorkflowRef.thread(chat.thread), chat, Message(blocks=(cards.text(words),)))
