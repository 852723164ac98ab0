"""What an agent is shown at the start of a turn: its mail, and the memory that bears on the work."""

from retinue.adapters.store import Transaction
from retinue.domain.inputs import Input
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
    if ticket.mandate.strength == "inferred":
        return ""
    unread = tx.inputs.unread(id, "message", "note")
    caller = Caller.of_ticket(tx.org, ticket)
    if unread and (letters := tx.mail.unread(ticket.position, LETTERS, mark=caller.reads_own_mail)):
        tx.inputs.add(id, Input(kind="notice", sender=RETINUE, text=prompts.mail(letters)))
    messages = [entry.text for entry in unread.values() if entry.kind == "message"]
    # The instructions begin every request, so a change to them has the whole conversation paid for again.
    if messages or ticket.memories is None:
        query = " ".join([*messages, ticket.brief.task])[:2000]
        memories = recall(tx, caller, query, MEMORIES)
        recalled = RecalledMemories(query=query if memories else "", ids=tuple(memory.id for memory in memories))
        tx.tickets.save(ticket.but(memories=recalled))
        return prompts.memories(memories)
    query, ids = ticket.memories.query, ticket.memories.ids
    still = {memory.id: memory for memory in recall(tx, caller, query, SEARCHED)} if ids else {}
    return prompts.memories([still[each] for each in ids if each in still])
