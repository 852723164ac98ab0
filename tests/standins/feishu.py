"""Feishu on loopback. A test plays the people; the bot may run in any process.

with FeishuStandIn() as feishu:
    ...  # start Retinue with baseUrl=feishu.url, appId=feishu.app_id and feishu.app_secret
    feishu.say("deploy", chat=GROUP, mention=True)
    feishu.press(feishu.wait_for("May I"), "Allow")
"""

import json
import re
import secrets
import threading
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from tests.standins.feishu_api import OpenApi, Refusal, direct_chat, user_of
from tests.standins.feishu_cards import Json, Sent
from tests.standins.feishu_events import Events, sealed
from tests.standins.feishu_http import METHODS, Server

__all__ = ["GROUP", "USER", "FeishuStandIn", "Sent"]

T = TypeVar("T")

GROUP, USER = "oc_team", "ou_1001"


class FeishuStandIn:
    encrypt_key = "EncryptKeyThatMustNeverBeShown"
    verification_token = "VerificationTokenThatMustNeverBeShown"

    def __init__(self, rate_limit: bool = True, app: str = "Retinue") -> None:
        self.api = OpenApi(app, rate_limit)
        self.events = Events(self.api)
        self._server = Server(self.api, self.events)
        self._history: list[bytes] = []
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.app_id, self.app_secret = self.api.app_id, self.api.app_secret

    def __enter__(self) -> Self:
        self.api.scan = {"client_id": self.app_id, "client_secret": self.app_secret, "user_info": {"open_id": USER}}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        threading.Thread(target=self.events.server.serve_forever, daemon=True).start()
        threading.Thread(target=self.events.deliver, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self.api.changed:
            self.events.closed = True
            self.api.changed.notify_all()
        self._server.shutdown()
        self._server.server_close()
        self.events.server.shutdown()

    # What people do

    def group(self, chat: str = GROUP, *members: str) -> None:
        """Puts the bot in a group with exactly these people."""
        with self.api.changed:
            self.api.groups[chat] = list(members)

    def say(
        self,
        text: str,
        user: str = USER,
        chat: str | None = None,
        topic: str | None = None,
        mention: bool = False,
        reply_to: Sent | str | None = None,
        photo: bytes | None = None,
        document: tuple[str, bytes] | None = None,
        mentions: Mapping[str, str] | None = None,
        is_bot: bool = False,
        lost: bool = False,
        content: tuple[str, Any] | None = None,
    ) -> str:
        """Returns the message's id.

        It goes into the thread of the message `topic`, or where the message `reply_to` is, or to the group `chat`, or
        else to the user's direct chat. `mentions` has the name for each open id that `text` writes as `@id`. A `lost`
        message is only in history. `content` is a message type and its JSON, in place of the text.
        """
        to = topic or (reply_to.id if isinstance(reply_to, Sent) else reply_to)
        named = {self.api.open_id: self.api.name} if mention else {}
        text = f"@{self.api.open_id} {text}".rstrip() if mention else text
        listed = []
        for number, (id, name) in enumerate({**named, **(mentions or {})}.items(), 1):
            text = text.replace(f"@{id}", f"@_user_{number}")
            listed.append({"key": f"@_user_{number}", "id": id, "id_type": "open_id", "name": name})
        kind, body = content or _content(text, photo, document)
        sender = {"id": user, "id_type": "open_id", "sender_type": "app" if is_bot else "user"}
        with self.api.changed:
            chat = self.api.messages[to]["chat_id"] if to else chat or direct_chat(user)
            if not user_of(chat):
                self.api.groups.setdefault(chat, [user])
            message = self.api.post(chat, sender, kind, json.dumps(body), to, in_thread=bool(topic))
            message["mentions"] = listed
            id = message["message_id"]
            if photo is not None:
                self.api.files[id, "image", "img_v3_0001"] = photo
            if document is not None:
                self.api.files[id, "file", "file_v3_0001"] = document[1]
            if not lost and (mention or user_of(chat) or "im:message.group_msg" in self.api.scopes):
                self.push(self.event_of(id))
            return id

    def press(self, message: Sent, label: str, user: str = USER, timeout: float = 60) -> str:
        """Returns the bot's toast. Feishu never repeats a press, but a person does until one is answered."""
        with self.api.changed:
            event = self.events.offer(json.dumps(self.press_event(message, label, user)).encode())
            self.wait_until(lambda: event.answer is not None, f"an answer to pressing {label!r}", timeout)
            return event.answer.get("toast", {}).get("content", "")

    def recall(self, message_id: str) -> None:
        with self.api.changed:
            self.api.messages[message_id]["deleted"] = True

    # What the bot did

    @property
    def sent(self) -> list[Sent]:
        with self.api.changed:
            return list(self.api.sent)

    def calls(self, method: str) -> list[Json]:
        """The parameters of each call of a method, refused ones included."""
        assert method in METHODS, METHODS
        with self.api.changed:
            return [call.parameters for call in self._server.calls if call.method == method]

    def wait_for(self, fragment: str, chat: str | None = None, timeout: float = 60, after: Sent | None = None) -> Sent:
        """The first message, later than `after`, that holds `fragment` or held it before an edit."""

        def find() -> Sent | None:
            for sent in self.api.sent[self.api.sent.index(after) + 1 if after else 0 :]:
                if chat in (None, sent.chat) and any(fragment in text for text in sent.versions):
                    return sent
            return None

        return self.wait_until(find, f"a message with {fragment!r}" + (f" in chat {chat}" if chat else ""), timeout)

    def wait_until_connected(self, timeout: float = 60) -> None:
        self.wait_until(lambda: self.events.connections, "the bot to connect", timeout)

    def wait_until_confirmed(self, timeout: float = 60) -> None:
        self.wait_until(lambda: not self.events.pending, "the bot to acknowledge every event", timeout)

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
        __tracebackhide__ = True
        with self.api.changed:
            if result := self.api.changed.wait_for(condition, timeout):
                return result
            transcript = "".join(f"\n  [{sent.chat}] {sent.text[:300]!r} {list(sent.buttons)}" for sent in self.sent)
            raise AssertionError(
                f"Waited {timeout} s for {what}. The bot made {len(self._server.calls)} calls, "
                f"left {len(self.events.pending)} events unacknowledged and sent:{transcript or ' nothing'}"
            )

    # Events

    def event_of(self, message_id: str) -> Json:
        item = self.api.messages[message_id]
        kept = ("message_id", "root_id", "parent_id", "thread_id", "chat_id", "create_time")
        message = {key: item[key] for key in kept if key in item} | {
            "chat_type": "p2p" if user_of(item["chat_id"]) else "group",
            "message_type": item["msg_type"],
            "content": item["body"]["content"],
            "mentions": [each | {"id": {"open_id": each["id"]}} for each in item.get("mentions", ())],
        }
        sender = {"sender_id": {"open_id": item["sender"]["id"]}, "sender_type": item["sender"]["sender_type"]}
        return self.envelope("im.message.receive_v1", {"sender": sender, "message": message})

    def press_event(self, message: Sent, label: str, user: str = USER) -> Json:
        """A button that an edit removed still works, as on a client that is behind."""
        assert label in message.buttons_ever, f"No button {label!r} among {list(message.buttons_ever)}: {message}"
        action = {"tag": "button", "value": message.buttons_ever[label]}
        pressed = {"operator": {"open_id": user}, "action": action, "context": {"open_message_id": message.id}}
        return self.envelope("card.action.trigger", pressed)

    def envelope(self, kind: str, event: Any) -> Json:
        header = {"event_id": secrets.token_hex(8), "event_type": kind, "create_time": str(int(self.api.now() * 1000))}
        app = {"app_id": self.app_id, "token": self.verification_token}
        return {"schema": "2.0", "header": header | app, "event": event}

    def webhook(self, event: Json, timestamp: str = "") -> tuple[dict[str, str], bytes]:
        """The headers and body with which Feishu would push an event."""
        return sealed(json.dumps(event).encode(), self.encrypt_key, timestamp or str(int(self.api.now())))

    # Faults

    def watch(self, watcher: Callable[[str], None]) -> None:
        """The watcher gets the name of each call as it arrives, in time to refuse it or to kill the caller."""
        self._server.watch = watcher

    def push(self, event: Json | bytes) -> None:
        """Offers an event exactly as given, well-formed or not."""
        with self.api.changed:
            self._history.append(event if isinstance(event, bytes) else json.dumps(event).encode())
            self.events.offer(self._history[-1])

    def redeliver(self) -> None:
        """Offers every event so far again."""
        with self.api.changed:
            for payload in self._history:
                self.events.offer(payload)

    def give_up_redelivery(self) -> None:
        with self.api.changed:
            self.events.pending.clear()

    def go_deaf(self, deaf: bool = True) -> None:
        """Connections stay open but carry nothing, and new ones are refused."""
        with self.api.changed:
            self.events.deaf = deaf
            self.api.changed.notify_all()

    def pass_time(self, seconds: float) -> None:
        """Moves the platform's clock. A uuid lasts an hour by it, and a token two."""
        with self.api.changed:
            self.api.clock_lead += seconds

    def fail_next(self, method: str, status: int, code: int = 0, retry_after: int = 0, after: int = 0) -> None:
        """Refuses a call of a method, such as `send`, `edit`, `history` or `download`, once `after` have passed."""
        assert method in METHODS, METHODS
        headers = {"x-ogw-ratelimit-reset": str(retry_after)} if retry_after else {}
        refusal = Refusal(code or (99991400 if status == 429 else status), "refused for a test", status, headers)
        with self.api.changed:
            self._server.faults[method].extend([*["pass"] * after, refusal])

    def drop_next_response(self, method: str) -> None:
        """The next call takes effect, but its connection closes without an answer."""
        assert method in METHODS, METHODS
        with self.api.changed:
            self._server.faults[method].append("drop")


def _content(text: str, photo: bytes | None, document: tuple[str, bytes] | None) -> tuple[str, Json]:
    if document is not None:
        assert not text, "In Feishu a file is a message of its own. Reply to it to add words."
        return "file", {"file_key": "file_v3_0001", "file_name": document[0]}
    if photo is None:
        return "text", {"text": text}
    if not text:
        return "image", {"image_key": "img_v3_0001"}
    words = [
        {"tag": "at", "user_id": piece, "user_name": ""} if piece.startswith("@_") else {"tag": "text", "text": piece}
        for piece in re.split(r"(@_\w+)", text)
    ]
    return "post", {"title": "", "content": [words, [{"tag": "img", "image_key": "img_v3_0001"}]]}
