"""Keeping a channel's status messages current, from the one process that listens on it.

A status is a view of the store and not an Effect: a lost edit is made good by the next, and none enters a workflow's
history. A request that ends before its first edit costs nothing at all.
"""

import asyncio
import hashlib
import logging
import time
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from retinue.adapters.channels.base import Channel, ChannelError, Rejected, TryLater
from retinue.adapters.store import Outage, Transaction
from retinue.adapters.store.events import Bookmark
from retinue.domain.chat import Address, Button, Message
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.operations.messages import status
from retinue.operations.messages.status import ABANDONED
from retinue.operations.runtime import Runtime

ROUND_SECONDS = 0.5
LOOKS_PER_ROUND = 20
EDITS_A_SECOND = 0.8
"""Over all of a channel's chats. Slack allows a workspace 50 a minute."""
SLOWEST_SECONDS = 60

logger = logging.getLogger(__name__)


class Edit(NamedTuple):
    key: str
    address: Address
    message_id: str
    message: Message
    phases: tuple[str, ...] | None
    """None for the last edit of this message."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.message.model_dump_json().encode()).hexdigest()[:16]


@dataclass
class Watched:
    """A root whose status may need an edit."""

    since: float = field(default_factory=time.monotonic)
    look_at: float = 0
    edited_at: float = 0
    phases: tuple[str, ...] = ()


class StatusEditor:
    def __init__(self, runtime: Runtime, name: str, channel: Channel) -> None:
        self._runtime, self._name, self._channel = runtime, name, channel
        self._gap = channel.traits.edit_seconds
        self._watched: dict[str, Watched] = {}
        self._edited: dict[str, dict[str, str]] = {}
        """By root and message, the digest of what is shown. It is stored too, for whoever listens next."""
        self._backlog: list[str] = []
        """The roots that were open at the start, and have not been looked at. They must not delay a new one."""
        self._chat_free_at: dict[str, float] = {}
        self._seen: Bookmark | None = None

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            try:
                await self._notice_changes()
                now = time.monotonic()
                due = sorted((each.look_at, root) for root, each in self._watched.items() if each.look_at <= now)
                for _, root in due[:LOOKS_PER_ROUND]:
                    await self._look(root, self._watched[root])
                await self._look_at_backlog(max(LOOKS_PER_ROUND - len(due), 1))
            except Exception as error:
                if not isinstance(error, Outage):
                    logger.exception("A status message on %s could not be updated", self._name)
                await asyncio.sleep(self._gap)

    async def _look_at_backlog(self, looks: int) -> None:
        until = time.monotonic() + ROUND_SECONDS
        while self._backlog and looks > 0 and time.monotonic() < until:
            root, looks = self._backlog.pop(), looks - 1
            await self._look(root, self._watched.setdefault(root, Watched()))

    async def _notice_changes(self) -> None:
        if (since := self._seen) is None:
            seen, stored, self._backlog = await self._runtime.read(self._catch_up)
            for key, digest in stored.items():
                self._edited.setdefault(key.partition(" ")[0], {})[key.partition(" ")[2]] = digest
            roots = self._edited.keys() - self._backlog
        else:
            seen, roots = await self._runtime.read(lambda tx: tx.events.roots_changed(since, self._name))
        self._seen = seen
        for root in roots:
            self._watched.setdefault(root, Watched(look_at=time.monotonic() + self._gap / 2))

    def _catch_up(self, tx: Transaction) -> tuple[Bookmark, dict[str, str], list[str]]:
        return tx.events.bookmark(), tx.cursors.of(self._cursors), tx.tickets.open_roots_on(self._name)

    @property
    def _cursors(self) -> str:
        return status.cursors(self._name)

    async def _look(self, root: str, watched: Watched) -> None:
        watched.look_at = time.monotonic() + self._gap / 2
        shown = self._edited.get(root, {})
        edits, goes_on = await self._runtime.read(self._wanted, root, list(shown))
        stale = [edit for edit in edits if shown.get(edit.key) not in (edit.digest, ABANDONED)]
        for edit in stale:
            # Detail matters less the longer a job runs, and each edit counts against the platform's quota.
            pause = (
                min((time.monotonic() - watched.since) / 10, SLOWEST_SECONDS) if edit.phases == watched.phases else 0
            )
            if time.monotonic() >= max(self._chat_free_at.get(edit.address.peer, 0), watched.edited_at + pause):
                await self._edit(root, edit)
                watched.edited_at, watched.phases = time.monotonic(), edit.phases or ()
        for edit in edits:
            if edit.phases is None and shown.get(edit.key) in (edit.digest, ABANDONED):
                await self._remember(root, edit.key, None)
        if not (stale or goes_on):
            del self._watched[root]

    def _wanted(self, tx: Transaction, id: str, edited: list[str]) -> tuple[list[Edit], bool]:
        """How the root's messages should read, and whether that will change with no event to say so."""
        root = tx.tickets.get(id)
        current = status.acknowledgement(tx, root)
        if tx.paused or (current and current.state == "pending"):
            return [], True
        edits, working = [], False
        for key in dict.fromkeys([*edited, *([current.key] if current and not root.resting else [])]):
            sent = tx.effects.get(key)
            if not (sent and sent.sent and sent.message and sent.address and sent.address.channel == self._name):
                continue
            message, phases = sent.message, None
            if current and key == current.key:
                message, now = self._with_status(tx, root, sent.address, message)
                if not root.resting:
                    phases, working = now.phases, now.working
            edits.append(Edit(key, sent.address, sent.sent[-1], message, phases))
        return edits, working

    def _with_status(
        self, tx: Transaction, root: Ticket, address: Address, opening: Message
    ) -> tuple[Message, status.Status]:
        """The message with as many parts as the platform takes, since an edit cannot be split."""
        # Work from a direct chat may go on in its pull request, which others read.
        discreet = bool(root.private_to) and not address.direct
        for most in range(status.MAX_PARTS, 0, -1):
            now = status.of(tx, root, most, discreet=discreet)
            message = opening.but(blocks=(*opening.blocks, *now.blocks))
            message = message if root.resting else self._stoppable(tx, root.id, message)
            if self._channel.fits(message):
                break
        return message, now

    def _stoppable(self, tx: Transaction, id: str, message: Message) -> Message:
        if self._channel.traits.buttons:
            return message.but(buttons=(Button(label=tx.phrase("stop"), token=status.STOP + id),))
        return message.but(blocks=(*message.blocks, cards.text(tx.phrase("how to stop", ticket=id))))

    async def _edit(self, root: str, edit: Edit) -> None:
        if edit.key not in self._edited.get(root, {}):
            # Stored first: after a crash the Stop button must still be taken away.
            await self._remember(root, edit.key, "")
        pause = self._gap
        try:
            await self._channel.edit(edit.address, edit.message_id, edit.message)
        except Rejected as error:
            logger.info("The status of %s can no longer be shown: %s", root, error)
            await self._remember(root, edit.key, ABANDONED)
        except ChannelError as error:
            pause = (isinstance(error, TryLater) and error.seconds) or max(pause, 10)
        else:
            await self._remember(root, edit.key, edit.digest)
        now = time.monotonic()
        self._chat_free_at = {peer: at for peer, at in self._chat_free_at.items() if at > now}
        self._chat_free_at[edit.address.peer] = now + max(pause, self._gap)
        await asyncio.sleep(1 / EDITS_A_SECOND)

    async def _remember(self, root: str, key: str, digest: str | None) -> None:
        await self._runtime.write(lambda tx: tx.cursors.put(self._cursors, f"{root} {key}", digest))
        shown = self._edited.setdefault(root, {})
        if digest is not None:
            shown[key] = digest
        elif shown.pop(key, None) is not None and not shown:
            del self._edited[root]
