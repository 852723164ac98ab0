"""Warning the owners before a disk is full, while a message can still be stored."""

import logging
import shutil
import socket
from typing import Literal, NamedTuple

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


class Space(NamedTuple):
    kind: Literal["disk", "database"]
    free: float
    least: float
    """The gigabytes under which the owners are warned."""


async def check(runtime: Runtime) -> str:
    home, *database = await runtime.read(_measure)
    if home.free < home.least:
        raise RetinueError(f"Only {home.free:,.2f} GB is free; make room, or run `retinue prune`.")
    for each in database:
        if each.free < each.least:
            raise RetinueError(f"Only {each.free:,.2f} GB of `database.maxGb` is left; make room, and raise it.")
    if runtime.store.engine.name != "sqlite" and not database:
        return f"{home.free:,.1f} GB free in the home; set `database.maxGb` to watch PostgreSQL too"
    return f"{home.free:,.1f} GB free"


async def watch(runtime: Runtime, worker: str) -> None:
    def warn(tx: Transaction) -> None:
        for space in _news(tx, worker):
            _warn(tx, worker, space)

    if await runtime.read(_news, worker):
        await runtime.write(warn)


def _measure(tx: Transaction) -> list[Space]:
    """The home's disk, and PostgreSQL's room if the settings state it. PostgreSQL does not tell what its disk has."""
    settings, usage = tx.home.settings(), shutil.disk_usage(tx.home.path)
    spaces = [Space("disk", usage.free / GB, settings.worker.low_disk_gb or min(LOW_GB, usage.total / GB * LOW_SHARE))]
    if (most := settings.database.max_gb) and (used := tx.figures.postgresql_bytes()):
        spaces.append(Space("database", max(most - used / GB, 0), most * LOW_SHARE))
    return spaces


def _news(tx: Transaction, worker: str) -> list[Space]:
    """What is low, if a day has passed since its last warning, or half of what was free then has gone."""

    def is_news(space: Space) -> bool:
        at, was_free = map(float, (tx.cursors.get(RETINUE, _key(worker, space)) or "0 0").split())
        return tx.now.timestamp() - at > REPEAT_SECONDS or space.free < was_free / 2

    return [space for space in _measure(tx) if space.free < space.least and is_news(space)]


def _key(worker: str, space: Space) -> str:
    """Each worker has a disk of its own, and all share the database."""
    return f"disk:{worker}" if space.kind == "disk" else space.kind


def _warn(tx: Transaction, worker: str, space: Space) -> None:
    words = tx.phrase(f"low {space.kind}", host=socket.gethostname(), gb=f"{space.free:,.2f}")
    logger.warning(words)
    tx.cursors.put(RETINUE, _key(worker, space), f"{tx.now.timestamp()} {space.free}")
    tx.audit.add("disk", RETINUE, None, words)
    for chat in direct_chats(tx.org.owners):
        post(tx, WorkflowRef.thread(chat.thread), chat, Message(blocks=(cards.text(words),)), despite_pause=True)
