"""A Source with no platform: anything that can sign a JSON body can raise a Trigger. It sends nothing."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar

from retinue.adapters.channels.base import Inlet, Rejected, Traits
from retinue.adapters.channels.dialect import encodable
from retinue.adapters.channels.options import Form, checked, credential, variable
from retinue.adapters.channels.wire import keep_alive, require_signature
from retinue.domain.chat import Address, Attachment, Message, Trigger
from retinue.domain.values import clip

SENDER = "events"
MAX_BYTES = 1_000_000
SHOWN = 20_000

_FIELD = Form(r"[\w-]+(\.[\w-]+)*", "a field of the body, such as alerts.0.fingerprint")
_FORMS = {
    "secretEnv": variable("WEBHOOK_SECRET"),
    "signatureHeader": Form(r"[\w-]+", "a header's name", "X-Signature-256"),
    "task": Form(r"(?s).{1,4000}", "what is to be done about each event, in up to 4,000 characters", ""),
    "idField": _FIELD,
    "topicField": _FIELD,
    "tell": Form(r"[^\s:]+:\S+", "a group as channel:peerId, such as slack:C0123"),
}
_GUIDE = """\
Choose a secret, as with `openssl rand -hex 32`, and give it to the sender too. It must POST JSON to /webhooks/NAME,
with the body's HMAC-SHA256 in hexadecimal in the header X-Signature-256."""


class Webhook:
    traits: ClassVar[Traits] = Traits(
        direct_chats=False,
        deduplicates=False,
        guide=_GUIDE,
        questions={"task": "What is to be done about each event"},
        machine=SENDER,
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        self._name = name
        self._options = checked(name, options, _FORMS)
        self._secret = credential(secret, self._options["secretEnv"], "the sender: 16 or more characters", "[!-~]{16,}")

    async def identify(self) -> str:
        return f"/webhooks/{self._name}"

    async def missing(self) -> list[str]:
        return []

    async def listen(self, inlet: Inlet) -> None:
        await keep_alive(inlet, 60)

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> Mapping[str, Any]:
        require_signature(headers, self._options["signatureHeader"], self._secret, body)
        try:
            trigger = self._trigger(body)
        except (ValueError, RecursionError) as error:
            await inlet.skip(reason := f"The event cannot be read: {error}")
            return {"stored": False, "reason": reason}
        await inlet.receive(trigger)
        return {"stored": True, "id": trigger.id}

    def _trigger(self, body: bytes) -> Trigger:
        if len(body) > MAX_BYTES:
            raise ValueError(f"it has over {MAX_BYTES:,} bytes.")
        event = json.loads(body)
        # Only the body is signed, so only the body may tell a new event from a replayed one.
        id = self._field(event, "idField") or hashlib.sha256(body).hexdigest()[:32]
        channel, _, peer = self._options.get("tell", "").partition(":")
        shown = encodable(json.dumps(event, ensure_ascii=False))
        return Trigger(
            id=f"{self._name}:{id}",
            address=Address(channel=self._name, peer=SENDER, topic=self._field(event, "topicField") or id),
            report_to=Address(channel=channel, peer=peer) if peer else None,
            sender=f"{self._name}:{SENDER}",
            sender_name=self._name,
            human=False,
            kind="event",
            text=self._options["task"],
            quoted=clip(shown, SHOWN),
            at=datetime.now(UTC),
        )

    def _field(self, event: Any, option: str) -> str | None:
        if (path := self._options.get(option)) is None:
            return None
        for step in path.split("."):
            fields = {str(index): item for index, item in enumerate(event)} if isinstance(event, list) else event
            event = fields.get(step) if isinstance(fields, dict) else None
        if not isinstance(event, str | int) or event == "":
            raise ValueError(f"it has no text or number at {path}, which {option} names.")
        plain = re.fullmatch(r"[\w.#/-]{1,100}", text := str(event), re.ASCII)
        return text if plain else hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]

    def fits(self, message: Message) -> bool:
        return True

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        raise Rejected("A webhook cannot be answered. Name a chat with `tell`.")

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        raise Rejected("A webhook cannot be answered.")

    async def fetch(self, attachment: Attachment) -> bytes:
        raise Rejected("A webhook carries no files.")

    async def close(self) -> None:
        pass
