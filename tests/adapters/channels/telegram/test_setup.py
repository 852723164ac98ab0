import logging
import socket
import subprocess
import sys
import traceback

import pytest

from retinue.adapters.channels import open_channel
from retinue.adapters.channels.base import OutcomeUnknown, Rejected, TryLater
from retinue.domain.errors import Blocked
from tests.standins.telegram_fixtures import DIRECT, hear, message, opened, tg

__all__ = ["tg"]


def test_importing_the_channels_package_imports_no_sdk():
    program = "import sys, retinue.adapters.channels.splitting; sys.exit('telegram' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_an_unknown_provider_is_told_the_known_ones():
    with pytest.raises(Blocked, match=r"'telegraph'.*choose one of: .*telegram"):
        open_channel("tg", "telegraph", {}, str)


@pytest.mark.parametrize(
    ("options", "token", "told"),
    [
        ({"token": "1:private"}, "1:private", "no option 'token'.*tokenEnv, baseUrl, webhookUrl"),
        ({"tokenEnv": "1:private"}, "1:private", "name of the variable"),
        ({"webhookUrl": 8443}, "1:private", "starts with https://"),
        ({"tokenEnv": "BOT"}, "private", "BOT holds no usable credential.*@BotFather"),
    ],
)
async def test_a_wrong_option_names_its_fix_and_quotes_no_value(tg, options, token, told):
    with pytest.raises(Blocked, match=told) as caught:
        open_channel("tg", "telegram", {"baseUrl": tg.url, **options}, lambda _: token)
    assert "private" not in str(caught.value)


async def test_identify_gives_the_name_that_people_type(tg):
    async with opened(tg, token=f" {tg.token}\n", baseUrl=f"{tg.url}/") as channel:
        assert await channel.identify() == f"@{tg.username}"


async def test_privacy_mode_is_named_with_its_fix(tg):
    async with opened(tg) as channel:
        assert await channel.missing() == []
        tg.api.privacy_mode = True
        [lack] = await channel.missing()
    assert "/setprivacy" in lack


async def test_a_wrong_token_names_its_variable(tg):
    async with opened(tg, token="1:mistyped") as channel:
        with pytest.raises(Rejected, match="Check TELEGRAM_BOT_TOKEN") as caught:
            await channel.identify()
    assert "1:mistyped" not in str(caught.value)


async def test_a_send_that_could_not_connect_can_be_tried_again(tg):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with opened(tg, baseUrl=f"http://127.0.0.1:{deaf.getsockname()[1]}") as channel:
            with pytest.raises(TryLater, match="Could not connect"):
                await channel.send(DIRECT, message(text="hello"), "k")


async def test_the_token_reaches_no_log_line_or_traceback(tg, caplog):
    caplog.set_level(logging.DEBUG)
    told = ""
    async with opened(tg) as channel:
        tg.say("", photo=b"pixels")
        await channel.fetch((await hear(tg, channel)).triggers[0].attachments[0])
        tg.fail_next("sendMessage", 404, description=f"No route for /bot{tg.token}/sendMessage")
        tg.drop_next_response("sendMessage")
        for error in (Rejected, OutcomeUnknown):
            with pytest.raises(error) as caught:
                await channel.send(DIRECT, message(text="hello"), "k")
            assert (caught.value.__cause__, caught.value.__context__) == (None, None)
            told += "".join(traceback.format_exception(caught.value))
    async with opened(tg, webhookUrl=f"{tg.url}/webhooks/tg") as hooked:
        await hear(tg, hooked)
    assert "/sendMessage" in caplog.text
    for secret in (tg.token.partition(":")[2], tg.api.webhook["secret_token"]):
        assert secret not in caplog.text + told
