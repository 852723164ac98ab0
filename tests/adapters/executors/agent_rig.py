"""The built-in executor on its own: a real client, a stand-in for its provider, and a journal in memory."""

import os

import pytest

from retinue.adapters.config import Home, Preset
from retinue.adapters.executors.base import Reading, TeamTool, Turn, unwatched
from retinue.adapters.executors.builtin import run_turn
from retinue.adapters.models import DEFAULTS, Meter, Metered, open_named
from retinue.adapters.workspace.backend import Workspace
from tests.installation import FOREIGN
from tests.standins.model_providers import ModelProviders

MODELS = {key.partition("_")[0].lower(): tiers["pro"] for key, tiers in DEFAULTS.items()} | {
    "local": "openai-chat:qwen3",
    "ollama": "ollama:qwen3",
}
NOTE = {"type": "object", "properties": {"text": {"type": "string"}}}


class MemoryJournal:
    def __init__(self):
        self.checkpoints = []
        self.inputs = [Reading(1, "Do the work")]

    async def load(self):
        return list(self.checkpoints), {}

    async def unread(self):
        return list(self.inputs)

    async def checkpoint(self, data, *, whole, read, doing):
        self.checkpoints = [data] if whole else [*self.checkpoints, data]
        self.inputs = [reading for reading in self.inputs if reading.seq not in read]

    async def record(self, call, result):
        pass

    async def forget(self, call):
        pass


class Rig:
    def __init__(self, folder, server):
        self.folder, self.server, self.requests = folder, server, server.requests
        self.home = Home(folder / "home")
        self.home.seed()
        for name, value in server.environment.items():
            self.home.set_secret(name, value)
        self.journal = MemoryJournal()
        self.show = unwatched
        self.notes, self.charges, self.waits = [], [], []
        self.tools = [TeamTool("note", "Keep a note.", NOTE, self._note)]

    def play(self, provider, *replies):
        """The provider gives these replies in order, and then the last one again."""
        self.home.set_secret("RETINUE_MODEL", MODELS[provider])
        if provider == "deepseek":
            open_named(self.home, MODELS[provider]).client.base_url = self.server.url
        self.server.script = lambda asked: replies[min(len(self.requests), len(replies)) - 1]
        return self

    async def turn(self, **preset):
        preset = Preset(id="clerk", instructions="Keep notes.", **preset)
        async with Workspace(self.folder / "work", private=[]) as workspace:
            turn = Turn(
                self.home, preset, "Keep notes.", self._meter(), workspace, self.journal, self.tools, None, self.show
            )
            return await run_turn(turn)

    def model(self):
        return Metered(self.home, "pro", self._meter())

    def _meter(self):
        async def check():
            pass

        async def charge(model, usage):
            self.charges.append(usage)

        async def waiting(wait):
            self.waits.append(wait)

        return Meter(check, charge, waiting=waiting)

    async def _note(self, call, arguments):
        self.notes.append(arguments.get("text"))
        return "Noted."


@pytest.fixture(name="rig")
def rig_fixture(tmp_path, monkeypatch):
    """No key or address of the developer's own is in force, and pauses between tries are short."""
    for name in filter(FOREIGN.search, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setattr("retinue.adapters.models.metered.BACKOFF_SECONDS", (0.01,))
    with ModelProviders(None) as server:
        yield Rig(tmp_path, server)
