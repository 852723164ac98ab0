"""Telegram on loopback. A test plays the people; the bot may run in any process.

with TelegramStandIn() as tg:
    ...  # start Retinue with baseUrl=tg.url and tg.token
    tg.say("deploy", chat=-100, mention=True)
    tg.press(tg.wait_for("May I"), "Allow", user=1001)
"""

import mimetypes
import threading
from collections.abc import Callable
from datetime import datetime
from http import HTTPStatus
from typing import Any, Self, TypeVar

from tests.standins.telegram_api import BOT, BotApi, Form, Json, Refusal, Sent, autolinks
from tests.standins.telegram_http import Server, deliver_webhooks

__all__ = ["Sent", "TelegramStandIn"]

T = TypeVar("T")


class TelegramStandIn:
    token = f"{BOT['id']}:stand-in_token_that_must_never_be_shown"
    username: str = BOT["username"]

    def __init__(self, rate_limit: bool = True) -> None:
        self.api = BotApi(rate_limit)
        self._server = Server(self.api, self.token)
        self._history: list[Json] = []
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        threading.Thread(target=deliver_webhooks, args=(self.api,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self.api.changed:
            self.api.closed = True
            self.api.changed.notify_all()
        self._server.shutdown()
        self._server.server_close()

    # What people do

    def start(self, user: int) -> None:
        """Lets the bot write to a user, as if they had pressed Start long ago."""
        with self.api.changed:
            self.api.started.add(user)

    def say(
        self,
        text: str,
        user: int = 1001,
        chat: int | None = None,
        topic: int | None = None,
        mention: bool = False,
        reply_to: Sent | int | None = None,
        photo: bytes | None = None,
        document: tuple[str, bytes] | None = None,
        voice: bytes | None = None,
        date: datetime | float | None = None,
        is_bot: bool = False,
        **fields: Any,
    ) -> int:
        """Returns the message's id. A negative `chat` is a group; `fields` override the Bot API's own.

        Without `chat`, it goes where the `Sent` message that it answers is, or else to the user's direct chat.
        """
        if isinstance(reply_to, Sent):
            chat, topic, reply_to = chat or reply_to.chat, topic or reply_to.topic, reply_to.id
        chat = chat or user
        text = f"@{self.username} {text}".rstrip() if mention else text
        with self.api.changed:
            content = self._files(photo, document)
            if voice is not None:
                content["voice"] = {**self._file(voice), "duration": 3, "mime_type": "audio/ogg"}
            if text:
                text_key, entities_key = ("caption", "caption_entities") if content else ("text", "entities")
                content |= {text_key: text, entities_key: [entity for _, entity in autolinks(text)]}
            if date is not None:
                content["date"] = int(date.timestamp() if isinstance(date, datetime) else date)
            self.start(chat)
            message = self.api.post(chat, _user(user, is_bot), topic, reply_to, **content | fields)
            self.push({"message": message})
            return int(message["message_id"])

    def press(self, message: Sent, label: str, user: int = 1001, timeout: float = 60) -> str:
        """Returns the bot's notice."""
        query = self.tap(message, label, user)
        self.wait_until(lambda: self.api.notices[query] is not None, f"an answer to pressing {label!r}", timeout)
        return self.api.notices[query] or ""

    def tap(self, message: Sent, label: str, user: int = 1001) -> str:
        """A press that waits for nothing. A button that an edit removed still works, as on a client that is behind."""
        with self.api.changed:
            assert label in message.buttons_ever, f"No button {label!r} among {list(message.buttons_ever)}: {message}"
            query = str(len(self.api.notices) + 1)
            self.api.notices[query] = None
            card = dict(self.api.messages[message.chat, message.id])
            pressed = {"from": _user(user), "message": card, "data": message.buttons_ever[label]}
            self.push({"callback_query": {"id": query, "chat_instance": str(message.chat), **pressed}})
            return query

    def delete(self, chat: int, message_id: int) -> None:
        with self.api.changed:
            del self.api.messages[chat, message_id]

    def block(self, chat: int, blocked: bool = True) -> None:
        """The user blocks the bot, or the group removes it."""
        with self.api.changed:
            (self.api.blocked.add if blocked else self.api.blocked.discard)(chat)

    def migrate(self, group: int, supergroup: int) -> None:
        with self.api.changed:
            self.api.migrated[group] = supergroup
            for chat, told in (
                (group, {"migrate_to_chat_id": supergroup}),
                (supergroup, {"migrate_from_chat_id": group}),
            ):
                admin = {"id": 1, "is_bot": False, "first_name": "Admin"}
                self.api.enqueue({"message": self.api.post(chat, admin, None, None, **told)})

    # What the bot did

    @property
    def sent(self) -> list[Sent]:
        with self.api.changed:
            return list(self.api.sent)

    def files_in(self, chat: int) -> dict[str, bytes]:
        """What the bot has uploaded to a chat. No name may come twice."""
        with self.api.changed:
            found = [each for each in self.api.uploaded if each.to == str(chat)]
        assert len({each.name for each in found}) == len(found), [each.name for each in found]
        return {each.name: each.data for each in found}

    def calls(self, method: str) -> list[Form]:
        """The parameters of each call of a method, refused ones included."""
        with self.api.changed:
            return [form for called, form in self._server.calls if called == method]

    def wait_for(self, fragment: str, chat: int | None = None, timeout: float = 60, after: Sent | None = None) -> Sent:
        """The first message, later than `after`, that holds `fragment` or held it before an edit."""

        def find() -> Sent | None:
            for sent in self.api.sent[self.api.sent.index(after) + 1 if after else 0 :]:
                if chat in (None, sent.chat) and any(fragment in text for text in sent.versions):
                    return sent
            return None

        return self.wait_until(find, f"a message with {fragment!r}" + (f" in chat {chat}" if chat else ""), timeout)

    def wait_until_confirmed(self, timeout: float = 60) -> None:
        self.wait_until(lambda: not self.api.pending, "the bot to confirm every update", timeout)

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
        __tracebackhide__ = True
        with self.api.changed:
            if result := self.api.changed.wait_for(condition, timeout):
                return result
            transcript = "".join(f"\n  [{sent.chat}] {sent.text[:300]!r} {list(sent.buttons)}" for sent in self.sent)
            raise AssertionError(
                f"Waited {timeout} s for {what}. The bot made {len(self._server.calls)} calls, "
                f"left {len(self.api.pending)} updates unconfirmed and sent:{transcript or ' nothing'}"
            )

    # Faults

    def watch(self, watcher: Callable[[str], None]) -> None:
        """The watcher gets the name of each call as it arrives, in time to refuse it or to kill the caller."""
        self._server.watch = watcher

    def push(self, update: Json) -> None:
        """Queues an update exactly as given, well-formed or not."""
        with self.api.changed:
            self._history.append(update)
            self.api.enqueue(update)

    def redeliver(self) -> None:
        """Queues every update so far again, under new update ids."""
        with self.api.changed:
            for update in self._history:
                self.api.enqueue(update)

    def go_down(self, down: bool = True) -> None:
        """Ends any long poll, and refuses every call."""
        with self.api.changed:
            self.api.down = down
            self.api.changed.notify_all()

    def fail_next(self, method: str, status: int, retry_after: int | None = None, description: str = "") -> None:
        """Refuses the next call of a method, such as `sendMessage`, or `download` for a file's bytes."""
        parameters = {"retry_after": retry_after} if retry_after else {}
        with self.api.changed:
            self._server.faults[method].append(Refusal(status, description or HTTPStatus(status).phrase, **parameters))

    def drop_next_response(self, method: str) -> None:
        """The next call takes effect, but its connection closes without an answer."""
        with self.api.changed:
            self._server.faults[method].append(None)

    def _files(self, photo: bytes | None, document: tuple[str, bytes] | None) -> Json:
        if photo is not None:
            sizes = ((b"thumbnail", 90), (photo, 1280))
            return {"photo": [{**self._file(data), "width": side, "height": side} for data, side in sizes]}
        if document is not None:
            name, data = document
            return {"document": {**self._file(data), "file_name": name, "mime_type": mimetypes.guess_type(name)[0]}}
        return {}

    def _file(self, data: bytes) -> Json:
        file_id = f"file{len(self.api.files)}"
        self.api.files[file_id] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data)}


def _user(user: int, is_bot: bool = False) -> Json:
    return {"id": user, "is_bot": is_bot, "first_name": f"User {user}"}
