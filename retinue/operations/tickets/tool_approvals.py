"""Approval for a tool call that reaches past the sandbox. It covers one call, exactly as its card shows it."""

import json

from retinue.adapters.store import Transaction
from retinue.domain.config.actions import UNSEEN
from retinue.domain.subjects import ToolCall
from retinue.domain.text import cards
from retinue.domain.values import RETINUE
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.requests import open_request


def use(tx: Transaction, id: str, call: str | None, shown: str) -> bool:
    """Use up the approval for what is `shown`, or ask for one."""
    ticket, shown = tx.tickets.get(id), _visible(shown)
    if shown in ticket.grants.tool_calls:
        rest = list(ticket.grants.tool_calls)
        rest.remove(shown)
        log(tx, tx.tickets.save(ticket.with_grants(tool_calls=tuple(rest))), "tool allowed", shown, by=RETINUE)
        if call:
            tx.calls.put(id, call, None)
        return True
    subject = ToolCall(shown=shown)
    if not any((wait.call, wait.request.subject) == (call, subject) for wait in tx.waits.of(id)):
        open_request(tx, ticket, subject, tx.org.owners, cards.tool_call_shown(tx.language, shown), call=call)
    return False


def _visible(text: str) -> str:
    """Escape the characters that an approver could not see, as JSON would."""
    return "".join(
        each if each == "\n" or (each.isprintable() and not UNSEEN.match(each)) else json.dumps(each)[1:-1]
        for each in text
    )
