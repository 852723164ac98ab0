"""A platform with one socket for each bot, which loses what nobody is there to take."""

import asyncio
import sqlite3
from contextlib import closing

from retinue.adapters.config import Home
from retinue.adapters.store import Store
from retinue.operations.admin import doctor
from retinue.operations.runtime import Runtime
from tests.installation import eventually
from tests.standins.wecom import GROUP, USER, WeComStandIn

GAP = "Retinue was not listening to wecom"


def all_delivered(installation):
    store = Store(Home(installation.home))
    try:
        with store.read() as tx:
            return not tx.effects.pending()
    finally:
        store.engine.dispose()


async def examined(installation):
    """From another process, as `retinue doctor` does, but without its slow checks."""
    runtime = Runtime(Home(installation.home))
    try:
        return await doctor._channel("wecom", runtime)
    finally:
        await runtime.close()


def test_answers_go_out_on_the_listeners_socket_and_the_owners_hear_once_of_each_gap(fresh, model):
    model.script = lambda prompt: f"Answer to {prompt.said('user')[0]}."
    with WeComStandIn() as wecom:
        wecom.chats.add((USER, True))
        fresh.add_channel("wecom", wecom.options(), wecom.secrets())
        fresh.start().configure(policy={"owners": [f"wecom:{USER}"]})
        wecom.wait_until_connected()
        wecom.post("stranger", wecom.file(b"filler", "large.bin"), direct=True)
        eventually(lambda: fresh.json("inbox"))
        with closing(sqlite3.connect(fresh.home / "retinue.db")) as database:
            assert database.execute("SELECT handle FROM files").fetchall() == []
        wecom.say(USER, "before")
        assert wecom.wait_for("Answer to before.").to == GROUP
        assert (", listening," in asyncio.run(examined(fresh)), wecom.connections) == (True, 1)

        eventually(lambda: all_delivered(fresh))
        fresh.stop()
        fresh.start()
        assert wecom.wait_for(GAP).to == USER
        eventually(lambda: all_delivered(fresh))

        wecom.disconnect()
        eventually(lambda: sum(GAP in sent.text for sent in wecom.sent) == 2)
        eventually(lambda: all_delivered(fresh))
        fresh.stop()
    assert (sum(GAP in sent.text for sent in wecom.sent), wecom.connections) == (2, 3)
    assert wecom.secret not in fresh.log.read_text()
