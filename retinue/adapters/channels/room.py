"""The team room's chat box. Its pages read the stored messages, so there is nowhere to send them."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from retinue.adapters.channels.base import Inlet, Rejected, Traits
from retinue.domain.chat import Address, Attachment, Message


class Room:
    traits: ClassVar[Traits] = Traits(direct_chats=True, deduplicates=True, guide="")

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        pass

    async def identify(self) -> str:
        return "Retinue"

    async def missing(self) -> list[str]:
        return []

    async def listen(self, inlet: Inlet) -> None:
        raise Rejected("The room has no listener: its messages come from its pages.")

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        raise Rejected("The room takes no webhooks.")

    def fits(self, message: Message) -> bool:
        return True

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        return key

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        pass

    async def fetch(self, attachment: Attachment) -> bytes:
        raise Rejected("The room takes no files.")

    async def close(self) -> None:
        pass
