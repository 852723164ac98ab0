"""What the command line and the API show. These are public, so an alias keeps a JSON key when its field is renamed."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import Field

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Assessment
from retinue.domain.brief import Brief
from retinue.domain.chat import Address, Trigger
from retinue.domain.checks import CheckResult
from retinue.domain.mandate import Mandate
from retinue.domain.proof import Proof
from retinue.domain.request import Kind, Request
from retinue.domain.subjects import Purpose
from retinue.domain.suite_files import tests_among
from retinue.domain.text import cards
from retinue.domain.timeline import Event
from retinue.domain.values import Value
from retinue.domain.work import Delivery
from retinue.operations.admin.listing import TicketView, ticket_view
from retinue.operations.repositories.branches import deliveries
from retinue.operations.tickets.requests import unanswered_requests


class Named(Value):
    names: dict[str, str] = Field(default_factory=dict, exclude=True)
    """What the terminal calls each identity in the view. JSON has only the identities."""


class RequestView(Named):
    id: str
    kind: Kind
    purpose: Purpose
    ticket: str | None
    text: str
    responders: tuple[str, ...]
    choices: tuple[str, ...]
    takes_text: bool
    expires_at: datetime | None
    state: str
    choice: str | None
    answered_by: str | None


class ArtifactView(Value):
    id: str
    name: str
    media_type: str
    size: int
    ticket: str
    """The Ticket that made it: this one, or a descendant."""
    path: str | None
    """Where the command line last saved it."""


class TicketDetail(TicketView, Named):
    brief: Brief
    repository: str | None
    base: str | None
    commit: str | None
    files: tuple[str, ...]
    test_files: tuple[str, ...]
    checks: tuple[CheckResult, ...]
    proof: Proof
    findings: tuple[str, ...]
    """The proof and the warnings, in words."""
    warnings: tuple[str, ...]
    """What was left out or added, and anything else to know before trusting the result."""
    artifacts: tuple[ArtifactView, ...]
    """The files that it has handed over."""
    deliveries: tuple[Delivery, ...]
    """The branches that its descendants have pushed to other repositories."""
    children: tuple[TicketView, ...]
    requests: tuple[RequestView, ...]
    """The open Requests that the Ticket or its descendants wait on."""
    undelivered: tuple[str, ...]
    timeline: tuple[Event, ...]
    """The events of the Ticket and its descendants."""


class Link(Value):
    ticket: str
    position: str
    delegator: str | None
    mandate: Mandate


class TriggerView(Trigger):
    """An inbound message."""

    report_to: Address | None = Field(None, alias="venue")


class Why(Named):
    """The chain from a person's message, through each Mandate, to each approval."""

    trigger: TriggerView | None
    chain: tuple[Link, ...]
    requests: tuple[RequestView, ...]


class DecisionView(Named):
    trigger: str
    at: datetime
    thread: str
    private_to: str | None = Field(alias="confidant")
    """The person whose direct chat that is."""
    sender: str
    text: str
    decision: str
    reason: str
    ticket: str | None
    policy_version: int
    assessment: Assessment | None


def decisions(
    tx: Transaction, limit: int, kind: str | None = None, thread: str = "", before: str = ""
) -> list[DecisionView]:
    return [
        DecisionView(
            trigger=trigger.id,
            at=trigger.at,
            thread=trigger.address.thread,
            private_to=trigger.address.private_to,
            sender=trigger.sender,
            names=_names(tx, [trigger.sender], identified=True),
            text=trigger.text,
            decision=decision.kind,
            reason=decision.reason,
            ticket=decision.ticket,
            policy_version=version,
            assessment=decision.assessment,
        )
        for trigger, decision, version in tx.triggers.decisions(limit, kind, thread, before)
    ]


def show(tx: Transaction, id: str) -> TicketDetail:
    ticket = tx.tickets.get(id)
    family = {member.id: member for member in tx.tickets.family(ticket)}
    timeline = tuple(event for event in tx.events.of_tree(ticket.root) if event.ticket in family)
    english = tx.voice.speaking("en")
    return TicketDetail(
        **dict(ticket_view(tx, ticket)),
        brief=ticket.brief,
        repository=ticket.repository,
        base=ticket.work.base_branch if ticket.work else ticket.setup.base,
        proof=ticket.evidence.proof,
        findings=tuple(cards.findings(english, ticket)),
        warnings=tuple(cards.warnings(english, ticket)),
        commit=ticket.work.published if ticket.work else None,
        files=ticket.evidence.files,
        test_files=tuple(tests_among(ticket.evidence.files)),
        checks=ticket.evidence.checks,
        artifacts=artifacts(tx, id),
        deliveries=deliveries(tx, ticket, besides=ticket),
        children=tuple(ticket_view(tx, child) for child in family.values() if child.parent == id),
        requests=tuple(request_view(tx, request) for request in unanswered_requests(tx, ticket)),
        undelivered=tuple(event.note for event in timeline if event.kind == "undelivered"),
        timeline=timeline,
        names=_names(tx, {event.by for event in timeline}),
    )


def artifacts(tx: Transaction, id: str) -> tuple[ArtifactView, ...]:
    return tuple(ArtifactView(**dict(file) | {"path": saved_at}) for file, _, saved_at in tx.artifacts.held(id))


def why(tx: Transaction, id: str) -> Why:
    lineage = [tx.tickets.get(id)]
    while parent := lineage[0].parent:
        lineage.insert(0, tx.tickets.get(parent))
    involved = [*lineage[:-1], *tx.tickets.family(lineage[-1])]
    trigger = tx.triggers.get(lineage[0].mandate.trigger)
    requests = tuple(request_view(tx, request) for request in tx.requests.of_ticket(*(t.id for t in involved)))
    people = {*(ticket.mandate.sender for ticket in involved), *filter(None, (each.answered_by for each in requests))}
    return Why(
        names=_names(tx, people, identified=True),
        trigger=TriggerView(**dict(trigger)) if trigger else None,
        chain=tuple(Link(ticket=t.id, position=t.position, delegator=t.delegator, mandate=t.mandate) for t in involved),
        requests=requests,
    )


def inbox(tx: Transaction) -> list[RequestView]:
    live = (request for request in tx.requests.open() if request.expires_at is None or request.expires_at > tx.now)
    return [request_view(tx, request) for request in live]


def _names(tx: Transaction, identities: Iterable[str], *, identified: bool = False) -> dict[str, str]:
    english = tx.voice.speaking("en")
    return {each: english.identified(each) if identified else english.name_of(each) for each in identities}


def request_view(tx: Transaction, request: Request) -> RequestView:
    offered = (offer.note or " ".join(filter(None, [offer.choice, offer.position])) for offer in request.offers)
    return RequestView(
        **request.model_dump(include={"id", "ticket", "responders", "state", "answered_by"}),
        names=_names(tx, request.responders),
        kind=request.form.kind,
        purpose=request.purpose,
        text=request.text,
        choices=tuple(offered),
        takes_text=request.form.free_text is not None,
        choice=request.choice,
        expires_at=request.expires_at or request.chase_at,
    )
