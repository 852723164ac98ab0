"""WeCom's AI bot service: one socket for each bot, a receipt for each command, and no redelivery."""

import asyncio
import base64
import hashlib
import json
import os
import re
import time
from dataclasses import dataclass, field
from urllib.parse import quote
from uuid import uuid4

from aiohttp import web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from tests.standins.uploads import MB, Uploaded
from tests.standins.web import WebStandIn

GROUP = "wrGroup1"
USER = "ZhangSan"


@dataclass
class Sent:
    """A Markdown message, with the cards that follow it."""

    to: str
    text: str
    direct: bool
    cards: list = field(default_factory=list)

    @property
    def buttons(self):
        return [button["text"] for card in self.cards for button in card["button_list"]]

    @property
    def notified(self):
        return re.findall("<@(.*?)>", self.text + json.dumps(self.cards, ensure_ascii=False))


class WeComStandIn(WebStandIn):
    def __init__(self, name="Retinue"):
        self.name, self.bot_id, self.secret = name, "aibStandIn", f"secret{uuid4().hex}"
        self.sent = []
        self.uploaded, self._uploads, self._media = [], {}, {}
        self.updates = {}
        """The bodies that answered presses, by request id."""
        self.connections = 0
        """How many have been tried."""
        self.chats = set()
        """Where someone has written, and so the bot may: (id, whether it is direct)."""
        self.files = {}
        self.download_faults = []
        """A status for each of the next downloads."""
        self.send_faults = []
        """For each of the next sends: an error code, "lose" for its receipt, or None."""
        self.deaf = self.down = False
        self.skew = 0
        self._socket = None
        self._presses = {}

    def routes(self):
        return [web.get("/", self._serve), web.get("/files/{id}", self._download)]

    def options(self):
        return {"provider": "wecom", "baseUrl": self.url, "botId": self.bot_id, "botName": self.name}

    def secrets(self):
        return {"WECOM_BOT_SECRET": self.secret}

    def wait_until_connected(self):
        self.wait_until(lambda: self._socket is not None, "the bot to sign in")

    def wait_for(self, text):
        return self.wait_until(
            lambda: next((sent for sent in self.sent if text in sent.text), None), lambda: f"{text!r} in {self.sent}"
        )

    # People

    def say(self, user, text, *, direct=False, picture=None, quote=None):
        content = self.text(text if direct else f"@{self.name} {text}")
        if picture:
            content = {"msgtype": "mixed", "mixed": {"msg_item": [content, self.file(picture, kind="image")]}}
        self.post(user, content | ({"quote": quote} if quote else {}), direct=direct)

    def post(self, user, content, *, direct=False):
        chat = user if direct else GROUP
        self.chats.add((chat, direct))
        self.push(self._callback("aibot_msg_callback", user, chat, direct, content))

    @staticmethod
    def text(words):
        return {"msgtype": "text", "text": {"content": words}}

    def file(self, data, name=None, kind="file"):
        key, padder, id = os.urandom(32), PKCS7(256).padder(), uuid4().hex
        cipher = Cipher(algorithms.AES(key), modes.CBC(key[:16])).encryptor()
        self.files[id] = cipher.update(padder.update(data) + padder.finalize()) + cipher.finalize(), name
        aeskey = base64.b64encode(key).decode().rstrip("=")
        return {"msgtype": kind, kind: {"url": f"{self.url}/files/{id}", "aeskey": aeskey}}

    def press(self, message, label, user):
        """Returns what the card then tells that person."""
        self.wait_until(lambda: label in message.buttons, f"the button {label}")
        [pressed] = [
            {"card_type": card["card_type"], "task_id": card["task_id"], "event_key": button["key"]}
            for card in message.cards
            for button in card["button_list"]
            if button["text"] == label
        ]
        event = {"msgtype": "event", "event": {"eventtype": "template_card_event", "template_card_event": pressed}}
        frame = self._callback("aibot_event_callback", user, message.to, message.direct, event)
        self._presses[id := frame["headers"]["req_id"]] = pressed["task_id"]
        self.push(frame)
        return self.wait_until(lambda: self.updates.get(id), "the card's update")["template_card"]["sub_title_text"]

    def _callback(self, command, user, chat, direct, content):
        where = {"chattype": "single"} if direct else {"chattype": "group", "chatid": chat}
        body = {"msgid": uuid4().hex, "aibotid": self.bot_id, "from": {"userid": user}, **where, **content}
        body["create_time"] = int(time.time() + self.skew)
        return {"cmd": command, "headers": {"req_id": uuid4().hex}, "body": body}

    # The wire

    def push(self, frame):
        """Lost if no bot is connected."""
        self.run(self._push(frame if isinstance(frame, str) else json.dumps(frame)))

    async def _push(self, data):
        if self._socket is not None and not self._socket.closed:
            await self._socket.send_str(data)

    def disconnect(self):
        """Cleanly, which WeCom's own SDK does not notice."""
        asyncio.run_coroutine_threadsafe(self._socket.close(), self.loop)

    async def _download(self, request):
        if self.download_faults:
            return web.Response(status=self.download_faults.pop(0))
        if request.match_info["id"] not in self.files:
            return web.Response(status=403)
        data, name = self.files[request.match_info["id"]]
        headers = {"Content-Disposition": f'attachment; filename="{quote(name)}"'} if name else {}
        return web.Response(body=data, headers=headers)

    async def _serve(self, request):
        self.connections += 1
        if self.down:
            return web.Response(status=503)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        try:
            async for message in socket:
                if self.deaf:
                    continue
                frame = message.json()
                if (code := await self._obey(socket, frame)) == "lose":
                    request.transport.abort()
                    break
                code, more = (0, {"body": code}) if isinstance(code, dict) else (code, {})
                receipt = {"headers": frame["headers"], "errcode": code, "errmsg": "no" if code else "ok"}
                await socket.send_json(receipt | more)
        finally:
            if self._socket is socket:
                self._socket = None
        return socket

    async def _obey(self, socket, frame):
        match frame["cmd"]:
            case "aibot_subscribe":
                return await self._subscribe(socket, frame["body"])
            case _ if socket is not self._socket:
                return 846609
            case "ping":
                return 0
            case "aibot_send_msg":
                fault = self.send_faults.pop(0) if self.send_faults else None
                return fault if isinstance(fault, int) else self._send(frame["body"]) or fault or 0
            case "aibot_respond_update_msg":
                return self._update(frame["headers"]["req_id"], frame["body"])
            case "aibot_upload_media_init" | "aibot_upload_media_chunk" | "aibot_upload_media_finish":
                return self._upload(frame["body"])
        return 40058

    def _upload(self, body):
        match body:
            case {"type": "image" | "file" as kind, "filename": _, "total_size": size, "total_chunks": chunks}:
                if not (5 <= size <= (10 if kind == "image" else 20) * MB and chunks <= 100):
                    return 40006
                self._uploads[id := uuid4().hex] = body, {}
                return {"upload_id": id}
            case {"upload_id": id, "chunk_index": index, "base64_data": text}:
                self._uploads[id][1][index] = chunk = base64.b64decode(text)
                return 40058 if len(chunk) > 512 * 1024 else 0
        about, chunks = self._uploads.pop(body["upload_id"])
        data = b"".join(chunks[index] for index in range(about["total_chunks"]))
        if (len(data), hashlib.md5(data).hexdigest()) != (about["total_size"], about["md5"]):
            return 40058
        self._media[about["type"], id := uuid4().hex] = about["filename"] if about["type"] == "file" else None, data
        return {"type": about["type"], "media_id": id}

    async def _subscribe(self, socket, body):
        if body != {"bot_id": self.bot_id, "secret": self.secret}:
            return 853000
        old, self._socket = self._socket, socket
        if old is not None and not old.closed:
            event = {"msgid": uuid4().hex, "msgtype": "event", "event": {"eventtype": "disconnected_event"}}
            await old.send_json({"cmd": "aibot_event_callback", "headers": {"req_id": uuid4().hex}, "body": event})
            await old.close()
        return 0

    def _send(self, body):
        chat, direct = body["chatid"], body["chat_type"] == 1
        if (chat, direct) not in self.chats:
            return 93006
        match body:
            case {"msgtype": "markdown", "markdown": {"content": text}} if 0 < len(text.encode()) <= 20480:
                self.sent.append(Sent(chat, text, direct))
            case {"msgtype": "image" | "file" as kind} if (kind, body[kind]["media_id"]) in self._media:
                self.uploaded.append(Uploaded(body[kind]["media_id"], chat, *self._media[kind, body[kind]["media_id"]]))
            case {"msgtype": "template_card", "template_card": {"card_type": "button_interaction"} as card}:
                keys = [button["key"] for button in card["button_list"]]
                if not (card["main_title"]["title"] and 0 < len(keys) == len(set(keys)) <= 6):
                    return 40058
                used = [each["task_id"] for sent in self.sent for each in sent.cards]
                if card["task_id"] in used or not re.fullmatch(r"[\w@-]{1,128}", card["task_id"], re.ASCII):
                    return 42014
                next(sent for sent in reversed(self.sent) if sent.to == chat).cards.append(card)
            case _:
                return 40058
        return 0

    def _update(self, id, body):
        """The five seconds that WeCom allows are not enforced, since a slow machine would miss them."""
        card = body["template_card"]
        if self._presses.pop(id, None) != card["task_id"] or body["response_type"] != "update_template_card":
            return 846605
        if card["card_type"] == "text_notice" and not card.get("card_action", {}).get("url"):
            return 42045
        self.updates[id] = body
        return 0
