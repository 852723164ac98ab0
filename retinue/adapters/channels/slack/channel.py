"""The Slack channel."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any, ClassVar
from urllib.parse import quote

from retinue.adapters.channels.base import Inlet, Rejected, Traits
from retinue.adapters.channels.options import address, checked, seconds, variable
from retinue.adapters.channels.slack import listening, rendering
from retinue.adapters.channels.slack.api import SHARE, Api, Json
from retinue.adapters.channels.slack.inbound import thread_of
from retinue.domain.artifact import MB, Artifact
from retinue.domain.chat import Address, Attachment, Message

_FORMS = {
    "tokenEnv": variable("SLACK_BOT_TOKEN"),
    "appTokenEnv": variable("SLACK_APP_TOKEN"),
    "baseUrl": address("https://slack.com"),
    "pingSeconds": seconds(10),
}
_READ_BACK_SECONDS = 2 * 24 * 3600  # Longer than a message is tried for.
_MAX_UPLOAD = 1024 * MB
_KINDS = ("channels", "groups", "im", "mpim")
_SCOPES = ["chat:write", "files:read", "files:write", "im:write", "users:read"]
_SCOPES += [f"{kind}:{right}" for kind in _KINDS for right in ("history", "read")]

MANIFEST = {
    "display_information": {"name": "Retinue"},
    "features": {
        "bot_user": {"display_name": "Retinue", "always_online": True},
        "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
    },
    "oauth_config": {"scopes": {"bot": _SCOPES}},
    "settings": {
        "socket_mode_enabled": True,
        "interactivity": {"is_enabled": True},
        "event_subscriptions": {"bot_events": [f"message.{kind}" for kind in _KINDS]},
    },
}
_NEW_APP = f"https://api.slack.com/apps?new_app=1&manifest_json={quote(json.dumps(MANIFEST, separators=(',', ':')))}"


class Slack:
    traits: ClassVar[Traits] = Traits(
        direct_chats=True,
        deduplicates=True,
        guide=f"1. Open this link, which creates the app with its scopes and events:\n\n{_NEW_APP}\n\n"
        "2. Under Install App, install it and copy the bot token (xoxb-…).\n"
        "3. Under Basic Information, generate an app-level token (xapp-…) with the scope connections:write.\n\n"
        "Slack intercepts messages that start with a slash. Put a space or the bot's @name before a command.",
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        given = checked(name, options, _FORMS)
        self._name = name
        self._ping_seconds = float(given["pingSeconds"])
        self._api = Api(given, secret)

    async def identify(self) -> str:
        bot = await self._api.sign_in()
        await self._api.socket_address()  # The only call that tries the app-level token.
        return f"@{bot.name}"

    async def missing(self) -> list[str]:
        await self._api.sign_in()
        return [
            f"The bot is missing the scope {scope}. Add it under OAuth & Permissions, and reinstall the app."
            for scope in _SCOPES
            if scope not in self._api.scopes
        ]

    async def listen(self, inlet: Inlet) -> None:
        while True:
            await listening.listen(self._name, self._api, inlet, self._ping_seconds)

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        raise Rejected("This channel takes events only over Socket Mode. Turn that on in the app's settings.")

    def fits(self, message: Message) -> bool:
        return rendering.fits(message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        """Sends a message once.

        Slack takes no idempotency key, so the key goes in the message's metadata and is looked for when a send is in
        doubt.
        """
        me, chat, thread = await self._api.me(), await self._chat(address), thread_of(address)
        mark = {"event_type": "retinue_message", "event_payload": {"key": hashlib.sha256(key.encode()).hexdigest()}}
        if in_doubt and (ts := await self._read_back(chat, thread, me.id, mark)):
            return ts
        sent = await self._api.call(
            "chat.postMessage",
            channel=chat,
            thread_ts=thread,
            metadata=mark,
            unfurl_links=False,  # A preview would fetch an address that a model wrote.
            unfurl_media=False,
            **rendering.render(message, me.id),
        )
        return str(sent["ts"])

    def takes(self, file: Artifact) -> bool:
        return file.size <= _MAX_UPLOAD

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        """Shares a file once, and returns the file's id: Slack makes the message for it later."""
        chat, thread = await self._chat(address), thread_of(address)
        if in_doubt and (id := await self._shared(chat, thread, file)):
            return id
        id = await self._api.upload(file.name, data)
        shared = json.dumps([{"id": id, "title": file.name}])
        await self._api.call(SHARE, files=shared, channel_id=chat, thread_ts=thread)
        return id

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        content = rendering.render(message, (await self._api.me()).id)
        await self._api.call("chat.update", channel=await self._chat(address), ts=message_id, **content)

    async def fetch(self, attachment: Attachment) -> bytes:
        return await self._api.download(attachment.handle, attachment.name)

    async def close(self) -> None:
        """Nothing to close: each call has a connection of its own."""

    async def _chat(self, address: Address) -> str:
        return await self._api.direct_chat(address.peer) if address.direct else address.peer

    async def _shared(self, chat: str, thread: str | None, file: Artifact) -> str | None:
        """Looks for the file among those that follow the bot's latest words. A file's message can hold no key."""
        me = (await self._api.me()).id
        with contextlib.suppress(Rejected):
            recent = self._api.messages(chat, thread, self._api.now() - _READ_BACK_SECONDS)
            ours = sorted([each async for each in recent if each.get("user") == me], key=lambda m: -float(m["ts"]))
            for message in takewhile(lambda each: each.get("files"), ours):
                if (message["files"][0].get("title"), message["files"][0].get("size")) == (file.name, file.size):
                    return str(message["files"][0]["id"])
        return None

    async def _read_back(self, chat: str, thread: str | None, me: str, mark: Json) -> str | None:
        with contextlib.suppress(Rejected):  # Where history is closed to the bot, a duplicate is better than silence.
            async for message in self._api.messages(chat, thread, self._api.now() - _READ_BACK_SECONDS):
                if (
                    message.get("user") == me
                    and message.get("metadata", {}).get("event_payload") == mark["event_payload"]
                ):
                    return str(message["ts"])
        return None
