"""Warning the owners that messages may be lost. Some platforms drop them while no listener is connected."""

import logging
from datetime import timedelta

from retinue.adapters.store import Transaction
from retinue.domain.chat import Message
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.values import RETINUE
from retinue.operations.messages.outbox import direct_chats, post

logger = logging.getLogger(__name__)


def heard(tx: Transaction, channel: str, keeps_seconds: float) -> None:
    """Record that the platform has answered, and warn the owners if the gap was longer than it keeps messages."""
    silent = tx.channels.health(channel).silent_seconds
    tx.channels.heard(channel)
    if silent is None or silent <= keeps_seconds:
        return
    # Rounded outward, since the span is told to the minute.
    since, until = tx.now - timedelta(seconds=silent), tx.now + timedelta(minutes=1)
    words = tx.phrase("gap", channel=channel, since=f"{since:%Y-%m-%d %H:%M}", until=f"{until:%Y-%m-%d %H:%M}")
    logger.warning(words)
    tx.audit.add("gap", RETINUE, None, words)
    for chat in direct_chats(tx.org.owners):
        post(tx, WorkflowRef.thread(chat.thread), chat, Message(blocks=(cards.text(words),)))
