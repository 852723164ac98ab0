"""WhatsApp's Cloud API: the Graph calls that a bot makes, and signed, batched webhooks that repeat until a 200."""

import asyncio
import hmac
import itertools
import json
import re
import time
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from tests.standins.uploads import MB, Uploaded, form_of
from tests.standins.web import WebStandIn

PHONE_ID, ACCOUNT_ID, NUMBER = "106540352242922", "102290129340398", "15550100000"
USER, GROUP = "15550101001", "Y2FwaV9ncm91cDox"
TEMPLATE = "message_waiting"
DAY = 24 * 3600

_OFFICE = ("wordprocessingml.document", "presentationml.presentation", "spreadsheetml.sheet")
_MEDIA = {
    "image": ("image/jpeg", "image/png"),
    "document": (
        *("text/plain", "application/pdf", "application/msword"),
        *("application/vnd.ms-excel", "application/vnd.ms-powerpoint"),
        *(f"application/vnd.openxmlformats-officedocument.{kind}" for kind in _OFFICE),
    ),
}
_FENCE = re.compile(r"```(.+?)```", re.DOTALL)


@dataclass
class Sent:
    id: str
    to: str
    markup: str
    tokens: dict
    """By label."""
    request: dict

    @property
    def text(self):
        return self.markup.replace("\u2060", "")  # It cannot be seen.

    @property
    def buttons(self):
        return list(self.tokens)

    @property
    def code(self):
        return [code.replace("\u2060", "") for code in _FENCE.findall(self.markup)]

    @property
    def notified(self):
        """Meta documents no mentions by a business, so this assumes the worst."""
        return re.findall(r"(?<!\w)@(\d+|all\b)", re.sub(r"`[^`\n]+`", "", _FENCE.sub("", self.markup)))


class GraphError(Exception):
    def __init__(self, code, message, status=400):
        self.response = web.json_response({"error": {"code": code, "message": message}}, status=status)


def _require(condition, what):
    if not condition:
        raise GraphError(131009, f"Parameter value is not valid: {what}")


def _within(text, limit):
    _require(0 < len(text.encode("utf-16-le")) // 2 <= limit, f"1 to {limit} characters")
    return text


class WhatsAppStandIn(WebStandIn):
    token, app_secret, verify_token = "EAAGstandin7Zq", "0123456789abcdef" * 2, "made-up-4c1d"

    def __init__(self, callback=None):
        self.callback = callback
        """Retinue's /webhooks/NAME."""
        self.sent, self.pending, self.taken = [], [], []
        self.last_wrote, self.gone, self.files = {}, set(), {}
        self.uploaded, self._media_of_bot = [], {}
        self.templates = {TEMPLATE: "APPROVED"}
        self.subscribed, self.down, self.refuses_at_once = True, False, False
        self.faults = []
        """For the next sends: "lose", or an error's code."""
        self.skew = self.pings = 0
        self._numbers = itertools.count(1)

    def __enter__(self):
        super().__enter__()
        asyncio.run_coroutine_threadsafe(self._keep_pushing(), self.loop)
        return self

    def options(self):
        return {"provider": "whatsapp", "baseUrl": self.url, "phoneId": PHONE_ID, "accountId": ACCOUNT_ID}

    def secrets(self):
        return {
            "WHATSAPP_TOKEN": self.token,
            "WHATSAPP_APP_SECRET": self.app_secret,
            "WHATSAPP_VERIFY_TOKEN": self.verify_token,
        }

    # People

    def message(self, user, text=None, *, direct=True, **content):
        if text is not None:
            content["text"] = {"body": text}
        self.last_wrote[user if direct else GROUP] = self._now()
        return {
            **({"from": user, "from_user_id": f"US.{user}"} if user.isdecimal() else {"from_user_id": user}),
            **({} if direct else {"group_id": GROUP}),
            "id": f"wamid.{next(self._numbers)}",
            "timestamp": str(self._now()),
            "type": next(kind for kind in content if kind != "context"),
            **content,
        }

    def say(self, user, text, *, direct=False, **content):
        said = self.message(user, text if direct else f"@{NUMBER} {text}", direct=direct, **content)
        self.push(messages=[said])
        return said["id"]

    def press(self, message, label, user):
        kind = f"{message.request['interactive']['type']}_reply"
        choice = {"type": kind, kind: {"id": message.tokens[label], "title": label}}
        return self.say(user, None, direct=True, interactive=choice, context={"from": NUMBER, "id": message.id})

    def upload(self, data, mime_type, **more):
        self.files[id := str(next(self._numbers))] = data
        return {"id": id, "mime_type": mime_type, **more}

    def wait_for(self, text):
        return self.wait_until(lambda: next((sent for sent in self.sent if text in sent.text), None), repr(text))

    def wait_until_connected(self):
        """Also tries the callback, as Meta does when it is saved."""
        self.wait_until(lambda: self.pings, "the bot to ask for its number")
        assert self.run(self._challenge()) == "1158201444"

    # Webhooks

    def change(self, phone_id=PHONE_ID, **lists):
        senders = [said for said in lists.get("messages", ()) if "from_user_id" in said]
        contacts = [
            {"wa_id": said.get("from", ""), "user_id": said["from_user_id"], "profile": {"name": f"User {user[-4:]}"}}
            for said in senders
            for user in [said["from_user_id"]]
        ]
        metadata = {"display_phone_number": NUMBER, "phone_number_id": phone_id}
        value = {"messaging_product": "whatsapp", "metadata": metadata, "contacts": contacts, **lists}
        return {"field": "messages", "value": value}

    def push(self, **lists):
        self.pending.append({"id": ACCOUNT_ID, "changes": [self.change(**lists)]})

    def signed(self, entries):
        body = json.dumps({"object": "whatsapp_business_account", "entry": entries}).encode()
        return {"X-Hub-Signature-256": f"sha256={hmac.new(self.app_secret.encode(), body, 'sha256').hexdigest()}"}, body

    async def post(self, headers, body):
        """Whether the answer was 200."""
        try:
            async with aiohttp.request("POST", self.callback, data=body, headers=headers) as response:
                return response.status == 200
        except aiohttp.ClientError:
            return False

    async def _keep_pushing(self):
        while True:
            if (batch := list(self.pending)) and self.callback and await self.post(*self.signed(batch)):
                self.taken += batch
                del self.pending[: len(batch)]
            await asyncio.sleep(0.02)

    async def _challenge(self):
        query = {"hub.mode": "subscribe", "hub.verify_token": self.verify_token, "hub.challenge": "1158201444"}
        async with aiohttp.request("GET", self.callback, params=query) as response:
            return await response.text()

    def _now(self):
        return int(time.time() + self.skew)

    # The Graph API

    def routes(self):
        handlers = [
            (web.get, f"/v26.0/{PHONE_ID}", self._phone),
            (web.post, f"/v26.0/{PHONE_ID}/messages", self._send),
            (web.post, f"/v26.0/{PHONE_ID}/media", self._take_media),
            (web.get, f"/v26.0/{ACCOUNT_ID}/subscribed_apps", self._apps),
            (web.get, f"/v26.0/{ACCOUNT_ID}/message_templates", self._templates),
            (web.get, "/v26.0/{id}", self._media),
            (web.get, "/attachments/{id}", self._download),
        ]
        return [method(path, self._guarded(handler)) for method, path, handler in handlers]

    def _guarded(self, handler):
        async def guarded(request):
            try:
                if self.down:
                    return web.Response(status=502, text="Bad Gateway")
                if (token := request.headers.get("Authorization", "").removeprefix("Bearer ")) != self.token:
                    raise GraphError(190, f"Malformed access token {token}", 401)
                return await handler(request)
            except GraphError as error:
                return error.response

        return guarded

    async def _phone(self, request):
        self.pings += 1
        phone = {"display_phone_number": "+1 555-010-0000"}
        phone |= {"webhook_configuration": {"application": self.callback}} if self.callback else {}
        return web.json_response({key: phone[key] for key in request.query["fields"].split(",") if key in phone})

    async def _apps(self, request):
        return web.json_response({"data": [{"whatsapp_business_api_data": {"id": "1"}}] * self.subscribed})

    async def _templates(self, request):
        listed = [{"name": name, "language": "en_US", "status": status} for name, status in self.templates.items()]
        return web.json_response({"data": [each for each in listed if request.query["name"] in each["name"]]})

    async def _media(self, request):
        if (id := request.match_info["id"]) not in self.files:
            raise GraphError(100, f"Unsupported get request. Object with ID '{id}' does not exist")
        return web.json_response({"id": id, "url": f"{self.url}/attachments/{id}"})

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _take_media(self, request):
        form = await form_of(request)
        file, kind = form["file"], next((kind for kind, types in _MEDIA.items() if form["type"] in types), None)
        if not kind or (form["messaging_product"], file.media_type) != ("whatsapp", form["type"]):
            raise GraphError(100, "Param file must be a file with one of the following types")
        if len(file.data) > (5 if kind == "image" else 100) * MB:
            raise GraphError(100, "File Too Large")
        self._media_of_bot[id := str(next(self._numbers))] = kind, file.data
        return web.json_response({"id": id})

    async def _send(self, request):
        body = await request.json()
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int):
            raise GraphError(fault, "The request failed")
        to, group = body.get("to") or body["recipient"], body["recipient_type"] == "group"
        _require(group == (to == GROUP) and ("recipient" in body) == bool(re.fullmatch(r"[A-Z]{2}\.\d+", to)), "to")
        _require(to not in self.gone, "recipient")
        _require(not (group and body["type"] == "interactive"), "a group takes no interactive message")
        sent = Sent(f"wamid.{next(self._numbers)}", to, *self._content(body), body)
        status = {"id": sent.id, "status": "sent", "timestamp": str(self._now()), "recipient_id": to}
        status |= {"recipient_type": "group"} if group else {}
        status |= {key: _within(body[key], 512) for key in ["biz_opaque_callback_data"] if key in body}
        if body["type"] == "template" or self._now() - self.last_wrote.get(to, 0) < DAY:
            if (kind := body["type"]) in _MEDIA:
                data, under = self._media_of_bot[body[kind]["id"]][1], body.get("context", {}).get("message_id")
                self.uploaded.append(Uploaded(sent.id, to, body[kind].get("filename"), data, under))
            else:
                self.sent.append(sent)
        elif self.refuses_at_once:
            raise GraphError(131047, "Re-engagement message")
        else:
            status |= {"status": "failed", "errors": [{"code": 131047, "title": "Re-engagement message"}]}
        self.push(statuses=[status])
        return self.hang_up(request) if fault == "lose" else web.json_response({"messages": [{"id": sent.id}]})

    def _content(self, body):
        content = body[body["type"]]
        if body["type"] == "text":
            return _within(content["body"], 4096), {}
        if body["type"] in _MEDIA:
            _require(self._media_of_bot.get(content["id"], [None])[0] == body["type"], "media of that kind")
            return "", {}
        if body["type"] == "template":
            if (self.templates.get(content["name"]), content["language"]["code"]) != ("APPROVED", "en_US"):
                raise GraphError(132001, "Template name does not exist in the translation", 404)
            return f"[{content['name']}]", {}
        action = content["action"]
        if content["type"] == "button":
            replies = [button["reply"] for button in action["buttons"]]
            tokens = {_within(reply["title"], 20): reply["id"] for reply in replies}
            _require(0 < len(tokens) == len(replies) <= 3, "one to three buttons with different titles")
        else:
            _within(action["button"], 20)
            rows = [row for section in action["sections"] for row in section["rows"]]
            _require(0 < len(rows) <= 10, "one to ten rows")
            tokens = {_within(row.get("description") or row["title"], 72): row["id"] for row in rows}
            for row in rows:
                _within(row["title"], 24)
        return _within(content["body"]["text"], 1024), tokens
