"""The tutorial's own commands, typed into three shells, do what its text says."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from dotenv import dotenv_values
from temporalio.client import Client

from retinue.adapters.programs import cache_folder
from tests.installation import Installation, eventually, free_port
from tests.workflows.history import SUMMARISED, summaries

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/getting-started/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


class Reader:
    """A newcomer with an empty home folder and a clone. Every shell begins with the page's first block."""

    def __init__(self, folder):
        (folder / ".venv").symlink_to(sys.prefix)
        (folder / "docs").symlink_to(ROOT / "docs")
        self.installation = Installation(folder / "unused", HOME=str(folder), RETINUE_CACHE=str(cache_folder()))
        self.installation.home = folder / "retinue-tutorial/home"
        self.folder, self.servers, self.ids = folder, [], {}

    def _shell(self, commands, **options):
        for placeholder, id in self.ids.items():
            commands = commands.replace(placeholder, id)
        return subprocess.Popen(
            ["bash", "-ec", BLOCKS[0] + commands],
            cwd=self.folder,
            env=self.installation.environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            **options,
        )

    def type(self, commands):
        with self._shell(commands, stdout=subprocess.PIPE, text=True) as shell:
            output = shell.stdout.read()
        assert shell.returncode == 0, output
        return output

    def wait_for(self, ticket, **fields):
        """Over HTTP, since repeating `retinue show` would take the processor from the work."""
        token = dotenv_values(self.installation.home / ".env")["RETINUE_API_TOKEN"]
        with httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as api:
            address = f"{self.installation.server['api']}/tickets/{ticket}"
            eventually(lambda: fields.items() <= api.get(address).json().items(), lambda: api.get(address).text)

    def serve(self, commands, until):
        log = self.folder / f"terminal-{len(self.servers)}.log"
        with log.open("wb") as output:
            self.servers.append(server := self._shell(commands, stdout=output, start_new_session=True))
        eventually(lambda: until in log.read_text() or server.poll() is not None, log.read_text, timeout=280)
        assert server.poll() is None, log.read_text()
        return log


@pytest.fixture
def reader(tmp_path):
    yield (reader := Reader(tmp_path))
    for server in reader.servers:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def quoted(words):
    """Words that the page tells the reader to expect."""
    assert f"`{words}`" in PAGE
    return words


def needs_you(link):
    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        return browser.post(link.partition("#")[0], data={"code": link}).text


async def story_in(address):
    client = await Client.connect(address)
    return {
        summary
        async for run in client.list_workflows("WorkflowType = 'Ticket'")
        for summary in summaries(await client.get_workflow_handle(run.id).fetch_history(), *SUMMARISED)
    }


def test_a_newcomer_asks_watches_approves_and_adds_a_worker(reader):
    _, start, asking, approving, tracing, second_worker, asking_again = BLOCKS

    # The usual port may be taken on a developer's machine.
    log = reader.serve(f"{start.rstrip()} --port {free_port()}", until="In another terminal")
    assert quoted("Retinue is up.") in log.read_text()
    room, ui = re.search(r"Team room +(\S+)\s+Temporal UI +(\S+)", log.read_text()).groups()

    ask, show = asking.splitlines()
    ticket = reader.ids["TICKET"] = re.search(r"t-\w{8}", reader.type(ask))[0]
    reader.wait_for(ticket, waitingOn="approval")
    shown = reader.type(show)
    assert quoted("waiting (approval)") in shown
    assert quoted("check failed") in shown

    assert httpx.get(f"{ui}/api/v1/namespaces/default/workflows/{ticket}", trust_env=False).is_success
    story = "coder, attempt 1 of 4", "lead revises the Brief", "coder, attempt 2 of 4", "approval of announce expires"
    address = reader.installation.server["temporal"]
    eventually(lambda: set(map(quoted, story)) <= asyncio.run(story_in(address)), "the history's summaries")

    assert re.search(r"Needs you.*Discounts are percentages again.*Allow", needs_you(room), re.DOTALL)
    inbox, answer = approving.splitlines()
    reader.ids["REQUEST"] = re.search(r"r-\w+", reader.type(inbox))[0]
    reader.type(answer)
    reader.wait_for(ticket, state="completed")
    assert reader.type(show).count("action started") == 1
    assert re.search(r"Add prices.*allow by the operator", traced := reader.type(tracing), re.DOTALL)
    assert "(retinue/" in traced

    reader.serve(second_worker, until=quoted("The worker is running."))
    output = reader.type(asking_again)
    assert re.search(r"(t-\w{8})  completed", output)[1] in output.split("\nCost")[1]
