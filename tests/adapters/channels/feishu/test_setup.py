import asyncio
import socket
import subprocess
import sys

import pytest

from retinue.adapters.channels import open_channel
from retinue.adapters.channels.base import Rejected, TryLater
from retinue.domain.chat import Address
from retinue.domain.errors import Blocked
from tests.contract.harness import MemoryInlet, listening, message
from tests.standins.feishu import GROUP, USER, FeishuStandIn
from tests.standins.feishu_api import SCOPES
from tests.standins.feishu_fixtures import channel, feishu, opened

__all__ = ["channel", "feishu"]

FIRST_USE = """
import asyncio, sys, threading
from retinue.adapters.channels import open_channel
from retinue.domain.chat import Message

class Watch:
    def find_spec(self, name, *rest):
        if name == "lark_oapi":
            sys.exit("on the loop" if threading.current_thread() is threading.main_thread() else 0)

sys.meta_path.insert(0, Watch())
channel = open_channel("fs", "feishu", {"appId": "cli_a", "baseUrl": sys.argv[1]}, str)
channel.fits(Message(blocks=()))
print("opened")
asyncio.run(channel.identify())
sys.exit("never imported")
"""


def test_the_sdk_is_imported_at_the_first_call_and_off_the_loop(feishu):
    run = subprocess.run([sys.executable, "-c", FIRST_USE, feishu.url], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "opened\n"), run.stderr


async def test_the_loop_runs_while_the_platform_keeps_a_token_waiting(feishu):
    async def refuse(reader, writer):
        await reader.readuntil(b"}")
        writer.write(b'HTTP/1.0 200 OK\r\n\r\n{"code": 10014, "msg": "answered from the same loop"}')
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with opened(feishu, baseUrl=url) as channel:
            with pytest.raises(Rejected, match="answered from the same loop"):
                await channel.identify()


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"appId": None}, "no usable appId.*starts with cli_"),
        ({"appSecret": "private"}, "no option 'appSecret'.*appSecretEnv"),
        ({"appSecretEnv": "private-1"}, "name of the variable"),
        ({"chats": ["oc_1", "private"]}, "list of chat ids"),
        ({"webhook": "private"}, "true or false"),
        ({"pingSeconds": "0.0"}, "above zero"),
        ({"webhook": "true"}, "FEISHU_ENCRYPT_KEY holds no usable credential"),
    ],
)
def test_a_wrong_option_names_its_fix_and_quotes_no_value(feishu, options, told):
    options = {"appId": "cli_a", "baseUrl": feishu.url, **options}
    with pytest.raises(Blocked, match=told) as caught:
        open_channel("fs", "feishu", options, lambda name: "private" if "SECRET" in name else " ")
    assert "private" not in str(caught.value)


async def test_a_wrong_secret_names_its_variable(feishu):
    async with opened(feishu, secret="mistyped") as channel:
        with pytest.raises(Rejected, match="Check appId and FEISHU_APP_SECRET"):
            await channel.identify()


async def test_a_send_that_could_not_connect_can_be_tried_again(feishu):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with opened(feishu, baseUrl=f"http://127.0.0.1:{deaf.getsockname()[1]}") as channel:
            with pytest.raises(TryLater, match="Could not connect"):
                await channel.send(Address(channel="fs", peer=GROUP), message(text="hello"), "k")


async def test_each_missing_scope_is_named_once_and_is_in_the_guide(feishu, channel):
    feishu.api.scopes.clear()
    named = [lack.split()[1] for lack in await channel.missing()]
    assert named == list(SCOPES)
    assert all(scope in channel.traits.guide for scope in named)


async def test_a_missing_bot_subscription_or_membership_is_named(feishu):
    feishu.api.has_bot = False
    feishu.api.scopes.add("application:application:self_manage")
    feishu.api.subscriptions.remove("card.action.trigger")
    async with opened(feishu, syncChat="oc_staff") as channel:
        bot, callback, chat = await channel.missing()
    assert ("add Bot" in bot, "card.action.trigger" in callback, "oc_staff" in chat) == (True, True, True)


async def test_two_bots_in_one_process_each_hear_their_own(feishu, channel):
    first, second = MemoryInlet(), MemoryInlet()
    with FeishuStandIn(app="Other") as other:
        async with opened(other) as another, listening(channel, first), listening(another, second):
            for standin in (feishu, other):
                standin.say("@ou_other go", chat=GROUP, mentions={"ou_other": "Other"})
            aside, asked = await first.hears("@Other go"), await second.hears("go")
            await another.send(Address(channel="fs", peer=USER, direct=True), message(text="hello"), "k")
    assert [(each.addressed, each.aside) for each in (aside, asked)] == [(False, True), (True, False)]
    assert (len(feishu.sent), len(other.sent)) == (0, 1)
