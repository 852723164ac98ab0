"""The stand-in's HTTP side: a loopback server for the bot's calls, a sender for its webhook, and their faults."""

import contextlib
import json
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.standins import uploads
from tests.standins.telegram_api import BotApi, Form, Json, Refusal


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, api: BotApi, token: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.token = token
        self.calls: list[tuple[str, Form]] = []
        self.faults: defaultdict[str, deque[Refusal | None]] = defaultdict(deque)
        """By method. None lets the call take effect and drops its response."""
        self.watch: Callable[[str], None] = lambda method: None
        """Told of each call that has arrived, before it takes effect."""

    def answer(self, path: str, form: Form) -> tuple[int, bytes] | None:
        token, _, rest = unquote(path).removeprefix("/file").removeprefix("/bot").partition("/")
        method = "download" if path.startswith("/file/") else rest
        with self.api.changed:
            self.calls.append((method, form))
            self.watch(method)
            try:
                if token != self.token:
                    raise Refusal(401, "Unauthorized")
                faulty = bool(self.faults[method])
                if faulty and (refusal := self.faults[method].popleft()):
                    raise refusal
                if method == "download":
                    body = self.api.files[rest.removeprefix("documents/")]
                else:
                    body = json.dumps({"ok": True, "result": self.api.call(method, form)}).encode()
            except Refusal as refusal:
                return refusal.status, json.dumps(refusal.body).encode()
        return None if faulty else (200, body)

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
        kind = self.headers.get("Content-Type", "")
        fields = uploads.form(kind, request) if "multipart" in kind else dict(parse_qsl(request.decode()))
        if answer := self.server.answer(self.path, fields):
            status, body = answer
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass


def deliver_webhooks(api: BotApi) -> None:
    """Pushes updates in order, each until it is answered with 2xx."""
    while True:
        with api.changed:
            api.changed.wait_for(lambda: api.closed or (api.webhook and api.pending))
            if api.closed:
                return
            webhook, update = api.webhook, api.pending[0]
        error = _push(webhook, update)
        with api.changed:
            if error:
                api.webhook_error = {"last_error_date": int(time.time()), "last_error_message": error}
                api.changed.wait_for(lambda: api.closed, 0.1)
            elif update in api.pending:
                api.pending.remove(update)
                api.changed.notify_all()


def _push(webhook: Form, update: Json) -> str | None:
    url = urlsplit(webhook["url"])
    headers = {"Content-Type": "application/json", "X-Telegram-Bot-Api-Secret-Token": webhook.get("secret_token", "")}
    try:
        with contextlib.closing(HTTPConnection(url.netloc, timeout=10)) as connection:
            connection.request("POST", url.path, json.dumps(update), headers)
            status = connection.getresponse().status
    except (OSError, HTTPException):
        return "Connection refused"
    return None if 200 <= status < 300 else f"Wrong response from the webhook: {status}"
