"""The Effect: one outward act, with a stable key and a stored outcome."""

from datetime import datetime
from typing import Literal

from retinue.domain.artifact import Artifact
from retinue.domain.chat import Address, Message
from retinue.domain.signals import WorkflowRef
from retinue.domain.values import Value


class Effect(Value):
    """A message to deliver, or, with no address, the record that an action was started."""

    key: str
    performer: WorkflowRef
    """The workflow that performs it, in order."""
    ticket: str | None = None
    request: str | None = None
    address: Address | None = None
    message: Message | None = None
    files: tuple[Artifact, ...] = ()
    """The files that go with the message. It links to those that the channel does not upload."""
    upload: Artifact | None = None
    """A file to send in place of the message, which is the link for when that fails."""
    replaces: str | None = None
    """The key of the card whose last block and buttons this message replaces."""
    in_status: bool = False
    """Whether the Ticket's status message says the same. Then this is sent only where there is none."""
    alarm: bool = False
    """Whether it reports another Effect's failure. Then its own failure is reported to nobody."""
    despite_pause: bool = False
    """Whether it is sent during a pause too."""
    secret: bool = False
    """Whether its message is deleted from the store once it has been sent or given up."""

    state: Literal["pending", "sent", "failed", "unknown"] = "pending"
    sent: tuple[str, ...] = ()
    """The platform's ids of the parts sent so far."""
    uncertain_sends: int = 0
    """How many sends of the next part began and have an unknown outcome."""
    tries: int = 0
    not_before: datetime | None = None
    error: str = ""
    revision: int = 0
    created_at: datetime
