import asyncio
import os
import shlex
import subprocess
import sys
from uuid import uuid4

import pytest
import yaml

from retinue.adapters import programs
from retinue.adapters.config import Home
from retinue.adapters.config.settings import read_settings
from retinue.adapters.temporal.client import Temporal
from retinue.domain.errors import Blocked, RetinueError
from retinue.domain.plan import SEARCH_ATTRIBUTES
from tests.installation import free_port
from tests.servers import TemporalServer
from tests.standins.temporal_front import NAME, TemporalFront

KEY = "cloud-key-51f0c2"
TRUST = {"caFile": "ca.pem", "serverName": NAME}
MUTUAL = TRUST | {"certFile": "client.pem", "keyFile": "client.key"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with TemporalServer(tmp_path_factory.mktemp("temporal")) as server:
        yield server


def temporal(folder, address, key=None, **settings):
    home = Home(folder)
    if key:
        home.set_secret("CLOUD", key)
        settings["apiKeyEnv"] = "CLOUD"
    home.settings_file.write_text(yaml.safe_dump({"temporal": {"address": address, **settings}}))
    return Temporal(home)


async def administer(server, *arguments):
    command = [await programs.ensure_temporal(print), *arguments, "--address", server.address]
    return (await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True, text=True)).stdout


async def new_namespace(server):
    await administer(server, "operator", "namespace", "create", "--namespace", name := f"n{uuid4().hex[:8]}")
    return name


async def test_a_client_certificate_and_a_key_open_the_front(server, tmp_path):
    with TemporalFront(server, tmp_path, key=KEY, mutual=True) as front:
        await temporal(tmp_path, front.address, KEY, tls=MUTUAL).ping()
        assert front.calls[-1].endswith("/DescribeNamespace")


def test_a_key_alone_turns_on_tls_with_the_systems_authorities(server, tmp_path):
    ping = "import asyncio, sys; from retinue.adapters.temporal.client import *; "
    ping += "asyncio.run(Temporal(Home(sys.argv[1])).ping())"
    with TemporalFront(server, tmp_path, key=KEY) as front:
        temporal(tmp_path, f"localhost:{front.port}", KEY)
        environment = os.environ | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
        subprocess.run([sys.executable, "-c", ping, tmp_path], env=environment, check=True)
        assert front.calls[-1].endswith("/DescribeNamespace")


@pytest.mark.parametrize(
    ("key", "settings", "fix"),
    [
        ("wrong-key-77aa01", {"tls": MUTUAL}, "`temporal.apiKeyEnv` names"),
        (None, {"tls": MUTUAL}, "`temporal.apiKeyEnv` names"),
        (KEY, {"tls": TRUST}, "certFile|client certificate"),
        (KEY, {"tls": MUTUAL | {"caFile": None}}, "certificate is not trusted"),
        (KEY, {"tls": MUTUAL | {"serverName": "other.test"}}, "certificate is not trusted"),
        (KEY, {"tls": MUTUAL | {"keyFile": "ca.pem"}}, "ca.pem holds no plain PEM private key"),
        (KEY, {"tls": MUTUAL | {"caFile": "gone.pem"}}, "Cannot read .*gone.pem"),
        (KEY, {"tls": MUTUAL, "namespace": "nowhere"}, "create the namespace"),
        (None, {}, "whether it needs `temporal.tls`"),
    ],
)
async def test_a_refused_connection_names_its_fix_and_never_the_key(server, tmp_path, key, settings, fix):
    with (
        TemporalFront(server, tmp_path, key=KEY, mutual=True) as front,
        pytest.raises(RetinueError, match=fix) as error,
    ):
        await temporal(tmp_path, front.address, key, **settings).ping()
    assert "-key-" not in str(error.value)


async def test_a_server_that_is_down_or_plain_is_told_apart(server, tmp_path):
    with pytest.raises(Blocked, match="start it"):
        await temporal(tmp_path, f"127.0.0.1:{free_port()}").ping()
    with pytest.raises(Blocked, match="does not speak TLS"):
        await temporal(tmp_path, server.address, tls=True).ping()


async def test_workers_that_start_together_all_find_the_search_attributes(server, tmp_path):
    namespace = await new_namespace(server)
    workers = [temporal(tmp_path, server.address, namespace=namespace) for _ in range(4)]
    await asyncio.gather(*(worker.register_search_attributes() for worker in workers))
    listed = await administer(server, "operator", "search-attribute", "list", "--namespace", namespace)
    assert [listed.count(name) for name in SEARCH_ATTRIBUTES] == [1] * len(SEARCH_ATTRIBUTES)


async def test_without_the_operator_service_the_error_gives_a_command_that_works(server, tmp_path):
    namespace = await new_namespace(server)
    with TemporalFront(server, tmp_path, key=KEY, operator=False) as front:
        cloud = temporal(tmp_path, front.address, KEY, tls=TRUST, namespace=namespace)
        with pytest.raises(Blocked, match="tcld namespace search-attributes add") as error:
            await cloud.register_search_attributes()
        await administer(server, *shlex.split(str(error.value).splitlines()[1])[1:])

        front.calls.clear()
        await cloud.register_search_attributes()
        assert not [call for call in front.calls if "Operator" in call]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("temporal: {address: 'https://host'}", "Write HOST:PORT"),
        ("temporal: {tls: true}", "Add your server's address"),
        ("temporal: {address: 'a:1', tls: false, apiKeyEnv: KEY}", "only sent over TLS"),
        ("temporal: {address: 'a:1', tls: {certFile: a.pem}}", "both certFile and keyFile"),
        ("temporal: {address: 'a:1', tls: maybe}", "temporal.tls"),
        ("temporal: {address: 'a:1', tls: {cafile: a.pem}}", "caFile"),
        ("temporal: {address: 'a:1', apiKey: hunter2}", "apiKeyEnv"),
        ("telemetry: {metrics: 9464}", "Write HOST:PORT"),
    ],
)
def test_settings_that_cannot_work_are_refused(text, said):
    with pytest.raises(RetinueError, match=said) as error:
        read_settings(text)
    assert "hunter2" not in str(error.value)
