"""A list of Tickets as text."""

from retinue.cli.terminal import table
from retinue.domain.usage import Usage
from retinue.operations.admin.listing import TicketView


def listing(tickets: list[TicketView]) -> str:
    rows = [(t.id, state(t), t.position, cost(t.usage), f"{'↳ ' if t.parent else ''}{t.title}") for t in tickets]
    return table([("ID", "STATE", "POSITION", "COST", "TITLE"), *rows])


def cost(usage: Usage) -> str:
    if usage.unpriced:
        return f"{usage.tokens:,} tokens"
    return "<$0.01" if 0 < usage.usd < 0.005 else f"${usage.usd:.2f}"


def state(ticket: TicketView) -> str:
    detail = "waiting for the model" if ticket.model_wait else ticket.waiting_on or ticket.outcome
    return f"{ticket.state} ({detail})" if detail else ticket.state
