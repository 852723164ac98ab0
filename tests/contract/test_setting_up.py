"""What every channel does about its options and its secrets."""

import logging
import os
import sys
import traceback
from importlib.metadata import entry_points

import pytest

from retinue.adapters.channels.base import ChannelError, Rejected
from retinue.adapters.machine import settle
from retinue.domain.errors import Blocked
from tests.contract.driver import drivers
from tests.contract.harness import listening, message
from tests.standins.socks import Socks


def test_every_channel_has_a_driver():
    assert set(drivers()) == entry_points(group="retinue.channels").names - {"webhook"}


def test_the_suite_refuses_any_socket_but_loopback():
    # The event alone, so that nothing would go out if the guard were missing.
    with pytest.raises(AssertionError, match="only loopback"):
        sys.audit("socket.connect", None, ("a.example", 443))


async def test_a_bot_that_is_set_up_has_a_name_and_lacks_nothing(driver, channel):
    assert await channel.identify()
    assert await channel.missing() == []
    assert channel.traits.direct_chats == ("direct chats" in driver.capabilities)
    assert channel.traits.edits == ("edits" in driver.capabilities)
    assert bool(channel.traits.keeps_seconds) == ("recovery" in driver.capabilities)


async def test_a_socks_proxy_carries_every_connection_and_its_refusal_is_a_channels_error(
    provider, driver, start, inlet, monkeypatch
):
    with Socks() as proxy:
        kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        monkeypatch.setattr(os, "environ", kept | {"ALL_PROXY": proxy.url})
        settle()
        del os.environ["no_proxy"], os.environ["NO_PROXY"]  # The stand-in is on loopback.
        async with listening(channel := start(), inlet):
            driver.mention("hello")
            await channel.send((await inlet.hears("hello")).address, message(text="hello"), "key")
        assert proxy.asked
        assert (b"HTTP/1.1 101" in proxy.carried) == (provider in ("dingtalk", "discord", "feishu", "slack", "wecom"))
        proxy.refuses = True
        with pytest.raises(ChannelError) as caught:
            await start().identify()
    assert "hunter" not in str(caught.value)


async def test_an_unknown_option_is_named(start):
    with pytest.raises(Blocked, match="colour"):
        start(colour="red")


async def test_no_secret_reaches_an_error_or_a_log_line(driver, start, channel, inlet, caplog):
    caplog.set_level(logging.DEBUG)
    errors = []
    async with listening(channel, inlet):
        driver.mention("hello")
        address = (await inlet.hears("hello")).address
    for number, fault in enumerate((driver.limit_next_send, driver.lose_next_response, lambda: driver.remove(address))):
        fault()
        with pytest.raises(ChannelError) as caught:
            await channel.send(address, message(text="hello"), f"key:{number}")
        errors.append(caught.value)
    mistyped = {name: f"{value}x" for name, value in driver.secrets().items()}
    with pytest.raises((Rejected, Blocked)) as caught:
        await start(mistyped).identify()
    told = caplog.text + "".join(
        line for error in (*errors, caught.value) for line in traceback.format_exception(error)
    )
    assert [secret for secret in (*driver.secrets().values(), *driver.issued()) if secret in told] == []
