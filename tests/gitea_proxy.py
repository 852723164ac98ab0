"""Reverse proxies on loopback, which give the real Gitea the faults that it cannot have."""

import json
import re
import sys
import threading
from datetime import datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx

_HOP_BY_HOP = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding")
_DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:Z|[+-]\d\d:\d\d)")


class ReverseProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = self.origin = f"http://127.0.0.1:{self.server_port}"
        self._http = httpx.Client(base_url=target, trust_env=False, timeout=60, headers={"Accept-Encoding": "identity"})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._http.close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests cancel requests on purpose.
            super().handle_error(request, client_address)

    def answer(self, method, target, headers, body):
        """The response to a request, or None to give none."""
        raise NotImplementedError

    def forward(self, method, target, headers, body):
        response = self._http.request(method, target, headers=_end_to_end(headers), content=body)
        self._http.cookies.clear()
        return response


def refusal(status):
    return httpx.Response(status, headers={"Retry-After": "1"})


class Proxy(ReverseProxy):
    """The contract's, which also serves Gitea under a sub-path."""

    def __init__(self, target):
        super().__init__(target)
        self.url = f"{self.origin}/git"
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

    def backdate(self, issue_id):
        """Makes an issue seem long open, which saves waiting for the next second."""
        self._old = issue_id

    def answer(self, method, target, headers, body):
        url = urlsplit(target)
        if url.path == "/webhooks":
            self.deliveries.append((dict(headers), body))
            return httpx.Response(204)
        if self.down or not url.path.startswith("/git/"):
            return httpx.Response(503)
        fault = self.faults.pop(0) if method != "GET" and self.faults else False
        if fault:
            return refusal(fault)
        query = [(name, _shifted(value, -self.skew)) for name, value in parse_qsl(url.query)]
        answer = self.forward(method, httpx.URL(url.path.removeprefix("/git"), params=query), headers, body)
        told = {name: answer.headers[name] for name in ("Content-Type", "X-Total-Count") if name in answer.headers}
        told["Date"] = format_datetime(parsedate_to_datetime(answer.headers["Date"]) + timedelta(seconds=self.skew))
        content = self._rewritten(url.path, answer)
        return None if fault is None else httpx.Response(answer.status_code, headers=told, content=content)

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


def _end_to_end(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _HOP_BY_HOP}


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            return
        if answer := self.server.answer(self.command, self.path, self.headers, body):
            self.send_response_only(answer.status_code)
            for name, value in {**_end_to_end(answer.headers), "Content-Length": len(answer.content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.content)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET
