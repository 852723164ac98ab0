"""What the tests of the GitHub channel share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from retinue.adapters.channels.github import GitHub
from retinue.domain.chat import Address, Followed
from tests.contract.harness import MemoryInlet, listening, until
from tests.standins.github import GitHubStandIn


class Inlet(MemoryInlet):
    def __init__(self) -> None:
        super().__init__()
        self.owned: list[int] = []

    async def followed(self, peer: str = "") -> list[Followed]:
        return [Followed(address=at(number), owned=True) for number in self.owned if peer in ("", at(number).peer)]


def at(number: int | str, reply_to: str | None = None) -> Address:
    return Address(channel="gh", peer="acme/app", topic=str(number), reply_to=reply_to)


@pytest.fixture
def github(tmp_path: Path) -> Iterator[GitHubStandIn]:
    with GitHubStandIn(tmp_path / "github") as standin:
        standin.add_repository("acme/app")
        yield standin


@pytest.fixture
async def start(github: GitHubStandIn) -> AsyncIterator[Callable[..., GitHub]]:
    """Opens the channel afresh, as a restart does."""
    async with contextlib.AsyncExitStack() as stack:

        def start(app: bool = False, **options: Any) -> GitHub:
            options = github.options(app=app, webhooks=True) | {"pollSeconds": "0.01"} | options
            channel = GitHub("gh", options, github.secrets(app=app).__getitem__)
            stack.push_async_callback(channel.close)
            return channel

        yield start


@pytest.fixture
def channel(start: Callable[..., GitHub]) -> GitHub:
    return start()


@pytest.fixture
async def inlet(channel: GitHub) -> Inlet:
    """Of a channel that has been switched on."""
    return await poll(channel, Inlet())


async def poll(channel: GitHub, inlet: Inlet) -> Inlet:
    async with listening(channel, inlet):
        return inlet


async def rounds(inlet: Inlet, count: int = 2) -> None:
    """Two make sure of one whole poll that began after now."""
    pulses = inlet.pulses
    await until(lambda: inlet.pulses >= pulses + count, "more polls")


async def failure(channel: GitHub, inlet: Inlet) -> None:
    await asyncio.wait_for(channel.listen(inlet), 60)
