"""What the contract needs from a platform's stand-in.

A channel joins the contract with a file `tests/contract/<provider>.py` that names its subclass of `Driver` as `DRIVER`.
A test that `needs` a capability is collected only for the drivers that declare it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from retinue.domain.chat import Address
from tests.standins.uploads import Uploaded

Capability = Literal[
    "direct chats",
    "buttons",
    "attachments",
    "acknowledgements",
    "expiring tokens",
    "webhooks",
    "groups",
    "edits",
    "recovery",
    "uploads",
]


class Shown(NamedTuple):
    """A message of the bot's, as people now see it."""

    id: str
    text: str
    code: Sequence[str]
    """The content of each code block."""
    notified: Sequence[str]
    """Whom it would notify."""
    buttons: Sequence[str] = ()


class Driver(ABC):
    """Plays the people and the faults. Unless a method says otherwise, a person speaks where others can read it."""

    capabilities: ClassVar[frozenset[Capability]]
    mentions: ClassVar[str]
    """Text that would notify a person and everyone if it were sent as it is."""
    upload_limit: ClassVar[int | None] = None
    """The largest document that the platform takes from a bot, unless each site sets that."""
    fixtures: ClassVar[tuple[str, ...]] = ()
    """The fixtures that the driver is constructed with, such as a real server."""

    @abstractmethod
    def running(self) -> AbstractContextManager[object]:
        """Starts and stops the stand-in. Every other method is called in between."""

    @abstractmethod
    def options(self) -> Mapping[str, Any]:
        """The channel's entry in retinue.yml, with short intervals."""

    @abstractmethod
    def secrets(self) -> Mapping[str, str]:
        """By variable."""

    def issued(self) -> Sequence[str]:
        """Other secrets, such as the tokens that the platform has given the bot so far."""
        return ()

    @abstractmethod
    def shown(self) -> list[Shown]:
        """Oldest first."""

    @abstractmethod
    def mention(self, text: str) -> None:
        """Says `text` after a mention of the bot."""

    @abstractmethod
    def mention_others(self, text: str) -> None:
        """Says `text` to everyone, and again to someone whose name is as close to the bot's as can be."""

    @abstractmethod
    def garble(self) -> None:
        """Offers one event that cannot be read."""

    @abstractmethod
    def redeliver(self) -> None:
        """Offers everything again, including the bot's own messages if the platform ever shows it those."""

    @abstractmethod
    def skew_clock(self, seconds: float) -> None:
        """Puts the platform's clock ahead of the host's, or behind it."""

    def give_up_redelivery(self) -> None:  # noqa: B027
        """Drops what has not been acknowledged, if the platform has a history to recover it from."""

    @abstractmethod
    def outage(self) -> AbstractContextManager[object]:
        """Meanwhile the platform answers nothing, or nothing but errors."""

    @abstractmethod
    def limit_next_send(self) -> None: ...

    @abstractmethod
    def lose_next_response(self) -> None:
        """The next send takes effect, and its answer is lost."""

    @abstractmethod
    def remove(self, address: Address) -> None:
        """Makes a conversation cease to exist for the bot."""

    # Each of the rest belongs to one capability.

    def say_directly(self, text: str) -> None:
        """direct chats"""
        raise NotImplementedError

    def press(self, label: str) -> str:
        """buttons: presses one on the latest message, as whoever `mention`s, and waits for the notice."""
        raise NotImplementedError

    def mention_with_files(self, text: str, picture: bytes, quoted: tuple[str, bytes]) -> None:
        """attachments: a mention that holds a picture and quotes an earlier file."""
        raise NotImplementedError

    def uploaded(self) -> list[Uploaded]:
        """uploads: the bot's files that people can see, oldest first."""
        raise NotImplementedError

    def limit_next_upload(self) -> None:
        """uploads"""
        self.limit_next_send()

    def lose_next_upload_response(self) -> None:
        """uploads: the call that shows the file takes effect, and its answer is lost."""
        self.lose_next_response()

    def unacknowledged(self) -> int:
        """acknowledgements: how many events the platform is still holding."""
        raise NotImplementedError

    def expire_tokens(self) -> None:
        """expiring tokens"""
        raise NotImplementedError

    def webhook_options(self) -> Mapping[str, Any]:
        """webhooks: what to add to `options` to take them."""
        raise NotImplementedError

    def webhook(self, text: str) -> tuple[Mapping[str, str], bytes]:
        """webhooks: mentions the bot, and gives the signed request instead of making it."""
        raise NotImplementedError


def drivers() -> dict[str, type[Driver]]:
    """By provider."""
    stems = sorted(path.stem for path in Path(__file__).parent.glob("*.py"))
    modules = {stem: import_module(f"{__package__}.{stem}") for stem in stems if "test" not in stem}
    return {stem: module.DRIVER for stem, module in modules.items() if hasattr(module, "DRIVER")}
