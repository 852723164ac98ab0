"""The Telegram channel."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, ClassVar, TypeVar

from telegram import LinkPreviewOptions, ReplyParameters

from retinue.adapters.channels.base import Inlet, Rejected, Traits
from retinue.adapters.channels.telegram import rendering
from retinue.adapters.channels.telegram.client import BadRequest, Client, call
from retinue.adapters.channels.telegram.listening import Listener
from retinue.adapters.channels.telegram.options import Options
from retinue.adapters.channels.wire import UPLOAD_SECONDS
from retinue.domain.artifact import MB, Artifact
from retinue.domain.chat import Address, Attachment, Message

T = TypeVar("T")

_MAX_DOWNLOAD = 20 * 2**20
_MAX_UPLOAD = 50 * MB
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)  # A preview would fetch an address that a model wrote.


class Telegram:
    traits: ClassVar[Traits] = Traits(
        direct_chats=True,
        deduplicates=False,
        keeps_seconds=24 * 3600,
        edit_seconds=5,
        guide="In Telegram, send /newbot to @BotFather and copy the token that it gives you.",
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        checked = Options.read(name, options, secret)
        self._client = Client(checked)
        self._listener = Listener(name, checked, self._client)

    async def identify(self) -> str:
        return (await self._listener.identify()).name

    async def missing(self) -> list[str]:
        if (await self._listener.identify()).can_read_all_group_messages:
            return []
        return [
            "Privacy mode hides mentions in groups from the bot. Make it an administrator of each group, "
            "or turn the mode off with @BotFather's /setprivacy and add the bot to the group again."
        ]

    async def listen(self, inlet: Inlet) -> None:
        await self._listener.listen(inlet)

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        await self._listener.webhook(headers, body, inlet)

    def fits(self, message: Message) -> bool:
        return rendering.fits(message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        """Sends a message.

        Telegram takes no idempotency key and lets no bot read history, so a send in doubt may be duplicated.
        """
        return await _following_migration(address, partial(self._send, message=message))

    def takes(self, file: Artifact) -> bool:
        return file.size <= _MAX_UPLOAD

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        """Sends a file with no notification. A picture is a document too, since Telegram would shrink a photo."""

        async def send(to: Address) -> str:
            patience = dict[str, Any](read_timeout=UPLOAD_SECONDS, write_timeout=UPLOAD_SECONDS)
            request = self._client.send_document(
                document=data, filename=file.name, disable_notification=True, **_place(to), **patience
            )
            return str((await call(request)).id)

        return await _following_migration(address, send)

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        chat, number = _locate(address, message_id)
        try:
            await _write(partial(self._client.edit_message_text, chat_id=chat, message_id=number), message)
        except BadRequest as refusal:
            if "message is not modified" not in refusal.description:
                raise

    async def fetch(self, attachment: Attachment) -> bytes:
        too_big = Rejected(f"{attachment.name} is over Telegram's 20 MB limit for bots. Send a smaller file or a link.")
        try:
            file = await call(self._client.get_file(attachment.handle))
        except BadRequest as refusal:
            if "too big" in refusal.description:
                raise too_big from None
            raise
        if (file.file_size or 0) > _MAX_DOWNLOAD:  # A self-hosted server has no limit of its own.
            raise too_big
        return bytes(await call(file.download_as_bytearray()))

    async def close(self) -> None:
        await self._client.request.shutdown()

    async def _send(self, address: Address, message: Message) -> str:
        return str((await _write(partial(self._client.send_message, **_place(address)), message)).id)


async def _following_migration(address: Address, send: Callable[[Address], Awaitable[str]]) -> str:
    try:
        return await send(address)
    except BadRequest as refusal:
        if refusal.migrated_to is None:
            raise
        peer = str(refusal.migrated_to)
    # The supergroup numbers its messages afresh, so the id has to say which chat it belongs to.
    return f"{peer}:{await send(address.but(peer=peer, reply_to=None))}"


def _place(address: Address) -> dict[str, Any]:
    reply = None
    if address.reply_to:
        reply = ReplyParameters(_locate(address, address.reply_to)[1], allow_sending_without_reply=True)
    topic = _number(address.topic) if address.topic else None
    return {"chat_id": address.peer, "message_thread_id": topic, "reply_parameters": reply}


async def _write(method: Callable[..., Awaitable[T]], message: Message) -> T:
    if not rendering.fits(message):
        raise Rejected("The message is too long for Telegram. Split it first.")
    # An edit without a keyboard removes the old one.
    write = partial(method, reply_markup=rendering.keyboard(message.buttons), link_preview_options=_NO_PREVIEW)
    try:
        return await call(write(**rendering.render(message)._asdict()))
    except BadRequest as refusal:
        if not any(sign in refusal.description for sign in ("entit", "url")):
            raise
    return await call(write(**rendering.render(message, plain=True)._asdict()))


def _locate(address: Address, message_id: str) -> tuple[str, int]:
    chat, _, number = message_id.rpartition(":")
    return chat or address.peer, _number(number)


def _number(text: str) -> int:
    if not text.isdecimal():
        raise Rejected(f"'{text}' is not the id of a Telegram topic or message. Use its number.")
    return int(text)
