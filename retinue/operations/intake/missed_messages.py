"""Warning the owners that messages may be lost. Some platforms drop them while no listener is connected.

Every gap is told. Once a few have followed each other, short ones are stored and told together, at growing intervals.
"""

import logging
from datetime import datetime, timedelta

from retinue.adapters.store import Transaction
from retinue.domain.chat import Message
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.values import RETINUE, Value
from retinue.operations.messages.outbox import direct_chats, post

PAUSE_MINUTES = (0, 0, 0, 5, 15, 60, 240)
"""The least time until the next warning, by how many this run of gaps has had."""
RUN_ENDS_AFTER = timedelta(hours=1)
LONG_GAP = timedelta(minutes=30)
CURSOR = "gaps"

logger = logging.getLogger(__name__)


class Run(Value):
    """A run of gaps: its warnings so far, and the gaps since the last of them."""

    warnings: int = 0
    warned_at: datetime
    count: int = 0
    since: datetime | None = None
    until: datetime | None = None

    @property
    def next_warning(self) -> datetime:
        return self.warned_at + timedelta(minutes=PAUSE_MINUTES[min(self.warnings, len(PAUSE_MINUTES) - 1)])


def heard(tx: Transaction, channel: str, keeps_seconds: float) -> None:
    """Record that the platform has answered. A silence that was longer than it keeps messages is a gap."""
    silent = tx.channels.health(channel).silent_seconds
    tx.channels.heard(channel)
    gap = timedelta(seconds=silent) if silent is not None and silent > keeps_seconds else None
    stored = tx.cursors.get(channel, CURSOR)
    run = Run.model_validate_json(stored) if stored else Run(warned_at=tx.now)
    if not run.count and tx.now > run.next_warning + RUN_ENDS_AFTER:
        run = Run(warned_at=tx.now)
    if gap:
        run = run.but(count=run.count + 1, since=run.since or tx.now - gap, until=tx.now)
    if run.since and run.until and (tx.now >= run.next_warning or (gap and gap >= LONG_GAP)):
        _tell(tx, channel, run.count, run.since, run.until)
        run = Run(warnings=run.warnings + 1, warned_at=tx.now)
    if (changed := run.model_dump_json() if run.warnings else None) != stored:
        tx.cursors.put(channel, CURSOR, changed)


def _tell(tx: Transaction, channel: str, count: int, since: datetime, until: datetime) -> None:
    # Rounded outward, since the span is told to the minute.
    span = {"since": f"{since:%Y-%m-%d %H:%M}", "until": f"{until + timedelta(minutes=1):%Y-%m-%d %H:%M}"}
    words = tx.phrase("gap" if count == 1 else "gaps", channel=channel, count=count, **span)
    logger.warning(words)
    tx.audit.add("gap", RETINUE, None, words)
    for chat in direct_chats(tx.org.owners):
        post(tx, WorkflowRef.thread(chat.thread), chat, Message(blocks=(cards.text(words),)))
