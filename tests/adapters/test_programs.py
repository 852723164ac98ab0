import asyncio
import json
import os
import socket
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from retinue.adapters import conda, programs
from retinue.adapters.programs import ensure_sandbox, ensure_temporal
from retinue.adapters.sandbox.proxy import Proxy
from retinue.domain.errors import Blocked
from tests.standins.socks import Socks


def put_temporal_on_path(folder: Path, server: str, monkeypatch: pytest.MonkeyPatch) -> Path:
    program = folder / "temporal"
    program.write_text(f"#!/bin/sh\necho 'temporal version 1.0.0 (Server {server}, UI 2.0.0)'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    return program


def version(program: Path) -> str:
    return subprocess.check_output([program, "--version"], text=True)


async def test_a_program_on_the_path_is_used_when_its_version_fits(tmp_path, monkeypatch):
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "cache"))
    program = put_temporal_on_path(tmp_path, f"{programs.TEMPORAL_SERVER}.2", monkeypatch)

    assert await ensure_temporal(pytest.fail) == program
    assert not (tmp_path / "cache").exists()


async def test_an_interrupted_install_is_redone_once_however_many_ask(tmp_path, monkeypatch):
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "cache"))
    put_temporal_on_path(tmp_path, "1.99.0", monkeypatch)
    half_written = tmp_path / f"cache/programs/temporalio-cli-{programs.TEMPORAL.pinned}/bin/temporal"
    half_written.parent.mkdir(parents=True)
    half_written.write_text("half")
    told = []

    found = await asyncio.gather(*(ensure_temporal(told.append) for _ in range(3)))

    assert set(found) == {half_written}
    assert f"Server {programs.TEMPORAL_SERVER}." in version(half_written)
    assert len(told) == 1
    assert await ensure_temporal(pytest.fail) == half_written


async def test_a_cache_that_cannot_be_written_names_the_fix(tmp_path, monkeypatch):
    put_temporal_on_path(tmp_path, "1.20.0", monkeypatch)
    monkeypatch.setenv("RETINUE_CACHE", str(tmp_path / "temporal"))

    with pytest.raises(Blocked, match=r"Could not install temporalio-cli .*RETINUE_CACHE moves it"):
        await ensure_temporal(print)


async def test_a_package_is_downloaded_through_a_socks_proxy(tmp_path, monkeypatch):
    about = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch", "depends": []}
    (tmp_path / "noarch").mkdir()
    with tarfile.open(tmp_path / "noarch/tool-1-0.tar.bz2", "w:bz2") as package:
        for name, text in {"info/index.json": json.dumps(about), "info/files": "tool\n", "tool": "here"}.items():
            (tmp_path / "part").write_text(text)
            package.add(tmp_path / "part", name)
    (tmp_path / "noarch/repodata.json").write_text(json.dumps({"packages": {"tool-1-0.tar.bz2": about}}))
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with Socks() as proxy, ThreadingHTTPServer(("127.0.0.1", 0), files) as index:
        threading.Thread(target=index.serve_forever, args=[0.01], daemon=True).start()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        monkeypatch.setattr(conda, "CHANNEL", f"http://index.test:{index.server_port}")
        await conda.install("tool", tmp_path / "prefix", tmp_path / "downloads")
        index.shutdown()
    assert (tmp_path / "prefix/tool").read_text() == "here"


def test_the_proxy_for_a_download_serves_nobody_else():
    with Socks() as socks, socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=Proxy(["*"], {"all": socks.url}, "a:b").serve, args=[listener], daemon=True).start()
        with socket.create_connection(listener.getsockname()) as stranger:
            stranger.sendall(b"CONNECT index.test:1 HTTP/1.1\r\n\r\n")
            assert b"private" in stranger.makefile("rb").read()


async def test_the_sandbox_programs_are_installed_only_once():
    first = await ensure_sandbox(print)

    assert await ensure_sandbox(pytest.fail) == first
    assert all(program.is_file() for program in (first.bubblewrap, *first.helpers))
