"""What only owners see and do: every message's Decision."""

from datetime import timedelta

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Decision
from retinue.domain.audit import PRIVATE
from retinue.domain.chat import ROOM
from retinue.domain.errors import Refused
from retinue.domain.request import Answer
from retinue.domain.scope import Caller
from retinue.domain.signals import WorkflowRef
from retinue.domain.subjects import Stranger
from retinue.domain.values import OPERATOR
from retinue.operations.admin import views
from retinue.operations.admin.views import DecisionView
from retinue.operations.intake import answers
from retinue.operations.room.pagination import PAGE, Page
from retinue.operations.team import versions
from retinue.operations.tickets.requests import expire_if_due

OPEN_TO_REVIEW = ("unavailable", "would-accept")


def require_owner(tx: Transaction, caller: Caller) -> None:
    if not caller.owner:
        raise Refused("PERMISSION_DENIED", tx.phrase("owners only"))


def decisions(tx: Transaction, caller: Caller, kind: str | None, thread: str, before: str) -> Page[DecisionView]:
    require_owner(tx, caller)
    found = views.decisions(tx, PAGE + 1, kind, thread, before)[::-1]
    return Page([_shown(caller, each) for each in found[:PAGE]], found[PAGE - 1].trigger if len(found) > PAGE else None)


def _shown(caller: Caller, view: DecisionView) -> DecisionView:
    # A command in the room's chat may hold a private memory, or mail.
    private = view.private_to or (view.thread.startswith(f"{ROOM}:") and not view.ticket and view.sender.casefold())
    if not private or private == caller.private_to or caller.name == OPERATOR:
        return view
    # A model's reason may quote the message.
    return view.but(text=PRIVATE, reason=view.reason.partition(":")[0], assessment=None)


def may_admit(tx: Transaction, view: DecisionView) -> bool:
    """Whether the message is from a person who spoke to Retinue, was turned away, and is still on no list."""
    if view.decision not in ("ignore", "context") or tx.org.admits(view.sender):
        return False
    trigger = tx.triggers.get(view.trigger)
    return bool(trigger and trigger.human and trigger.addressed)


def admit(tx: Transaction, caller: Caller, id: str) -> None:
    """Admit a message's sender. If the owners have a card about them, this answers it."""
    require_owner(tx, caller)
    trigger = tx.triggers.get(id)
    if trigger is None or not trigger.human:
        raise Refused("STALE_REVISION", tx.phrase("stale"))
    card = tx.requests.latest("admission", trigger.sender)
    if card and card.names(caller.name) and expire_if_due(tx, card).state == "open":
        answers.choose(tx, card.id, caller.name, Answer(choice="allow"))
    elif not tx.org.admits(trigger.sender):
        versions.admit(tx, Stranger(identity=trigger.sender, trigger=id), caller.name)


def unjudged(tx: Transaction) -> bool:
    """Whether an assessment has failed within a day, and nobody has looked at it."""
    return any(tx.now - each.at < timedelta(days=1) for each in views.decisions(tx, 1, "unavailable"))


def review(tx: Transaction, caller: Caller, id: str, *, again: bool) -> None:
    """Evaluate a message again under today's policy, or dismiss it."""
    require_owner(tx, caller)
    trigger = tx.triggers.get(id)
    if trigger is None or not tx.triggers.reopen(id, OPEN_TO_REVIEW):
        raise Refused("STALE_REVISION", tx.phrase("stale"))
    if again:
        tx.wakes.add(WorkflowRef.thread(trigger.address.thread), "message_received")
    else:
        tx.triggers.decide(id, Decision("ignore", f"dismissed by {caller.name}"), tx.teams.version())
