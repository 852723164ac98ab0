"""The calls that this channel makes. Answers stay JSON, because the SDK's models would fail a page for one item."""

import json
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from retinue.adapters.channels.feishu.client import Client, Json, Refusal, request
from retinue.adapters.channels.feishu.content import Me
from retinue.adapters.channels.feishu.options import Options
from retinue.adapters.channels.feishu.sdk import GEN_ENDPOINT_URI, application, im

GROUPS_PER_PAGE = MEMBERS_PER_PAGE = 100
_NO_BOT = {11205, 230006}
_AS_WRITTEN = "user_card_content"  # Otherwise a card reads as "please upgrade your client".


class NoBot(Rejected):
    def __init__(self) -> None:
        super().__init__("The app has no bot. In the developer console, add Bot under Add Features, and publish.")


class Endpoint(NamedTuple):
    url: str
    """The WebSocket URL. It holds an access ticket, so it is a secret."""
    ping_seconds: float | None


class Api:
    def __init__(self, client: Client, options: Options) -> None:
        self._client = client
        self._options = options
        self._me: Me | None = None
        self.now = client.now
        self.direct_chats: dict[str, str] = {}
        """The chat of each user whom this process has written to. Feishu has no call that tells a bot."""

    async def identify(self) -> Me:
        """Raises `NoBot` until a version with a bot is published. The credentials are right in that case."""
        try:
            answer = await self._client.call(request("GET", "/open-apis/bot/v3/info"))
        except Refusal as refusal:
            if refusal.code in _NO_BOT:
                raise NoBot from None
            raise
        match answer:
            case {"bot": {"open_id": str(open_id)} as bot} if open_id:
                name, enabled = bot.get("app_name") or self._options.app_id, bot.get("activate_status", 2) == 2
                self._me = Me(open_id, self._options.app_id, name, enabled)
                return self._me
        raise NoBot

    async def me(self) -> Me:
        return self._me or await self.identify()

    async def endpoint(self) -> Endpoint:
        credentials = {"AppID": self._options.app_id, "AppSecret": self._options.app_secret}
        match await self._data(request("POST", GEN_ENDPOINT_URI, credentials, token=False)):
            case {"URL": str(url), "ClientConfig": {"PingInterval": int(seconds)}} if seconds > 0:
                return Endpoint(url, seconds)
            case {"URL": str(url)}:
                return Endpoint(url, None)
        raise TryLater("Feishu gave no address to connect to. Only a custom app can use the long connection.")

    async def scopes(self) -> set[str]:
        scopes = (await self._data(application.ListScopeRequest.builder().build())).get("scopes") or ()
        return {
            scope.get("scope_name")
            for scope in scopes
            if scope.get("grant_status") == 1 and scope.get("scope_type") != "user"
        }

    async def settings(self) -> Json:
        asked = application.GetApplicationRequest.builder().app_id(self._options.app_id).lang("en_us")
        return (await self._data(asked.build())).get("app") or {}

    async def groups(self) -> list[str]:
        chats = self._items(im.ListChatRequest.builder().page_size(GROUPS_PER_PAGE).build())
        return [chat["chat_id"] async for chat in chats if chat.get("chat_id")]

    async def is_direct(self, chat: str) -> bool:
        return (await self._data(im.GetChatRequest.builder().chat_id(chat).build())).get("chat_mode") == "p2p"

    async def members(self, chat: str) -> list[str]:
        asked = im.GetChatMembersRequest.builder().chat_id(chat).member_id_type("open_id").page_size(MEMBERS_PER_PAGE)
        return [member["member_id"] async for member in self._items(asked.build()) if member.get("member_id")]

    def chat_since(self, chat: str, seconds: float) -> AsyncIterator[Json]:
        """A chat's messages since a time, oldest first, without the replies inside threads."""
        return self._items(_history("chat", chat).start_time(str(int(seconds))).sort_type("ByCreateTimeAsc").build())

    def newest_first(self, container: str, id: str) -> AsyncIterator[Json]:
        """The messages of a chat or thread, newest first. A thread cannot be filtered by time."""
        return self._items(_history(container, id).sort_type("ByCreateTimeDesc").build())

    async def message(self, id: str) -> list[Json]:
        """The message, and after it those that it forwards."""
        asked = im.GetMessageRequest.builder().message_id(id).card_msg_content_type(_AS_WRITTEN)
        return [item async for item in self._items(asked.with_sender_name("true").build())]

    async def download(self, message_id: str, key: str, kind: str) -> bytes:
        asked = im.GetMessageResourceRequest.builder().message_id(message_id).file_key(key).type(kind)
        return await self._client.download(asked.build())

    async def upload(self, kind: str, name: str, data: bytes) -> str:
        """Uploads an `image` or a `file`, and returns the content of a message that shows it."""
        if kind == "image":
            asked, form = im.CreateImageRequest.builder().build(), {"image_type": "message"}
        else:
            asked, form = im.CreateFileRequest.builder().build(), {"file_type": "stream", "file_name": name}
        asked.files = {**form, kind: (name, data)}
        if not (key := (await self._data(asked)).get(f"{kind}_key")):
            raise TryLater("Feishu took the file but gave it no key.")
        return json.dumps({f"{kind}_key": key})

    async def post(self, peer: str, direct: bool, kind: str, content: str, uuid: str) -> str:
        body = im.CreateMessageRequestBody.builder().receive_id(peer).msg_type(kind).content(content).uuid(uuid)
        asked = im.CreateMessageRequest.builder().receive_id_type("open_id" if direct else "chat_id")
        sent = await self._data(asked.request_body(body.build()).build())
        if direct and sent.get("chat_id"):
            self.direct_chats[peer] = sent["chat_id"]
        return _id(sent)

    async def reply(self, to: str, in_thread: bool, kind: str, content: str, uuid: str) -> str:
        body = im.ReplyMessageRequestBody.builder().reply_in_thread(in_thread).msg_type(kind).content(content)
        asked = im.ReplyMessageRequest.builder().message_id(to).request_body(body.uuid(uuid).build())
        return _id(await self._data(asked.build()))

    async def patch(self, id: str, card: str) -> None:
        body = im.PatchMessageRequestBody.builder().content(card).build()
        await self._data(im.PatchMessageRequest.builder().message_id(id).request_body(body).build())

    async def _data(self, request: Any) -> Json:
        data = (await self._client.call(request)).get("data")
        return data if isinstance(data, dict) else {}

    async def _items(self, request: Any) -> AsyncIterator[Json]:
        queries, token = request.queries, None
        while True:
            page = await self._data(request)
            for item in page.get("items") or ():
                yield item if isinstance(item, dict) else {}
            if not page.get("has_more"):
                return
            if page.get("page_token") in (None, "", token):
                raise TryLater("Feishu returned part of a list with no token for the next page.")
            token = page["page_token"]
            request.queries = [*queries, ("page_token", token)]


def _history(container: str, id: str) -> Any:
    asked = im.ListMessageRequest.builder().container_id_type(container).container_id(id).page_size(50)
    return asked.card_msg_content_type(_AS_WRITTEN).with_sender_name("true")


def _id(sent: Json) -> str:
    if not sent.get("message_id"):
        raise OutcomeUnknown("Feishu took the message but gave it no id.")
    return str(sent["message_id"])
