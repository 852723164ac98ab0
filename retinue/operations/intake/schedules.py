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
    runs = list(tx.tickets.whole((tx.cursors.get(RETINUE, f"schedule:{name}") or "").split()))
    # A child's own pull request stays open after its root has completed.
    still_open = [run.id for run in runs if tx.tickets.open_in_family(run.id)]
    if runs and (decision := _skipped(runs[-1], still_open, at)):
        tx.triggers.decide(id, decision, tx.teams.version())
        return
    brief, post = Brief(task=schedule.text), schedule.post
    report_to = Address(channel=post.channel, peer=post.peer_id, topic=post.topic) if post else None
    granted = accept.mandate(tx, trigger, "schedule", brief, position, schedule.repository)
    ticket = accept.open_root(tx, accept.new_root(tx, granted, brief, tx.org.owners).with_chats(latest=report_to))
    tx.triggers.decide(id, Decision("accept", f"the schedule {name}", ticket.id), granted.policy_version)
    tx.cursors.put(RETINUE, f"schedule:{name}", " ".join([*still_open, ticket.id]))


def _skipped(last: Ticket, still_open: list[str], at: datetime) -> Decision | None:
    """Skip a due time that earlier runs stand for.

    A blocked run or an outage would otherwise pile up Tickets, and an absent reviewer pull requests.
    """
    if not last.resting:
        return Decision("ignore", "the schedule's last run is still open", last.id)
    if last.created_at >= at:
        return Decision("ignore", "the schedule has run since this was due", last.id)
    if len(still_open) >= MAX_IN_REVIEW:
        return Decision("ignore", "too many of the schedule's pull requests wait for review", still_open[0])
    return None
