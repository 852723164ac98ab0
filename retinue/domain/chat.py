"""The messages that channels receive and send, in a form that is the same for every platform."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from retinue.domain.forge import LineComments
from retinue.domain.values import Language, Value

ROOM = "room"
"""The channel that is the team room's chat box. Its peers are identities, from whichever channel."""


class Address(Value):
    """Where a message goes."""

    channel: str
    peer: str
    """The chat or repository. A direct chat is named by its user's id, so an identity is enough to reach it."""
    topic: str | None = None
    """The thread or topic inside the chat, where the chat has them."""
    reply_to: str | None = None
    """The message to answer under."""
    review_thread: str | None = None
    """The thread on a pull request's lines that `reply_to` is in."""
    direct: bool = False

    @property
    def thread(self) -> str:
        return ":".join(part for part in (self.channel, self.peer, self.topic) if part)

    @property
    def outside_review_thread(self) -> "Address":
        """The pull request's own conversation, if this is a thread on its lines. Those are kept for answers."""
        return self.but(reply_to=None, review_thread=None) if self.review_thread else self

    @property
    def private_to(self) -> str | None:
        """The person whose private chat this is. Work that is asked for in the team room is the team's to see."""
        return f"{self.channel}:{self.peer}".casefold() if self.direct and self.channel != ROOM else None


class Attachment(Value):
    name: str
    media_type: str
    handle: str
    """What the channel needs to fetch the bytes."""
    voice: Literal["own", "quoted"] | None = None
    """For a voice note: whether it is the message itself, or one that the message quotes or forwards."""

    @property
    def as_quoted(self) -> "Attachment":
        return self.but(voice="quoted") if self.voice else self


class Part(Value):
    """The mark of a message that may be one of several in a send. It waits a moment for the others."""

    album: str | None = None
    """The platform's id for the send, if it gives one."""
    cut: bool = False
    """Whether the text fills a whole message, so that the next part goes on in the middle of a word."""
    last: bool = False
    """Whether the send has had its last part. Retinue sets this, and `until`."""
    until: datetime | None = None

    @classmethod
    def of_bare(cls, text: str, files: Sequence[Attachment]) -> "Part | None":
        """The mark for a platform that sends each chosen file as a message with no words."""
        return cls() if files and not text and not files[0].voice else None


class PullRequest(Value):
    address: Address
    """The pull request's conversation."""
    url: str
    ref: str
    """What git fetches to get its commits."""
    branch: str | None = None
    """The pull request's branch, if Retinue may push there: it is in the same repository, and not the default."""
    fork: bool = False
    base: str | None = None
    """The branch that it is to be merged into."""
    base_is_gone: bool = False
    """Whether it was closed and that branch no longer exists. A forge closes the pull requests into a deleted one."""
    head: str | None = None
    """Its latest commit, when the forge was last asked."""
    state: Literal["open", "merged", "closed"] = "open"


class Followed(Value):
    """A Thread that a channel keeps watching, because a Ticket uses it."""

    address: Address
    owned: bool = False
    """Whether it is a pull request that a Ticket delivers to. Then its checks, merge and close matter too."""


class Trigger(Value):
    """An inbound message."""

    id: str
    """A stable id, made from the platform's own ids, so that a redelivery has the same one."""
    address: Address
    """Where to answer; its `reply_to` is this message."""
    sender: str
    sender_name: str = ""
    human: bool = True
    kind: Literal["message", "checks", "pull request", "base", "event"] = "message"
    """What happened.

    `checks` means that checks failed. `pull request` means that one was merged, closed or reopened, as `pull` shows.
    `base` means that its base has moved, is gone, or is now another branch. An `event` comes from a Source, and is
    `quoted` under the task that the owners set for it.
    """
    report_to: Address | None = None
    """Where an event's work is reported, since its sender cannot be answered."""
    row: str | None = None
    """The kind of event, where `policy.admission` tells a channel's kinds apart."""
    addressed: bool = True
    """Whether it was said to Retinue: in a direct chat, by a mention or command, or in reply to Retinue."""
    aside: bool = False
    """Whether it was said to someone else, such as another bot in the group. Then it is no follow-up."""
    text: str
    """The message's text, without the mention of Retinue itself."""
    spoken: bool = False
    """Whether the text is a transcript. It may be misheard, so it is no command and makes no choice on a card."""
    part: Part | None = None
    replies_to: str | None = None
    """The id of the message that this one answers."""
    quoted: str = ""
    """The text of that message unless Retinue wrote it, or of the issue that this is a comment on. Untrusted."""
    attachments: tuple[Attachment, ...] = ()
    """The message's own files, and those of the quoted message."""
    downloaded: bool = False
    """Whether Retinue has tried to copy those files into its store."""
    repository: str | None = None
    """The git URL of the repository that the conversation belongs to."""
    pull: PullRequest | None = None
    """The pull request that the conversation is."""
    at: datetime

    @property
    def recordings(self) -> tuple[Attachment, ...]:
        """The voice notes that are still to be transcribed."""
        return tuple(file for file in self.attachments if file.voice)

    @property
    def words(self) -> str:
        """The text, or else the files' names. Empty if the message only quotes another."""
        return self.text.strip() or ", ".join(file.name for file in self.attachments)


class Press(Value):
    """A press of a card's button."""

    sender: str
    sender_name: str = ""
    token: str


class Block(Value):
    """One paragraph of a message. Only `markdown` is ever interpreted, and no kind can notify anyone."""

    kind: Literal["title", "text", "markdown", "code", "link"]
    """A `link` is a web address that a platform gave."""
    text: str


class Button(Value):
    label: str
    token: str
    """What a press sends back: opaque ASCII, at most 32 characters."""


class Message(Value):
    """An outbound message. With buttons it is a card."""

    blocks: tuple[Block, ...]
    buttons: tuple[Button, ...] = ()
    notify: tuple[str, ...] = ()
    """Identities whom it is for. A channel with no direct chats mentions those that are its own."""
    review: LineComments | None = None
    """With this, a forge posts the message as one review of the pull request, and never has it split."""
    language: Language = "en"
    """The language of any words that a channel adds, such as a footer."""


class Proposal(Value):
    """The pull request that a branch should have."""

    branch: str
    title: str
    body: Message
    base: str | None = None
    """The branch to merge into. By default, the repository's own."""
    closes: Address | None = None
    """The conversation that asked. If that is an issue of the same repository, merging closes it."""
    draft: bool = False
    retitle: bool = False
    """Whether a pull request that is already open takes `title`. Otherwise a person's choice stands."""
    redraft: bool = False
    """The same for `draft`."""
