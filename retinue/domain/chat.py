"""What channels hear and say, in no platform's terms."""

from datetime import datetime
from typing import Literal

from retinue.domain.values import Value

ROOM = "room"
"""The channel that is the team room's chat box. Its peers are identities, from whichever channel."""


class Address(Value):
    """Where a message goes."""

    channel: str
    peer: str
    """The chat or repository. A direct chat goes by its user's id, so that an identity is enough to reach it."""
    topic: str | None = None
    """The thread or topic inside the chat, where the chat has them."""
    reply_to: str | None = None
    """The message to answer under."""
    direct: bool = False

    @property
    def thread(self) -> str:
        return ":".join(part for part in (self.channel, self.peer, self.topic) if part)

    @property
    def private_to(self) -> str | None:
        """The person whose private chat this is. Work that is asked for in the team room is the team's to see."""
        return f"{self.channel}:{self.peer}".casefold() if self.direct and self.channel != ROOM else None


class Attachment(Value):
    name: str
    media_type: str
    handle: str
    """What the channel needs to fetch the bytes."""


class PullRequest(Value):
    address: Address
    """Its conversation."""
    url: str
    ref: str
    """What git fetches to get its commits."""
    branch: str | None = None
    """Its branch, if Retinue may push there: one in the same repository, and not the default."""
    fork: bool = False
    base: str | None = None
    """The branch that it is to be merged into."""
    state: Literal["open", "merged", "closed"] = "open"


class Followed(Value):
    """A Thread that a Ticket still cares about."""

    address: Address
    owned: bool = False
    """It is a pull request that a Ticket delivers to, so its checks and its fate matter too."""


class Trigger(Value):
    """An inbound message."""

    id: str
    """Made from the platform's own ids, so that a redelivery has the same one."""
    address: Address
    """Where to answer; its `reply_to` is this message."""
    sender: str
    sender_name: str = ""
    human: bool = True
    kind: Literal["message", "checks", "pull request", "event"] = "message"
    """`checks` have failed; a `pull request` was merged, closed or reopened, as `pull` shows; or a Source has an
    `event`, which is `quoted` under the task that the owners have set for it."""
    report_to: Address | None = None
    """Where an event's work is reported, since its sender cannot be answered."""
    row: str | None = None
    """The kind of event, where `policy.admission` tells a channel's kinds apart."""
    addressed: bool = True
    """Said to Retinue: in a direct chat, by a mention or command, or in reply to one of its messages."""
    aside: bool = False
    """Said to someone else, such as another bot in the group, and so no follow-up."""
    text: str
    """Without the mention of Retinue itself."""
    replies_to: str | None = None
    """The id of the message that this one answers."""
    quoted: str = ""
    """The text of that message unless Retinue wrote it, or of the issue that this is a comment on. Untrusted."""
    attachments: tuple[Attachment, ...] = ()
    """Its own files and those of the quoted message."""
    repository: str | None = None
    """The git URL of the repository that the conversation belongs to."""
    pull: PullRequest | None = None
    """The pull request that the conversation is."""
    at: datetime

    @property
    def words(self) -> str:
        return self.text.strip() or ", ".join(file.name for file in self.attachments) or "Do what the quoted text asks."


class Press(Value):
    """A press of a card's button."""

    sender: str
    token: str


class Block(Value):
    """A paragraph. Only `markdown` is ever interpreted, and no kind can notify anyone."""

    kind: Literal["title", "text", "markdown", "code", "link"]
    """A `link` is a web address that a platform gave."""
    text: str


class Button(Value):
    label: str
    token: str
    """Opaque ASCII, at most 32 characters."""


class Message(Value):
    """An outbound message. With buttons it is a card."""

    blocks: tuple[Block, ...]
    buttons: tuple[Button, ...] = ()
    notify: tuple[str, ...] = ()
    """Identities whom it is for. A channel with no direct chats mentions those that are its own."""
