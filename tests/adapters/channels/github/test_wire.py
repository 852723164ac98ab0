"""What the GitHub channel needs of its HTTP client: headers, redirects and streamed downloads."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from retinue.adapters.channels.base import OutcomeUnknown, TryLater
from retinue.adapters.channels.forge.errors import Gone, RateLimited
from retinue.adapters.channels.github.client import GitHubClient
from retinue.adapters.channels.github.options import GitHubOptions

REPOSITORY = "/api/v3/repos/acme/app"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        status, headers, body = self.server.answers[self.path]
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


def serve():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answers, server.url = [], {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


api = pytest.fixture(serve, name="api")
storage = pytest.fixture(serve, name="storage")


@pytest.fixture
async def client(api):
    client = GitHubClient(
        GitHubOptions.read("gh", {"repositories": "acme/app", "baseUrl": api.url}, lambda _: "secret")
    )
    yield client
    await client.close()


async def test_a_request_names_its_sender_and_githubs_media_type(api, client):
    api.answers[REPOSITORY] = 200, {}, b"{}"
    await client.get("acme/app")
    [(headers, _)] = api.asked
    assert (headers["User-Agent"], headers["Accept"]) == ("Retinue", "application/vnd.github+json")


async def test_a_log_is_read_from_another_host_which_never_sees_the_token(api, storage, client):
    api.answers[f"{REPOSITORY}/logs"] = 302, {"Location": f"{storage.url}/log"}, b""
    storage.answers["/log"] = 200, {}, b"." * 200_000 + b"FAILED"
    assert await client.tail("acme/app", "/logs", 6) == "FAILED"
    assert [headers["Authorization"] for headers, _ in api.asked + storage.asked] == ["Bearer secret", None]


async def test_a_refused_download_gives_githubs_reason(api, client):
    api.answers[f"{REPOSITORY}/logs"] = 410, {}, b'{"message": "Logs have expired"}'
    with pytest.raises(Gone, match="Logs have expired"):
        await client.tail("acme/app", "/logs", 6)


async def test_a_write_follows_a_renamed_repository(api, client):
    api.answers[f"{REPOSITORY}/issues"] = 307, {"Location": "/api/v3/repositories/1/issues"}, b""
    api.answers["/api/v3/repositories/1/issues"] = 201, {}, b'{"id": 7}'
    assert await client.write("POST", "acme/app", "/issues", title="修复") == {"id": 7}
    assert [(headers["Authorization"], body.decode()) for headers, body in api.asked] == [
        ("Bearer secret", '{"title":"修复"}')
    ] * 2


async def test_an_endless_redirect_is_retried_for_a_read_and_unknown_for_a_write(api, client):
    api.answers[REPOSITORY] = 307, {"Location": REPOSITORY}, b""
    with pytest.raises(TryLater):
        await client.get("acme/app")
    with pytest.raises(OutcomeUnknown):
        await client.write("POST", "acme/app", "")


@pytest.mark.parametrize(("headers", "seconds"), [({"Retry-After": "7"}, 7), ({}, 60)])
async def test_a_secondary_rate_limit_waits_as_asked_or_else_a_minute(api, client, headers, seconds):
    api.answers[REPOSITORY] = 403, headers, b'{"message": "You have exceeded a secondary rate limit."}'
    with pytest.raises(RateLimited) as caught:
        await client.get("acme/app")
    assert caught.value.seconds == seconds
