"""Sends a card once: to the right place, and in the richest form that Feishu takes."""

import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.feishu import rendering
from retinue.adapters.channels.feishu.api import Api
from retinue.adapters.channels.feishu.client import Refusal
from retinue.adapters.channels.feishu.options import Options
from retinue.domain.artifact import MB, Artifact
from retinue.domain.chat import Address, Message

T = TypeVar("T")

_BAD_CARD = {230001, 230025, 230099}
_NO_THREADS = {230071, 230072}
_GONE = {230011, 230019, 230050, 230110, 230111, 231003, 99992354}
_READ_BACK = 200
_MAX_PICTURE = 10 * MB


class Sender:
    def __init__(self, api: Api, options: Options) -> None:
        self._api = api
        self._app_id = options.app_id

    async def send(self, address: Address, message: Message, key: str, in_doubt: bool) -> str:
        if not rendering.fits(message):
            raise Rejected("The message is too long for Feishu. Split it first.")
        uuid = self._uuid(address, key)
        mark = f"r{uuid[: rendering.MARK_LENGTH - 1]}"
        # Feishu forgets a uuid after an hour, and nothing says how long ago the earlier try was.
        if in_doubt and (earlier := await self._find(address, mark)):
            return earlier
        return await _write(partial(self._place, address, uuid, "interactive"), message, mark)

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str) -> str:
        """Sends a picture or a file. Its message can hold no mark, so only the uuid prevents a duplicate."""
        if file.picture and file.size <= _MAX_PICTURE:
            with suppress(Refusal):  # It has too many pixels, and will do as a file.
                content = await self._api.upload("image", file.name, data)
                return await self._place(address, self._uuid(address, key), "image", content)
        content = await self._api.upload("file", file.name, data)
        return await self._place(address, self._uuid(address, key), "file", content)

    async def edit(self, id: str, message: Message) -> None:
        await _write(partial(self._api.patch, id), message)

    def _uuid(self, address: Address, key: str) -> str:
        return hashlib.sha256(f"{self._app_id} {address.thread} {key}".encode()).hexdigest()[:32]

    async def _place(self, address: Address, uuid: str, kind: str, content: str) -> str:
        """Posts a message as a reply.

        If that message was recalled, it goes to the thread or chat, provided that still exists.
        """
        for target in _targets(address):
            try:
                return await self._reply(target, not address.direct, kind, content, uuid)
            except Refusal as refusal:
                if refusal.code not in _GONE:
                    raise
        if address.topic:
            raise Rejected(
                f"The thread of {address.topic} in {address.peer} is gone: that message was recalled or deleted."
            )
        return await self._api.post(address.peer, address.direct, kind, content, uuid)

    async def _reply(self, target: str, in_thread: bool, kind: str, content: str, uuid: str) -> str:
        try:
            return await self._api.reply(target, in_thread, kind, content, uuid)
        except Refusal as refusal:
            if refusal.code not in _NO_THREADS:
                raise
        return await self._api.reply(target, False, kind, content, uuid)

    async def _find(self, address: Address, mark: str) -> str | None:
        """Looks for our own card with this mark. If history cannot be read, only the uuid prevents a duplicate."""
        try:
            container = await self._container(address)
            if container is None:
                return None
            looked = 0
            async for item in self._api.newest_first(*container):
                match item:
                    case {"message_id": str(id), "sender": {"id": self._app_id}, "body": {"content": str(card)}}:
                        if mark in card:
                            return id
                if (looked := looked + 1) == _READ_BACK:
                    break
        except Rejected:
            pass
        return None

    async def _container(self, address: Address) -> tuple[str, str] | None:
        for target in _targets(address):
            match await self._api.message(target):
                case [{"thread_id": str(thread)}, *_] if thread:
                    return "thread", thread
                case [{"chat_id": str(chat)}, *_] if address.direct:
                    return "chat", chat
        chat = self._api.direct_chats.get(address.peer, "") if address.direct else address.peer
        return ("chat", chat) if chat else None


def _targets(address: Address) -> list[str]:
    return list(dict.fromkeys(id for id in (address.reply_to, address.topic) if id))


async def _write(write: Callable[[str], Awaitable[T]], message: Message, mark: str = "") -> T:
    *richer, plainest = rendering.cards(message, mark)
    for card in richer:
        try:
            return await write(card)
        except Refusal as refusal:
            if refusal.code not in _BAD_CARD:
                raise
    return await write(plainest)
