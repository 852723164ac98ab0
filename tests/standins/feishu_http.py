"""The stand-in's HTTP side: a loopback server for the bot's calls, and their faults."""

import json
import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tests.standins import uploads
from tests.standins.feishu_api import Call, OpenApi, Refusal
from tests.standins.feishu_events import Events

_ROUTES = {
    r"POST /callback/ws/endpoint": "endpoint",
    r"POST /open-apis/auth/v3/tenant_access_token/internal": "token",
    r"GET /open-apis/bot/v3/info": "bot",
    r"GET /open-apis/application/v6/scopes": "scopes",
    r"GET /open-apis/application/v6/applications/\w+": "app",
    r"GET /open-apis/im/v1/chats": "chats",
    r"GET /open-apis/im/v1/chats/(?P<id>\w+)": "chat",
    r"GET /open-apis/im/v1/chats/(?P<id>\w+)/members": "members",
    r"GET /open-apis/im/v1/messages": "history",
    r"GET /open-apis/im/v1/messages/(?P<id>\w+)": "message",
    r"GET /open-apis/im/v1/messages/(?P<id>\w+)/resources/(?P<key>\w+)": "download",
    r"POST /open-apis/im/v1/messages": "send",
    r"POST /open-apis/im/v1/messages/(?P<id>\w+)/reply": "send",
    r"POST /open-apis/im/v1/(?P<kind>image|file)s": "upload",
    r"PATCH /open-apis/im/v1/messages/(?P<id>\w+)": "edit",
}
METHODS = frozenset(_ROUTES.values())


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, api: OpenApi, events: Events) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.events = events
        self.calls: list[Call] = []
        self.faults: defaultdict[str, deque[Refusal | str]] = defaultdict(deque)
        """By method. `pass` lets a call through, and `drop` also drops its response."""
        self.watch: Callable[[str], None] = lambda method: None
        """Told of each call that has arrived, before it takes effect."""

    def answer(self, call: Call, token: str) -> tuple[int, dict[str, str], bytes] | None:
        with self.api.changed:
            self.calls.append(call)
            self.watch(call.method)
            self.api.changed.notify_all()
            fault = self.faults[call.method].popleft() if self.faults[call.method] else "pass"
            try:
                if isinstance(fault, Refusal):
                    raise fault
                result = self.events.endpoint(call) if call.method == "endpoint" else self.api.call(call, token)
            except Refusal as refusal:
                return refusal.status, refusal.headers, json.dumps(refusal.body).encode()
            body = result if isinstance(result, bytes) else json.dumps({"code": 0, "msg": "ok", **result}).encode()
        return None if fault == "drop" else (200, {}, body)

    def registration(self, form: dict[str, str]) -> dict[str, Any]:
        """Creating an app by a QR code, which is scanned at once."""
        link = f"http://127.0.0.1:{self.server_port}/page?user_code=ABCD"
        return {
            "init": {"supported_auth_methods": ["client_secret"]},
            "begin": {"device_code": "device", "verification_uri_complete": link},
            "poll": self.api.scan,
        }[form["action"]]

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill clients on purpose.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        request = self.rfile.read(length)
        if len(request) < length:
            return
        url = urlsplit(self.path)
        if url.path == "/oauth/v1/app/registration":
            self._send(200, {}, json.dumps(self.server.registration(dict(parse_qsl(request.decode())))).encode())
            return
        routes = ((re.fullmatch(route, f"{self.command} {url.path}"), name) for route, name in _ROUTES.items())
        match, method = next(((match, name) for match, name in routes if match), (None, ""))
        kind = self.headers.get("Content-Type", "")
        if match is None or (request and ("multipart" if method == "upload" else "json") not in kind):
            self.send_error(404)
            return
        fields = uploads.form(kind, request) if method == "upload" else json.loads(request or "{}")
        call = Call(method, match.groupdict() | dict(parse_qsl(url.query)) | fields)
        if answer := self.server.answer(call, self.headers.get("Authorization", "").removeprefix("Bearer ")):
            self._send(*answer)

    def _send(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PATCH = do_POST

    def date_time_string(self, timestamp: float | None = None) -> str:
        return super().date_time_string(self.server.api.now())

    def log_message(self, format: str, *args: Any) -> None:
        pass
