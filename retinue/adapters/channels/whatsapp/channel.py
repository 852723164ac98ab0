"""The WhatsApp channel."""

import hmac
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from retinue.adapters.channels.base import ChannelError, Inlet, OutOfReach, Rejected, Traits, TryLater
from retinue.adapters.channels.options import Form, address, checked, credential, seconds, variable
from retinue.adapters.channels.whatsapp import rendering
from retinue.adapters.channels.whatsapp.client import Client
from retinue.adapters.channels.whatsapp.inbound import Batch, Said, Status, events, sender_name, to_trigger
from retinue.adapters.channels.wire import keep_alive, require_signature
from retinue.domain.artifact import Artifact
from retinue.domain.chat import Address, Attachment, Block, Message, Press

logger = logging.getLogger(__name__)

DAY = 24 * 3600

_TRACKED = "retinue:"
"""The prefix of a send's tracker, which its key follows. Status webhooks echo the tracker."""
_FORMS = {
    "phoneId": Form(r"\d+", "the phone number ID from the app's API Setup, not the number itself", ""),
    "accountId": Form(r"\d+", "the WhatsApp Business Account ID from the app's API Setup", ""),
    "tokenEnv": variable("WHATSAPP_TOKEN"),
    "appSecretEnv": variable("WHATSAPP_APP_SECRET"),
    "verifyTokenEnv": variable("WHATSAPP_VERIFY_TOKEN"),
    "template": Form(r"[a-z0-9_]+", "the name of an approved template that has no variables"),
    "templateLanguage": Form(r"[a-z]{2,3}(_[A-Z]{2,3})?", "the template's language code, such as en_US", "en_US"),
    "pingSeconds": seconds(60),
    "baseUrl": address("https://graph.facebook.com"),
}
_GUIDE = """\
At developers.facebook.com, create an app with WhatsApp. Copy the two IDs from its API Setup, its app secret, and a
system user's token with whatsapp_business_messaging and whatsapp_business_management. Make up a verify token.
WhatsApp only pushes: before you send the pairing code, have `retinue up` running behind a public HTTPS address, give
the app https://HOST/webhooks/NAME as its callback with the verify token, and subscribe to `messages`."""


class WhatsApp:
    traits: ClassVar[Traits] = Traits(
        direct_chats=True,
        deduplicates=False,
        edits=False,
        keeps_seconds=7 * DAY,
        guide=_GUIDE,
        questions={"phoneId": "Phone number ID", "accountId": "WhatsApp Business Account ID"},
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        self._name = name
        self._options = given = checked(name, options, _FORMS)
        token = credential(secret, given["tokenEnv"], "the system user's page in Meta's business settings")
        self._app_secret = credential(secret, given["appSecretEnv"], "the app's basic settings", "[0-9a-f]{32}")
        self._verify_token = credential(secret, given["verifyTokenEnv"], "the app's webhook configuration")
        self._client = Client(token, given["baseUrl"])
        self._invited: dict[str, float] = {}

    async def identify(self) -> str:
        request = self._client.get_business_phone_number(self._options["phoneId"], ("display_phone_number",))
        return str(await self._client.call(request, "display_phone_number"))

    async def missing(self) -> list[str]:
        client, account = self._client, self._options["accountId"]
        problems = [problem] if (problem := await self._no_callback()) else []
        if not await client.call(client.get_waba_subscribed_apps(account), "data"):
            problems.append(f"No app gets the account's events. POST to /{account}/subscribed_apps with the token.")
        if name := self._options.get("template"):
            language = self._options["templateLanguage"]
            found = await client.call(client.get_templates(account, filters={"name": name}), "data")
            if not any({"name": name, "language": language, "status": "APPROVED"}.items() <= t.items() for t in found):
                problems.append(f"The template {name} is not approved in {language}. Submit it in WhatsApp Manager.")
        return problems

    async def _no_callback(self) -> str | None:
        fields = ("display_phone_number", "webhook_configuration")
        phone = await self._client.call(self._client.get_business_phone_number(self._options["phoneId"], fields))
        if phone.get("webhook_configuration"):
            return None
        return f"The app has no callback. In its WhatsApp configuration, give it https://HOST/webhooks/{self._name}."

    async def listen(self, inlet: Inlet) -> None:
        """Keeps checking that the app has a callback URL.

        Events come through `webhook`, and Meta does not say whether they arrive.
        """
        await self._require_callback()
        await keep_alive(inlet, float(self._options["pingSeconds"]), self._require_callback)

    async def _require_callback(self) -> None:
        if problem := await self._no_callback():
            raise TryLater(problem)

    def challenge(self, query: Mapping[str, str]) -> str:
        given = query.get("hub.verify_token", "").encode(errors="replace")
        if query.get("hub.mode") != "subscribe" or not hmac.compare_digest(given, self._verify_token.encode()):
            raise Rejected(f"The verify token is not the one in {self._options['verifyTokenEnv']}.")
        return query.get("hub.challenge", "")

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        require_signature(headers, "X-Hub-Signature-256", self._app_secret, body)
        for event in events(body, self._options["phoneId"]):
            match event:
                case (batch, Said() as said):
                    await self._hear(batch, said, inlet)
                case (_, Status() as status):
                    await self._note(status, inlet)
                case _:
                    await inlet.skip("WhatsApp pushed an event that cannot be read.")

    async def _hear(self, batch: Batch, said: Said, inlet: Inlet) -> None:
        # First, so that what was held goes out ahead of the answer to this.
        for peer in [said.group_id] if said.group_id else filter(None, (said.phone, said.from_user_id)):
            await inlet.reachable(Address(channel=self._name, peer=peer, direct=not said.group_id))
        if (at := said.timestamp.timestamp()) > await _last_heard(inlet, peer := said.address(self._name).peer):
            await inlet.remember(peer, str(at))
        if said.token is None:
            parent = await inlet.recall(f"{self._name}:{said.context.id}") if said.context.id else None
            if trigger := to_trigger(self._name, batch, said, parent):
                await inlet.receive(trigger)
            return
        press = Press(sender=f"{self._name}:{said.user}", sender_name=sender_name(batch, said), token=said.token)
        notice = await inlet.press(press)
        reply = rendering.render(Message(blocks=(Block(kind="text", text=notice),)), direct=True)
        try:
            await self._post(said.address(self._name), *reply)
        except ChannelError as error:
            logger.info("A press was recorded, but could not be answered. %s", error)

    async def _note(self, status: Status, inlet: Inlet) -> None:
        if status.recipient_participant_id:
            return  # Of one member, not of the group.
        peer = status.recipient_id or status.recipient_user_id
        failure = self._client.failure(status.error.code, status.error.title) if status.status == "failed" else None
        if not status.tracker.startswith(_TRACKED):
            if failure:
                logger.warning("An invitation or a notice to %s:%s was not delivered. %s", self._name, peer, failure)
            return
        if isinstance(failure, OutOfReach):
            # Events come in any order, so the message that would release this one may have been here already.
            if await _last_heard(inlet, peer) > status.timestamp.timestamp():
                failure = TryLater("The chat was out of reach, and no longer is.")
            else:
                chat = Address(channel=self._name, peer=peer, direct=status.recipient_type != "group")
                failure = OutOfReach(f"{failure} {await self._invite(chat)}")
        await inlet.confirm(status.tracker.removeprefix(_TRACKED), status.id, failure)

    async def _invite(self, chat: Address) -> str:
        """Sends the template that invites a reply, and returns a sentence for the owners.

        It is sent once a day at most, since templates are paid for.
        """
        if not (name := self._options.get("template")):
            return "Ask them to, or set the channel's template so that Retinue can."
        if time.monotonic() - self._invited.get(chat.peer, -math.inf) > DAY:
            self._invited[chat.peer] = time.monotonic()
            template = {"name": name, "language": {"code": self._options["templateLanguage"]}}
            try:
                await self._post(chat.but(reply_to=None), "template", template)
            except ChannelError as error:
                self._invited.pop(chat.peer, None)
                return f"The invitation failed: {error}"
        return "An invitation was sent."

    def fits(self, message: Message) -> bool:
        return rendering.fits(message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        """Sends a message.

        WhatsApp takes no idempotency key and has no history, so only a status webhook can settle a send in doubt.
        """
        return await self._tracked(address, *rendering.render(message, direct=address.direct), key)

    def takes(self, file: Artifact) -> bool:
        return rendering.file_form(file) is not None

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        if not (form := rendering.file_form(file)):
            raise Rejected(f"WhatsApp takes no file like {file.name}.")
        kind, media_type = form
        request = self._client.upload_media(self._options["phoneId"], data, media_type, file.name)
        named = {"filename": file.name} if kind == "document" else {}
        return await self._tracked(address, kind, {"id": await self._client.call(request, "id"), **named}, key)

    async def _tracked(self, address: Address, kind: str, content: dict[str, Any], key: str) -> str:
        try:
            return await self._post(address, kind, content, _TRACKED + key)
        except OutOfReach as failure:
            raise OutOfReach(f"{failure} {await self._invite(address)}") from None

    async def _post(self, chat: Address, kind: str, content: dict[str, Any], tracker: str | None = None) -> str:
        scoped = chat.direct and chat.peer[:2].isalpha()  # A business-scoped id starts with a country's letters.
        request = self._client.send_message(
            sender=self._options["phoneId"],
            to=None if scoped else chat.peer,
            recipient=chat.peer.upper() if scoped else None,
            recipient_type="individual" if chat.direct else "group",
            typ=kind,
            msg=content,
            reply_to_message_id=chat.reply_to,
            biz_opaque_callback_data=tracker,
        )
        return str(await self._client.call(request, "messages", 0, "id", writes=True))

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        raise Rejected("WhatsApp lets no business edit a message.")

    async def fetch(self, attachment: Attachment) -> bytes:
        return await self._client.file(attachment.name, attachment.handle)

    async def close(self) -> None:
        await self._client.close()


async def _last_heard(inlet: Inlet, peer: str) -> float:
    return float((await inlet.cursors()).get(peer, 0))
