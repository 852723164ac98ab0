"""Slack's Web API and Socket Mode on loopback, and the people of one workspace."""

import asyncio
import contextlib
import html
import itertools
import json
import re
import time
from dataclasses import dataclass
from email.utils import formatdate

from aiohttp import WSMsgType, web

from tests.standins.uploads import Uploaded
from tests.standins.web import WebStandIn

BOT, GROUP, USER = "U0BOT", "C0GENERAL", "U0ASKER"
KINDS = {"C": "channel", "D": "im"}
SCOPES = {"chat:write", "files:read", "files:write", "im:write", "users:read"} | {
    f"{kind}:{right}" for kind in ("channels", "groups", "im", "mpim") for right in ("history", "read")
}
NEEDS = {"files.info": "files:read", "conversations.history": "channels:history", "chat.postMessage": "chat:write"}
NEEDS |= dict.fromkeys(("files.getUploadURLExternal", "files.completeUploadExternal"), "files:write")
PAGE = 3
"""Slack may give fewer items than were asked for."""


class Refusal(Exception):
    pass


def nodes(tree):
    """Every object in a tree of blocks, in reading order."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    for child in tree if isinstance(tree, list) else ():
        yield from nodes(child)


@dataclass
class Sent:
    """A message of the bot's, as it now stands."""

    chat: str
    raw: dict

    def _of(self, kind):
        return [node for node in nodes(self.raw.get("blocks", [])) if node.get("type") == kind]

    @property
    def id(self):
        return self.raw["ts"]

    @property
    def to(self):
        return self.chat.removeprefix("D")

    @property
    def thread(self):
        return self.raw["thread_ts"] if "parent_user_id" in self.raw else None

    @property
    def text(self):
        def shown(node):
            match node.get("type"):
                case "mrkdwn":
                    return html.unescape(node["text"])
                case "user":
                    return f"@{node['user_id']}"
                case "text" | "link":
                    return node.get("text") or node["url"]
            return ""

        return "\n".join(filter(None, ("".join(map(shown, nodes(block))) for block in self.raw["blocks"])))

    @property
    def code(self):
        return ["".join(part["text"] for part in node["elements"]) for node in self._of("rich_text_preformatted")]

    @property
    def buttons(self):
        return [node["text"]["text"] for node in self._of("button")]

    @property
    def notified(self):
        parsed = " ".join([self.raw["text"], *(node["text"] for node in self._of("mrkdwn"))])
        guessed = " ".join(node["text"] for node in self._of("mrkdwn") if not node.get("verbatim"))
        structured = [node.get("user_id") or node["range"] for node in (*self._of("user"), *self._of("broadcast"))]
        found = [*re.findall("<[@!]([^>|]+)", parsed), *re.findall(r"@(\w+)", guessed), *structured]
        return [each for each in found if each != BOT]


def check_blocks(blocks):
    everything = list(nodes(blocks))
    for node in everything:
        limit = {"mrkdwn": 3000, "plain_text": 75, "text": 13_000}.get(node.get("type"))
        if limit and not 0 < len(node["text"]) <= limit:
            raise Refusal("invalid_blocks")
        if node.get("type") == "actions":
            ids = [element["action_id"] for element in node["elements"]]
            if not 0 < len(set(ids)) == len(ids) <= 25:
                raise Refusal("invalid_blocks")
    if len(blocks) > 50:
        raise Refusal("invalid_blocks")
    if len(json.dumps(blocks, ensure_ascii=False)) > 13_200:
        raise Refusal("msg_blocks_too_long")


class SlackStandIn(WebStandIn):
    token, app_token = "xoxb-1-standin-bot", "xapp-1-standin-app"

    def __init__(self):
        self.scopes = set(SCOPES)
        self.chats = {GROUP: []}
        self.files = {}
        self.sent = []
        self.uploaded = []
        self._unshared = {}
        self.notices = []
        self.calls = []
        self.envelopes = []
        self.unacknowledged = {}
        self.faults = {}
        """By method, what happens to its next call: "limit", "lose", an error's code, or a response."""
        self.skew = 0
        self.down = self.deaf = False
        self.tickets = []
        self.sockets = []
        self._numbers = itertools.count(1)
        self._latest = 0

    def options(self):
        return {"provider": "slack", "baseUrl": self.url}

    def secrets(self):
        return {"SLACK_BOT_TOKEN": self.token, "SLACK_APP_TOKEN": self.app_token}

    # What people do

    def say(self, user, text, *, direct=False, mention=True, chat=GROUP, thread=None, lost=False, **fields):
        """Returns the message's id. `text` is in Slack's markup, and a `lost` message reaches only the history."""
        text = f"<@{BOT}> {text}" if mention and not direct else text
        assert not text.startswith("/"), "Slack keeps that as a slash command"
        message = {"user": user, "text": text, **fields}
        return self.run(self._post(f"D{user}" if direct else chat, message, thread, lost))["ts"]

    def upload(self, name, data, mimetype, **fields):
        id = f"F{next(self._numbers)}"
        file = {"id": id, "name": name, "mimetype": mimetype, "url_private": f"{self.url}/files-pri/{id}", **fields}
        self.files[id] = file, data
        return file

    def press(self, message, label, user=USER):
        """Returns the notice that only the presser sees."""
        [button] = [node for node in message._of("button") if node["text"]["text"] == label]
        payload = {"type": "block_actions", "user": {"id": user}, "channel": {"id": message.chat}}
        before = len(self.notices)
        self.run(self._offer("interactive", payload | {"message": dict(message.raw), "actions": [button]}))
        notice = self.wait_until(lambda: self.notices[before:], "the notice")[0]
        assert (notice["user"], notice.get("thread_ts")) == (user, message.thread)
        return html.unescape(notice["text"])

    def wait_for(self, text):
        return self.wait_until(lambda: next((sent for sent in self.sent if text in sent.text), None), repr(text))

    def wait_until_connected(self):
        self.wait_until(lambda: self.sockets, "a socket")

    # What Slack does

    def event(self, event):
        self.run(self._offer("events_api", {"type": "event_callback", "event": event}))

    def frame(self, text):
        self.run(self.sockets[-1].send_str(text))

    def redeliver(self):
        for kind, payload in list(self.envelopes):
            self.run(self._offer(kind, payload))

    def go_down(self, down=True):
        self.down = down
        for socket in list(self.sockets) if down else ():
            self.run(socket.close())

    async def _post(self, chat, message, thread=None, lost=False):
        self._latest = max(self._latest + 1, int((time.time() + self.skew) * 1e6))
        message |= {"type": "message", "ts": f"{self._latest // 10**6}.{self._latest % 10**6:06}"}
        messages = self.chats.setdefault(chat, [])
        if first := next((each for each in messages if each["ts"] == thread), None):
            first |= {"thread_ts": thread, "latest_reply": message["ts"]}
            message |= {"thread_ts": thread, "parent_user_id": first["user"]}
        messages.append(message)
        if not lost:
            event = message | {"channel": chat, "channel_type": KINDS[chat[0]]}
            await self._offer("events_api", {"type": "event_callback", "event": event})
        return message

    async def _offer(self, kind, payload):
        self.envelopes.append((kind, payload))
        envelope = {"envelope_id": f"e{next(self._numbers)}", "type": kind, "payload": payload}
        if kind == "events_api":  # A press is never tried again.
            self.unacknowledged[envelope["envelope_id"]] = envelope
        if self.sockets and not self.deaf:
            with contextlib.suppress(ConnectionError):
                await self.sockets[-1].send_json(envelope)

    # The protocol

    def routes(self):
        return [
            web.post("/api/{method}", self._call),
            web.get("/link", self._socket),
            web.post("/upload/v1/{id}", self._take_bytes),
            web.get("/files-pri/{id}", self._file),
        ]

    async def _socket(self, request):
        if self.down or request.query.get("ticket") not in self.tickets:
            return web.Response(status=503 if self.down else 401)
        socket = web.WebSocketResponse(autoping=False, timeout=0.1)
        await socket.prepare(request)
        self.sockets.append(socket)
        try:
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
            for envelope in list(self.unacknowledged.values()):
                await socket.send_json(envelope | {"retry_attempt": 1})
            async for frame in socket:
                if frame.type == WSMsgType.PING and not self.deaf:
                    await socket.pong(frame.data)
                elif frame.type == WSMsgType.TEXT:
                    self.unacknowledged.pop(frame.json()["envelope_id"], None)
        except ConnectionError:
            pass
        finally:
            self.sockets.remove(socket)
        return socket

    async def _file(self, request):
        self.calls.append("download")
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.Response(text="<html>Sign in</html>", content_type="text/html")
        return web.Response(body=self.files[request.match_info["id"]][1])

    async def _call(self, request):
        self.calls.append(method := request.match_info["method"])
        fault = self.faults.pop(method, None)
        if self.down:
            return web.Response(status=503, text="upstream unavailable")
        if isinstance(fault, web.Response):
            return fault
        if fault == "limit":
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})
        arguments = dict(request.query)
        if method.startswith("chat.") and request.content_type == "application/json":
            arguments |= await request.json()
        try:
            token = self.app_token if method == "apps.connections.open" else self.token
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise Refusal("invalid_auth")
            if method in NEEDS and NEEDS[method] not in self.scopes:
                raise Refusal("missing_scope")
            if fault not in (None, "lose"):
                raise Refusal(fault)
            answer = getattr(self, "_" + method.replace(".", "_").lower())(**arguments)
            answer = {"ok": True, **(await answer if asyncio.iscoroutine(answer) else answer)}
        except Refusal as refusal:
            answer = {"ok": False, "error": str(refusal)}
        if fault == "lose":
            return self.hang_up(request)
        headers = {"Date": formatdate(time.time() + self.skew, usegmt=True), "x-oauth-scopes": ",".join(self.scopes)}
        return web.json_response(answer, headers=headers)

    def _messages(self, chat):
        if chat not in self.chats:
            raise Refusal("channel_not_found")
        return self.chats[chat]

    def _page(self, field, items, limit=100, cursor=0, include_all_metadata="0"):
        end = int(cursor) + min(int(limit), PAGE)
        page = [
            {name: value for name, value in item.items() if name != "metadata" or include_all_metadata == "1"}
            for item in items[int(cursor) : end]
        ]
        return {field: page, "response_metadata": {"next_cursor": str(end) if end < len(items) else ""}}

    def _auth_test(self):
        return {"user": "retinue", "user_id": BOT, "bot_id": "B0BOT", "team_id": "T0"}

    def _apps_connections_open(self):
        self.tickets.append(ticket := f"ticket-{next(self._numbers)}-secret")
        return {"url": f"{self.socket_url}/link?ticket={ticket}"}

    def _users_info(self, user):
        return {"user": {"id": user, "real_name": f"Name of {user}"}}

    def _users_conversations(self, types="public_channel", exclude_archived="0", **paging):
        chats = [{"id": id, "is_im": id[0] == "D"} for id in self.chats]
        wanted = [chat for chat in chats if ("im" if chat["is_im"] else "public_channel") in types.split(",")]
        return self._page("channels", wanted, **paging)

    def _files_info(self, file):
        if file not in self.files:
            raise Refusal("file_not_found")
        return {"file": self.files[file][0]}

    def _files_getuploadurlexternal(self, filename, length):
        if not int(length):
            raise Refusal("missing_argument")
        self._unshared[id := f"F{next(self._numbers)}"] = {"name": filename, "size": int(length)}
        return {"upload_url": f"{self.url}/upload/v1/{id}", "file_id": id}

    async def _take_bytes(self, request):
        self._unshared[request.match_info["id"]]["data"] = data = await request.read()
        return web.Response(text=f"OK - {len(data)}")

    async def _files_completeuploadexternal(self, files, channel_id, thread_ts=None):
        self._messages(channel_id)
        [file] = json.loads(files)
        given = self._unshared.pop(file["id"], {})
        if len(data := given.pop("data", b"")) != given.get("size"):
            raise Refusal("file_not_found")
        message = {"user": BOT, "text": "", "subtype": "file_share", "files": [file | given]}
        await self._post(channel_id, message, thread_ts)
        self.uploaded.append(Uploaded(file["id"], channel_id, given["name"], data, thread_ts))
        return {"files": [file]}

    def _conversations_open(self, users):
        if not re.fullmatch("[UW][A-Z0-9]+", users):
            raise Refusal("user_not_found")
        self.chats.setdefault(f"D{users}", [])
        return {"channel": {"id": f"D{users}"}}

    def _conversations_history(self, channel, oldest="0", latest="inf", inclusive="0", **paging):
        listed = [
            each
            for each in reversed(self._messages(channel))
            if each.get("thread_ts", each["ts"]) == each["ts"]
            and (float(oldest) < float(each["ts"]) < float(latest) or (inclusive == "1" and each["ts"] == latest))
        ]
        return self._page("messages", listed, **paging)

    def _conversations_replies(self, channel, ts, oldest="0", **paging):
        thread = [each for each in self._messages(channel) if ts in (each["ts"], each.get("thread_ts"))]
        if not thread:
            raise Refusal("thread_not_found")
        later = [each for each in thread[1:] if float(each["ts"]) > float(oldest)]
        return self._page("messages", [thread[0], *later], **paging)

    async def _chat_postmessage(self, channel, text, blocks, thread_ts=None, **fields):
        self._messages(channel)
        check_blocks(blocks)
        message = {"user": BOT, "bot_id": "B0BOT", "text": text, "blocks": blocks, **fields}
        self.sent.append(Sent(channel, await self._post(channel, message, thread_ts)))
        return {"channel": channel, "ts": message["ts"]}

    async def _chat_update(self, channel, ts, text, blocks, parse="client"):
        message = next((each for each in self._messages(channel) if (each["ts"], each["user"]) == (ts, BOT)), None)
        if message is None:
            raise Refusal("message_not_found")
        check_blocks(blocks)
        message |= {"text": text, "blocks": blocks}
        event = {"type": "message", "subtype": "message_changed", "message": dict(message), "channel": channel}
        await self._offer("events_api", {"event": event | {"channel_type": KINDS[channel[0]]}})
        return {"channel": channel, "ts": ts}

    def _chat_postephemeral(self, channel, **notice):
        self._messages(channel)
        self.notices.append(notice)
        return {}
