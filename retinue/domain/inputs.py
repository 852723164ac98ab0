"""The Input: something a Ticket must read."""

from typing import ClassVar, Literal

from retinue.domain.chat import Address, Attachment, PullRequest
from retinue.domain.values import Value


class Input(Value):
    """Something a Ticket must read. Stored in order and never overwritten."""

    FOR_THE_OCCUPANT: ClassVar = ("message", "feedback", "context", "note", "notice")

    kind: Literal["message", "feedback", "context", "note", "notice", "receipt", "stop", "pull"]
    """Who it is from, and so what it can do.

    A `message` is an admitted person's, `feedback` a trusted machine's, and a `note` Retinue's own. Anyone else's words
    are `context`. That, and Retinue's `notice`, wake nothing. `pull` says that its pull request may need updating.
    """
    sender: str
    text: str = ""
    spoken: bool = False
    """Whether the text is the transcript of a voice note."""
    attachments: tuple[Attachment, ...] = ()
    address: Address | None = None
    trigger: str | None = None
    pull: PullRequest | None = None
    """For a stop: the pull request whose merge or close is the cause."""
