import asyncio
import os
import shlex
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import pytest_asyncio
from pydantic_ai.workspaces import WorkspaceOutputLimitError, WorkspaceTimeoutError, WorkspaceUnavailableError
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from retinue.adapters import programs
from retinue.adapters.programs import cache_folder, ensure_agent_node
from retinue.adapters.sandbox import apparmor, client
from retinue.adapters.sandbox.client import Sandbox
from retinue.adapters.sandbox.policy import Policy
from retinue.adapters.sandbox.tether import PYTHON
from retinue.adapters.workspace.backend import Workspace
from retinue.domain.config.repository import Limits
from retinue.domain.errors import Blocked
from tests.adapters.machine import descendants, living, until, worker
from tests.browser import FLAGS, chromium_program
from tests.servers import postgres_programs
from tests.standins.socks import Socks

DETACH = "(setsid sleep 600 >/dev/null 2>&1 &); sleep 600 >/dev/null 2>&1 &"


async def sh(workspace: Workspace, command: str) -> str:
    return (await workspace.run(command, shell=True, timeout=60)).stdout


WorkspaceBackendSuite.pytestmark = []  # It asks for anyio's test runner, and ours is pytest-asyncio.


@pytest.mark.asyncio(loop_scope="class")
class TestTheBackendContract(WorkspaceBackendSuite):
    @pytest_asyncio.fixture(scope="class", loop_scope="class")
    @classmethod
    async def backend(cls, tmp_path_factory):
        async with Workspace(tmp_path_factory.mktemp("ticket"), private=[]) as workspace:
            yield workspace

    # A workspace is named by its Ticket, and ends with its processes: nothing creates one by ref or attaches to one.
    test_concurrent_first_use_shares_one_environment = None
    test_a_backend_attached_by_ref_reaches_the_same_environment = None
    test_a_backend_attached_by_ref_reaches_a_detached_process = None
    test_destroying_environment_during_command_raises_unavailable = None
    test_attaching_to_a_destroyed_environment_raises_unavailable = None
    # It skips itself for root, whom file modes do not bind.
    if os.geteuid() == 0:
        test_permission_denied_uses_builtin_error = None

    async def test_a_timeout_keeps_the_output_so_far_and_delays_no_other_command(self, backend):
        slow = asyncio.create_task(backend.run("echo begun; sleep 600", shell=True, timeout=1))
        assert await sh(backend, "echo quick") == "quick\n"
        with pytest.raises(WorkspaceTimeoutError) as timeout:
            await slow
        assert timeout.value.stdout == "begun\n"

    async def test_a_flood_of_output_is_refused_with_both_its_ends(self, backend):
        with pytest.raises(WorkspaceOutputLimitError) as flood:
            await sh(backend, "echo first; yes | head -c 30000000; echo last")
        assert flood.value.stdout.startswith("first\n")
        assert flood.value.stdout.endswith("last\n")
        assert len(flood.value.stdout) <= flood.value.limit

    async def test_an_argument_that_cannot_be_passed_leaves_the_sandbox_working(self, backend):
        with pytest.raises(ValueError, match="null"):
            await backend.run(["echo", "a\0b"])
        with pytest.raises(OSError, match="too long"):
            await backend.run(["echo", "x" * 3_000_000])
        assert await sh(backend, "echo fine") == "fine\n"


async def test_a_ticket_sees_its_folder_and_toolchains_and_nothing_else(tmp_path, monkeypatch):
    user, conda = tmp_path / ("a-long-name-" * 10), tmp_path / "conda"
    home = user / "data/retinue"
    secrets = [home / ".env", home / "workspaces/other/box/work/file", user / ".npmrc", user / ".cargo/credentials"]
    secrets += [user / "project/.env", user / ".local/share/keyring", user / ".nvm/.npmrc", user / "lib/notes"]
    secrets += [tmp_path / "srv/app/.env", tmp_path / "srv/app/lib/code", tmp_path / "backups/retinue.zip"]
    secrets += [conda / "envs/other/file", conda / ".condarc", tmp_path / "scripts/beside-the-link"]
    tools = [user / ".cargo/bin/cargo", user / ".nvm/nvm.sh", user / ".local/bin/tool", user / "bin/tool"]
    tools += [conda / "bin/python3.1", conda / "conda-meta/history", conda / "share/data", tmp_path / "srv/app/bin/run"]
    tools += [tmp_path / "scripts/linked", tmp_path / "tool-1.0/bin/installed", tmp_path / "tool-1.0/lib/its.so"]
    for path in secrets + tools:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("hunter2" if path in secrets else "tool")
        path.chmod(0o755)
    (tmp_path / "srv/app/.git").mkdir()
    (user / "bin/linked").symlink_to(tmp_path / "scripts/linked")
    (user / "bin/installed").symlink_to(tmp_path / "tool-1.0/bin/installed")
    venv = user / "project/.venv"
    await asyncio.to_thread(subprocess.run, [sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "installed.py").write_text("print('imported')")
    monkeypatch.setenv("RETINUE_CACHE", str(cache_folder()))
    monkeypatch.setenv("HOME", str(user))
    path = f"{venv}/bin:{user}/.local/bin:{user}/bin:{user}:{conda}/bin:{tmp_path}/srv/app/bin"
    monkeypatch.setenv("PATH", path, prepend=":")
    monkeypatch.setenv("MODEL_KEY", "hunter2")
    folder = home / "workspaces/mine"

    async with Workspace(folder, private=[home]) as workspace:
        workspace.attach("before.txt", b"attached ")
        assert await sh(workspace, "ls -A") == ""
        workspace.attach("during.txt", b"later")
        assert await sh(workspace, "cat /attachments/*") == "attached later"
        assert await sh(workspace, "python -m installed") == "imported\n"
        assert await sh(workspace, f"cat {' '.join(map(str, tools))}") == "tool" * len(tools)
        assert "hunter2" not in await sh(workspace, f"env; cat /proc/*/environ {' '.join(map(str, secrets))}")
        assert await sh(workspace, "cat /etc/shadow") == ""
        assert await sh(workspace, "touch file ~/file /tmp/file && echo written") == "written\n"
        assert await sh(workspace, "test -w /proc/sys/kernel/core_pattern || echo refused") == "refused\n"

        outside = [tmp_path, user, home, folder, "/attachments", venv / "bin", conda]
        await sh(workspace, "touch " + " ".join(f"{path}/written" for path in outside))
        await sh(workspace, f"ln -s {secrets[0]} link")
        with pytest.raises(FileNotFoundError):
            await workspace.read_bytes("link")

    assert not [path for path in tmp_path.rglob("written") if not path.is_relative_to(folder / "tmp")]
    assert {path.parent.name for path in folder.rglob("file")} == {"work", "home", "tmp"}


async def test_a_socket_of_the_hosts_is_out_of_reach(tmp_path):
    connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', chr(0)))"
    async with Workspace(tmp_path / "ticket", private=[]) as workspace:
        for address in (f"{tmp_path}/s", f"@retinue-test-{os.getpid()}"):
            with socket.socket(socket.AF_UNIX) as server:
                server.bind(address.replace("@", "\0"))
                server.listen()
                assert "Error" in (await workspace.run([sys.executable, "-c", connect, address])).stderr


POOL = "import multiprocessing as m; print(m.get_context('forkserver').Pool(2).map(abs, [-7]), m.Manager().list([1]))"
BROWSER = f"--headless --no-sandbox --no-proxy-server --disable-gpu {shlex.join(FLAGS)} --dump-dom"
TOOLS = {
    "bash": ("echo 'x=7' > /tmp/s; source /tmp/s; [[ $x == 7 ]] && echo $x", "7"),
    "a pool": (f'{sys.executable} -c "{POOL}"', "[7] [1]"),
    "a user's name": ("whoami; cd ~ && pwd", "retinue\n/retinue/home"),
    "pip": ("python3 -m venv /tmp/v && /tmp/v/bin/pip install -q six && /tmp/v/bin/python -m six && echo ok", "ok"),
    "tsx": ("echo 'console.log(7 as number)' > a.ts && npx --yes tsx a.ts", "7"),
    "chromium": (f"$CHROME_BIN {BROWSER} 'data:text/html,<script>document.write(3+4)</script>' | grep -o '>7<'", ">7<"),
    "postgresql": (
        "initdb -D /tmp/pg >/dev/null && pg_ctl -D /tmp/pg -l /tmp/log -w start >/dev/null && "
        "psql -At postgres -c 'select 3 + 4'",
        "7",
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
async def test_ordinary_tools_work(tmp_path, monkeypatch, tool):
    command, expected = TOOLS[tool]
    if tool == "postgresql":
        monkeypatch.setenv("PATH", str(await postgres_programs()), prepend=":")
    if tool == "tsx":
        monkeypatch.setenv("PATH", str((await ensure_agent_node(20, print)).parent), prepend=":")
    if tool == "chromium":
        monkeypatch.setenv("CHROME_BIN", await asyncio.to_thread(chromium_program))
    async with Workspace(tmp_path, private=[]) as workspace:
        done = await workspace.run(command, shell=True, timeout=200)
    assert done.stdout.strip() == expected, done.stderr


async def test_a_version_managers_shims_can_be_rewritten_and_the_users_own_packages_are_there(tmp_path, monkeypatch):
    user, version = tmp_path / "user", "python{}.{}".format(*sys.version_info)
    files = [
        user / ".pyenv/shims/tool",
        user / ".pyenv/versions/1",
        user / f".local/lib/{version}/site-packages/own.py",
    ]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text("print('own')")
    monkeypatch.setenv("RETINUE_CACHE", str(cache_folder()))
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("PATH", f"{user}/.pyenv/shims:{user}/.local/bin", prepend=":")
    (user / ".local/bin").mkdir()

    async with Workspace(tmp_path / "ticket", private=[]) as workspace:
        assert await sh(workspace, f"echo rehashed > {files[0]} && cat {files[0]}") == "rehashed\n"
        assert await sh(workspace, f"{PYTHON[0]} -m own") == "own\n"

    assert files[0].read_text() == "print('own')"


OVER = {
    "limits.memoryMb": f"{sys.executable} -c \"import time; x = b'x' * 400_000_000; time.sleep(200)\"",
    "limits.processes": "for i in $(seq 60); do sleep 200 & done; wait",
    "limits.diskMb": "for i in $(seq 2000); do head -c 5000000 /dev/zero > /tmp/$i; sleep 0.1; done",
}


@pytest.mark.parametrize("limit", OVER)
async def test_a_command_past_a_limit_is_stopped_and_told_which_and_the_sandbox_goes_on(tmp_path, limit):
    sandbox = await Sandbox.start(Policy(tmp_path, limits=Limits(memory_mb=200, processes=30, disk_mb=20)))
    try:
        job = await sandbox.job(OVER[limit], 200)
        assert job.exit_code == 137
        assert limit in job.output
        assert (await sandbox.job("rm -f /tmp/[0-9]*; cat /proc/self/oom_score_adj", 60)).output == "1000\n"
    finally:
        await sandbox.close()


class Recorder(HTTPServer):
    def __init__(self):
        reached = self.reached = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                reached.append((self.path, self.headers["Proxy-Authorization"]))
                self.send_response(204)
                self.end_headers()

            do_CONNECT = do_GET

        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


FETCH = "import sys, urllib.request as r; r.urlopen(sys.argv[1], timeout=30)"
THROUGH_THE_PROXY = {"no_proxy": "", "NO_PROXY": ""}


async def test_only_allowed_addresses_can_be_reached(tmp_path):
    with Recorder() as allowed, Recorder() as temporal:
        async with Workspace(tmp_path, private=[], domains=[allowed.address, "localhost"]) as workspace:
            for host in allowed.address, temporal.address, f"localhost:{temporal.server_port}":
                for way, env in ("direct", {}), ("proxy", THROUGH_THE_PROXY):
                    done = await workspace.run([sys.executable, "-c", FETCH, f"http://{host}/{way}"], env=env)

    assert (allowed.reached, temporal.reached) == ([("/proxy", None)], [])
    assert "403" in done.stderr


async def test_the_machines_own_proxy_is_used_and_its_password_stays_outside(tmp_path, monkeypatch):
    with Recorder() as proxy:
        for scheme in "http", "https":
            monkeypatch.setenv(f"{scheme}_proxy", f"http://me:hunter2@{proxy.address}")
        async with Workspace(tmp_path, private=[], domains=["*.allowed.invalid"]) as workspace:
            for url in "http://a.allowed.invalid/x", "https://a.allowed.invalid/", "https://other.invalid/":
                await workspace.run([sys.executable, "-c", FETCH, url])
            assert "hunter2" not in await sh(workspace, "cat /proc/*/environ /proc/*/cmdline")

    signed = "Basic bWU6aHVudGVyMg=="
    assert proxy.reached == [("http://a.allowed.invalid:80/x", signed), ("a.allowed.invalid:443", signed)]


async def test_the_machines_socks_proxy_is_used_but_not_to_reach_this_machine(tmp_path, monkeypatch):
    with Socks() as proxy, Recorder() as index:
        kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        monkeypatch.setattr(os, "environ", kept | {"all_proxy": proxy.url})
        hosts = "index.invalid", "localhost", "127.1"
        async with Workspace(tmp_path, private=[], domains=hosts) as workspace:

            async def fetch(host):
                url = f"http://{host}:{index.server_port}/x"
                return (await workspace.run([sys.executable, "-c", FETCH, url], env=THROUGH_THE_PROXY)).stderr

            assert ["Error 403" in await fetch(host) for host in hosts] == [False, True, True]
            proxy.refuses = True
            assert "Error 502" in await fetch("index.invalid")
    assert (proxy.asked, index.reached) == ([("index.invalid", index.server_port)], [("/x", None)])


async def test_large_replies_arrive_whole_after_a_command_has_used_the_network(tmp_path):
    fetch = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=30).status)"
    data = os.urandom(3_000_000)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as index:
        threading.Thread(target=index.serve_forever, args=[0.01], daemon=True).start()
        address = f"127.0.0.1:{index.server_port}"
        async with asyncio.timeout(60), Workspace(tmp_path, private=[], domains=[address]) as workspace:
            env = {"no_proxy": "", "NO_PROXY": ""}
            fetched = await workspace.run([sys.executable, "-c", fetch, f"http://{address}/"], env=env)
            index.shutdown()
            assert fetched.stdout == "200\n"

            await workspace.write_bytes("large", data)
            assert await asyncio.gather(*(workspace.read_bytes("large") for _ in range(3))) == [data] * 3
            assert (await sh(workspace, "seq 500000")).count("\n") == 500000


async def test_first_operations_share_one_sandbox_and_closing_ends_every_process(tmp_path):
    before = descendants()
    async with Workspace(tmp_path, private=[]) as workspace:
        await asyncio.gather(*(sh(workspace, DETACH) for _ in range(3)))
        running = asyncio.create_task(sh(workspace, "touch begun; sleep 600"))
        await until((tmp_path / "box/work/begun").exists)
        processes = descendants() - before
        [watcher] = [process for process in processes if process.ppid() == os.getpid()]
        scratch = watcher.children()[0].cwd()
        assert sum(process.name() == "sleep" for process in processes) >= 6

    assert not living(processes)
    assert not os.access(scratch, os.F_OK)
    with pytest.raises(WorkspaceUnavailableError):
        await running


async def test_closing_while_it_starts_leaves_no_process(tmp_path):
    before = descendants()
    async with Workspace(tmp_path, private=[]) as workspace:
        first = asyncio.create_task(sh(workspace, "true"))
        await until(lambda: len(descendants() - before) > 1)

    assert not living(descendants() - before)
    with pytest.raises(WorkspaceUnavailableError):
        await first


async def test_the_sandbox_dies_with_its_worker(tmp_path):
    body = """
        from retinue.adapters.workspace.backend import Workspace
        await Workspace(Path(sys.argv[1]), private=[]).run(sys.argv[2], shell=True)
        print("running")
        await asyncio.sleep(600)
    """
    async with worker(body, tmp_path, DETACH) as (process, _):
        processes = descendants(process.pid)
        assert any(process.name() == "sleep" for process in processes)

    await until(lambda: not living(processes))


async def test_a_new_sandbox_in_the_same_folder_ends_the_old_one_mid_command(tmp_path):
    async with Workspace(tmp_path, private=[]) as old, Workspace(tmp_path, private=[]) as new:
        running = asyncio.create_task(sh(old, "touch begun; sleep 600"))
        await until((tmp_path / "box/work/begun").exists)

        assert await sh(new, "ls") == "begun\n"
        with pytest.raises(WorkspaceUnavailableError):
            await running
        with pytest.raises(WorkspaceUnavailableError):
            await old.exists("begun")


async def test_once_the_profile_is_written_the_bubblewrap_that_it_names_is_used(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho bubblewrap 0.11.1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(programs, "APPARMOR_PROFILE", profile := tmp_path / "profile")
    assert (await programs.ensure_sandbox(print)).bubblewrap == tmp_path / "bwrap"
    profile.touch()
    assert f'"{(await programs.ensure_sandbox(print)).bubblewrap.resolve()}"' in await apparmor.fix()
    assert r'"/a b/\052\173x\175"' in apparmor.profile(Path("/a b/*{x}"))


@pytest.mark.parametrize(
    ("said", "fix"),
    [
        ("No permissions to create new namespace", "allow unprivileged user namespaces"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", '"/.*/programs/bubblewrap-.*/bin/bwrap".*userns,'),
        ("write /proc/self/setgroups: Permission denied", "sudo apparmor_parser"),
    ],
)
async def test_a_machine_without_user_namespaces_is_told_so(tmp_path, monkeypatch, said, fix):
    bwrap = tmp_path / "bwrap"
    bwrap.write_text(
        f"#!/bin/sh\n[ \"$1\" = --version ] && echo bubblewrap 0.11.1 && exit\necho 'bwrap: {said}' >&2; exit 1\n"
    )
    bwrap.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    async with Workspace(tmp_path / "ticket", private=[]) as workspace:
        with pytest.raises(Blocked, match=fix):
            await sh(workspace, f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


async def test_a_start_that_is_cancelled_writes_nothing_afterwards(tmp_path, monkeypatch):
    began, go_on = threading.Event(), threading.Event()

    def slowly(*arguments):
        began.set()
        go_on.wait(30)
        lay_out(*arguments)

    lay_out = client._lay_out
    monkeypatch.setattr(client, "_lay_out", slowly)
    starting = asyncio.create_task(Sandbox.start(Policy(tmp_path)))
    await asyncio.to_thread(began.wait, 60)
    starting.cancel()
    ended, _ = await asyncio.wait([starting], timeout=0.2)
    go_on.set()

    assert not ended
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert (tmp_path / "sandbox.json").exists()
