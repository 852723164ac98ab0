import contextlib

import pytest

from retinue.adapters.channels import open_channel
from retinue.domain.chat import Address, Followed
from tests.contract.harness import MemoryInlet, listening
from tests.gitea import Gitea


@pytest.fixture
def gitea(gitea_server, tmp_path):
    gitea = Gitea(gitea_server, tmp_path / "people")
    gitea.add_repository(files={"app.py": "a\nb\nc\n"})
    return gitea


@pytest.fixture
def peer(gitea):
    return gitea.repositories[0]


@pytest.fixture
def at(peer):
    return lambda number: Address(channel="tea", peer=peer, topic=str(number))


@pytest.fixture
async def start(gitea):
    """Opens the channel afresh, as a restart does."""
    async with contextlib.AsyncExitStack() as stack:

        def start(token=gitea.token, **options):
            secrets = gitea.secrets() | {"GITEA_TOKEN": token}
            channel = open_channel("tea", "gitea", gitea.options() | options, secrets.__getitem__)
            stack.push_async_callback(channel.close)
            return channel

        yield start


@pytest.fixture
def channel(start):
    return start()


@pytest.fixture
async def news(start, at):
    """Polls once after a restart, and returns the new Triggers. A Ticket owns the pull requests in `news.owned`."""

    class Inlet(MemoryInlet):
        async def followed(self, peer=""):
            return [Followed(address=at(number), owned=True) for number in news.owned]

    async def news(*kinds, **options):
        known = len(inlet.triggers)
        async with listening(start(**options), inlet):
            assert inlet.skipped == []
            return [trigger for trigger in inlet.triggers[known:] if not kinds or trigger.kind in kinds]

    inlet = news.inlet = Inlet()
    news.owned = []
    await news()
    return news


@pytest.fixture
def pull(gitea):
    return gitea.issue(gitea.open_pull("Feature", "Adds it.", user="requester", files={"app.py": "a\nB\nc\nd\n"}))
