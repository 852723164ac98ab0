"""An action runs at most once per approval: its start is stored before it starts."""

from retinue.adapters.store import Transaction
from retinue.domain.effect import Effect
from retinue.domain.request import Wait
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import ActionCall, UnknownOutcome
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE, clip
from retinue.operations.messages.outbox import say
from retinue.operations.messages.timeline import log
from retinue.operations.tickets.lifecycle import tell_agent
from retinue.operations.tickets.requests import open_request, settle


def ask_approval(tx: Transaction, ticket: Ticket, action: ActionCall, call: str | None) -> None:
    approvers = action.definition.approvers or tx.org.owners
    open_request(tx, ticket, action, approvers, *cards.action_shown(tx.language, action), call=call)


def approved(tx: Transaction, ticket: Ticket) -> Wait | None:
    return next((wait for wait in tx.waits.of(ticket.id) if wait.request.choice == "allow"), None)


def started(tx: Transaction, wait: Wait) -> bool:
    return tx.effects.get(wait.request.action_key) is not None


def begin(tx: Transaction, ticket: Ticket, wait: Wait, action: ActionCall) -> bool:
    """Store that the action starts. Returns False if it must not start now."""
    tx.tickets.unchanged(ticket)
    if wait not in tx.waits.of(ticket.id):
        return False
    if started(tx, wait):
        tx.waits.remove(ticket.id, wait.request.id)
        body = (*cards.action_shown(tx.language, action), cards.text(tx.phrase("unknown")))
        responders = [*wait.request.responders, *tx.org.owners]
        open_request(tx, ticket, UnknownOutcome(name=action.name), responders, *body, call=wait.call)
        return False
    if tx.inputs.unread(ticket.id, "stop"):
        return False
    if tx.org.team.actions.get(action.name) != action.definition:
        close(tx, ticket, wait, f"{action.name} did not run: it has changed since it was approved. Ask again.")
        return False
    start = Effect(
        key=wait.request.action_key, performer=WorkflowRef.ticket(ticket), state="unknown", created_at=tx.now
    )
    tx.effects.add(start.but(ticket=ticket.id, request=wait.request.id))
    log(
        tx,
        ticket,
        "action started",
        f"{action.name}, allowed by {tx.voice.identified(wait.request.answered_by or RETINUE)}",
        by=RETINUE,
    )
    return True


def finish(tx: Transaction, ticket: Ticket, wait: Wait, succeeded: bool, outcome: str) -> None:
    if effect := tx.effects.get(wait.request.action_key):
        tx.effects.save(effect.but(state="sent" if succeeded else "failed"))
    if tx.inputs.unread(ticket.id, "stop"):
        # The agent, which would have reported it, gets no further turn.
        say(tx, ticket, cards.code(clip(outcome, 1000)))
    for question in tx.waits.of(ticket.id):
        # It outlived its step, and people were asked meanwhile.
        if (question.call, question.request.subject) == (wait.call, UnknownOutcome(name=wait.request.subject.label)):
            settle(tx, question.request, state="withdrawn")
            tx.waits.remove(ticket.id, question.request.id)
            tell_agent(tx, ticket, question, outcome)
    close(tx, ticket, wait, outcome)


def close(tx: Transaction, ticket: Ticket, wait: Wait, outcome: str) -> None:
    log(tx, ticket, "action ended", outcome, by=RETINUE)
    if wait in tx.waits.of(ticket.id):
        tx.waits.remove(ticket.id, wait.request.id)
        tell_agent(tx, ticket, wait, outcome)
