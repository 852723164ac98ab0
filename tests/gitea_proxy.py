"""A reverse proxy on loopback that serves the real Gitea under a sub-path, and adds the faults that it cannot have."""

import json
import re
import sys
import threading
from datetime import datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx

_DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d)")


class Proxy(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/git"
        self.http = httpx.Client(base_url=target, trust_env=False, timeout=60)
        self.down = False
        self.skew = 0
        """Seconds by which Gitea's clock seems ahead."""
        self.faults = []
        """For the next writes: a status to refuse one with, or None to let it through and drop its answer."""
        self.garbage = []
        """Listed among the repository's comments as it is."""
        self.deliveries = []
        """The webhooks that Gitea has sent to /webhooks."""
        self._old = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.http.close()

    def backdate(self, issue_id):
        """Makes an issue seem long open, which saves waiting for the next second."""
        self._old = issue_id

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests cancel requests on purpose.
            super().handle_error(request, client_address)

    def forward(self, method, target, headers, body):
        url = urlsplit(target)
        if url.path == "/webhooks":
            self.deliveries.append((dict(headers), body))
            return 204, {}, b""
        if self.down or not url.path.startswith("/git/"):
            return 503, {}, b""
        fault = self.faults.pop(0) if method != "GET" and self.faults else False
        if fault:
            return fault, {"Retry-After": "1"}, b""
        query = [(name, _shifted(value, -self.skew)) for name, value in parse_qsl(url.query)]
        passed = {name: headers[name] for name in ("Authorization", "Content-Type") if name in headers}
        answer = self.http.request(method, url.path.removeprefix("/git"), params=query, headers=passed, content=body)
        self.http.cookies.clear()
        told = {name: answer.headers[name] for name in ("Content-Type", "X-Total-Count") if name in answer.headers}
        told["Date"] = format_datetime(parsedate_to_datetime(answer.headers["Date"]) + timedelta(seconds=self.skew))
        return None if fault is None else (answer.status_code, told, self._rewritten(url.path, answer))

    def _rewritten(self, path, answer):
        text = answer.text
        if answer.is_success and path.endswith("/issues/comments"):
            text = json.dumps(self.garbage + answer.json())
        if answer.is_success and path.endswith("/issues"):
            old = {"created_at": "2020-01-01T00:00:00Z"}
            text = json.dumps([issue | old if issue["id"] == self._old else issue for issue in answer.json()])
        return _shifted(text, self.skew).encode()


def _shifted(text, seconds):
    def shift(date):
        moment = datetime.fromisoformat(date[0])
        return (moment + timedelta(seconds=seconds)).isoformat() if moment.year > 1 else date[0]

    return _DATE.sub(shift, text) if seconds else text


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if answer := self.server.forward(self.command, self.path, self.headers, body):
            status, headers, content = answer
            self.send_response_only(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PATCH = do_DELETE = do_GET
