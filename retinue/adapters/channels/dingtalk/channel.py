"""The DingTalk channel."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from retinue.adapters.channels import wire
from retinue.adapters.channels.base import Inlet, OutcomeUnknown, Rejected, Traits
from retinue.adapters.channels.dingtalk import rendering, stream, uploading
from retinue.adapters.channels.dingtalk.client import NO_PERMISSION, NO_QUOTA, Client, Refusal
from retinue.domain.artifact import Artifact
from retinue.domain.chat import Address, Attachment, Message

logger = logging.getLogger(__name__)

_UNUSED_ID = "retinue-doctor"
"""An id that matches no conversation and no card."""


class DingTalk:
    traits: ClassVar[Traits] = Traits(
        direct_chats=True,
        deduplicates=False,
        keeps_seconds=0,
        edits=False,  # A message's id is the one that replies name. An update goes by the card's key.
        guide=(
            "At https://open-dev.dingtalk.com, create an internal app and add a robot to it, in Stream mode.\n"
            "Under Permissions, grant qyapi_robot_sendmsg and Card.Instance.Write. Publish a version.\n"
            "The Client ID and Client Secret are under Credentials and Basic Info."
        ),
        questions={"clientId": "Client ID"},
    )

    def __init__(self, name: str, options: Mapping[str, Any], secret: Callable[[str], str]) -> None:
        self._name = name
        self._client = Client(name, options, secret)

    async def identify(self) -> str:
        """Signs in and returns the app's id, because DingTalk does not tell a robot its name."""
        await self._client.sign_in()
        return f"DingTalk app {self._client.id}"

    async def missing(self) -> list[str]:
        """Finds missing permissions from the errors of calls that reach nobody.

        It opens no connection, which would take the listener's messages.
        """
        sending = cards = ""
        try:
            await self._send_text(Address(channel=self._name, peer=_UNUSED_ID), Message(blocks=()))
        except Refusal as refusal:
            sending = refusal.code
        try:
            await self._update(_UNUSED_ID, {})
        except Refusal as refusal:
            cards = refusal.code
        problems = {
            "The app has no robot. Add one in Stream mode, and publish a version.": "robotCode.not" in sending,
            "The organisation has used this month's API calls, so nothing is sent. Raise its plan.": sending
            == NO_QUOTA,
            "The robot cannot send. Grant qyapi_robot_sendmsg under the app's Permissions.": sending == NO_PERMISSION,
            "Cards have no buttons. Grant Card.Instance.Write under the app's Permissions.": cards == NO_PERMISSION,
        }
        return [sentence for sentence, found in problems.items() if found]

    async def listen(self, inlet: Inlet) -> None:
        await stream.listen(self._name, self._client, inlet)

    async def webhook(self, headers: Mapping[str, str], body: bytes, inlet: Inlet) -> None:
        raise Rejected("DingTalk's HTTP callbacks do not sign their body. Put the robot in Stream mode.")

    def fits(self, message: Message) -> bool:
        return rendering.fits(message)

    async def send(self, address: Address, message: Message, key: str, *, in_doubt: bool = False) -> str:
        """Sends through the API.

        A message's reply URL is not used: it expires, and gives no id by which to recognise a reply.
        """
        if message.buttons:
            try:
                return await self._send_card(address, message, key)
            except Rejected as refusal:
                logger.warning("A card was refused, so it is sent as text, to be answered by typing. %s", refusal)
        return await self._send_text(address, message)

    def takes(self, file: Artifact) -> bool:
        return file.size <= uploading.MAX_BYTES

    async def upload(self, address: Address, file: Artifact, data: bytes, key: str, *, in_doubt: bool = False) -> str:
        return await self._post(address, *await uploading.upload(self._client, file, data))

    async def edit(self, address: Address, message_id: str, message: Message) -> None:
        raise Rejected("A message on DingTalk cannot be edited. Send a new one.")

    async def edit_by_key(self, address: Address, key: str, message: Message) -> None:
        """Updates a card. DingTalk refuses this for a card that was sent as text."""
        await self._update(_track(address, key), rendering.card(message))

    async def fetch(self, attachment: Attachment) -> bytes:
        if not attachment.handle:
            raise Rejected(f"DingTalk gives robots no way to read {attachment.name}. Send it in a direct chat.")
        body = {"robotCode": self._client.id, "downloadCode": attachment.handle}
        try:
            answer = await self._client.call("POST", "robot/messageFiles/download", body)
        except Refusal as refusal:
            raise Rejected(f"DingTalk no longer gives {attachment.name} ({refusal.code}). Send it again.") from None
        return await wire.download("DingTalk", attachment.name, str(answer.get("downloadUrl")))

    async def close(self) -> None:
        await self._client.close()

    async def _update(self, track: str, data: Mapping[str, str]) -> None:
        await self._client.call("PUT", "card/instances", {"outTrackId": track, "cardData": {"cardParamMap": data}})

    async def _send_text(self, address: Address, message: Message) -> str:
        return await self._post(address, "sampleMarkdown", rendering.parameters(message))

    async def _post(self, address: Address, template: str, parameters: str) -> str:
        body = {"robotCode": self._client.id, "msgKey": template, "msgParam": parameters}
        path = "robot/oToMessages/batchSend" if address.direct else "robot/groupMessages/send"
        to = {"userIds": [address.peer]} if address.direct else {"openConversationId": address.peer}
        answer = await self._client.call("POST", path, {**body, **to}, writes=True)
        if answer.get("flowControlledStaffIdList"):
            raise wire.too_fast("DingTalk")
        if answer.get("invalidStaffIdList") or answer.get("filteredStaffIdList"):
            raise Rejected(
                f"DingTalk does not let the robot write to {address.peer}. Check the id, and who sees the app."
            )
        if not answer.get("processQueryKey"):
            raise OutcomeUnknown("DingTalk did not say whether the message was sent.")
        return str(answer["processQueryKey"])

    async def _send_card(self, address: Address, message: Message, key: str) -> str:
        space, model = ("IM_ROBOT", "imRobot") if address.direct else ("IM_GROUP", "imGroup")
        track = _track(address, key)
        preview = dict.fromkeys(("ZH_CN", "EN_US"), rendering.preview(message))
        body = {
            "cardTemplateId": rendering.TEMPLATE,
            "outTrackId": track,
            "cardData": {"cardParamMap": rendering.card(message)},
            "callbackType": "STREAM",
            "userIdType": 1,
            "openSpaceId": f"dtv1.card//{space}.{address.peer}",
            f"{model}OpenSpaceModel": {"supportForward": False, "lastMessageI18n": preview},
            f"{model}OpenDeliverModel": {"robotCode": self._client.id}
            | ({"spaceType": space} if address.direct else {}),
        }
        match await self._client.call("POST", "card/instances/createAndDeliver", body, writes=True):
            case {"result": {"deliverResults": [{"success": True} as delivered]}}:
                return str(delivered.get("carrierId") or track)
        raise Rejected("DingTalk did not deliver the card.")


def _track(address: Address, key: str) -> str:
    return hashlib.sha256(f"{address.thread} {key}".encode()).hexdigest()
