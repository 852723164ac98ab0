"""Reading the parts of one send together. Each part is stored as it comes, so a crash loses none."""

from retinue.adapters.store import Transaction
from retinue.domain import sends
from retinue.domain.assessment import Decision
from retinue.domain.chat import Trigger
from retinue.operations.intake import chat_commands

LOOK_AHEAD = 50


def gather(tx: Transaction, trigger: Trigger) -> None:
    """Join a message that has just been stored to its sender's last, if they are one send.

    If that one has been evaluated already, this one follows it to its Ticket.
    """
    if trigger.part:
        trigger = trigger.but(part=trigger.part.but(until=tx.now + sends.WAIT))
    earlier, decided = tx.triggers.last_of_sender(trigger) if trigger.human else (None, None)
    if earlier and (sends.same_album(earlier, trigger) or not chat_commands.parse(trigger)):
        continues = sends.continues(earlier, trigger)
        if continues and not decided and sends.has_room(earlier):
            tx.triggers.replace(sends.joined(earlier, trigger))
            tx.triggers.decide(trigger.id, Decision("joined", "one send with the last message"), tx.teams.version())
            return
        if sends.same_album(earlier, trigger) and decided == "ignore" and sends.has_room(earlier):
            # The caption, and with it the mention, need not be on the first picture.
            trigger = trigger.but(attachments=tuple(dict.fromkeys((*earlier.attachments, *trigger.attachments))))
        follows = continues or (sends.illustrates(earlier, trigger) and not chat_commands.parse(earlier))
        if follows and earlier.addressed and not trigger.addressed:
            tx.triggers.replace(trigger.but(addressed=True, replies_to=earlier.address.reply_to))
            return
    if trigger.part:
        tx.triggers.replace(trigger)


def next_whole(tx: Transaction, thread: str) -> Trigger | None:
    """The Thread's oldest pending message that waits for no further part. One that waits holds up nobody else."""
    first = tx.triggers.next_pending(thread)
    if first is None or not _wait(tx, first):
        return first
    pending = tx.triggers.pending(thread, LOOK_AHEAD)
    latest = {trigger.sender: trigger for trigger in pending}
    return next((each for each in pending if each is not latest[each.sender] or not _wait(tx, each)), None)


def seconds_to_wait(tx: Transaction, thread: str) -> float:
    """How long the Thread's oldest pending message still waits for its next part."""
    first = tx.triggers.next_pending(thread)
    return _wait(tx, first) if first else 0


def _wait(tx: Transaction, trigger: Trigger) -> float:
    return max(0, (trigger.part.until - tx.now).total_seconds()) if trigger.part and trigger.part.until else 0
