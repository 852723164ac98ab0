import contextlib

import pytest

from retinue.adapters.channels import open_channel
from tests.contract.driver import drivers
from tests.contract.harness import MemoryInlet, listening


def pytest_generate_tests(metafunc):
    if "provider" in metafunc.fixturenames:
        needs = {need for mark in metafunc.definition.iter_markers("needs") for need in mark.args}
        metafunc.parametrize("provider", [name for name, kind in drivers().items() if needs <= kind.capabilities])


@pytest.fixture
def driver(provider, request):
    kind = drivers()[provider]
    driver = kind(*map(request.getfixturevalue, kind.fixtures))
    with driver.running():
        yield driver


@pytest.fixture
async def start(provider, driver):
    """Opens the channel afresh, as a restart does."""
    async with contextlib.AsyncExitStack() as stack:

        def start(secrets=None, **options):
            secret = (secrets or driver.secrets()).__getitem__
            channel = open_channel("chat", provider, {**driver.options(), **options}, secret)
            stack.push_async_callback(channel.close)
            return channel

        yield start


@pytest.fixture
def channel(start):
    return start()


@pytest.fixture
def inlet():
    return MemoryInlet()


@pytest.fixture
async def asked(driver, channel, inlet):
    """A request that has been heard. Nothing is listening any more."""
    async with listening(channel, inlet):
        driver.mention("fix the test")
        return await inlet.hears("fix the test")
