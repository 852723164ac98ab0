"""The Feishu channel. It imports the SDK only when it first calls the platform."""

import asyncio
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from retinue.adapters.channels.base import Created, Inlet, Traits
from retinue.adapters.channels.feishu import rendering
from retinue.adapters.channels.feishu.options import Options
from retinue.domain.artifact import MB, Artifact
from retinue.domain.chat import Address, Attachment, Message

if TYPE_CHECKING:
    from retinue.adapters.channels.feishu.bot import Bot

_MAX_UPLOAD = 30 * MB
_GUIDE = """\
1. Create a custom app at https://open.feishu.cn/app. For Lark, do so at https://open.larksuite.com/app,
   and set this channel's baseUrl to https://open.larksuite.com.
2. Under Add Features, add Bot.
3. Under Permissions & Scopes, add im:message, im:message.p2p_msg:readonly, im:message.group_at_msg:readonly,
   im:message.group_msg, im:chat:readonly and im:resource.
4. Under Credentials & Basic Info, copy the App ID and the App Secret, and give them here.
5. While this waits for your code, or `retinue up` runs, open Events & Callbacks and choose the persistent
   connection on both tabs. Add the event im.message.receive_v1 and the callback card.action.trigger.
6. Under Version Management & Release, publish a version that is available to your team. Until then it has no bot.
7. Send the bot the code. If that has expired, `retinue connect feishu` gives a new one."""


class Feishu:
    traits: ClassVar[Traits] = Traits(direct_chats=True, deduplicates=True, guide=_GUIDE, questions={"appId": "App ID"})

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        self._name = name
        self._options = Options.read(name, options, secret)
        self._loaded: Bot | None = None

    @staticmethod
    async def create(name: str, options: Mapping[str, Any], tell: Callable[[str], None]) -> Created:
        from retinue.adapters.channels.feishu.creation import create

        return await create(options, tell)

    async def identify(self) -> str:
        return await (await self._bot()).name()

    async def missing(self) -> list[str]:
        return await (await self._bot()).missing()

    async def listen(self, inlet: Inlet) -> None:
        await (await self._bot()).listener.listen(inlet)

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> Mapping[str, Any]:
        return await (await self._bot()).listener.webhook(headers, body, inlet)

    def fits(self, message: Message) -> bool:
        return rendering.fits(message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        return await (await self._bot()).sender.send(address, message, key, in_doubt)

    def takes(self, file: Artifact) -> bool:
        return file.size <= _MAX_UPLOAD

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        return await (await self._bot()).sender.upload(address, file, data, key)

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        await (await self._bot()).sender.edit(message_id, message)

    async def fetch(self, attachment: Attachment) -> bytes:
        return await (await self._bot()).fetch(attachment)

    async def close(self) -> None:
        if self._loaded:
            self._loaded.close()
            self._loaded = None

    async def _bot(self) -> "Bot":
        if self._loaded is None:
            module = await asyncio.to_thread(import_module, f"{__package__}.bot")
            self._loaded = self._loaded or module.Bot(self._name, self._options)
        return self._loaded
