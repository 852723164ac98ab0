"""Three workers and two API replicas lose one of each in the middle of fifty Tickets."""

import re
import threading
from collections import Counter

import pytest
from sqlalchemy import select

from retinue.adapters.store import schema
from tests.fleet import Fleet
from tests.installation import eventually, shell
from tests.standins.telegram import TelegramStandIn

USERS = range(100, 150)
WITH_FILES = USERS[::6]


@pytest.mark.long
def test_fifty_results_are_each_delivered(tmp_path, model):
    killed, held = threading.Event(), set()

    def script(prompt):
        user = int(re.search(r"Job (\d+)", prompt.said("user")[0])[1])
        if user not in WITH_FILES:
            return f"Result {user}."
        # The kill may cut a command off, and the agent then gives it again.
        match [result for result in prompt.said("tool") if "interrupted" not in result]:
            case []:
                return shell(f"echo file {user} > a")
            case [_]:
                held.add(re.search(r"Ticket (t-\w+)", prompt.instructions)[1])
                killed.wait(120)
                return shell("cat a")
            case [_, read]:
                return f"Result {user}." if f"file {user}" in read else "Lost."

    model.script = script
    with (
        TelegramStandIn() as telegram,
        Fleet(
            tmp_path,
            {**model.environment, "TELEGRAM_BOT_TOKEN": telegram.token},
            channels={"telegram": {"baseUrl": telegram.url}},
        ) as fleet,
    ):
        replicas = [fleet.api(), fleet.api()]
        replicas[0].configure(
            policy={"allowed": [f"telegram:{user}" for user in USERS]}, acl={"memberConcurrencyMax": 12}
        )
        fleet.workers(3)
        for user in USERS[:30]:
            telegram.say(f"Job {user}", user=user)
        eventually(lambda: len(held) >= 3, "three Tickets to have written a file")

        with fleet.store.engine.connect() as connection:
            holder = connection.scalar(select(schema.channels.c.holder))
        [listening] = [replica for replica in replicas if holder.endswith(f":{replica.port}")]
        listening.kill()
        fleet.destroy(fleet.holder(next(iter(held))))
        killed.set()
        for user in USERS[30:]:
            telegram.say(f"Job {user}", user=user)

        for user in USERS:
            telegram.wait_for(f"Result {user}.", chat=user, timeout=200)
        [survivor] = [replica for replica in replicas if replica is not listening]
        tickets = survivor.call("GET", "/tickets")
        assert Counter((ticket["state"], ticket["attempt"]) for ticket in tickets) == {("completed", 0): 50}
        assert sorted(ticket["result"] for ticket in tickets) == [f"Result {user}." for user in USERS]
