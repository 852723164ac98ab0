import asyncio
import os
import ssl
import subprocess
import sys
from urllib.request import getproxies_environment, proxy_bypass_environment

import httpx
import pytest
import requests
import trustme
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from retinue.adapters.machine import CERTIFICATES, inherited, settle
from tests.standins.socks import Socks


@pytest.mark.parametrize(
    ("exempt", "direct"),
    [({}, False), ({"NO_PROXY": "a.test, wiki.test"}, True), ({"no_proxy": "*"}, True), ({"no_proxy": ""}, False)],
)
def test_loopback_joins_the_hosts_that_skip_the_proxy_and_programs_inherit_it_all(monkeypatch, exempt, direct):
    given = {"https_proxy": "http://127.0.0.1:9", "SSL_CERT_FILE": "/etc/ours.pem", "OPENAI_API_KEY": "secret"}
    monkeypatch.setattr(os, "environ", given | exempt)
    settle()
    assert [proxy_bypass_environment(host) for host in ("localhost:80", "127.0.0.1", "wiki.test")] == [
        True,
        True,
        direct,
    ]
    assert inherited().keys() == {"https_proxy", "HTTPS_PROXY", "SSL_CERT_FILE", "no_proxy", "NO_PROXY"}


@pytest.mark.parametrize(
    ("given", "https"),
    [
        ({"ALL_PROXY": "127.0.0.1:9"}, "http://127.0.0.1:9"),
        ({"ALL_PROXY": "http://127.0.0.1:9", "HTTPS_PROXY": "http://127.0.0.1:8"}, "http://127.0.0.1:8"),
        ({"ALL_PROXY": "socks://127.0.0.1:9"}, None),
    ],
)
def test_an_http_proxy_for_everything_counts_where_no_other_is_named(monkeypatch, given, https):
    monkeypatch.setattr(os, "environ", dict(given))
    settle()
    assert getproxies_environment().get("https") == https


@pytest.fixture
def bare(monkeypatch):
    """An environment without the machine's own settings."""
    kept = {name: value for name, value in os.environ.items() if name not in CERTIFICATES}
    monkeypatch.setattr(os, "environ", {name: kept[name] for name in kept if not name.lower().endswith("_proxy")})


def plain_page(connection, request):
    return None if "Upgrade" in request.headers else connection.respond(200, "")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
async def test_a_bundle_in_one_variable_is_trusted_by_every_client(bare, tmp_path, variable):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(bundle := tmp_path / "ours.pem")
    os.environ[variable] = str(bundle)
    settle()
    async with serve(None, "127.0.0.1", 0, ssl=tls, process_request=plain_page) as server:
        url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for get in httpx.get, requests.get:
            assert (await asyncio.to_thread(get, url)).status_code == 200
        # urllib trusts what aiohttp and websockets do: OpenSSL's default.
        python = [sys.executable, "-Sc", f"import urllib.request; urllib.request.urlopen('{url}')"]
        for command in python, ["git", "ls-remote", url]:
            await asyncio.to_thread(subprocess.run, command, env=inherited(), check=True)


async def test_gnomes_socks_proxy_carries_requests_and_websockets_and_looks_up_their_names(bare):
    async with serve(lambda socket: socket.send("hello"), "127.0.0.1", 0, process_request=plain_page) as server:
        port = server.sockets[0].getsockname()[1]
        with Socks() as proxy:
            os.environ["ALL_PROXY"] = proxy.url.replace("socks5h", "socks")
            settle()
            assert (await asyncio.to_thread(requests.get, f"http://chat.test:{port}")).status_code == 200
            async with connect(f"ws://chat.test:{port}") as socket:
                assert await socket.recv() == "hello"
    assert proxy.asked == [("chat.test", port)] * 2
