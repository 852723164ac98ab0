"""Delivering stored messages: in order for each conversation, and with every outcome recorded."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from retinue.adapters.channels.base import Channel, EditsByKey, OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.splitting import split
from retinue.adapters.store import Outage, Transaction
from retinue.adapters.store.tickets import Superseded
from retinue.domain.chat import Address, Message
from retinue.domain.effect import Effect
from retinue.domain.errors import RetinueError
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.operations.messages import files, results, status
from retinue.operations.messages.outbox import unheld
from retinue.operations.messages.results import GIVE_UP_AFTER, MAX_BACKOFF_SECONDS
from retinue.operations.runtime import Runtime

SHORT = 300

logger = logging.getLogger(__name__)


async def deliver(runtime: Runtime, workflow: str) -> float | None:
    """Send what a workflow has pending. Returns the seconds until the rest is worth another try."""
    pending, waiting = await runtime.read(_due, workflow)
    return await _in_order(runtime, pending, waiting)


def _due(tx: Transaction, workflow: str) -> tuple[list[Effect], dict[str, datetime]]:
    """A workflow's pending messages, and until when each conversation must wait.

    A Ticket's messages must not overtake its Thread's acknowledgement.
    """
    pending = unheld(tx, tx.effects.having("pending", workflow))
    threads = {effect.address.thread for effect in pending if effect.address and effect.ticket == workflow}
    return pending, {
        thread: max(ahead.not_before or tx.now, tx.now + min(tx.now - ahead.created_at, timedelta(seconds=10)))
        for thread in threads
        for ahead in tx.effects.having("pending", WorkflowRef.thread(thread).workflow)
        if ahead.ticket == workflow
    }


async def deliver_on_socket(runtime: Runtime, name: str, listening: Channel) -> None:
    """Send what any workflow has pending on a channel, from the process that holds its one socket.

    It is given the channel that listens, since one opened after a change to retinue.yml would connect a second time.
    """
    pending = await runtime.read(lambda tx: unheld(tx, tx.effects.pending(name)))
    await _in_order(runtime, pending, {}, listening)


async def _in_order(
    runtime: Runtime, pending: list[Effect], waiting: dict[str, datetime], listening: Channel | None = None
) -> float | None:
    for effect in pending:
        if effect.address is None or effect.message is None or effect.address.thread in waiting:
            continue
        thread = effect.address.thread
        if effect.not_before is None or effect.not_before <= datetime.now(UTC):
            try:
                effect = await _attempt(runtime, effect, effect.address, effect.message, listening)
            except (Outage, Superseded):
                raise
            except Exception as error:
                # Raising would have this message tried for ever, and hold up every later one.
                logger.exception("A message to %s could not be written", thread)
                effect = await runtime.write(results.unwritable, effect.key, type(error).__name__)
        if effect.state == "pending" and effect.not_before:
            waiting[thread] = effect.not_before
    return max((min(waiting.values()) - datetime.now(UTC)).total_seconds(), 0.01) if waiting else None


async def _attempt(
    runtime: Runtime, effect: Effect, address: Address, message: Message, listening: Channel | None
) -> Effect:
    try:
        channel = listening or runtime.channel(address.channel)
        if address.direct and not channel.traits.direct_chats:
            return await runtime.write(
                results.no_direct_chat, effect.but(state="failed", error="It has no direct chats.")
            )
        if effect.in_status and channel.traits.edits and await runtime.read(_shows_status, effect, address):
            return await runtime.write(results.save, effect.but(state="sent"))
        if channel.traits.one_socket and not listening:
            return await _leave_to_listener(runtime, effect)
        if effect.replaces:
            if (follows := await _rewrite(runtime, channel, effect.replaces, address, message)) is None:
                return await runtime.write(results.save, effect.but(state="sent"))
            message = follows
        if (whole := await files.completed(runtime, channel, effect, message)) is None:
            return await runtime.write(results.save, effect.but(state="sent"))
        parts = [whole] if effect.upload else await _parts(whole, channel)
        for index in range(len(effect.sent), len(parts)):
            id = await runtime.read(results.confirmed, effect) if effect.uncertain_sends else None
            if id is None:
                if effect.uncertain_sends > 1 and not channel.traits.deduplicates:
                    return await runtime.write(results.give_up, effect.but(state="unknown"))
                # Stored first: a crash during the send is one more outcome that nobody knows.
                saved = await runtime.write(results.save, effect.but(uncertain_sends=effect.uncertain_sends + 1))
                effect = saved.but(uncertain_sends=effect.uncertain_sends)
                key, in_doubt = f"{effect.key}:{index}", effect.uncertain_sends > 0
                if effect.upload:
                    id = await files.upload(runtime, channel, address, effect.upload, key, in_doubt)
                else:
                    id = await channel.send(address, parts[index], key, in_doubt=in_doubt)
            state = "sent" if index == len(parts) - 1 else "pending"
            effect = await runtime.write(
                results.sent, effect.but(sent=(*effect.sent, id), uncertain_sends=0, state=state), address
            )
        return effect
    except Rejected as error:
        return await runtime.write(results.refused, effect, address, error)
    except OutcomeUnknown as error:
        return await runtime.write(
            results.postpone, effect.but(uncertain_sends=effect.uncertain_sends + 1, error=str(error)), None
        )
    except TryLater as error:
        return await runtime.write(results.postpone, effect.but(error=str(error)), error.seconds)
    except RetinueError as error:
        return await runtime.write(results.postpone, effect.but(error=str(error)), None)


async def _parts(message: Message, channel: Channel) -> list[Message]:
    """A long message takes a second to cut. Most are short, and take less time than handing them to a thread."""
    if sum(len(block.text) for block in message.blocks) < SHORT:
        return split(message, channel.fits)
    return await asyncio.to_thread(split, message, channel.fits)


def _shows_status(tx: Transaction, effect: Effect, address: Address) -> bool:
    return status.is_shown(tx, tx.tickets.get(tx.tickets.get(effect.ticket or "").root), address)


async def _leave_to_listener(runtime: Runtime, effect: Effect) -> Effect:
    """Wait for the listener to send the message.

    The workflow keeps watching, so that a message which no listener takes is still given up and reported.
    """
    now = datetime.now(UTC)
    if (age := now - effect.created_at) > GIVE_UP_AFTER:
        return await runtime.write(
            results.give_up, effect.but(state="failed", error=effect.error or "Nothing listens there.")
        )
    return effect.but(not_before=now + min(age + timedelta(seconds=1), timedelta(seconds=MAX_BACKOFF_SECONDS)))


async def _rewrite(runtime: Runtime, channel: Channel, key: str, address: Address, outcome: Message) -> Message | None:
    """Edit a sent card to show its outcome. Where it cannot be edited, return the message to send after it."""
    card = await runtime.read(lambda tx: tx.effects.get(key))
    if not (card and card.state == "sent" and card.message):
        return None
    *_, last = await _parts(card.message, channel)
    settled = outcome.but(blocks=(*last.blocks[:-1], *outcome.blocks))
    if channel.traits.edits:
        await channel.edit(address, card.sent[-1], settled)
        return None
    if isinstance(channel, EditsByKey):
        with suppress(Rejected):
            await channel.edit_by_key(address, f"{card.key}:{len(card.sent) - 1}", settled)
            return None
    return outcome.but(blocks=(*(cards.text(block.text) for block in card.message.blocks[:-1][:2]), *outcome.blocks))
