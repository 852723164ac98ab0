"""The interface between Retinue and a platform.

A channel only translates. Splitting, retrying, deduplicating and authorising happen once, outside it.
"""

import math
from collections.abc import Callable, Collection, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from retinue.domain.artifact import Artifact
from retinue.domain.chat import Address, Attachment, Followed, Message, Press, Proposal, PullRequest, Trigger
from retinue.domain.forge import Author


class ChannelError(Exception):
    """A call to the platform did not succeed. The message holds no secret."""


class Rejected(ChannelError):
    """The platform refused, and would refuse again."""


class OutOfReach(Rejected):
    """The platform lets the bot speak here only once someone has written. The message is held until then."""


class TryLater(ChannelError):
    """The call had no effect: the platform is unreachable or asks the bot to wait."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class OutcomeUnknown(ChannelError):
    """The call may or may not have taken effect."""


class Inlet(Protocol):
    """Where a channel passes the events that it receives. It acknowledges an event only after the call returns."""

    async def receive(self, trigger: Trigger) -> None: ...

    async def press(self, press: Press) -> str:
        """Handles a button press, and returns a short notice for the person who pressed."""

    async def skip(self, reason: str) -> None:
        """Counts a malformed event."""

    async def alive(self) -> None:
        """Notes that the platform has just answered."""

    async def cursors(self) -> dict[str, str]:
        """Everything that this channel has stored with `remember`."""

    async def remember(self, key: str, value: str | None) -> None:
        """Stores how far something has been read, after handing in what was read. None forgets it."""

    async def followed(self, peer: str = "") -> list[Followed]:
        """The Threads of this channel's open Tickets, and of those that ended within two weeks.

        With a `peer`, only those that are its topics.
        """

    async def keep(self, data: bytes) -> str:
        """Stores a file that the platform will not give for long. Returns the handle for its Attachment."""

    async def members(self, users: Collection[str]) -> None:
        """Stores the whole list of users whom the platform confirms as members. It replaces the previous list."""

    async def recall(self, id: str) -> Trigger | None:
        """The Trigger received under this id, for a platform that names a quoted message without showing it."""

    async def confirm(self, key: str, message_id: str, failure: ChannelError | None = None) -> None:
        """Records the platform's later report on the send with this key.

        It may repeat, and may come before `send` returns.
        """

    async def reachable(self, address: Address) -> None:
        """Notes that someone has written here, so messages held as `OutOfReach` can be sent."""

    async def moved(self, old: str, new: str) -> None:
        """Notes that the platform has given a chat a new id. Safe to repeat."""


class Traits(NamedTuple):
    """What a platform can do, and how it is set up."""

    direct_chats: bool
    deduplicates: bool
    """Whether sending again with the same key gives no second message."""
    guide: str
    """The steps that `retinue connect` prints first."""
    questions: Mapping[str, str] = MappingProxyType({})
    """The options that `retinue connect` asks for when they are not set, each with its prompt."""
    keeps_seconds: float = math.inf
    """How long the platform keeps a message that nobody has received. The owners are told of a longer outage."""
    edits: bool = True
    """Whether messages can be edited. If not, `edit` is never called, and a card's outcome is sent as a new message."""
    edit_seconds: float = 4
    """The least time between two edits of status messages in one chat, leaving room under its limit for other sends."""
    buttons: bool = True
    one_socket: bool = False
    """Whether a second connection would end the first. If so, only the listening process calls the platform."""
    machine: str | None = None
    """For a Source that no person writes to: the user id of its events, which `retinue connect` admits."""


class Channel(Protocol):
    traits: ClassVar[Traits]

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        """Reads the options, with no I/O.

        `secret` looks up a variable by name. A missing secret or bad `options` raise `Blocked`.
        """

    async def identify(self) -> str:
        """Checks the credentials and returns the bot's name as people type it."""

    async def missing(self) -> list[str]:
        """One sentence for each missing permission or setting, saying where to grant it."""

    async def listen(self, inlet: Inlet) -> None:
        """Passes events to `inlet` until it is cancelled or raises `ChannelError`. The caller starts it again.

        It may return when the platform asks for a new connection, and is then started again with no pause.
        """

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> Mapping[str, Any] | None:
        """Handles one pushed event and returns the JSON to answer with.

        Raises `Rejected` unless the event is proven to come from the platform.
        """

    def fits(self, message: Message) -> bool:
        """Whether the platform takes this as one message."""

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        """Sends once and returns the platform's id for the message.

        `key` is the same on every retry, and `in_doubt` says that an earlier try may have arrived.
        """

    async def edit(self, address: Address, message_id: str, message: Message) -> None: ...

    async def fetch(self, attachment: Attachment) -> bytes: ...

    async def close(self) -> None: ...


@runtime_checkable
class Challenged(Protocol):
    """A channel whose platform verifies the webhook's URL with a GET request."""

    def challenge(self, query: Mapping[str, str]) -> str:
        """Returns the text to answer with, or raises `Rejected`."""


@runtime_checkable
class EditsByKey(Protocol):
    """A channel that cannot `edit`, but whose platform knows a card by the key with which it was sent."""

    async def edit_by_key(self, address: Address, key: str, message: Message) -> None:
        """Edits the card sent with `key`. If this raises `Rejected`, the card's outcome is sent as a new message."""


@runtime_checkable
class Uploads(Protocol):
    """A channel that can send files. Without this, or if an upload is `Rejected`, people get a link to the room."""

    def takes(self, file: Artifact) -> bool:
        """Whether the platform takes a file of this size and kind. Does no I/O."""

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        """Sends the file as a message of its own. It makes the same promises as `send`."""


class Created(NamedTuple):
    options: Mapping[str, str]
    secret: str
    secret_option: str
    """The option that names the secret's variable."""
    default_variable: str
    owner: str | None
    """The user who created it, if the platform says."""


@runtime_checkable
class Creates(Protocol):
    """A channel whose platform lets `retinue connect` create the app, with its permissions."""

    @staticmethod
    async def create(name: str, options: Mapping[str, Any], tell: Callable[[str], None]) -> Created:
        """Tells the person what to open, and waits until they have created it. It sets the option `appId`."""


class Remote(NamedTuple):
    url: str
    authorization: str
    """The value of the HTTP header with which git signs in. It stays on the host."""


@runtime_checkable
class Forge(Protocol):
    """A channel that also hosts repositories, each of which is one of its peers."""

    def hosts(self, url: str) -> str | None:
        """The peer that a git URL names, if it is one of this channel's. Does no I/O."""

    async def remote(self, peer: str) -> Remote: ...

    async def pull_from(self, peer: str, branch: str) -> PullRequest | None:
        """The branch's open pull request, or else its latest."""

    async def author(self) -> Author:
        """The name and address under which the forge shows a commit as the bot's."""

    async def propose(self, peer: str, proposal: Proposal) -> PullRequest:
        """Opens the branch's pull request, or updates the open one if Retinue opened it. Safe to repeat."""

    async def issue_text(self, peer: str, number: int) -> str:
        """An issue's title and description. Empty if that number is a pull request's."""

    async def discussion(self, pull: PullRequest) -> str:
        """What a reader of the pull request's page sees: its description, comments, reviews and failed checks."""
