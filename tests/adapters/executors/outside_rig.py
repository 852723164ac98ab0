"""A Ticket for an outside agent, in the real sandbox, with every provider's API on loopback."""

import pytest

from retinue.adapters.config import Home
from retinue.adapters.workspace.backend import Workspace
from tests.adapters.executors.test_acp import Desk
from tests.standins.model_providers import ModelProviders, Said


@pytest.fixture(name="outside")
async def outside_fixture(tmp_path, monkeypatch):
    with ModelProviders(lambda asked: Said("Hello")) as providers:
        for name, value in providers.environment.items():
            monkeypatch.setenv(name, value)
        (tmp_path / "home").mkdir()
        # In the home, because models are cached by what it holds.
        (tmp_path / "home" / ".env").write_text(f"MODEL_URL={providers.url}\n")
        async with Workspace(tmp_path / "ticket", private=[tmp_path / "home"]) as workspace:
            yield Desk(Home(tmp_path / "home"), workspace, providers)
