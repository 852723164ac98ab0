"""One connection to the gateway.

Discord resets the token of a bot that logs in over 1,000 times a day. So the session is stored and resumed, by
whichever process listens next, and logins are rationed.
"""

import asyncio
import json
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, cast

import aiohttp
from discord import ConnectionClosed, Intents
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from retinue.adapters.channels.base import ChannelError, Inlet, Rejected, TryLater
from retinue.adapters.channels.discord.api import Api, Json
from retinue.adapters.channels.discord.inbound import MALFORMED
from retinue.adapters.channels.wire import together, unanswered

logger = logging.getLogger(__name__)

_SPARE_LOGINS = 10
_SECONDS_PER_LOGIN = 300
_OPENING_SECONDS = 30


class Gateway:
    """The gateway connection, with queues of its messages and presses.

    Reading only fills the queues, so that a slow store delays neither a press nor a heartbeat's answer.
    """

    def __init__(self, api: Api, inlet: Inlet) -> None:
        self._api, self._inlet = api, inlet
        self.messages: asyncio.Queue[Any] = asyncio.Queue()
        self.presses: asyncio.Queue[Any] = asyncio.Queue()
        self.up = asyncio.Event()
        self._heard = asyncio.Event()

    async def run(self) -> None:
        # Asking for an intent that is switched off would waste a login. Mentions and direct messages need none.
        content = await self._api.may_read_content()
        intents = Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=content)
        offer = await self._api.get("/gateway/bot")
        owner = f"{self._api.origin} {self._api.me['id']} {intents.value}"
        session = json.loads((await self._inlet.cursors()).get("session", "{}"))
        if session.get("owner") == owner:
            try:
                await self._connect(session, intents)
            except ChannelError as error:
                if self.up.is_set():
                    raise
                logger.info("Could not resume the session. %s", error)
        _check_login_limit(offer["session_start_limit"])
        await self._connect({"owner": owner, "url": offer["url"]}, intents)

    async def _connect(self, session: Json, intents: Intents) -> None:
        url, socket = URL(session["url"]).with_query(v=10, encoding="json"), None
        handlers: dict[str, Callable[..., Any]] = {
            "MESSAGE_CREATE": self.messages.put_nowait,
            "INTERACTION_CREATE": self.presses.put_nowait,
            "READY": lambda _: self.up.set(),
            "RESUMED": lambda _: self.up.set(),
        }
        try:
            async with asyncio.timeout(_OPENING_SECONDS):
                socket = _Socket(await (await self._api.http()).ws_connect(str(url)), session, handlers)
                await socket.greet(self._api.token, intents)
                while not self.up.is_set():
                    await self._poll(socket)
            await together(self._read(socket), self._store_session(socket, session))
        except ReconnectWebSocket:
            raise TryLater("Discord ended the connection.") from None
        except ConnectionClosed as closed:
            raise Rejected(f"Discord refused the connection (code {closed.code}). Run `retinue doctor`.") from None
        except (aiohttp.ClientError, ConnectionError, TimeoutError) as error:
            raise unanswered("Discord", error, writes=False) from None
        finally:
            if socket:
                # With the SDK's code, 4000, the session stays open for resuming.
                with suppress(TimeoutError):
                    await asyncio.wait_for(socket.close(), 1)

    async def _read(self, socket: "_Socket") -> None:
        while True:
            self._heard.set()
            async with asyncio.timeout(socket.silence_timeout):
                await self._poll(socket)

    async def _poll(self, socket: "_Socket") -> None:
        try:
            await socket.poll_event()
        except MALFORMED:
            self.messages.put_nowait(None)  # It is counted with the other messages that cannot be read.

    async def _store_session(self, socket: "_Socket", session: Json) -> None:
        """Stores the session, so that it can be resumed.

        Its sequence may run ahead of the stored messages, since history is read after every connection.
        """
        while await self._heard.wait():
            self._heard.clear()
            latest = session | {"url": str(socket.gateway), "id": socket.session_id, "sequence": socket.sequence}
            if latest != session:
                await self._inlet.remember("session", json.dumps(session := latest))
            await self._inlet.alive()


def _check_login_limit(limit: Json) -> None:
    """Raises `TryLater` if too few logins are left.

    It keeps enough for one login every few minutes until the daily count resets.
    """
    wait = limit["reset_after"] / 1000 - max(limit["remaining"] - _SPARE_LOGINS, 0) * _SECONDS_PER_LOGIN
    if wait > 0 or limit["remaining"] <= _SPARE_LOGINS:
        raise TryLater(
            f"The bot has {limit['remaining']} of today's logins left, so the next waits {math.ceil(wait / 60)} min. "
            "Look for a program that keeps restarting with this token.",
            max(wait, 1),
        )


class _Socket(DiscordWebSocket):
    """The SDK's socket, given what its `Client` would give it."""

    def __init__(
        self, socket: aiohttp.ClientWebSocketResponse, session: Json, handlers: dict[str, Callable[..., Any]]
    ) -> None:
        super().__init__(socket, loop=asyncio.get_running_loop())
        self.gateway, self.session_id, self.sequence = URL(session["url"]), session.get("id"), session.get("sequence")
        self.shard_id = self.shard_count = None
        self.call_hooks = lambda *_, **__: asyncio.sleep(0)
        self._discord_parsers = handlers
        self._initial_identify = True
        self._max_heartbeat_timeout = 3600  # `silence_timeout` runs out first.

    async def greet(self, token: str, intents: Intents) -> None:
        self.token = token
        self._connection = cast(Any, SimpleNamespace(_activity=None, _status=None, _intents=intents))
        await self.poll_event()
        await (self.resume() if self.session_id else self.identify())

    @property
    def silence_timeout(self) -> float:
        """How long the socket may be silent: two of Discord's heartbeat intervals."""
        return 2 * ((self._keep_alive and self._keep_alive.interval) or _OPENING_SECONDS)
