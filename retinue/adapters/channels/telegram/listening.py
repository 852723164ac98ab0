"""Brings updates to the inlet, by long polling or by webhook. Telegram keeps each until the inlet has returned."""

import asyncio
import hmac
import json
import logging
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Any

from telegram import BotCommand, CallbackQuery, Update, User

from retinue.adapters.channels.base import ChannelError, Inlet, Rejected, TryLater
from retinue.adapters.channels.dialect import units
from retinue.adapters.channels.telegram.client import Client, call
from retinue.adapters.channels.telegram.inbound import to_trigger
from retinue.adapters.channels.telegram.options import Options
from retinue.domain.chat import Press, Trigger
from retinue.domain.text.voice import Voice
from retinue.domain.values import clip

logger = logging.getLogger(__name__)

PULSE_SECONDS = 25
"""How long a quiet channel goes between two answers from Telegram."""

_KINDS = ("message", "channel_post", "callback_query")
_MAX_NOTICE = 200
_MENU = {
    "status": "Show the work in progress",
    "stop": "Stop the work",
    "new": "Start a separate request",
    "run": "Summarise recent activity",
    "allow": "Allow what is waiting for approval",
    "deny": "Deny what is waiting for approval",
    "answer": "Answer a question",
}


@dataclass(frozen=True)
class _Move:
    old: int
    new: int


class Listener:
    def __init__(self, name: str, options: Options, client: Client) -> None:
        self._name = name
        self._options = options
        self._client = client
        self._me: User | None = None

    async def identify(self) -> User:
        self._me = await call(self._client.get_me())
        return self._me

    async def listen(self, inlet: Inlet) -> None:
        await self.identify()
        # Telegram shows each person the menu for their app's language, or else the one without a language.
        for code, voice in (None, Voice("en")), ("zh", Voice("zh")):
            menu = [BotCommand(command, voice.word(words)) for command, words in _MENU.items()]
            await _best_effort("set the command menu", self._client.set_my_commands(menu, language_code=code))
        if self._options.webhook_url:
            await self._keep_webhook(self._options.webhook_url, inlet)
        else:
            await self._poll(inlet)

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        given = next((value for key, value in headers.items() if key.lower() == "x-telegram-bot-api-secret-token"), "")
        genuine = hmac.compare_digest(given.encode(errors="replace"), self._options.webhook_secret.encode())
        if not (genuine and self._options.webhook_url):
            raise Rejected("This channel takes pushed events only from Telegram, and only when it has a webhookUrl.")
        try:
            update = json.loads(body)
        except (ValueError, RecursionError):
            await inlet.skip("Telegram pushed an update that is not JSON.")
        else:
            await self._deliver(update, inlet)

    async def _poll(self, inlet: Inlet) -> None:
        await call(self._client.delete_webhook(drop_pending_updates=False))
        offset, seconds = None, 0  # The first answer comes at once, to show that the channel is up.
        while True:
            updates = await call(self._client.get_raw_updates(offset, seconds, _KINDS))
            await inlet.alive()
            # An offset is sent once and forgotten: after a quiet week ids restart, possibly below it.
            offset, seconds = None, PULSE_SECONDS
            for update in updates:
                await self._deliver(update, inlet)
                match update:
                    case {"update_id": int(number)}:
                        offset = number + 1
            if updates and offset is None:
                raise TryLater("Telegram sent updates without ids. Check the channel's baseUrl.")

    async def _keep_webhook(self, url: str, inlet: Inlet) -> None:
        secret = self._options.webhook_secret
        # One connection keeps a follow-up from overtaking its request.
        await call(self._client.set_webhook(url, max_connections=1, allowed_updates=_KINDS, secret_token=secret))
        earlier = info = await call(self._client.get_webhook_info())
        while True:
            if info.url != url:
                raise TryLater("Another program changed this bot's webhook. Stop it, or give each its own bot.")
            if info.pending_update_count and info.last_error_date != earlier.last_error_date:
                raise TryLater(
                    f"Telegram cannot deliver to the webhook ({info.last_error_message}). "
                    f"Make webhookUrl reach POST /webhooks/{self._name}, or remove it to poll instead."
                )
            await inlet.alive()
            await asyncio.sleep(PULSE_SECONDS)
            earlier, info = info, await call(self._client.get_webhook_info())

    async def _deliver(self, update: Any, inlet: Inlet) -> None:
        me = self._me or await self.identify()
        try:
            event = self._read(update, me)
        except Exception as error:  # The SDK validates nothing, so a malformed update can fail in any way.
            await inlet.skip(f"Telegram sent an update that cannot be read ({type(error).__name__}).")
            return
        match event:
            case Trigger():
                await inlet.receive(event)
            case _Move(old, new):
                await inlet.moved(str(old), str(new))
            case (query, press):
                notice = await inlet.press(press)
                notice = clip(notice, _MAX_NOTICE if units(notice) == len(notice) else _MAX_NOTICE // 2)
                # The press has counted even if it is by now too old to answer.
                await _best_effort("answer a press", self._client.answer_callback_query(query.id, notice))

    def _read(self, raw: Any, me: User) -> Trigger | _Move | tuple[CallbackQuery, Press] | None:
        update = Update.de_json(raw, self._client)
        if query := update.callback_query:
            user = query.from_user
            return query, Press(sender=f"{self._name}:{user.id}", sender_name=user.full_name, token=query.data or "")
        message = update.message or update.channel_post
        # Telegram tells both the group and the supergroup that it has become, in either order.
        if message and (message.migrate_to_chat_id or message.migrate_from_chat_id):
            return _Move(message.migrate_from_chat_id or message.chat.id, message.migrate_to_chat_id or message.chat.id)
        return to_trigger(self._name, me, message) if message else None


async def _best_effort(what: str, request: Awaitable[object]) -> None:
    try:
        await call(request)
    except ChannelError as error:
        logger.info("Could not %s. %s", what, error)
