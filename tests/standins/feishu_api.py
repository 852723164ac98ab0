"""The Open API as a bot meets it: tokens, scopes, chats, history and their limits."""

import json
import secrets
import threading
import time
from collections import defaultdict
from typing import Any, NamedTuple

from tests.standins.feishu_cards import Json, Sent, fault
from tests.standins.uploads import MB, Uploaded

SCOPES = (
    "im:message",
    "im:message.p2p_msg:readonly",
    "im:message.group_at_msg:readonly",
    "im:message.group_msg",
    "im:chat:readonly",
    "im:resource",
)
_NEEDS = dict.fromkeys(("send", "edit", "message", "history", "download"), "im:message")
_NEEDS |= dict.fromkeys(("chats", "chat", "members"), "im:chat:readonly")
_NEEDS |= {"upload": "im:resource", "app": "application:application:self_manage"}
_UPGRADE = json.dumps({"title": None, "elements": [[{"tag": "text", "text": "Upgrade the client to see this."}]]})


class Refusal(Exception):
    def __init__(self, code: int, reason: str, status: int = 400, headers: dict[str, str] | None = None) -> None:
        self.status = status
        self.body = {"code": code, "msg": reason}
        self.headers = headers or {}


class Call(NamedTuple):
    method: str
    """The stand-in's name for it, such as `send` or `history`."""
    parameters: Json
    """From the path, the query and the body."""


class OpenApi:
    """Every member is guarded by `changed`."""

    def __init__(self, app: str, rate_limit: bool) -> None:
        self.changed = threading.Condition()
        self.app_id, self.open_id, self.name = f"cli_{app.lower()}", f"ou_{app.lower()}", app
        self.app_secret = f"{app}SecretThatMustNeverBeShown"
        self.clock_lead = 0.0
        self.scopes = set(SCOPES)
        self.has_bot = True
        self.subscriptions = {"im.message.receive_v1", "card.action.trigger"}
        self.tokens: dict[str, float] = {}
        """When each expires."""
        self.groups: dict[str, list[str]] = {}
        """Those that the bot is in, with their members."""
        self.threadless: set[str] = set()
        self.unreadable: set[str] = set()
        self.messages: dict[str, Json] = {}
        self.sent: list[Sent] = []
        self.files: dict[tuple[str, str, str], bytes] = {}
        self.uploaded: list[Uploaded] = []
        self._media: dict[str, tuple[str | None, bytes]] = {}
        """By the content of a message that would show it."""
        self.max_tables = 3
        self.max_page = 100
        self._rate_limit = rate_limit
        self._uuids: dict[str, tuple[float, Json]] = {}
        self._writes: defaultdict[str, list[float]] = defaultdict(list)

    def now(self) -> float:
        return time.time() + self.clock_lead

    def post(self, chat: str, sender: Json, kind: str, content: str, to: str | None, in_thread: bool) -> Json:
        """Adds a message to a chat, in the shape that history gives it."""
        message = {
            "message_id": f"om_{len(self.messages) + 1:04}{self.name.lower()}",
            "chat_id": chat,
            "msg_type": kind,
            "create_time": str(int(self.now() * 1000)),
            "deleted": False,
            "sender": sender,
            "body": {"content": content},
        }
        if to:
            target = self.messages[to]
            if in_thread or "thread_id" in target:
                # A thread is named after its first message, which is the parent of all the others.
                thread = target.setdefault("thread_id", to.replace("om_", "omt_"))
                first = thread.replace("omt_", "om_")
                message |= {"thread_id": thread, "root_id": first, "parent_id": first}
            else:
                message |= {"root_id": target.get("root_id", to), "parent_id": to}
        self.messages[message["message_id"]] = message
        return message

    def call(self, call: Call, token: str) -> Json | bytes:
        if call.method != "token":
            if self.tokens.get(token, 0) < self.now():
                raise Refusal(99991663, f"Invalid access token for authorization: {token}")
            if (scope := _NEEDS.get(call.method)) and scope not in self.scopes:
                raise Refusal(99991672, f"Access denied. One of the following scopes is required: [{scope}]")
        return getattr(self, f"_on_{call.method}")(call.parameters)

    def _on_token(self, asked: Json) -> Json:
        if (asked["app_id"], asked["app_secret"]) != (self.app_id, self.app_secret):
            raise Refusal(10014, "app secret invalid", status=200)
        token = f"t-{secrets.token_hex(16)}"
        self.tokens[token] = self.now() + 7200
        return {"tenant_access_token": token, "expire": 7200}

    def _on_bot(self, asked: Json) -> Json:
        if not self.has_bot:
            raise Refusal(11205, "app do not have bot")
        return {"bot": {"activate_status": 2, "app_name": self.name, "open_id": self.open_id}}

    def _on_scopes(self, asked: Json) -> Json:
        scopes = [
            {"scope_name": name, "grant_status": 1 if name in self.scopes else 2} for name in {*SCOPES, *self.scopes}
        ]
        return {"data": {"scopes": scopes}}

    def _on_app(self, asked: Json) -> Json:
        names = sorted(self.subscriptions)
        return {
            "data": {"app": {"event": {"subscribed_events": names}, "callback_info": {"subscribed_callbacks": names}}}
        }

    def _on_chats(self, asked: Json) -> Json:
        return self._page([{"chat_id": chat} for chat in self.groups], asked, 100)

    def _on_chat(self, asked: Json) -> Json:
        return {"data": {"chat_mode": "p2p" if user_of(self._joined(asked["id"])) else "group"}}

    def _on_members(self, asked: Json) -> Json:
        members = self.groups[self._joined(asked["id"])]
        return self._page([{"member_id_type": "open_id", "member_id": member} for member in members], asked, 100)

    def _on_message(self, asked: Json) -> Json:
        message = self._existing(asked["id"])
        forwarded = [each for each in self.messages.values() if each.get("upper_message_id") == asked["id"]]
        return {"data": {"items": [_as_read(each, asked) for each in (message, *forwarded)]}}

    def _on_history(self, asked: Json) -> Json:
        id = asked["container_id"]
        if asked["container_id_type"] == "thread":
            items = [message for message in self.messages.values() if message.get("thread_id") == id]
            chat = items[0]["chat_id"]
        else:
            chat, start = id, int(asked.get("start_time", 0)) * 1000
            items = [each for each in self.messages.values() if each["chat_id"] == chat and not _inside(each)]
            items = [message for message in items if int(message["create_time"]) >= start]
        if self._joined(chat) in self.unreadable or not (user_of(chat) or "im:message.group_msg" in self.scopes):
            raise Refusal(230027, "Lack of necessary permissions.")
        items.sort(key=lambda message: int(message["create_time"]))
        if asked.get("sort_type") == "ByCreateTimeDesc":
            items.reverse()
        return self._page([_as_read(message, asked) for message in items], asked, 50)

    def _on_download(self, asked: Json) -> bytes:
        if self._existing(asked["id"])["deleted"]:
            raise Refusal(230110, "Action unavailable as the message has been deleted.")
        if (key := (asked["id"], asked["type"], asked["key"])) not in self.files:
            raise Refusal(234003, "File not in message.")
        return self.files[key]

    def _on_upload(self, asked: Json) -> Json:
        kind, data = asked["kind"], asked[asked["kind"]].data
        if asked[f"{kind}_type"] not in (["message"] if kind == "image" else ["stream", "pdf", "doc", "xls", "ppt"]):
            raise Refusal(234001, "Invalid request param.")
        if len(data) > (10 if kind == "image" else 30) * MB:
            raise Refusal(234006, "The file size exceed the max value.")
        answer = {f"{kind}_key": f"{kind}_{secrets.token_hex(8)}"}
        self._media[json.dumps(answer)] = asked["file_name"] if kind == "file" else None, data
        return {"data": answer}

    def _on_send(self, asked: Json) -> Json:
        uuid, to, in_thread = asked.get("uuid", ""), asked.get("id"), asked.get("reply_in_thread", False)
        kind = asked["msg_type"]
        media = self._media.get(asked["content"]) if f'"{kind}_key"' in asked["content"] else None
        if len(uuid) > 50 or not (media or kind == "interactive"):
            raise Refusal(230001, "Your request contains an invalid request parameter.")
        then, earlier = self._uuids.get(uuid, (0, {}))
        if uuid and self.now() - then < 3600:
            return {"data": earlier}
        chat = self._joined(self._standing(to)["chat_id"] if to else _chat_of(asked))
        if in_thread and chat in self.threadless:
            raise Refusal(230071, "The group to which the message belongs does not support reply in thread.")
        card = {} if media else self._card(asked)
        self._spend(chat)
        sender = {"id": self.app_id, "id_type": "app_id", "sender_type": "app"}
        message = self.post(chat, sender, kind, asked["content"], to, in_thread)
        self._uuids[uuid] = self.now(), message
        topic = message["root_id"] if "thread_id" in message else None
        if media:
            self.uploaded.append(Uploaded(message["message_id"], user_of(chat) or chat, *media, to))
            return {"data": message}
        self.sent.append(Sent(message["message_id"], user_of(chat) or chat, topic, to))
        self.sent[-1].show(card)
        return {"data": message}

    def _on_edit(self, asked: Json) -> Json:
        message, card = self._standing(asked["id"]), self._card(asked)
        sent = next(sent for sent in self.sent if sent.id == asked["id"])
        if not (sent.card["config"].get("update_multi") and card["config"].get("update_multi")):
            raise Refusal(230001, "Only a card with update_multi can be updated.")
        if self.now() - int(message["create_time"]) / 1000 > 14 * 86400:
            raise Refusal(230031, "Message can only be modified within 14 days after sending.")
        message["body"] = {"content": asked["content"]}
        sent.show(card)
        return {"data": {}}

    def _card(self, asked: Json) -> Json:
        if len(json.dumps(asked, ensure_ascii=False).encode()) > 30_000:
            raise Refusal(230025, "The length of the message content reaches its limit.")
        if reason := fault(asked["content"], self.max_tables):
            raise Refusal(230099, f"Failed to create card content, ext={reason}")
        return json.loads(asked["content"])

    def _existing(self, id: str) -> Json:
        if id not in self.messages:
            raise Refusal(99992354, "The request you send is not a valid {open_message_id} or not exists.")
        return self.messages[id]

    def _standing(self, id: str) -> Json:
        if self._existing(id)["deleted"]:
            raise Refusal(230011, "The message is recalled.")
        return self.messages[id]

    def _joined(self, chat: str) -> str:
        if not user_of(chat) and chat not in self.groups:
            raise Refusal(230002, "The bot can not be outside the group.")
        return chat

    def _spend(self, chat: str) -> None:
        recent = [then for then in self._writes[chat] if time.monotonic() - then < 1]
        if self._rate_limit and len(recent) >= 5:
            raise Refusal(230020, "This operation triggers the frequency limit.")
        self._writes[chat] = [*recent, time.monotonic()]

    def _page(self, items: list[Any], asked: Json, largest: int) -> Json:
        start, size = int(asked.get("page_token", 0)), int(asked.get("page_size", 20))
        if size > largest:
            raise Refusal(99992402, "field validation failed")
        end = start + min(size, self.max_page)
        more = {"has_more": True, "page_token": str(end)} if end < len(items) else {"has_more": False}
        return {"data": {"items": items[start:end], **more}}


def direct_chat(user: str) -> str:
    return f"oc_with_{user}"


def user_of(chat: str) -> str | None:
    return chat.removeprefix("oc_with_") if chat.startswith("oc_with_") else None


def _chat_of(asked: Json) -> str:
    id, kind = asked["receive_id"], asked["receive_id_type"]
    if not id.startswith({"open_id": "ou_", "chat_id": "oc_"}[kind]):
        raise Refusal(230001, "Your request contains an invalid request parameter, ext=invalid receive_id.")
    return direct_chat(id) if kind == "open_id" else id


def _inside(message: Json) -> bool:
    """Whether only its thread, or the message that forwards it, lists it."""
    own = message["message_id"].replace("om_", "omt_")
    return message.get("thread_id", own) != own or "upper_message_id" in message


def _as_read(message: Json, asked: Json) -> Json:
    if asked.get("with_sender_name") == "true":
        message = message | {"sender": message["sender"] | {"sender_name": name_of(message["sender"]["id"])}}
    if message["deleted"]:
        return message | {"body": {"content": "This message was recalled"}}
    if message["msg_type"] == "interactive" and asked.get("card_msg_content_type") != "user_card_content":
        return message | {"body": {"content": _UPGRADE}}
    return message


def name_of(user: str) -> str:
    return f"User {user.partition('_')[2]}"
