"""The heartbeat: each lead gets one summary of the levels below, made with no model. With no change, none is sent."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from retinue.adapters.store import Transaction
from retinue.domain.audit import PRIVATE
from retinue.domain.deciders import is_agent
from retinue.domain.scope import Caller, scopes
from retinue.domain.text.digest import MAX_FOLDED, Digest, Metric, digest, fold
from retinue.domain.ticket import Ticket
from retinue.domain.values import RETINUE
from retinue.operations.messages import letters
from retinue.operations.organisation.wording import standing

KEPT = 3


def beat(tx: Transaction) -> None:
    org = tx.org
    since = tx.now - timedelta(minutes=org.team.policy.heartbeat_minutes)
    if last := tx.cursors.of(RETINUE).get("heartbeat"):
        since = datetime.fromisoformat(last)
    below: dict[str, list[Digest]] = defaultdict(list)
    tickets, totals = tx.tickets.open_or_changed_since(since.timestamp(), MAX_FOLDED)
    unread = Counter[str | None]()
    for position, total in totals.items():
        if total > MAX_FOLDED and org.position(position):
            unread[org.lead_above(position)] += total - MAX_FOLDED
    for ticket in tickets:
        if org.position(ticket.position) and (lead := org.lead_above(ticket.position)):
            below[lead].append(_of_ticket(tx, ticket, lead))
    _raise_overdue(tx, since)
    tx.cursors.put(RETINUE, "heartbeat", tx.now.isoformat())

    leads = {above for lead in below for above in (lead, *org.superiors(lead))}
    for lead in sorted(leads, key=lambda id: (-org.depth(org.node_of(id)), id)):
        folded = fold(below[lead], unread[lead])
        _tell(tx, lead, folded)
        if above := org.lead_above(lead):
            below[above].append(folded.but(conclusion=f"{lead}: {folded.conclusion}"))


def _of_ticket(tx: Transaction, ticket: Ticket, lead: str) -> Digest:
    """A Ticket's digest. Its text is passed up every level, so it is included only if the nearest lead may read it."""
    state = standing(tx, ticket, named=False) if ticket.waiting_on else tx.voice.word(ticket.state)
    readable = Caller(tx.org, lead, lead, agent=is_agent(tx.org, lead)).reads(ticket.position, ticket.private_to)
    reported = digest(ticket.result) if readable and ticket.state == "completed" and ticket.result else None
    words = reported.conclusion if reported else ticket.title if readable else tx.voice.kept(PRIVATE)
    count = Metric(name=tx.voice.word(ticket.state if ticket.ended else "open"), value="1")
    return Digest(
        conclusion=f"{ticket.position} {state}: {words}",
        metrics=(count, *(reported.metrics if reported else ())),
        verification="checked" if ticket.state == "completed" and ticket.evidence.checks else "",
    )


def _tell(tx: Transaction, lead: str, folded: Digest) -> None:
    scope = scopes(tx.org, lead)
    if scope.visibility == "self" or set(scope.subscription) <= {"self"}:
        return
    metrics = ", ".join(f"{metric.name}: {metric.value}" for metric in folded.metrics)
    body = "\n".join(filter(None, [folded.conclusion, metrics, tx.voice.say(folded.verification)]))
    if (last := tx.mail.last_heartbeat(lead)) is None or last.body != body:
        letters.send(tx, RETINUE, lead, "heartbeat", body)
        tx.mail.drop_heartbeats(lead, keep=KEPT)


def _raise_overdue(tx: Transaction, since: datetime) -> None:
    for task in tx.tasks.overdue():
        newly = not (task.overdue(since) and task.created_at <= since)
        if newly and tx.org.position(task.assignee):
            for reader in filter(None, [task.assignee, tx.org.lead_above(task.assignee)]):
                letters.send(tx, RETINUE, reader, "escalation", tx.phrase("overdue", task=task.id, who=task.assignee))
