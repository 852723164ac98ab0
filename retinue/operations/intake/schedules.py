"""Recurring work. A Trigger is named after its schedule and its due time, so each is raised once."""

from datetime import datetime

from retinue.adapters.store import Transaction
from retinue.domain.assessment import Decision
from retinue.domain.brief import Brief
from retinue.domain.chat import Address, Trigger
from retinue.domain.plan import Due
from retinue.domain.ticket import Ticket
from retinue.domain.values import OPERATOR, RETINUE
from retinue.operations.intake import accept
from retinue.operations.intake.receive import TERMINAL
from retinue.operations.organisation.heartbeat import beat

MAX_IN_REVIEW = 5


def fall_due(tx: Transaction, due: Due) -> None:
    if due.schedule is not None:
        _open(tx, due.schedule, due.at)
    elif not tx.paused:
        beat(tx)


def _open(tx: Transaction, name: str, at: datetime) -> None:
    schedule = tx.org.team.schedules.get(name)
    position = tx.org.resolve(schedule.position) if schedule else None
    if schedule is None or position is None:
        return
    # It speaks with the authority of whoever may edit team.yml.
    id = f"schedule:{name}:{at:%Y-%m-%dT%H:%M:%SZ}"
    trigger = Trigger(id=id, address=TERMINAL, sender=OPERATOR, text=schedule.text, at=at)
    if not tx.triggers.add(trigger):
        return
    runs = _runs(tx, name)
    if decision := _skipped(runs, at):
        tx.triggers.decide(id, decision, tx.teams.version())
        return
    brief, post = Brief(task=schedule.text), schedule.post
    report_to = Address(channel=post.channel, peer=post.peer_id, topic=post.topic) if post else None
    granted = accept.mandate(tx, trigger, "schedule", brief, position, schedule.repository)
    ticket = accept.open_root(tx, accept.new_root(tx, granted, brief, tx.org.owners).with_chats(latest=report_to))
    tx.triggers.decide(id, Decision("accept", f"the schedule {name}", ticket.id), granted.policy_version)
    tx.cursors.put(RETINUE, f"schedule:{name}", " ".join(run.id for run in (*runs, ticket) if not run.ended))


def _runs(tx: Transaction, name: str) -> list[Ticket]:
    """The schedule's last run, after those that were still open when it began."""
    ids = (tx.cursors.get(RETINUE, f"schedule:{name}") or "").split()
    return list(filter(None, map(tx.tickets.find, ids)))


def _skipped(runs: list[Ticket], at: datetime) -> Decision | None:
    """Skip a due time that earlier runs stand for.

    A blocked run or an outage would otherwise pile up Tickets, and an absent reviewer pull requests.
    """
    if not runs:
        return None
    if not (last := runs[-1]).resting:
        return Decision("ignore", "the schedule's last run is still open", last.id)
    if last.created_at >= at:
        return Decision("ignore", "the schedule has run since this was due", last.id)
    if len(unmerged := [run for run in runs if not run.ended]) >= MAX_IN_REVIEW:
        return Decision("ignore", "too many of the schedule's pull requests wait for review", unmerged[0].id)
    return None
