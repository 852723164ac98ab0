"""Discord's REST API, gateway and file host, on loopback."""

import asyncio
import contextlib
import itertools
import json
import re
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from email.utils import formatdate

from aiohttp import web

from tests.standins.uploads import MB, Uploaded, form_of
from tests.standins.web import WebStandIn

BOT = {"id": "900", "username": "retinue", "bot": True}
ROLES = [{"id": "71", "tags": {"bot_id": BOT["id"]}}, {"id": "72", "tags": {"bot_id": "5"}}, {"id": "73"}]
SERVER, GROUP, USER = "500", "600", "1001"
MESSAGE_CONTENT = 1 << 15

_EPOCH = 1420070400
_FENCE = re.compile(r"```(?:[\w+.#-]+\n)?\n*(.+?)\n*```", re.DOTALL)
_MARKUP = re.compile(rf"\\([^\w\s]|_)|{_FENCE.pattern}|(``?)(.+?)\3|<(https?://[^\s>]+)>|\*\*?|~~", re.DOTALL)
_INVISIBLE = re.compile("[\u200b\u2060-\u2063]")


@dataclass
class Sent:
    id: str
    chat: str
    to: str
    body: dict

    @property
    def text(self):
        """As it is drawn."""
        drawn = _MARKUP.sub(lambda found: found[1] or found[2] or found[4] or found[5] or "", self.body["content"])
        return _INVISIBLE.sub("", drawn).strip()

    @property
    def code(self):
        return [_INVISIBLE.sub("", found[2]) for found in _MARKUP.finditer(self.body["content"]) if found[2]]

    @property
    def tokens(self):
        return {each["label"]: each["custom_id"] for row in self.body["components"] for each in row["components"]}

    @property
    def buttons(self):
        return list(self.tokens)

    @property
    def notified(self):
        allowed = self.body.get("allowed_mentions", {"parse": ["everyone", "users", "roles"], "replied_user": True})
        patterns = {"everyone": "@everyone|@here", "users": r"<@!?\d+>", "roles": r"<@&\d+>"}
        found = [name for kind in allowed["parse"] for name in re.findall(patterns[kind], self.body["content"])]
        return found + ["the one replied to"] * bool(allowed.get("replied_user") and "message_reference" in self.body)


@dataclass
class Session:
    intents: int
    socket: web.WebSocketResponse
    events: list = field(default_factory=list)


@dataclass
class Interaction:
    id: str
    at: float
    deferred: bool = False
    notice: str | None = None


def refusal(status, code, message, **headers):
    return answer({"code": code, "message": message}, status, **headers)


def answer(value, status=200, **headers):
    return web.Response(
        body=json.dumps(value).encode(), status=status, content_type="application/json", headers=headers
    )


class DiscordStandIn(WebStandIn):
    token = "OTAw.stand-in.c2VjcmV0LXRva2Vu"

    def __init__(self):
        self.sent, self.uploaded = [], []
        self.chats = {GROUP: {"id": GROUP, "type": 0, "guild_id": SERVER}}
        self.messages = defaultdict(list)
        self.sessions, self.interactions, self.nonces, self.files = {}, {}, {}, {}
        self.faults = {}
        """By method and the end of a path: a status for the next such call, or "lost" to lose its answer."""
        self.closed_chats, self.closed_users = set(), set()
        granted = 1 << 10 | 1 << 11 | 1 << 15 | 1 << 16 | 1 << 38
        self.servers = [{"id": SERVER, "name": "Workshop", "permissions": str(granted)}]
        self.content_intent, self.down, self.deaf = True, False, False
        self.heartbeat_seconds, self.press_seconds = 20, 3
        self.skew = self.logins = self.resumes = self.signature = 0
        self.logins_left, self.reset_seconds = 1000, 24 * 3600
        self._numbers = itertools.count(1)
        self._last_id, self._minting = 0, threading.Lock()

    # What a test does

    def options(self):
        return {"provider": "discord", "baseUrl": self.url}

    def secrets(self):
        return {"DISCORD_BOT_TOKEN": self.token}

    def say(self, user, text, *, direct=False, mention=True, chat=GROUP, files=(), reply_to=None, **more):
        """Returns the message."""
        content = f"<@{BOT['id']}> {text}" if mention and not direct else text
        more["attachments"] = [self._upload(*file) for file in files]
        chat = self._direct_chat(str(user))["id"] if direct else chat
        return self.run(self._post(chat, _user(user), content, reply_to, **more))

    def open_thread(self, archived=False):
        id = self._id()
        thread = {"id": id, "type": 11, "guild_id": SERVER, "parent_id": GROUP}
        self.chats[id] = thread | {"thread_metadata": {"archived": archived}}
        return id

    def wait_for(self, text):
        return self.wait_until(lambda: next((sent for sent in self.sent if text in sent.text), None), repr(text))

    def wait_until_connected(self):
        self.wait_until(lambda: any(not each.socket.closed for each in list(self.sessions.values())), "a connection")

    def start_press(self, message, label, user=USER):
        token = f"interaction-token-{next(self._numbers)}"
        self.interactions[token] = interaction = Interaction(self._id(), time.monotonic())
        who = {"user": _user(user)}
        event = {"id": interaction.id, "application_id": BOT["id"], "type": 3, "token": token}
        event |= {"data": {"component_type": 2, "custom_id": message.tokens[label]}, "channel_id": message.chat}
        self.push("INTERACTION_CREATE", event | ({"member": who} if "guild_id" in self.chats[message.chat] else who))
        return interaction

    def press(self, message, label, user=USER):
        """Returns the notice."""
        interaction = self.start_press(message, label, user)
        return self.wait_until(lambda: interaction.notice, "the answer to a press")

    def push(self, kind, data):
        self.run(self._dispatch(kind, data))

    def push_frame(self, text):
        for session in list(self.sessions.values()):
            self.run(session.socket.send_str(text))

    def redeliver(self):
        for message in [message for chat in self.messages.values() for message in chat]:
            self.push("MESSAGE_CREATE", message)

    def disconnect(self):
        for session in list(self.sessions.values()):
            self.run(session.socket.close(code=4000))

    # Messages

    def _id(self):
        with self._minting:
            self._last_id = max(self._last_id + 1, int((time.time() + self.skew - _EPOCH) * 1000) << 22)
            return str(self._last_id)

    def _upload(self, name, data, media_type):
        self.files[id := self._id()] = data
        voice = {"waveform": "AAAA", "duration_secs": 3} if name == "voice-message.ogg" else {}
        return {"id": id, "filename": name, "content_type": media_type, "size": len(data), **voice}

    def _direct_chat(self, user):
        return self.chats.setdefault(f"7{user}", {"id": f"7{user}", "type": 1, "recipients": [_user(user)]})

    async def _post(self, chat, author, content, reply_to=None, **more):
        mentioned = re.findall(r"<@!?(\d+)>", re.sub("`.*?`", "", content))
        message = {"id": self._id(), "channel_id": chat, "type": 0, "author": author, "content": content}
        message |= {"mentions": [*map(_user, mentioned)], "attachments": [], "embeds": [], **more}
        message["mention_roles"] = re.findall(r"<@&(\d+)>", re.sub("`.*?`", "", content))
        if parent := next((each for each in self.messages[chat] if each["id"] == reply_to), None):
            message |= {"type": 19, "referenced_message": parent}
        self.messages[chat].append(message)
        self.chats[chat]["last_message_id"] = message["id"]
        await self._dispatch("MESSAGE_CREATE", message)
        return message

    def _seen(self, message, with_content):
        """Without the intent, only direct messages, the bot's own and those that mention it have content."""
        open_to_bot = self.chats[message["channel_id"]]["type"] == 1 or BOT in (message["author"], *message["mentions"])
        if not (with_content or open_to_bot):
            return message | {"content": "", "attachments": [], "embeds": []}
        signed = [
            file | {"url": f"{self.url}/attachments/{file['id']}?hm={self.signature}"}
            for file in message["attachments"]
        ]
        parent = message.get("referenced_message")
        return message | {"attachments": signed, "referenced_message": parent and self._seen(parent, with_content)}

    # The gateway

    async def _dispatch(self, kind, data):
        for session in list(self.sessions.values()):
            whole = kind == "MESSAGE_CREATE" and "mentions" in data
            await self._emit(session, kind, self._seen(data, session.intents & MESSAGE_CONTENT) if whole else data)

    async def _emit(self, session, kind, data):
        session.events.append(event := {"op": 0, "t": kind, "s": len(session.events) + 1, "d": data})
        if not (self.deaf or session.socket.closed):
            with contextlib.suppress(ConnectionError):
                await session.socket.send_json(event)

    async def _gateway(self, request):
        socket = web.WebSocketResponse(timeout=0.1)
        await socket.prepare(request)
        with contextlib.suppress(ConnectionError):
            await socket.send_json({"op": 10, "d": {"heartbeat_interval": self.heartbeat_seconds * 1000}})
            while (frame := await socket.receive()).type is web.WSMsgType.TEXT:
                match frame.json():
                    case _ if self.deaf:
                        pass
                    case {"op": 1}:
                        await socket.send_json({"op": 11})
                    case {"op": 2 | 6, "d": {"token": token}} if token != self.token:
                        await socket.close(code=4004)
                    case {"op": 2, "d": {"intents": intents}}:
                        await self._log_in(socket, intents)
                    case {"op": 6, "d": {"session_id": id, "seq": int(sequence)}} if id in self.sessions:
                        await self._resume(socket, self.sessions[id], sequence)
                    case _:
                        await socket.send_json({"op": 9, "d": False})
            if frame.type is web.WSMsgType.CLOSE and frame.data in (1000, 1001):
                self.sessions = {id: each for id, each in self.sessions.items() if each.socket is not socket}
        return socket

    async def _log_in(self, socket, intents):
        self.logins, self.logins_left = self.logins + 1, self.logins_left - 1
        if intents & MESSAGE_CONTENT and not self.content_intent:
            await socket.close(code=4014)
            return
        self.sessions[id := f"session-{next(self._numbers)}"] = session = Session(intents, socket)
        await self._emit(session, "READY", {"user": BOT, "session_id": id, "resume_gateway_url": self.socket_url})

    async def _resume(self, socket, session, sequence):
        self.resumes += 1
        while sequence < len(session.events):
            if session.events[sequence]["t"] != "RESUMED":
                await socket.send_json(session.events[sequence])
            sequence += 1
        session.socket = socket
        await self._emit(session, "RESUMED", {})

    # The REST API

    def routes(self):
        messages = "/channels/{chat}/messages"
        api = [
            ("GET", "/users/@me", lambda _: BOT),
            ("GET", "/users/@me/guilds", lambda _: self.servers),
            ("GET", "/oauth2/applications/@me", lambda _: {"id": BOT["id"], "flags": self.content_intent << 19}),
            ("GET", "/gateway/bot", self._offer),
            ("GET", "/guilds/{server}/channels", lambda _: [each for each in self.chats.values() if not each["type"]]),
            ("GET", "/guilds/{server}/roles", lambda _: ROLES),
            ("GET", "/guilds/{server}/threads/active", self._active_threads),
            ("GET", "/channels/{chat}", lambda request: self.chats[request.match_info["chat"]]),
            ("GET", messages, self._history),
            ("GET", messages + "/{id}", self._message),
            ("POST", messages, self._create),
            ("PATCH", messages + "/{id}", self._edit),
            ("POST", "/users/@me/channels", self._open_direct_chat),
            ("POST", "/interactions/{id}/{token}/callback", self._callback),
            ("PATCH", f"/webhooks/{BOT['id']}/{{token}}/messages/@original", self._follow_up),
        ]
        routes = [web.route(method, f"/api/v10{path}", self._guarded(handler)) for method, path, handler in api]
        return [*routes, web.get("/", self._gateway), web.get("/attachments/{id}", self._file)]

    def _guarded(self, handler):
        async def guarded(request):
            key = next((key for key in self.faults if key[0] == request.method and request.path.endswith(key[1])), None)
            fault = self.faults.pop(key, None)
            response = self._refuse(request, fault)
            if response is None:
                result = handler(request)
                result = await result if asyncio.iscoroutine(result) else result
                response = result if isinstance(result, web.Response) else answer(result)
            response.headers["Date"] = formatdate(time.time() + self.skew, usegmt=True)
            return self.hang_up(request) if fault == "lost" else response

        return guarded

    def _refuse(self, request, fault):
        chat = request.match_info.get("chat")
        if fault == 429:
            return answer({"retry_after": 0.1, "global": False}, 429, **{"Retry-After": "1", "Via": "1.1 google"})
        if self.down or isinstance(fault, int):
            return web.Response(status=fault or 503, text="upstream connect error")
        if "token" not in request.match_info and request.headers.get("Authorization") != f"Bot {self.token}":
            return refusal(401, 0, "401: Unauthorized")
        if chat and chat not in self.chats:
            return refusal(404, 10003, "Unknown Channel")
        return refusal(403, 50001, "Missing Access") if chat in self.closed_chats else None

    def _offer(self, _):
        limit = {"total": 1000, "remaining": self.logins_left, "reset_after": self.reset_seconds * 1000}
        return {"url": self.socket_url, "shards": 1, "session_start_limit": limit}

    def _active_threads(self, _):
        threads = [chat for chat in self.chats.values() if chat["type"] == 11]
        return {"threads": [thread for thread in threads if not thread["thread_metadata"]["archived"]], "members": []}

    def _history(self, request):
        """Newest first, and with no nonces."""
        limit, after, before = (int(request.query.get(name, 0)) for name in ("limit", "after", "before"))
        if not 0 < limit <= 100:
            return refusal(400, 50035, "Invalid Form Body")
        found = [
            each for each in self.messages[request.match_info["chat"]] if after < int(each["id"]) < (before or 2**64)
        ]
        return [self._seen(each, self.content_intent) for each in reversed(found[:limit] if after else found[-limit:])]

    def _message(self, request):
        for message in self.messages[request.match_info["chat"]]:
            if message["id"] == request.match_info["id"]:
                return self._seen(message, self.content_intent)
        return refusal(404, 10008, "Unknown Message")

    async def _create(self, request):
        form = await form_of(request) if request.content_type == "multipart/form-data" else {}
        body = json.loads(form["payload_json"]) if form else await request.json()
        chat, files = (
            self.chats[request.match_info["chat"]],
            [form[f"files[{a['id']}]"] for a in body.get("attachments", ())],
        )
        if any(len(file.data) > 10 * MB for file in files):
            return refusal(413, 40005, "Request entity too large")
        to = chat["recipients"][0]["id"] if chat["type"] == 1 else chat["id"]
        if not _valid(body):
            return refusal(400, 50035, "Invalid Form Body")
        if to in self.closed_users:
            return refusal(403, 50007, "Cannot send messages to this user")
        if not (body.get("enforce_nonce") and body.get("nonce") in self.nonces):
            reply_to = body.get("message_reference", {}).get("message_id")
            # Discord trims a message's text.
            text, attached = body["content"].strip(" "), [self._upload(f.name, f.data, f.media_type) for f in files]
            message = await self._post(
                chat["id"], BOT, text if files else body["content"], reply_to, attachments=attached
            )
            self.nonces[body.get("nonce")] = message
            self.uploaded += [Uploaded(message["id"], to, file.name, file.data, reply_to) for file in files]
            self.sent += [] if files else [Sent(message["id"], chat["id"], to, body)]
        return self.nonces[body.get("nonce")]

    async def _edit(self, request):
        body, id = await request.json(), request.match_info["id"]
        if not _valid(body):
            return refusal(400, 50035, "Invalid Form Body")
        for message in self.messages[request.match_info["chat"]]:
            if message["id"] == id:
                next(sent for sent in self.sent if sent.id == id).body |= body
                message["content"] = body["content"]
        return self._message(request)

    async def _open_direct_chat(self, request):
        user = (await request.json())["recipient_id"]
        return self._direct_chat(user) if user.isdecimal() else refusal(400, 50035, "Invalid Form Body")

    async def _callback(self, request):
        body, interaction = await request.json(), self.interactions[request.match_info["token"]]
        if interaction.deferred or interaction.notice:
            return refusal(400, 40060, "Interaction has already been acknowledged.")
        if interaction.id != request.match_info["id"] or time.monotonic() - interaction.at > self.press_seconds:
            return refusal(404, 10062, "Unknown interaction")
        interaction.deferred = body["type"] == 5
        if not interaction.deferred:
            interaction.notice = Sent("", "", "", body["data"]).text
        return web.Response(status=204)

    async def _follow_up(self, request):
        interaction = self.interactions[request.match_info["token"]]
        if not interaction.deferred:
            return refusal(404, 10015, "Unknown Webhook")
        interaction.notice = Sent("", "", "", await request.json()).text
        return {}

    async def _file(self, request):
        if request.query.get("hm") != str(self.signature):
            return web.Response(status=404, text="This content is no longer available.")
        return web.Response(body=self.files[request.match_info["id"]])


def _user(id):
    return BOT if id == BOT["id"] else {"id": str(id), "username": f"user{id}", "global_name": None}


def _valid(body):
    rows = [row["components"] for row in body.get("components", ())]
    buttons = [button for row in rows for button in row]
    return (
        0 < len(body["content"].strip()) <= 2000
        and len(body.get("nonce", "")) <= 25
        and len(rows) <= 5
        and all(0 < len(row) <= 5 for row in rows)
        and all(0 < len(button["label"]) <= 80 and len(button["custom_id"]) <= 100 for button in buttons)
        and len({button["custom_id"] for button in buttons}) == len(buttons)
    )
