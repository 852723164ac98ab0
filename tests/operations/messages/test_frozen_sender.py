"""A worker freezes between finding that a message is not there and sending it."""

import asyncio
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from retinue.activities import WorkerActivities
from retinue.adapters.store.tickets import Superseded
from retinue.domain.chat import Address, Message
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.operations.messages import outbox, send
from retinue.operations.runtime import Runtime
from tests.standins.github import GitHubStandIn

SILENCE = timedelta(seconds=1)


@pytest.fixture
def github(tmp_path):
    with GitHubStandIn(tmp_path / "github") as github:
        github.add_repository("acme/app")
        yield github


@pytest.mark.parametrize("either_home", ["sqlite"], indirect=True)
async def test_a_sender_that_wakes_after_it_was_replaced_sends_no_second_copy(desk, either_home, github):
    either_home.set_secret("GITHUB_TOKEN", github.token)
    either_home.set_channel("github", github.options())
    address = Address(channel="github", peer="acme/app", topic=str(github.open_issue("A matter")))
    desk.do(outbox.post, thread := WorkflowRef.thread(address.thread), address, Message(blocks=(cards.text("Once."),)))
    desk.do(lambda tx: tx.effects.save(tx.effects.pending()[0].but(uncertain_sends=1)))
    sleeper, successor = Runtime(either_home), Runtime(either_home)

    async def succeed():
        await send.deliver(successor, thread.workflow)
        await successor.close()

    read_back = sleeper.channel("github")._read_back

    async def read_back_and_freeze(*arguments, **options):
        found = await read_back(*arguments, **options)
        (other := threading.Thread(target=asyncio.run, args=(succeed(),))).start()
        other.join()
        time.sleep(SILENCE.total_seconds())  # noqa: ASYNC251 - the whole loop stands still
        return found

    sleeper.channel("github")._read_back = read_back_and_freeze
    environment = ActivityEnvironment()
    environment.info = replace(environment.info, heartbeat_timeout=SILENCE)
    # A slow machine may look frozen before it has got that far.
    while not github.comments():
        with suppress(ApplicationError, Superseded):
            await environment.run(WorkerActivities(sleeper, worker=None).send_messages, thread.workflow)
    await sleeper.close()

    assert [comment.text for comment in github.comments()] == ["Once."]
