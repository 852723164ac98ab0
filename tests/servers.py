"""Real servers that tests start for themselves, on loopback. They can be killed, and die with the test process."""

import asyncio
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import yaml
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client

from retinue.adapters import programs
from retinue.adapters.config import Home
from retinue.adapters.sandbox.tether import Tether
from retinue.adapters.temporal.embedded import HOST, START_SECONDS, TUNING
from tests.installation import free_port

# None on the PATH will do, since `initdb` need not be beside it.
POSTGRES = programs.Program("postgres", "postgresql", "17.10", oldest=(sys.maxsize, 0))

# A loop of their own, so that the servers can be used from fixtures and from async tests alike.
_loop = asyncio.new_event_loop()
threading.Thread(target=_loop.run_forever, daemon=True).start()


def _run(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _loop).result()


async def postgres_programs():
    return (await programs._ensure(POSTGRES, print)).parent


class Server:
    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "server.log"
        self.port = free_port()
        self._tether = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start, or start again on the same port and data. Returns once it answers."""
        env = {"HOME": str(self.folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        command, lock = self._command(), self.folder / "server.lock"
        with self.log.open("ab") as log:
            self._tether = _run(
                Tether.start(command, lock=lock, evict=False, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            )
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                return self._ask()
            except Exception as error:
                if self._tether.process.returncode is not None or time.monotonic() > deadline:
                    self.kill()
                    raise AssertionError(f"The server did not start:\n{self.log.read_text()[-2000:]}") from error
            time.sleep(0.05)

    def kill(self):
        """SIGKILL to all its processes. Returns once they are gone."""
        if tether := self._tether:
            self._tether = None
            with suppress(psutil.NoSuchProcess):
                for process in psutil.Process(tether.process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            _run(tether.stop())


class Postgres(Server):
    def __init__(self, folder):
        super().__init__(folder)
        self._data = self.folder / "data"
        self._numbers = itertools.count(1)

    def __exit__(self, *_):
        if self._tether:  # Asked to quit, it gives back its shared memory.
            os.kill(int((self._data / "postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
            _run(self._tether.process.wait())
        self.kill()
        shutil.rmtree(self._data)

    def database(self, template=None):
        """The URL of a new database: an empty one, or a copy of the one at `template`, which nobody may be using."""
        name = f"retinue_{next(self._numbers)}"
        original = template.rpartition("/")[2] if template else "template1"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {original} STRATEGY file_copy")
        return self._url(name)

    def serve(self, home, template=None, **settings):
        """Give the home in this folder a new database, and a retinue.yml with these other settings."""
        Home(home).set_secret("RETINUE_DATABASE", self.database(template))
        Home(home).settings_file.write_text(yaml.safe_dump({"database": {"urlEnv": "RETINUE_DATABASE"}, **settings}))

    def _url(self, name):
        return f"postgresql://retinue@{HOST}:{self.port}/{name}"

    def _ask(self):
        psycopg.connect(self._url("postgres"), connect_timeout=5).close()

    def _command(self):
        postgres = _run(programs._ensure(POSTGRES, print))
        # PostgreSQL refuses root. In a user namespace we keep our access to files under another number.
        unrooted = []
        if os.geteuid() == 0:
            bwrap = _run(programs._ensure(programs.BUBBLEWRAP, print))
            unrooted = [bwrap, "--unshare-user", "--uid", "1000", "--gid", "1000", "--dev-bind", "/", "/"]
            # `initdb` wants a name for that number.
            (self.folder / "passwd").write_text("retinue:x:1000:1000::/:/bin/sh\n")
            unrooted += ["--ro-bind", self.folder / "passwd", "/etc/passwd"]
        if not self._data.exists():
            # Text sorts by a language's rules, as on most servers and unlike SQLite.
            locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
            initdb = [postgres.with_name("initdb"), "--username=retinue", "--auth=trust", "--no-sync", *locale]
            subprocess.run([*unrooted, *initdb, self._data], check=True, cwd=self.folder, stdout=subprocess.DEVNULL)
        # Without fsync a commit still survives a kill, though not a power cut.
        settings = [f"--listen_addresses={HOST}", f"--port={self.port}", "--unix_socket_directories=", "--fsync=off"]
        settings += ["--max_connections=300", "--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap"]
        return [*unrooted, postgres, "-D", self._data, *settings]


class TemporalServer(Server):
    """Stands for a cluster: it has the namespace `default`, and `namespace` too."""

    def __init__(self, folder, namespace="default", settings=None):
        super().__init__(folder)
        self.address = f"{HOST}:{self.port}"
        self.namespace = namespace
        self._settings = settings or {}

    def _ask(self):
        async def describe():
            client = await Client.connect(self.address)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=self.namespace))

        _run(describe())

    def _command(self):
        options = [f"--ip={HOST}", f"--port={self.port}", f"--db-filename={self.folder / 'temporal.db'}", *TUNING]
        options += [f"--dynamic-config-value={name}={value}" for name, value in self._settings.items()]
        if self.namespace != "default":
            options.append(f"--namespace={self.namespace}")
        temporal = _run(programs.ensure_temporal(print))
        return [temporal, "server", "start-dev", "--disable-config-file", "--headless", *options]
