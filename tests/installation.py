"""A whole Retinue in its own process, driven the way a user drives it."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import yaml
from dotenv import dotenv_values
from sqlalchemy import delete

from retinue.adapters.config import Home
from retinue.adapters.config.files import replace_text
from retinue.adapters.scripted_model import Call
from retinue.adapters.store import Store, schema

RETINUE = [sys.executable, "-m", "retinue"]
PROGRAMS = Path(sys.executable).parent
GUARD = Path(__file__).with_name("guard")
ENDED = ("completed", "failed", "cancelled")
# Nothing of the developer's own keys or home may reach a test.
FOREIGN = re.compile(r"_API_KEY$|_BASE_URL$|^RETINUE_(?!CACHE)|^TELEGRAM_|^PYTHONDONTWRITEBYTECODE$")


def eventually(look, what="it", timeout=120):
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, 0.05
    while not (found := look()):
        assert time.monotonic() < deadline, f"Waited {timeout} s for {what() if callable(what) else what}"
        # Each look takes processor time from what is being waited for.
        time.sleep(pause := min(1.1 * pause, 0.2))
    return found


def free_port():
    """Below the ports that the kernel hands out, so that no connection takes it while its server is down."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def _plain_pytest(home):
    """A folder with a `pytest` for checks to run. Loading this project's plugins would take it ten times as long."""
    (folder := home.with_suffix(".bin")).mkdir(exist_ok=True)
    (folder / "pytest").write_text(f'#!/bin/sh\nPYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec "{PROGRAMS}/pytest" "$@"\n')
    (folder / "pytest").chmod(0o755)
    return folder


class Installation:
    def __init__(self, home: Path, **environment):
        home.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.log = home.with_suffix(".log")
        self.environment = {name: value for name, value in os.environ.items() if not FOREIGN.search(name)}
        self.environment |= {"RETINUE_HOME": str(home), "PYTHONPATH": str(GUARD), **environment}
        self.environment["PATH"] = os.pathsep.join([str(_plain_pytest(home)), str(PROGRAMS), self.environment["PATH"]])
        self.port = free_port()
        self.process = None
        self.program = RETINUE

    def connect(self, telegram, **options):
        channels = {"telegram": {"baseUrl": telegram.url, **options}}
        replace_text(self.home / "retinue.yml", yaml.safe_dump({"channels": channels}))

    def add_channel(self, name, options, secrets):
        for variable, value in secrets.items():
            Home(self.home).set_secret(variable, value)
        Home(self.home).set_channel(name, options)

    # The process

    def spawn(self, *arguments, **streams):
        return subprocess.Popen([*self.program, *arguments], env=self.environment, stdin=subprocess.DEVNULL, **streams)

    def start(self, command="up"):
        with self.log.open("ab") as log:
            self.process = self.spawn(command, "--port", str(self.port), stdout=log, stderr=log)
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=120, trust_env=False)
        eventually(self._healthy, self.log.read_text, timeout=280)
        self.api.headers["Authorization"] = f"Bearer {dotenv_values(self.home / '.env')['RETINUE_API_TOKEN']}"
        return self

    def _healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.api.get("/healthz").status_code == 200
        except httpx.TransportError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(60) == 0, self.log.read_text()

    @property
    def server(self):
        return json.loads((self.home / "server.json").read_text())

    # The command line

    def run(self, *arguments, input="", cwd=None):
        command = [*self.program, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, input=input, cwd=cwd, capture_output=True, text=True)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    # The API

    def call(self, method, path, **body):
        response = self.api.request(method, path, json=body or None)
        assert response.is_success, response.text
        return response.json()

    def configure(self, **team):
        self.call("PUT", "/team", text=yaml.safe_dump(team))

    def ask(self, text="Do the work", **options):
        return self.call("POST", "/tickets", text=text, **options)["id"]

    def show(self, id):
        return self.call("GET", f"/tickets/{id}")

    def answer(self, request, text):
        return self.call("POST", f"/requests/{request['id']}/answer", text=text)

    def forget_leftovers(self):
        """Or one story's costs would use up the next one's budget, and its mail, tasks and memory would show."""
        store = Store(Home(self.home))
        with store.engine.begin() as connection:
            for table in schema.accounts, schema.mail, schema.tasks, schema.memories, schema.memory_terms:
                connection.execute(delete(table))
        store.engine.dispose()

    def stop_everything(self):
        if self.process.poll() is not None:
            self.start()
        for ticket in self.call("GET", "/tickets?open=true"):
            self.api.post(f"/tickets/{ticket['id']}/stop")
        eventually(lambda: not self.call("GET", "/tickets?open=true"), "every Ticket to stop")
        # A stranger's admission belongs to no Ticket, and would stay in the next story's inbox.
        for request in self.call("GET", "/inbox"):
            self.api.post(f"/requests/{request['id']}/answer", json={"text": "deny"})

    def until(self, id, condition):
        __tracebackhide__ = True
        return eventually(lambda: condition(self.show(id)), lambda: self._story(id))

    def ended(self, id, state="completed"):
        __tracebackhide__ = True
        ticket = self.until(id, lambda ticket: ticket["state"] in ENDED and ticket)
        assert ticket["state"] == state, self._story(id)
        return ticket

    def request(self, id, purpose, other_than=()):
        """The open Request that a Ticket or one of its descendants comes to wait on."""
        __tracebackhide__ = True

        def waiting(ticket):
            for request in ticket["requests"]:
                new = request["purpose"] == purpose and request not in other_than
                if new and self.show(request["ticket"])["waitingOn"]:
                    return request
            return None

        return self.until(id, waiting)

    def _story(self, id):
        lines = [f"{event['by']} {event['kind']}: {event['note'][:600]}" for event in self.show(id)["timeline"]]
        return "\n".join([id, *lines, self.log.read_text()[-6000:]])


def events(ticket, kind):
    return [event for event in ticket["timeline"] if event["kind"] == kind]


def ticket_in(posted):
    return re.search(r"t-\w{8}", posted.text)[0]


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@retinue.invalid", "-c", "commit.gpgSign=false"]
    return subprocess.run(
        ["git", "-C", folder, *identity, *arguments], check=True, capture_output=True, text=True
    ).stdout


def make_repository(folder, files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for arguments in ("init", "-b", "main"), ("add", "."), ("commit", "-m", "Start"):
        git(folder, *arguments)
    return folder


def add_commit(folder, files, message="More"):
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-m", message)
    return git(folder, "rev-parse", "HEAD").strip()


# Pieces of scripts and of team.yml


def steps(*replies):
    """A script that gives these replies in order, and then the last one again."""
    return lambda prompt: replies[min(prompt.step, len(replies) - 1)]


def by_position(decide=None, **scripts):
    def script(prompt):
        if prompt.deciding:
            return decide(prompt) if decide else Call("decide", {"choice": "revise", "guidance": "Try once more."})
        position = re.search(r"You hold the position (\S+) ", prompt.instructions)[1]
        return scripts[position.replace("-", "_")](prompt)

    return script


def shell(command):
    return Call("shell", {"command": command})


def write(path, content):
    return Call("write_file", {"path": path, "content": content})


def report(state, summary):
    return Call("report", {"state": state, "summary": summary})


def delegate(target, task="Do a part", **brief):
    return Call(
        "team_delegate", {"target": target, "task": task, "requirements": ["Do it"], "acceptance": ["Done"], **brief}
    )


def agent(id, preset="coder", **fields):
    return {"id": id, "occupant": {"kind": "agent", "preset": preset}, **fields}


def person(id, user, **fields):
    return {"id": id, "occupant": {"kind": "human", "im": {"channel": "telegram", "userId": str(user)}}, **fields}


def squad(*members, lead=None):
    """One node: an orchestrator and its members."""
    return {
        "org": "squad",
        "nodes": [{"id": "squad", "kind": "org", "orchestratorPosition": "lead"}],
        "positions": [lead or agent("lead", "orchestrator"), *(member | {"teamId": "squad"} for member in members)],
    }


def department():
    """head → lead → coder."""
    return {
        "org": "org",
        "nodes": [
            {"id": "org", "kind": "org", "orchestratorPosition": "head", "children": ["team"]},
            {"id": "team", "kind": "team", "orchestratorPosition": "lead"},
        ],
        "positions": [agent("head", "orchestrator"), agent("lead", "orchestrator"), agent("coder", teamId="team")],
    }
