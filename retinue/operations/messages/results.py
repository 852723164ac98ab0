"""Recording each message's outcome: sent, postponed, held for someone unreachable, or given up and reported."""

import logging
from datetime import timedelta

from retinue.adapters.channels.base import ChannelError, OutOfReach, Rejected
from retinue.adapters.store import Transaction
from retinue.domain.artifact import Artifact
from retinue.domain.chat import Address, Message
from retinue.domain.effect import Effect
from retinue.domain.text import cards
from retinue.domain.values import RETINUE
from retinue.operations.messages.outbox import direct_chats, post
from retinue.operations.messages.timeline import log

GIVE_UP_AFTER = timedelta(hours=24)
MAX_BACKOFF_SECONDS = 300
UPLOAD_TRIES = 6

# Among the cursors, under a name that no channel can have: the Effect is its sender's until the send returns.
_CONFIRMED = ":confirmed"

logger = logging.getLogger(__name__)


def save(tx: Transaction, effect: Effect) -> Effect:
    return tx.effects.save(effect)


def sent(tx: Transaction, effect: Effect, address: Address) -> Effect:
    # Saved first, so that a confirmation which is being stored meanwhile is waited for, and then removed too.
    saved = tx.effects.save(effect)
    tx.posts.add(address, effect.sent[-1], effect.ticket, effect.request)
    tx.cursors.put(_CONFIRMED, effect.key, None)
    return saved


def confirmed(tx: Transaction, effect: Effect) -> str | None:
    return tx.cursors.of(_CONFIRMED).get(effect.key)


def confirm(tx: Transaction, channel: str, key: str, message_id: str, failure: ChannelError | None) -> None:
    """Record a platform's late report on a message. Some accept a message, and say only later if it arrived."""
    name, _, part = key.rpartition(":")
    effect = tx.effects.get(name)
    if not (effect and (address := effect.address) and address.channel == channel and part.isdecimal()):
        return
    index = int(part)
    awaited = effect.state == "pending" and index == len(effect.sent) and not tx.posts.has(address, message_id)
    if failure is None:
        if awaited:
            tx.cursors.put(_CONFIRMED, effect.key, message_id)
    elif awaited or message_id in effect.sent:
        # From now on this id is known and no longer among the sent, so a repeat changes nothing.
        tx.posts.add(address, message_id, effect.ticket, effect.request)
        tx.cursors.put(_CONFIRMED, effect.key, None)
        effect = effect.but(sent=effect.sent[:index], uncertain_sends=0)
        if effect.state == "failed":
            tx.effects.save(effect)  # Another of its parts has been told of.
        elif isinstance(failure, Rejected):
            refused(tx, effect, address, failure)
        else:
            postpone(tx, effect.but(state="pending", error=str(failure)), None)
            tx.wakes.add(effect.performer, "message_queued")


def refused(tx: Transaction, effect: Effect, address: Address, error: Rejected) -> Effect:
    if isinstance(error, OutOfReach):
        tx.cursors.put(_held(address), effect.key, "")
        if effect.upload:
            # It stays an upload, and the message that it follows is the one that is reported.
            return tx.effects.save(effect.but(state="failed", error=str(error)))
    return give_up(tx, effect.but(state="failed", error=str(error)))


def release(tx: Transaction, address: Address) -> None:
    """Send what was held for a conversation that was out of reach."""
    for key in tx.cursors.of(_held(address)):
        tx.cursors.put(_held(address), key, None)
        # Another arrival may have released it since the keys were read.
        if not ((effect := tx.effects.get(key)) and effect.message and effect.state == "failed"):
            continue
        if effect.request and not effect.replaces and (request := tx.requests.get(effect.request)).state != "open":
            outcome = cards.settled(tx.voice, request)
            effect = effect.but(message=outcome.but(blocks=(*effect.message.blocks[:-1], *outcome.blocks)), sent=())
        tx.effects.save(
            effect.but(state="pending", uncertain_sends=0, tries=0, not_before=None, error="", created_at=tx.now)
        )
        tx.wakes.add(effect.performer, "message_queued")


def _held(address: Address) -> str:
    return f":held:{address.thread}".casefold()


def postpone(tx: Transaction, effect: Effect, seconds: float | None) -> Effect:
    if tx.now - effect.created_at > GIVE_UP_AFTER or (effect.upload and effect.tries >= UPLOAD_TRIES):
        return give_up(tx, effect.but(state="failed"))
    delay = timedelta(seconds=seconds or min(2**effect.tries, MAX_BACKOFF_SECONDS))
    return tx.effects.save(effect.but(tries=effect.tries + 1, not_before=tx.now + delay))


def unwritable(tx: Transaction, key: str, error: str) -> Effect:
    """Record that a channel raised on a message. It is tried once more as plain text, and then given up."""
    effect = tx.effects.get(key)
    assert effect
    assert effect.message
    plain = tuple(block.but(kind="text") if block.kind == "markdown" else block for block in effect.message.blocks)
    if plain == effect.message.blocks:
        return give_up(tx, effect.but(state="failed", error=f"Retinue could not write it ({error}); see its log."))
    # Plain text is split in other places, so it starts again.
    return tx.effects.save(effect.but(message=effect.message.but(blocks=plain), sent=(), not_before=tx.now))


def no_direct_chat(tx: Transaction, effect: Effect) -> Effect:
    """Record that a platform has no direct chats.

    It is reported only if this was the last copy of a card that could have reached anyone.
    """
    effect = tx.effects.save(effect)
    return give_up(tx, effect) if effect.request and not effect.replaces and not _card_is_out(tx, effect) else effect


def _card_is_out(tx: Transaction, effect: Effect) -> bool:
    return any(card.state in ("sent", "pending") for card in tx.effects.cards(effect.request or ""))


def give_up(tx: Transaction, effect: Effect) -> Effect:
    """Record that a message cannot be delivered, show that on its Ticket, and tell the owners."""
    if effect.upload:
        return _link_instead(tx, effect, effect.upload)
    effect = tx.effects.save(effect)
    where, reason = effect.address.thread if effect.address else "", effect.error or "Retinue stopped while sending."
    logger.warning("A message to %s was not delivered: %s", where, reason)
    if effect.replaces or effect.alarm or not effect.ticket:
        return effect
    log(tx, tx.tickets.get(effect.ticket), "undelivered", _undelivered(tx, effect.address, reason), by=RETINUE)
    if _card_is_out(tx, effect):
        return effect
    where = tx.voice.place(effect.address) if effect.address else ""
    alarm = Message(
        blocks=(
            cards.text(tx.phrase("undeliverable", address=where, ticket=effect.ticket)),
            cards.code(tx.voice.say(reason)),
        )
    )
    for address in direct_chats(tx.org.owners):
        post(tx, effect.performer, address, alarm, ticket=effect.ticket, alarm=True)
    return effect


def _undelivered(tx: Transaction, address: Address | None, reason: str) -> str:
    if address is None:
        return reason
    if address.private_to:
        return f"It was for {address.thread}. {reason}"
    return f"It was for a conversation on {tx.voice.platform(address.channel)}. {reason}"


def _link_instead(tx: Transaction, effect: Effect, file: Artifact) -> Effect:
    """Turn an upload that has failed into its message, which links to the room."""
    reason = effect.error or "Retinue stopped while sending."
    log(tx, tx.tickets.get(effect.ticket or ""), "not uploaded", f"{file.name}: {reason}", by=RETINUE)
    tx.wakes.add(effect.performer, "message_queued")
    again = {"state": "pending", "uncertain_sends": 0, "tries": 0, "not_before": tx.now, "created_at": tx.now}
    return tx.effects.save(effect.but(upload=None, sent=(), error=reason, **again))
