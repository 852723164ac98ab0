"""The GitHub stand-in's HTTP side: the API with its paging, ETags, limits and faults, git over HTTP, and webhooks."""

import contextlib
import hashlib
import json
import re
import subprocess
import sys
from collections import defaultdict, deque
from collections.abc import Callable
from email.message import Message
from email.utils import formatdate
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.standins import github_graphql
from tests.standins.github_access import APP_ID, APP_SLUG, LOGIN, Access, private_key
from tests.standins.github_api import ROUTES, Call, Ok, Within
from tests.standins.github_model import GIT_ENVIRONMENT, Json, Repository
from tests.standins.github_site import Delivery, Refusal, Site, user
from tests.standins.github_validation import Request


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes = b""


class Served(NamedTuple):
    operation: str
    path: str
    status: int


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, site: Site, access: Access) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site = site
        self.access = access
        self.served: list[Served] = []
        self.received: dict[Request, None] = {}
        """Each distinct request but git's, in order, whatever became of it."""
        self.faults: defaultdict[str, deque[Refusal | None]] = defaultdict(deque)
        """By operation. None lets the call take effect and drops its response."""
        self.watch: Callable[[str], None] = lambda operation: None
        """Told of each call that has arrived, before it takes effect."""
        self.down = False
        self.page_size = 100
        self.poll_interval: int | None = None
        self.remaining, self.reset = 10**6, 0.0

    def api(self, method: str, target: str, headers: Message, body: bytes) -> Answer | None:
        url = urlsplit(target)
        path, query = unquote(url.path).removeprefix("/api/v3"), dict(parse_qsl(url.query))
        operation, dropped = "unknown", False
        with self.site.changed:
            try:
                if self.down:
                    raise Refusal(503, "Service Unavailable")
                fields = json.loads(body or "{}")
                operation, perform = self._route(method, path, headers.get("Authorization", ""), query, fields)
                self.watch(operation)
                if self.faults[operation] and not (dropped := self.faults[operation][0] is None):
                    raise self.faults[operation].popleft()
                if dropped:
                    self.faults[operation].popleft()
                answer = self._metered(operation, lambda: self._answer(method, url.path, query, headers, perform()))
            except Refusal as refusal:
                answer = Answer(refusal.status, refusal.headers, json.dumps(refusal.body).encode())
            self.served.append(Served(operation, path, answer.status))
            self.site.changed.notify_all()
        told = {"X-OAuth-Scopes": self.access.scopes, "X-Poll-Interval": self.poll_interval}
        answer.headers.update({name: str(value) for name, value in told.items() if value is not None})
        return None if dropped else answer

    def git(self, method: str, target: str, headers: Message, body: bytes) -> Answer:
        url = urlsplit(target)
        name, _, rest = url.path.removeprefix("/").partition(".git/")
        with self.site.changed:
            try:
                if self.down:
                    raise Refusal(503, "Service Unavailable")
                if not headers.get("Authorization", "").lower().startswith("basic "):
                    raise Refusal(401, "Sign in", headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
                repo = self._repository(name)
                self.access.login("Basic " + headers["Authorization"][6:], repo)
                self.access.require("contents", write="git-receive-pack" in target)
            except Refusal as refusal:
                return Answer(refusal.status, {"Content-Type": "text/plain", **refusal.headers}, b"Access denied.\n")
            if rest == "git-receive-pack":
                self.watch("push")
            repo.follow_pushes(self.site.stamp())
        environment = {
            "GIT_PROJECT_ROOT": str(repo.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
            "PATH_INFO": f"/{rest}",
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": method,
            "REMOTE_USER": "bot",
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        }
        said = subprocess.run(
            ["git", "http-backend"], input=body, env=GIT_ENVIRONMENT | environment, capture_output=True
        )
        head, _, content = said.stdout.partition(b"\r\n\r\n")
        given = dict(line.split(": ", 1) for line in head.decode().splitlines())
        given.pop("Content-Length", None)
        with self.site.changed:
            repo.follow_pushes(self.site.stamp())
            self.site.changed.notify_all()
        return Answer(int(given.pop("Status", "200")[:3]), given, content)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill clients on purpose.
            super().handle_error(request, client_address)

    def _repository(self, name: str) -> Repository:
        if not (repo := self.site.repositories.get(name.lower())) or repo.hidden:
            raise Refusal(404, "Not Found")
        return repo

    def _route(
        self, method: str, path: str, authorization: str, query: dict[str, str], fields: Json
    ) -> tuple[str, Callable[[], Any]]:
        inside = re.fullmatch(r"/repos/([^/]+/[^/]+)(.*)", path)
        if path.split("/")[1] == "app" or (inside and inside[2] == "/installation"):
            self.access.require_app(authorization)
            if inside:
                self._repository(inside[1])
                return "get_installation", lambda: {"id": 1, "permissions": self.access.permissions}
            if method == "POST":
                return "create_token", lambda: self.access.issue(fields["repositories"])
            return "get_app", lambda: {"slug": APP_SLUG}
        if (method, path) == ("POST", "/app-manifests/once/conversions"):
            made = {"id": int(APP_ID), "pem": private_key(), "html_url": f"{self.site.url}/apps/{APP_SLUG}"}
            return "convert_manifest", lambda: made | {"owner": user("someone")}
        if path.startswith("/users/"):
            if authorization:  # It is public, but an App's JSON Web Token is refused.
                self.access.login(authorization)
            return "get_profile", lambda: _profile(path.removeprefix("/users/"))
        login = self.access.login(authorization)
        if path == "/user" and login != LOGIN:
            raise Refusal(403, "Resource not accessible by integration")
        if path in ("/user", "/rate_limit"):
            return f"get_{path[1:]}", lambda: _profile(login)
        if (method, path) == ("POST", "/api/graphql"):
            return "graphql", lambda: Ok(github_graphql.mutate(self.site, self.access, authorization, fields))
        for route in ROUTES:
            if inside and route.method == method and (found := route.path.fullmatch(inside[2])):
                repo = self._repository(inside[1])
                self.access.login(authorization, repo)
                permission = found[1].replace("pulls", "pull_requests") if route.permission == "kind" else None
                self.access.require(permission or route.permission, write=method != "GET")
                repo.follow_pushes(self.site.stamp())
                call = Call(self.site, repo, login, query, fields)
                break
        else:
            raise Refusal(404, "Not Found")
        return route.operation.__name__, lambda: route.operation(call, *found.groups())

    def _metered(self, operation: str, perform: Callable[[], Answer]) -> Answer:
        if operation in ("get_rate_limit", "get_app"):
            return perform()
        if not self.remaining:
            if self.site.time() < self.reset:
                headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(self.reset))}
                raise Refusal(403, "API rate limit exceeded", headers=headers)
            self.remaining = 10**6
        answer = perform()
        self.remaining -= answer.status != 304
        return answer

    def _answer(self, method: str, path: str, query: dict[str, str], headers: Message, result: Any) -> Answer:
        if isinstance(result, bytes):
            return Answer(200, {}, result)
        given = {"Content-Type": "application/json"}
        if isinstance(result, list | Within):
            items = result.items if isinstance(result, Within) else result
            size, page = min(int(query.get("per_page", 30)), self.page_size), int(query.get("page", 1))
            if len(items) > page * size:
                given["Link"] = f'<{self.site.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
            shown = items[(page - 1) * size : page * size]
            result = {"total_count": len(items), result.key: shown} if isinstance(result, Within) else shown
        body = json.dumps(result).encode()
        if method != "GET":
            return Answer(201 if method == "POST" and not isinstance(result, Ok) else 200, given, body)
        given["ETag"] = f'W/"{hashlib.sha256(body).hexdigest()}"'
        return Answer(304, given) if headers.get("If-None-Match") == given["ETag"] else Answer(200, given, body)


def _profile(login: str) -> Json:
    return user(login) | {"name": "Retinue Bot" if login == LOGIN else None, "email": None}


class _Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if (body := self._body()) is None:
            return
        if self.path.startswith("/api/") or ".git/" not in self.path:
            self.server.received[Request(self.command, self.path, body)] = None
        serve = self.server.api if self.path.startswith("/api/") else self.server.git
        if answer := serve(self.command, self.path, self.headers, body):
            self.send_response(answer.status)
            for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def _body(self) -> bytes | None:
        """None if the client died while sending it."""
        if self.headers.get("Transfer-Encoding") == "chunked":  # A large push.
            body = b""
            while (line := self.rfile.readline().strip()) and (size := int(line, 16)):
                body += self.rfile.read(size + 2)[:-2]
            return body if self.rfile.readline() else None
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        return body if len(body) == length else None

    def date_time_string(self, timestamp: float | None = None) -> str:
        return formatdate(self.server.site.time(), usegmt=True)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def push(url: str, delivery: Delivery) -> int | None:
    """The status, or None if nothing answered. Like GitHub, it tries once."""
    target = urlsplit(url)
    try:
        with contextlib.closing(HTTPConnection(target.netloc, timeout=10)) as connection:
            headers = {**delivery.headers, "Content-Type": "application/json"}
            connection.request("POST", target.path, delivery.body, headers)
            return connection.getresponse().status
    except (OSError, HTTPException):
        return None
