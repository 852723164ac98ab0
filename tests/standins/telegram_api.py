"""The Bot API as a bot meets it: the update queue, the methods and their limits."""

import json
import math
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from tests.standins.uploads import MB, Uploaded

Json = dict[str, Any]
Form = dict[str, str]

BOT: Json = {"id": 7000, "is_bot": True, "first_name": "Retinue", "username": "retinue_test_bot"}
MENTION = re.compile(r"(?<!\w)@[A-Za-z0-9_]{4,32}\b")
COMMAND = re.compile(r"(?<![\w/<>])/[A-Za-z0-9_]{1,64}(?:@[A-Za-z0-9_]{3,32})?(?![\w/<>])")
BURST = 20


class Refusal(Exception):
    def __init__(self, status: int, description: str, **parameters: int) -> None:
        self.status = status
        self.body: Json = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


@dataclass
class Sent:
    """A message of the bot's, as it stands after any edits."""

    id: int
    chat: int
    topic: int | None
    reply_to: int | None
    text: str = ""
    entities: list[Json] = field(default_factory=list)
    buttons: dict[str, str] = field(default_factory=dict)
    versions: list[str] = field(default_factory=list, repr=False)
    """Every text that it has had."""
    buttons_ever: dict[str, str] = field(default_factory=dict, repr=False)

    def styled(self, kind: str) -> list[str]:
        """The stretches of text under entities of one type."""
        data = self.text.encode("utf-16-le")
        spans = [(entity["offset"], entity["length"]) for entity in self.entities if entity["type"] == kind]
        return [data[2 * offset : 2 * (offset + length)].decode("utf-16-le") for offset, length in spans]

    @property
    def live(self) -> list[str]:
        """The mentions that would notify someone and the commands that a tap would send."""
        covers = [entity for entity in self.entities[:100] if entity["type"] in ("code", "pre", "text_link")]
        found = [
            text
            for text, link in autolinks(self.text)
            if not any(
                link["offset"] < cover["offset"] + cover["length"] and cover["offset"] < link["offset"] + link["length"]
                for cover in covers
            )
        ]
        return found + [entity["url"] for entity in self.entities if entity.get("url", "").startswith("tg:")]


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def autolinks(text: str) -> list[tuple[str, Json]]:
    """The entities that Telegram finds in plain text by itself."""
    return [
        (match[0], {"type": kind, "offset": units(text[: match.start()]), "length": units(match[0])})
        for kind, pattern in (("mention", MENTION), ("bot_command", COMMAND))
        for match in pattern.finditer(text)
    ]


class BotApi:
    """Every member is guarded by `changed`."""

    def __init__(self, rate_limit: bool) -> None:
        self.changed = threading.Condition()
        self.closed = False
        self.down = False
        self.pending: list[Json] = []
        self.next_update_id = 500_000
        self.messages: dict[tuple[int, int], Json] = {}
        self.sent: list[Sent] = []
        self.uploaded: list[Uploaded] = []
        self.files: dict[str, bytes] = {}
        self.started: set[int] = set()
        self.blocked: set[int] = set()
        self.migrated: dict[int, int] = {}
        self.notices: dict[str, str | None] = {}
        """By callback query; None until it is answered."""
        self.webhook: Form = {}
        self.webhook_error: Json = {}
        self.menus: dict[str, dict[str, str]] = {}
        self.privacy_mode = False
        self._rate_limit = rate_limit
        self._allowance: dict[int, tuple[float, float]] = {}
        self._message_ids: Counter[int] = Counter()
        self._polls = 0

    def enqueue(self, update: Json) -> None:
        self.pending.append({**update, "update_id": self.next_update_id})
        self.next_update_id += 1
        self.changed.notify_all()

    def post(self, chat: int, sender: Json, topic: int | None, reply_to: int | None, **content: Any) -> Json:
        """Adds a message to a chat. As in Telegram, its id is unique only there."""
        self._message_ids[chat] += 1
        message: Json = {
            "message_id": self._message_ids[chat],
            "date": int(time.time()),
            "chat": {"id": chat, "type": "private" if chat > 0 else "supergroup"},
            "from": sender,
            **content,
        }
        if topic is not None:
            created = {"forum_topic_created": {"name": f"Topic {topic}", "icon_color": 0x6FB9F0}}
            opening = {"message_id": topic, "date": 1, "chat": message["chat"], "from": sender, **created}
            message |= {"message_thread_id": topic, "is_topic_message": True, "reply_to_message": opening}
        if reply_to is not None:
            quoted = self.messages[chat, reply_to]
            message["reply_to_message"] = {key: value for key, value in quoted.items() if key != "reply_to_message"}
            if chat < 0:  # A chain of replies has a thread id too, though it is no topic.
                message.setdefault("message_thread_id", quoted.get("message_thread_id", reply_to))
        self.messages[chat, message["message_id"]] = message
        return message

    def call(self, method: str, form: Form) -> Any:
        handler = getattr(self, "_on_" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), method), None)
        if handler is None:
            raise Refusal(404, "Not Found")
        if self.down:
            raise Refusal(502, "Bad Gateway")
        try:
            return handler(form)
        finally:
            self.changed.notify_all()

    def _on_get_me(self, form: Form) -> Json:
        return BOT | {"can_read_all_group_messages": not self.privacy_mode}

    def _on_set_my_commands(self, form: Form) -> bool:
        menu = {command["command"]: command["description"] for command in json.loads(form["commands"])}
        self.menus[form.get("language_code", "")] = menu
        return True

    def _on_get_updates(self, form: Form) -> list[Json]:
        if self.webhook:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self._polls += 1
        poll = self._polls
        self.pending = [update for update in self.pending if update["update_id"] >= int(form.get("offset", 0))]
        self.changed.notify_all()
        seconds = float(form.get("timeout", 0))
        self.changed.wait_for(lambda: self.pending or self.closed or self.down or self._polls != poll, seconds)
        if self._polls != poll:  # The newer poller wins, so a restart is never locked out.
            raise Refusal(409, "Conflict: terminated by other getUpdates request")
        return self.pending[:100]

    def _on_set_webhook(self, form: Form) -> bool:
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", form.get("secret_token", "")):
            raise Refusal(400, "Bad Request: secret token contains unallowed characters")
        if urlsplit(form["url"]).hostname not in ("127.0.0.1", "localhost"):
            raise Refusal(400, "Bad Request: bad webhook: the stand-in delivers to loopback only")
        self._on_delete_webhook(form)
        self.webhook = form
        self._polls += 1
        return True

    def _on_delete_webhook(self, form: Form) -> bool:
        self.webhook, self.webhook_error = {}, {}
        if form.get("drop_pending_updates") == "true":
            self.pending = []
        return True

    def _on_get_webhook_info(self, form: Form) -> Json:
        info = {"url": self.webhook.get("url", ""), "pending_update_count": len(self.pending)}
        return {**info, "has_custom_certificate": False, **self.webhook_error}

    def _on_send_message(self, form: Form) -> Json:
        chat = self._writable(form)
        text, entities, buttons = _content(form)
        reply = json.loads(form.get("reply_parameters", "{}"))
        reply_to = reply.get("message_id")
        if reply and (chat, reply_to) not in self.messages:
            if not reply.get("allow_sending_without_reply"):
                raise Refusal(400, "Bad Request: message to be replied not found")
            reply_to = None
        topic = int(form["message_thread_id"]) if "message_thread_id" in form else None
        message = self.post(chat, BOT, topic, reply_to)
        self.sent.append(Sent(message["message_id"], chat, topic, reply_to))
        return self._show(self.sent[-1], text, entities, buttons)

    def _on_send_document(self, form: Any) -> Json:
        chat, file = self._writable(form), form["document"]
        if len(file.data) > 50 * MB:
            raise Refusal(413, "Request Entity Too Large")
        if not file.data:
            raise Refusal(400, "Bad Request: file must be non-empty")
        reply_to = json.loads(form.get("reply_parameters", "{}")).get("message_id")
        self.files[id := f"file{len(self.files)}"] = file.data
        document = {"file_id": id, "file_unique_id": id, "file_name": file.name, "file_size": len(file.data)}
        topic = int(form["message_thread_id"]) if "message_thread_id" in form else None
        message = self.post(
            chat, BOT, topic, reply_to if (chat, reply_to) in self.messages else None, document=document
        )
        self.uploaded.append(
            Uploaded(str(message["message_id"]), str(chat), file.name, file.data, reply_to and str(reply_to))
        )
        return message

    def _on_edit_message_text(self, form: Form) -> Json:
        key = (self._writable(form), int(form["message_id"]))
        sent = next((sent for sent in self.sent if (sent.chat, sent.id) == key), None)
        if sent is None or key not in self.messages:
            raise Refusal(400, "Bad Request: message to edit not found")
        content = _content(form)
        if content == (sent.text, sent.entities, sent.buttons):
            raise Refusal(400, "Bad Request: message is not modified")
        return self._show(sent, *content)

    def _on_answer_callback_query(self, form: Form) -> bool:
        query, notice = form["callback_query_id"], form.get("text", "")
        if self.notices.get(query, "") is not None:
            raise Refusal(400, "Bad Request: query is too old and response timeout expired or query ID is invalid")
        if units(notice) > 200:
            raise Refusal(400, "Bad Request: MESSAGE_TOO_LONG")
        self.notices[query] = notice
        return True

    def _on_get_file(self, form: Form) -> Json:
        file_id = form["file_id"]
        if file_id not in self.files:
            raise Refusal(400, "Bad Request: invalid file_id")
        size = len(self.files[file_id])
        if size > 20 * 2**20:
            raise Refusal(400, "Bad Request: file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": size, "file_path": f"documents/{file_id}"}

    def _show(self, sent: Sent, text: str, entities: list[Json], buttons: dict[str, str]) -> Json:
        sent.text, sent.entities, sent.buttons = text, entities, buttons
        sent.versions.append(text)
        sent.buttons_ever |= buttons
        self.messages[sent.chat, sent.id] |= {"text": text, "entities": entities}
        return self.messages[sent.chat, sent.id]

    def _writable(self, form: Form) -> int:
        if not re.fullmatch(r"-?\d+", form["chat_id"]):
            raise Refusal(400, "Bad Request: chat not found")
        chat = int(form["chat_id"])
        if chat in self.migrated:
            description = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Refusal(400, description, migrate_to_chat_id=self.migrated[chat])
        if chat in self.blocked:
            reason = "blocked by the user" if chat > 0 else "kicked from the supergroup chat"
            raise Refusal(403, f"Forbidden: bot was {reason}")
        if chat > 0 and chat not in self.started:
            raise Refusal(403, "Forbidden: bot can't initiate conversation with a user")
        if self._rate_limit:
            self._spend(chat)
        return chat

    def _spend(self, chat: int) -> None:
        now = time.monotonic()
        left, then = self._allowance.get(chat, (BURST, now))
        left = min(BURST, left + now - then)
        if left < 1:
            wait = math.ceil(1 - left)
            raise Refusal(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
        self._allowance[chat] = (left - 1, now)


def _content(form: Form) -> tuple[str, list[Json], dict[str, str]]:
    text, entities = form.get("text", ""), json.loads(form.get("entities", "[]"))
    if not text.strip():
        raise Refusal(400, "Bad Request: message text is empty")
    if units(text) > 4096:
        raise Refusal(400, "Bad Request: message is too long")
    for entity in entities:
        if not 0 <= entity["offset"] < entity["offset"] + entity["length"] <= units(text):
            raise Refusal(400, "Bad Request: can't parse entities: entity ends after the end of the text")
        if entity["type"] == "text_link" and not re.match(r"tg://|https?://[\w-]+\.[\w.-]+", entity["url"]):
            raise Refusal(400, f"Bad Request: entity URL '{entity['url']}' is invalid: Wrong HTTP URL")
    rows = json.loads(form.get("reply_markup", "{}")).get("inline_keyboard", [])
    buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
    if not all(1 <= len(data.encode()) <= 64 for data in buttons.values()):
        raise Refusal(400, "Bad Request: BUTTON_DATA_INVALID")
    return text, entities, buttons
