"""The Discord channel."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, ClassVar

from discord import Permissions

from retinue.adapters.channels.base import Inlet, Rejected, Traits
from retinue.adapters.channels.discord import inbound, rendering
from retinue.adapters.channels.discord.api import PAGE, Api
from retinue.adapters.channels.discord.listening import Listener
from retinue.adapters.channels.options import address, checked, credential, variable
from retinue.adapters.channels.wire import download
from retinue.domain.artifact import MB, Artifact
from retinue.domain.chat import Address, Attachment, Message

_FORMS = {"tokenEnv": variable("DISCORD_BOT_TOKEN"), "baseUrl": address("https://discord.com")}
_NEEDED = {
    "View Channels": Permissions.view_channel.flag,
    "Send Messages": Permissions.send_messages.flag,
    "Send Messages in Threads": Permissions.send_messages_in_threads.flag,
    "Attach Files": Permissions.attach_files.flag,
    "Read Message History": Permissions.read_message_history.flag,
}
_READ_BACK_PAGES = 10
_MAX_UPLOAD = 10 * MB
_SILENT = 1 << 12


class Discord:
    traits: ClassVar[Traits] = Traits(
        direct_chats=True,
        deduplicates=True,
        guide="Create an application at https://discord.com/developers/applications. On its Bot page, switch on "
        "Message Content Intent, press Reset Token and copy the token.",
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        given = checked(name, options, _FORMS)
        token = credential(secret, given["tokenEnv"], "the Bot page of Discord's Developer Portal", r"[\w.-]+")
        self._name = name
        self._api = Api(given["baseUrl"].rstrip("/"), token)
        self._direct_chats: dict[str, str] = {}

    async def identify(self) -> str:
        return f"@{(await self._api.get('/users/@me'))['username']}"

    async def missing(self) -> list[str]:
        missing = []
        if not await self._api.may_read_content():
            missing.append(
                "The bot cannot read quoted messages, or follow-ups that do not mention it. "
                "Switch on Message Content Intent on the Bot page of Discord's Developer Portal."
            )
        if not (servers := await self._api.get("/users/@me/guilds")):
            app = (await self._api.get("/oauth2/applications/@me"))["id"]
            missing.append(
                "The bot is in no server, so nobody can write to it. Add it to one at "
                f"{self._api.origin}/oauth2/authorize?client_id={app}&scope=bot&permissions={sum(_NEEDED.values())}"
            )
        for server in servers:
            granted = Permissions(int(server["permissions"]))
            absent = ", ".join(name for name, flag in _NEEDED.items() if not granted.value & flag)
            if absent and not granted.administrator:
                missing.append(f"In {server['name']}, give the bot's role {absent} under Server Settings > Roles.")
        return missing

    async def listen(self, inlet: Inlet) -> None:
        await Listener(self._name, self._api, inlet).run()

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        raise Rejected("This channel takes no pushed events. Leave Discord's Interactions Endpoint URL empty.")

    def fits(self, message: Message) -> bool:
        return rendering.fits(message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        return await self._post(address, message, key, in_doubt)

    def takes(self, file: Artifact) -> bool:
        return file.size <= _MAX_UPLOAD

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        return await self._post(address, Message(blocks=()), key, in_doubt, (file.name, data))

    async def _post(
        self, address: Address, message: Message, key: str, in_doubt: bool, file: tuple[str, bytes] | None = None
    ) -> str:
        """Sends a message once.

        Discord honours a nonce for only a few minutes, so a send in doubt is first looked for in history.
        """
        chat = await self._chat(address)
        key = f"{chat}:{key}"
        if in_doubt and (found := await self._find(chat, rendering.mark(key), address.reply_to)):
            return found
        body = rendering.render(message, rendering.mark(key)) | {"nonce": rendering.nonce(key), "enforce_nonce": True}
        if address.reply_to:
            body["message_reference"] = {"message_id": address.reply_to, "fail_if_not_exists": False}
        if file:
            return str((await self._api.post_file(chat, body | {"flags": _SILENT}, *file))["id"])
        return str((await self._api.write("POST", "/channels/{channel_id}/messages", body, channel_id=chat))["id"])

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        path, chat = "/channels/{channel_id}/messages/{id}", await self._chat(address)
        await self._api.write("PATCH", path, rendering.render(message), channel_id=chat, id=message_id)

    async def fetch(self, attachment: Attachment) -> bytes:
        chat, message, id = attachment.handle.split("/")
        for file in inbound.files(
            await self._api.get("/channels/{channel_id}/messages/{id}", channel_id=chat, id=message)
        ):
            if file["id"] == id:
                return await download("Discord", attachment.name, file["url"])
        raise Rejected(f"{attachment.name} has been removed from its message. Send it again.")

    async def close(self) -> None:
        await self._api.close()

    async def _chat(self, address: Address) -> str:
        if not address.direct:
            return address.topic or address.peer
        if address.peer not in self._direct_chats:
            opened = await self._api.write("POST", "/users/@me/channels", {"recipient_id": address.peer})
            self._direct_chats[address.peer] = opened["id"]
        return self._direct_chats[address.peer]

    async def _find(self, chat: str, mark: str, reply_to: str | None) -> str | None:
        bound: dict[str, int] = {}
        with suppress(Rejected):  # Where history is closed to the bot, only the nonce is left.
            for _ in range(_READ_BACK_PAGES):
                page = await self._api.history(chat, **bound)
                for message in page:
                    if message["author"]["id"] == self._api.me["id"] and message["content"].endswith(mark):
                        return str(message["id"])
                if len(page) < PAGE or any(message["id"] == reply_to for message in page):
                    break
                bound = {"before": int(page[0]["id"])}
        return None
