"""What an agent is shown at the start of a turn: its mail, and the memory that bears on the work."""

from retinue.adapters.store import Transaction
from retinue.domain.inputs import Input
from retinue.domain.memory import Memory, may_read
from retinue.domain.scope import Caller
from retinue.domain.text import prompts
from retinue.domain.ticket_parts import RecalledMemories
from retinue.domain.values import RETINUE
from retinue.operations.organisation.memory import recall

LETTERS = 20
MEMORIES, SEARCHED = 5, 50


def brief_on_organisation(tx: Transaction, id: str) -> str:
    """Add unread mail to the Ticket's Inputs, and return the memories for its instructions.

    Memories stay out of the conversation, so that deleting one takes effect.
    """
    ticket = tx.tickets.get(id)
    # Text that anyone may have written leads the first two, and what they answer is public. A Trial must be blind.
    if ticket.mandate.strength == "inferred" or ticket.reviewing or ticket.trial:
        return ""
    unread = tx.inputs.unread(id, "message", "note")
    caller = Caller.of_ticket(tx.org, ticket)
    if unread and (letters := tx.mail.unread(ticket.position, LETTERS, mark=caller.reads_own_mail)):
        tx.inputs.add(id, Input(kind="notice", sender=RETINUE, text=prompts.mail(letters)))
    messages = [entry.text for entry in unread.values() if entry.kind == "message"]
    # The instructions begin every request, so a change to them has the whole conversation paid for again.
    if messages or ticket.memories is None:
        query = " ".join([*messages, ticket.brief.task])[:2000]
        matching = recall(tx, caller, query, MEMORIES)
        memories = {memory.id: memory for memory in (*matching, *_for_everyone(tx, caller))}
        recalled = RecalledMemories(ids=tuple(memories))
        tx.tickets.save(ticket.but(memories=recalled))
        return prompts.memories(list(memories.values()))
    kept = filter(None, map(tx.memories.find, ticket.memories.ids))
    return prompts.memories([memory for memory in kept if may_read(caller, memory.shelf)])


def _for_everyone(tx: Transaction, caller: Caller) -> list[Memory]:
    """The newest of the organisation's memory. A rule such as "answer in French" shares no word with the work."""
    latest = tx.memories.latest(["org"], SEARCHED) if may_read(caller, "org") else []
    return [memory for memory in latest if memory.kind != "handover"][:MEMORIES]
