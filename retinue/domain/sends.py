"""Sends: what a person sends at once and a platform delivers as several messages, such as an album or a long paste."""

from datetime import timedelta

from retinue.domain.chat import Part, Trigger

WAIT = timedelta(seconds=1.5)
"""How long a part waits for the next."""
GAP = timedelta(seconds=5)
"""How far apart, by the platform's clock, two parts may be when nothing but time ties them together."""
MAX_FILES = 100
MAX_CHARACTERS = 200_000


def same_album(earlier: Trigger, later: Trigger) -> bool:
    return bool(earlier.part and later.part and later.part.album and later.part.album == earlier.part.album)


def continues(earlier: Trigger, later: Trigger) -> bool:
    """Whether a sender's message is the next part of their last one."""
    return same_album(earlier, later) or (bool(earlier.part) and _right_after(earlier, later))


def illustrates(earlier: Trigger, later: Trigger) -> bool:
    """Whether a file or a forward with no words belongs to the message before it, which had no cause to wait."""
    return bool(later.part) and not later.text and _right_after(earlier, later)


def has_room(whole: Trigger) -> bool:
    return len(whole.attachments) < MAX_FILES and len(whole.text) + len(whole.quoted) < MAX_CHARACTERS


def joined(earlier: Trigger, later: Trigger) -> Trigger:
    """Both as one message, under the earlier one's id. It is answered under the part that has the words."""
    worded = earlier if earlier.text or earlier.addressed > later.addressed or not later.text else later
    addressed = earlier.addressed or later.addressed
    between = "" if earlier.part and earlier.part.cut else "\n"
    return earlier.but(
        address=worded.address,
        addressed=addressed,
        aside=not addressed and (earlier.aside or later.aside),
        text=between.join(filter(None, [earlier.text, later.text])),
        # Each part of a reply may repeat what it quotes.
        quoted=earlier.quoted if later.replies_to else "\n\n".join(filter(None, [earlier.quoted, later.quoted])),
        attachments=tuple(dict.fromkeys((*earlier.attachments, *later.attachments))),
        part=later.part or Part(last=True),
        at=max(earlier.at, later.at),
    )


def _right_after(earlier: Trigger, later: Trigger) -> bool:
    elsewhere = later.aside or later.replies_to not in (None, earlier.replies_to)
    spoken = any(each.spoken or each.recordings for each in (earlier, later))
    ended = earlier.part and earlier.part.last
    return not (elsewhere or spoken or ended) and abs(later.at - earlier.at) <= GAP
