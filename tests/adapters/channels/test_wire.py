import asyncio

import pytest
from aiohttp import web

from retinue.adapters.channels import wire
from retinue.adapters.channels.base import TryLater
from tests.standins.web import WebStandIn


class Trickle(WebStandIn):
    def routes(self):
        return [web.get("/", self._serve)]

    async def _serve(self, request):
        await (response := web.StreamResponse()).prepare(request)
        while True:
            await response.write(b"x")
            await asyncio.sleep(0.01)


async def test_a_download_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(wire, "DOWNLOAD_SECONDS", 0.1)
    with Trickle() as server, pytest.raises(TryLater, match="did not arrive"):
        await asyncio.wait_for(wire.download("WeCom", "build.log", server.url), 60)


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("all_proxy", "ftp://me:hunter2@127.0.0.1")
    with pytest.raises(TryLater, match="ALL_PROXY") as caught:
        wire.http_client("DingTalk")
    assert "hunter2" not in str(caught.value)
