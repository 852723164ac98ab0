"""DingTalk's Stream gateway and robot API, for one internal app. What is said while nothing is connected is lost."""

import json
import re
import time
import uuid
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web
from markdown_it import MarkdownIt

from tests.standins.uploads import MB, Uploaded, form_of
from tests.standins.web import WebStandIn

GROUP, USER, BOT, CORP = "cidGroup/1+a==", "manager1001", "$:LWCP_v1:$bot", "dingcorp"
MESSAGES, PRESSES = "/v1.0/im/bot/messages/get", "/v1.0/card/instances/callback"
TEMPLATE = "1366a1eb-bc54-4859-ac88-517c56a9acb1.schema"

_markdown = MarkdownIt("commonmark")


@dataclass
class Sent:
    to: str
    markdown: str
    tokens: dict = field(default_factory=dict)
    """By label."""
    track: str | None = None
    tips: str = ""
    id: str = field(default_factory=lambda: f"key{uuid.uuid4().hex}=")

    def _parts(self):
        return [part for token in _markdown.parse(self.markdown) for part in [*(token.children or []), token]]

    @property
    def text(self):
        marks = {"softbreak": " ", "hardbreak": "\n", "paragraph_close": "\n"}
        parts = self._parts()
        return "".join(
            part.content if part.type in ("text", "code_inline", "fence") else marks.get(part.type, "")
            for part in parts
        ).strip()

    @property
    def buttons(self):
        return list(self.tokens)

    @property
    def code(self):
        return [part.content.removesuffix("\n") for part in self._parts() if part.type == "fence"]

    @property
    def live(self):
        """Mention tags, pictures, and links that act in the reader's name."""
        return [
            part.content or part.attrs
            for part in self._parts()
            if part.type in ("html_inline", "html_block", "image")
            or not part.attrs.get("href", "http").startswith("http")
        ]


def _tokens(data):
    buttons = json.loads(data["sys_full_json_obj"])["msgButtons"]
    return {button["text"]: button["id"] for button in buttons if button.get("request")}


def refuse(code, message="", status=400):
    return web.json_response({"code": code, "message": message, "requestid": uuid.uuid4().hex}, status=status)


class DingTalkStandIn(WebStandIn):
    client_id, client_secret = "dingretinue", "dingtalk-secret-5e1b7c"

    def __init__(self, lifetime=7200):
        self.lifetime = lifetime
        """Of a token and of a reply address, in seconds."""
        self.ahead = 0
        """How far its clock is ahead of the host's."""
        self.permissions = {"qyapi_robot_sendmsg", "Card.Instance.Write"}
        self.groups, self.departed = {GROUP}, set()
        self.has_robot, self.down, self.deaf = True, False, False
        self.faults = []
        """For the next sends: "lose", or a response to give instead."""
        self.sent, self.said, self.calls, self.issued = [], [], [], []
        self.unacknowledged, self.answers = set(), {}
        self.uploaded, self._media = [], {}
        self.connections, self.files = 0, {}
        self._tokens, self._sessions, self._tickets, self._sockets = {}, {}, {}, {}

    def options(self):
        return {"provider": "dingtalk", "clientId": self.client_id, "baseUrl": self.url}

    def secrets(self):
        return {"DINGTALK_CLIENT_SECRET": self.client_secret}

    def now(self):
        return time.time() + self.ahead

    # People

    def say(self, user, text, *, direct=False, quoting=None, picture=None, **fields):
        """`quoting` is one of `sent`, or a `repliedMsg`. Returns the id of the frame."""
        content = {"content": text if direct else f" {text}"}
        if picture:
            name = [] if direct else [{"text": "@Retinue"}]
            content = {"richText": [*name, {"text": text}, {"type": "picture", "downloadCode": self.upload(picture)}]}
        if isinstance(quoting, Sent):
            fields["originalProcessQueryKey"] = quoting.id
            quoting = {"msgType": "interactiveCard", "msgId": "msgOfTheRobot", "senderId": BOT}
        if quoting:
            content |= {"isReplyMsg": True, "repliedMsg": quoting}
        if "msgtype" not in fields:
            fields |= {"msgtype": "richText", "content": content} if picture else {"msgtype": "text", "text": content}
        session = self._issue(self._sessions, self.now() + self.lifetime)
        data = {
            "msgId": f"msg{uuid.uuid4().hex}==",
            "createAt": int(self.now() * 1000),
            "conversationId": f"cid{user}==" if direct else GROUP,
            "conversationType": "1" if direct else "2",
            "senderId": f"$:LWCP_v1:${user}",
            "senderStaffId": user,
            "senderNick": user.title(),
            "senderCorpId": CORP,
            "chatbotCorpId": CORP,
            "chatbotUserId": BOT,
            "robotCode": self.client_id,
            "sessionWebhook": f"{self.url}/robot/sendBySession?session={session}",
            "sessionWebhookExpiredTime": int(self._sessions[session] * 1000),
            **({} if direct else {"isInAtList": True, "atUsers": [{"dingtalkId": BOT}]}),
            **fields,
        }
        self.said.append(data)
        return self.push(MESSAGES, data)

    def upload(self, data):
        self.files[code := uuid.uuid4().hex] = data
        return code

    def press(self, message, label, user, organisation=CORP):
        """Returns the line that the card then shows."""
        action = {"actionIds": ["single_button_node_1"], "params": {"id": message.tokens[label], "text": label}}
        data = {"outTrackId": message.track, "corpId": organisation, "userId": user}
        answer = self.answer_to(self.push(PRESSES, data | {"content": json.dumps({"cardPrivateData": action})}))
        changed = answer["response"]["cardData"]["cardParamMap"]
        if not answer["response"].get("cardUpdateOptions", {}).get("updateCardDataByKey"):
            message.markdown, message.tokens = changed.get("markdown", ""), {}
        message.tips = changed["tips"]
        return message.tips

    def wait_for(self, text):
        return self.wait_until(lambda: next((each for each in self.sent if text in each.text), None), repr(text))

    def wait_until_connected(self):
        self.wait_until(lambda: self._sockets, "a connection")

    # The gateway

    def push(self, topic, data, kind="CALLBACK"):
        headers = {"contentType": "application/json", "messageId": uuid.uuid4().hex, "topic": topic}
        frame = {"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)}
        self.run(self._push(frame))
        return headers["messageId"]

    async def _push(self, frame):
        for socket, topics in reversed(list(self._sockets.items())):
            if not socket.closed and (frame["type"] == "SYSTEM" or frame["headers"]["topic"] in topics):
                self.unacknowledged.add(frame["headers"]["messageId"])
                await socket.send_json(frame)
                return

    def answer_to(self, frame):
        self.wait_until(lambda: frame in self.answers, "an acknowledgement")
        return self.answers[frame]

    def disconnect(self):
        for socket in list(self._sockets):
            self.run(socket.close())

    def routes(self):
        robot, cards = "qyapi_robot_sendmsg", "Card.Instance.Write"
        return [
            web.get("/connect", self._connect),
            web.get("/files/{code}", self._file),
            web.post("/media/upload", self._take_media),
            web.post("/robot/sendBySession", self._api(self._send_by_session)),
            web.post("/v1.0/gateway/connections/open", self._api(self._open)),
            web.post("/v1.0/oauth2/accessToken", self._api(self._sign_in)),
            web.post("/v1.0/robot/groupMessages/send", self._api(self._send_to_group, robot, sends=True)),
            web.post("/v1.0/robot/oToMessages/batchSend", self._api(self._send_to_people, robot, sends=True)),
            web.post("/v1.0/robot/messageFiles/download", self._api(self._download, robot)),
            web.post("/v1.0/card/instances/createAndDeliver", self._api(self._send_card, cards, sends=True)),
            web.put("/v1.0/card/instances", self._api(self._update_card, cards)),
        ]

    async def _connect(self, request):
        if (topics := self._tickets.pop(request.query.get("ticket"), None)) is None:
            return web.Response(status=401)
        socket = web.WebSocketResponse(autoping=False, timeout=0.1)
        await socket.prepare(request)
        self._sockets[socket] = topics
        self.connections += 1
        try:
            async for received in socket:
                if received.type == WSMsgType.PING and not self.deaf:
                    await socket.pong(received.data)
                elif received.type == WSMsgType.TEXT and (ack := received.json())["code"] == 200:
                    self.answers[ack["headers"]["messageId"]] = json.loads(ack["data"])
                    self.unacknowledged.discard(ack["headers"]["messageId"])
        finally:
            del self._sockets[socket]
        return socket

    # The API

    def _api(self, handle, permission=None, sends=False):
        async def handler(request):
            self.calls.append(request.path)
            body, token = await request.json(), request.headers.get("x-acs-dingtalk-access-token")
            if self.down:
                return refuse("ServiceUnavailable", status=503)
            if permission and self._tokens.get(token, 0) < self.now():
                return refuse("InvalidAuthentication", "不合法的access_token")
            if permission and permission not in self.permissions:
                return refuse("Forbidden.AccessDenied.AccessTokenPermissionDenied", f"[{permission}]", 403)
            if "/v1.0/robot/" in request.path and not (self.has_robot and body["robotCode"] == self.client_id):
                return refuse("invalidParameter.robotCode.notExsit")
            if len(body.get("msgParam", "").encode()) > 15_000:
                return refuse("invalidParameter.msgParam.tooLong")
            fault = self.faults.pop(0) if sends and self.faults else None
            if isinstance(fault, web.Response):
                return fault
            answer = handle(body | dict(request.query))
            if fault:
                return self.hang_up(request)
            return web.json_response(answer) if isinstance(answer, dict) else answer

        return handler

    def _issue(self, table, value):
        self.issued.append(secret := uuid.uuid4().hex)
        table[secret] = value
        return secret

    def _open(self, body):
        if (body["clientId"], body["clientSecret"]) != (self.client_id, self.client_secret):
            return refuse("authFailed", "鉴权失败", 401)
        topics = [each["topic"] for each in body["subscriptions"] if each["type"] == "CALLBACK"]
        return {"endpoint": f"{self.socket_url}/connect", "ticket": self._issue(self._tickets, topics)}

    def _sign_in(self, body):
        if (body["appKey"], body["appSecret"]) != (self.client_id, self.client_secret):
            return refuse("invalidClientIdOrSecret", "无效的clientId或者clientSecret")
        return {"accessToken": self._issue(self._tokens, self.now() + self.lifetime), "expireIn": self.lifetime}

    def _send_by_session(self, body):
        if self._sessions.get(body["session"], 0) < self.now():
            return {"errcode": 300001, "errmsg": "session 不存在"}
        self.sent.append(Sent(GROUP, body["markdown"]["text"]))
        return {"errcode": 0, "errmsg": "ok"}

    async def _take_media(self, request):
        form = await form_of(request)
        file, kind = form["media"], form["type"]
        allowed = {"image": "jpg gif png bmp", "file": "doc docx xls xlsx ppt pptx zip pdf rar"}[kind].split()
        if self._tokens.get(request.query["access_token"], 0) < self.now():
            return web.json_response({"errcode": 40014, "errmsg": "不合法的access_token"})
        if file.name.rpartition(".")[2].lower() not in allowed:
            return web.json_response({"errcode": 40005, "errmsg": "不合法的文件类型"})
        if len(file.data) > 20 * MB:
            return web.json_response({"errcode": 40006, "errmsg": "不合法的文件大小"})
        self._media[id := f"@{uuid.uuid4().hex}"] = file.data
        return web.json_response({"errcode": 0, "errmsg": "ok", "media_id": id, "type": kind})

    def _send(self, to, body):
        parameters = json.loads(body["msgParam"])
        match body["msgKey"], parameters:
            case ("sampleImageMsg", {"photoURL": media}) | (
                "sampleFile",
                {"mediaId": media, "fileName": _, "fileType": "xlsx" | "pdf" | "zip" | "rar" | "doc" | "docx"},
            ):
                self.uploaded.append(Uploaded(uuid.uuid4().hex, to, parameters.get("fileName"), self._media[media]))
                return {"processQueryKey": self.uploaded[-1].id}
        if body["msgKey"] != "sampleMarkdown" or not (parameters["title"] and parameters["text"]):
            return refuse("invalidParameter.msgParam.invalid")
        self.sent.append(sent := Sent(to, parameters["text"]))
        return {"processQueryKey": sent.id}

    def _send_to_group(self, body):
        if body["openConversationId"] not in self.groups:
            return refuse("invalid.openConversationId")
        return self._send(body["openConversationId"], body)

    def _send_to_people(self, body):
        [user] = body["userIds"]
        if not self._on_staff(user):
            return {"processQueryKey": "nothing", "invalidStaffIdList": [user], "flowControlledStaffIdList": []}
        return self._send(user, body)

    def _on_staff(self, user):
        return user not in self.departed and re.fullmatch(r"[\w-]+", user)

    def _send_card(self, body):
        space, _, to = body["openSpaceId"].removeprefix("dtv1.card//").partition(".")
        model, data = {"IM_GROUP": "imGroup", "IM_ROBOT": "imRobot"}[space], body["cardData"]["cardParamMap"]
        if body["cardTemplateId"] != TEMPLATE or not all(isinstance(value, str) for value in data.values()):
            return refuse("param.invalid")
        if not {f"{model}OpenSpaceModel", f"{model}OpenDeliverModel"} <= body.keys():
            return refuse("param.openSpaceModelInvalid")
        result = {"spaceType": space, "spaceId": to, "success": False, "errorMsg": "spaceId is illegal"}
        if to in self.groups if space == "IM_GROUP" else self._on_staff(to):
            tokens = _tokens(data) if body["callbackType"] == "STREAM" else {}
            self.sent.append(sent := Sent(to, data["markdown"], tokens, body["outTrackId"]))
            result |= {"success": True, "errorMsg": "", "carrierId": sent.id}
        return {"success": True, "result": {"outTrackId": body["outTrackId"], "deliverResults": [result]}}

    def _update_card(self, body):
        if not (card := next((each for each in self.sent if each.track == body["outTrackId"]), None)):
            return refuse("param.cardNotExist")
        data = body["cardData"]["cardParamMap"]
        card.markdown, card.tips, card.tokens = data["markdown"], data["tips"], _tokens(data)
        return {"success": True, "result": True}

    def _download(self, body):
        if body["downloadCode"] not in self.files:
            return refuse("invalidParameter.robotCode.downloadCode", "下载码有误或者已经过期")
        return {"downloadUrl": f"{self.url}/files/{body['downloadCode']}"}

    async def _file(self, request):
        return web.Response(body=self.files[request.match_info["code"]])
