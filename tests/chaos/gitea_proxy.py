"""A proxy before the real Gitea. It takes faults as the stand-ins do, and notes what Gitea accepted from the bot."""

import json
import re
import sys
import threading
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.standins.uploads import form

OPERATIONS = {
    r"POST .*/git-receive-pack": "push",
    r"\w+ .*\.git/.*": "git",
    r"POST .*/issues/\d+/comments": "create_comment",
    r"PATCH .*/issues/comments/\d+": "edit_comment",
    r"GET .*/issues/\d+/comments": "list_comments",
    r"GET .*/issues/comments": "list_all_comments",
    r"POST .*/assets": "upload",
    r"POST .*/pulls": "create_pull",
    r"PATCH .*/pulls/\d+": "edit_pull",
    r".*": "other",
}
HOP_BY_HOP = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding")


class GiteaProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, target, pushed):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.pulls, self.uploads, self.seen = {}, [], [], set()
        """A comment is its issue's number and every body that it has had."""
        self._http = httpx.Client(base_url=target, trust_env=False, timeout=60, headers={"Accept-Encoding": "identity"})
        self._pushed, self._watcher = pushed, lambda operation: None
        self._faults, self._lock = defaultdict(deque), threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def watch(self, watcher):
        self._watcher = watcher

    def fail_next(self, operation, status, retry_after=None):
        self._faults[operation].append(status)

    def drop_next_response(self, operation):
        self._faults[operation].append(None)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def forward(self, method, target, headers, body):
        path = target.partition("?")[0]
        operation = next(name for pattern, name in OPERATIONS.items() if re.fullmatch(pattern, f"{method} {path}"))
        with self._lock:
            if operation != "git":
                self._watcher(operation)
            fault = self._faults[operation].popleft() if self._faults[operation] else False
        if fault:
            return httpx.Response(fault, headers={"Retry-After": "1"})
        if operation == "push":
            self._pushed(body)
        passed = {name: value for name, value in headers.items() if name.lower() not in HOP_BY_HOP}
        answer = self._http.request(method, target, headers=passed, content=body)
        self._http.cookies.clear()
        if answer.is_success:
            self._note(operation, path, answer, headers, body)
        return None if fault is None else answer

    def _note(self, operation, path, answer, headers, body):
        self.seen.add(operation)
        match operation:
            case "create_comment":
                self.comments[answer.json()["id"]] = int(path.split("/")[-2]), [answer.json()["body"]]
            case "edit_comment":
                self.comments[int(path.split("/")[-1])][1].append(json.loads(body)["body"])
            case "create_pull":
                self.pulls.append(answer.json())
            case "upload":
                self.uploads.append(form(headers["Content-Type"], body)["attachment"])


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            return
        if answer := self.server.forward(self.command, self.path, self.headers, body):
            self.send_response_only(answer.status_code)
            for name, value in answer.headers.items():
                if name not in HOP_BY_HOP:
                    self.send_header(name, value)
            self.send_header("Content-Length", len(answer.content))
            self.end_headers()
            self.wfile.write(answer.content)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET
