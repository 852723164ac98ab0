"""Warning the owners before the disk is full, while a message can still be stored."""

import logging
import shutil
import socket

from retinue.adapters.config import Home
from retinue.adapters.store import Transaction
from retinue.domain.chat import Message
from retinue.domain.errors import RetinueError
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.values import RETINUE
from retinue.operations.messages.outbox import direct_chats, post
from retinue.operations.runtime import Runtime

GB = 2**30
LOW_GB, LOW_SHARE = 5, 0.1
REPEAT_SECONDS = 86_400

logger = logging.getLogger(__name__)


async def check(runtime: Runtime) -> str:
    free, is_low = _measure(runtime.home)
    if is_low:
        raise RetinueError(f"Only {free:,.2f} GB is free; make room, or run `retinue prune`.")
    unwatched = "" if runtime.store.engine.name == "sqlite" else " in the home; PostgreSQL's disk is not watched"
    return f"{free:,.1f} GB free{unwatched}"


async def watch(runtime: Runtime, worker: str) -> None:
    free, is_low = _measure(runtime.home)
    if is_low and await runtime.read(_is_news, worker, free):
        await runtime.write(_warn, worker, free)


def _measure(home: Home) -> tuple[float, bool]:
    """The free gigabytes, and whether they are too few."""
    usage = shutil.disk_usage(home.path)
    least = home.settings().worker.low_disk_gb or min(LOW_GB, usage.total / GB * LOW_SHARE)
    return usage.free / GB, usage.free / GB < least


def _is_news(tx: Transaction, worker: str, free: float) -> bool:
    """Whether a day has passed since the last warning, or half of what was free then has gone."""
    at, was_free = map(float, (tx.cursors.get(RETINUE, f"disk:{worker}") or "0 0").split())
    return tx.now.timestamp() - at > REPEAT_SECONDS or free < was_free / 2


def _warn(tx: Transaction, worker: str, free: float) -> None:
    words = tx.phrase("low disk", host=socket.gethostname(), gb=f"{free:,.2f}")
    logger.warning(words)
    tx.cursors.put(RETINUE, f"disk:{worker}", f"{tx.now.timestamp()} {free}")
    tx.audit.add("disk", RETINUE, None, words)
    for chat in direct_chats(tx.org.owners):
        post(tx, WorkflowRef.thread(chat.thread), chat, Message(blocks=(cards.text(words),)), despite_pause=True)
