"""The fleet under a supervisor: whatever is killed, or exits because a server is away, is started again."""

import os
import re
import signal
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import yaml

from retinue.adapters.config import Home
from tests.chaos.launcher import launch
from tests.fleet import Fleet
from tests.installation import eventually
from tests.servers import HOST, Server

WORKERS = 3
STARTED = re.compile(rb"The worker is running|The API is at")
SLOW_COMMITS = """
CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.2); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER slowly AFTER INSERT ON tickets INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.data LIKE '%(greedy delegation) part _-%') EXECUTE FUNCTION slowly();
CREATE CONSTRAINT TRIGGER slowly AFTER INSERT ON inputs INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.kind = 'message') EXECUTE FUNCTION slowly();
"""
"""The writes that race within a tree are slow to commit, as on a busy disk, so that they do overlap."""


class Link(Server):
    """One worker's way to a server."""

    def __init__(self, folder, server):
        super().__init__(folder)
        self._target = server.port

    def signal(self, number):
        for relay in psutil.Process(self._tether.process.pid).children():
            relay.send_signal(number)

    def _ask(self):
        socket.create_connection((HOST, self.port)).close()

    def _command(self):
        return [sys.executable, "-IS", Path(__file__).with_name("relay.py"), str(self.port), str(self._target)]


class Supervised:
    def __init__(self):
        self._lock = threading.Lock()
        self._downtime = None
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()

    @property
    def up(self):
        return self._downtime is None

    def kill(self, downtime):
        """False if there was nothing to kill."""
        with self._lock:
            if not self.up:
                return False
            self._kill()
            self._downtime = downtime
            return True

    def _supervise(self):
        while not self._over.wait(0.05):
            with self._lock:
                if self._downtime is None and self._exited():
                    self._downtime = 1
            if self._downtime is not None and not self._over.wait(self._downtime):
                self._start()
                self._downtime = None

    def _exited(self):
        return False


class SupervisedServer(Supervised):
    def __init__(self, server):
        super().__init__()
        self._start, self._kill = server.start, server.kill


class Member(Supervised):
    """The API or a worker. With a `release`, it runs that command in place of today's code."""

    def __init__(self, installation, arguments, without, links, release):
        super().__init__()
        self.installation, self._arguments, self._without = installation, arguments, without
        self.key, self._links, self.release = installation.environment["OPENAI_API_KEY"], links, release
        self.absent = False
        self._start()

    def __exit__(self, *_):
        super().__exit__()
        self._kill()

    @property
    def up(self):
        """Killing it while it starts would test little, so that does not count."""
        return super().up and not self.absent and self._starts() > self._earlier_starts

    def suspend(self, seconds, link=None, *, reset=False):
        """Freeze it, or cut it off from a server. What was sent meanwhile arrives late, or with `reset` never."""
        with self._lock:
            if not self.up or self._exited():
                return False
            self.absent = True
            self._signal(link, signal.SIGSTOP)
        back = threading.Timer(seconds, self._resume, (link, reset))
        back.daemon = True
        back.start()
        return True

    def calls(self, port):
        """Whether it, or a git of its own, is connected to this port."""
        with suppress(psutil.Error):
            own = psutil.Process(self.process.pid)
            for process in own, *(child for child in own.children(recursive=True) if "git" in child.name()):
                if any(link.raddr and link.raddr.port == port for link in process.net_connections("tcp4")):
                    return True
        return False

    def commands(self):
        """The command lines of its sandboxes' processes."""
        found = []
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    found.append(child.cmdline())
        return found

    def _resume(self, link, reset):
        with self._lock:
            if self._over.is_set():
                return
            if link and reset:
                self._links[link].kill()
                self._links[link].start()
            else:
                self._signal(link, signal.SIGCONT)
            self.absent = False

    def _signal(self, link, number):
        if link:
            self._links[link].signal(number)
        elif not self._exited():
            os.kill(self.process.pid, number)

    def _start(self):
        self._earlier_starts = self._starts()
        self.process = launch(self.installation, self._arguments, self._without, self.release)

    def _starts(self):
        return len(STARTED.findall(self.installation.log.read_bytes()))

    def _kill(self):
        self.process.kill()
        self.process.join()

    def _exited(self):
        return not self.process.is_alive()


class SupervisedFleet(Fleet):
    def __enter__(self):
        super().__enter__()
        self._servers = {"PostgreSQL": self.postgres, "Temporal": self.temporal}
        self.parts = {name: [self._stack.enter_context(SupervisedServer(each))] for name, each in self._servers.items()}
        self._homes = [self._home("api", 0), *(self._home("worker", number) for number in range(1, WORKERS + 1))]
        self._running = self._stack.enter_context(ExitStack())
        return self

    def _home(self, command, number):
        installation, links = self._member(command), {}
        # By its key the model knows which worker is calling.
        installation.environment["OPENAI_API_KEY"] = f"the-key-of-worker-{number}"
        for name, server in self._servers.items() if command == "worker" else ():
            links[name] = self._stack.enter_context(Link(self.folder / "links" / f"{name}-{number}", server))
        if links:
            url = self.environment["DATABASE_URL"].replace(f":{self.postgres.port}/", f":{links['PostgreSQL'].port}/")
            installation.environment["DATABASE_URL"] = url
            Home(installation.home).set_secret("DATABASE_URL", url)
        return installation, links

    def start(self, team, platforms, without, release=None):
        """Kill the API and the workers if they run, and start them. Returns once they work and listen."""
        self._running.close()
        members = []
        for installation, links in self._homes:
            temporal = self.settings["temporal"] | {"address": f"{HOST}:{links.get('Temporal', self.temporal).port}"}
            channels = {platform.name: platform.options for platform in platforms}
            settings = self.settings | {"temporal": temporal, "channels": channels}
            (installation.home / "retinue.yml").write_text(yaml.safe_dump(settings))
            (installation.home / "team.yml").write_text(yaml.safe_dump(team))
            installation.log.touch()
            arguments = ["worker"] if links else ["api", "--port", str(installation.port)]
            members.append(self._running.enter_context(Member(installation, arguments, without, links, release)))
        self.parts |= {"the API": members[:1], "a worker": members[1:]}
        # What is written before a channel is first switched on is not meant to be heard.
        eventually(
            lambda: self.whole and all(platform.listening for platform in platforms),
            lambda: "the fleet to start:\n" + "\n".join(each.installation.log.read_text()[-2000:] for each in members),
            timeout=240,
        )
        if not release:
            with psycopg.connect(self.environment["DATABASE_URL"], autocommit=True) as connection:
                for statement in SLOW_COMMITS.strip().split(";\n"):
                    connection.execute(statement)

    def stop_ticket(self, id):
        """Whether the API confirmed that it has stored a stop."""
        url = f"http://{HOST}:{self._homes[0][0].port}/tickets/{id}/stop"
        token = {"Authorization": f"Bearer {self.environment['RETINUE_API_TOKEN']}"}
        with suppress(httpx.TransportError):
            return httpx.post(url, headers=token, timeout=3, trust_env=False).is_success
        return False

    @property
    def whole(self):
        return all(part.up for parts in self.parts.values() for part in parts)

    @property
    def idle(self):
        """Tells the run when to stop waiting. The checker never sees this."""
        return self.whole and not self.read(lambda tx: tx.tickets.open_ids() or tx.effects.pending())
