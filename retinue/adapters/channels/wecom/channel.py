"""The WeCom channel."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from typing import Any, ClassVar

from retinue.adapters.channels.base import Inlet, OutOfReach, Rejected, Traits
from retinue.adapters.channels.options import Form, address, checked, credential, seconds, variable
from retinue.adapters.channels.wecom import rendering, uploading
from retinue.adapters.channels.wecom.connection import Connection, Refusal, connected
from retinue.adapters.channels.wecom.inbound import LOST
from retinue.adapters.channels.wecom.listening import Listener
from retinue.domain.artifact import Artifact
from retinue.domain.chat import Address, Attachment, Message

logger = logging.getLogger(__name__)

_UNKNOWN_CHAT = 93006
_FORMS = {
    "botId": Form(r"[!-~]+", "the Bot ID on the bot's page in WeCom", ""),
    "botName": Form(r".+", "the bot's name as WeCom shows it", "Retinue"),
    "secretEnv": variable("WECOM_BOT_SECRET"),
    "baseUrl": address("https://openws.work.weixin.qq.com"),
    "pingSeconds": seconds(30),
}


class WeCom:
    traits: ClassVar[Traits] = Traits(
        direct_chats=True,
        deduplicates=False,
        keeps_seconds=0,
        edits=False,
        one_socket=True,
        guide="In WeCom's Workspace (工作台), open AI bots (智能机器人) and create one in API mode with a long "
        "connection (长连接).\nCopy its Bot ID and Secret, and save it. No other program may use this bot.",
        questions={"botId": "Bot ID", "botName": "The bot's name"},
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        self._options = checked(name, options, _FORMS)
        self._secret = credential(secret, self._options["secretEnv"], "the bot's page in WeCom")
        self._listener = Listener(name, self._options["botName"], float(self._options["pingSeconds"]))
        self._listening: Connection | None = None
        self._connection_lock = asyncio.Lock()
        self._awaiting_buttons: set[str] = set()
        """The keys of cards whose text has arrived, which another try must not repeat."""

    async def identify(self) -> str:
        async with self._connection():
            return f"@{self._options['botName']}"

    async def missing(self) -> list[str]:
        """Nothing can be missing: a WeCom bot has no permissions to grant."""
        return []

    async def listen(self, inlet: Inlet) -> None:
        async with self._signed_in() as connection:
            self._listening = connection
            try:
                await self._listener.listen(connection, inlet)
            finally:
                self._listening = None

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        raise Rejected("This channel takes no webhooks: WeCom's events come over its long connection.")

    def fits(self, message: Message) -> bool:
        return rendering.fits(message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        """Sends a message.

        WeCom takes no idempotency key for text and has no history, so a send in doubt may be duplicated.
        """
        text = rendering.markdown(message)
        async with self._connection() as connection:
            if key not in self._awaiting_buttons:
                await _push(connection, address, "markdown", {"content": text})
            self._awaiting_buttons.add(key)
            for card in rendering.cards(message, key):
                try:
                    await _push(connection, address, "template_card", card)
                except Rejected as refusal:
                    # An earlier try has used its task id, or else the text says what to type.
                    logger.warning("A card's buttons were not sent to %s. %s", address.thread, refusal)
            self._awaiting_buttons.discard(key)
        return rendering.message_id(text)

    def takes(self, file: Artifact) -> bool:
        return uploading.takes(file)

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        """Sends a file, and returns its media id, since WeCom gives the message none."""
        async with self._connection() as connection:
            media = await uploading.upload(connection, file, data)
            await _push(connection, address, uploading.kind_of(file), {"media_id": media})
        return media

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        raise Rejected("WeCom lets no bot edit a message.")

    async def fetch(self, attachment: Attachment) -> bytes:
        """Raises with the reason why the file is lost. This is called only for a file that the inlet does not hold."""
        lost = attachment.handle.startswith(LOST)
        raise Rejected(attachment.handle.removeprefix(LOST) if lost else "It is no longer kept. Send it again.")

    async def close(self) -> None:
        """Nothing to close: a connection lasts only as long as the call that made it."""

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        """The listener's connection, or else one for this call alone.

        Calls take turns, because a second connection would end the first.
        """
        async with (
            self._connection_lock,
            nullcontext(self._listening) if self._listening else self._signed_in() as connection,
        ):
            yield connection

    @asynccontextmanager
    async def _signed_in(self) -> AsyncIterator[Connection]:
        async with connected(self._options["baseUrl"].replace("http", "ws", 1), self._listener.take) as connection:
            try:
                await connection.call("aibot_subscribe", {"bot_id": self._options["botId"], "secret": self._secret})
            except Refusal as refusal:
                raise Rejected(
                    f"WeCom refused to sign the bot in (error {refusal.code}). Check botId and "
                    f"{self._options['secretEnv']} against the bot's page, and that it uses a long connection."
                ) from None
            yield connection


async def _push(connection: Connection, address: Address, kind: str, content: Mapping[str, Any]) -> None:
    body = {"chatid": address.peer, "chat_type": 1 if address.direct else 2, "msgtype": kind, kind: content}
    try:
        await connection.call("aibot_send_msg", body, writes=True)
    except Refusal as refusal:
        kind_of_error = OutOfReach if refusal.code == _UNKNOWN_CHAT else Rejected
        raise kind_of_error(f"{refusal} The bot can write only where someone has written to it first.") from None
