"""One safeguard for each check, and how to take it out of a process of Retinue's, to show that the check can fail."""

import asyncio
from datetime import timedelta
from unittest.mock import patch
from uuid import uuid4


def _acknowledge_before_storing():
    from retinue.operations.intake.listeners import ChannelInlet

    store, storing = ChannelInlet.receive, []

    async def store_later(inlet, trigger):
        await asyncio.sleep(5)
        await store(inlet, trigger)

    async def receive(inlet, trigger):
        storing.append(asyncio.create_task(store_later(inlet, trigger)))

    patch.object(ChannelInlet, "receive", receive).start()


def _forget_the_platforms_ids():
    from retinue.operations.intake import receive

    store = receive.receive
    patch.object(receive, "receive", lambda tx, trigger: store(tx, trigger.but(id=uuid4().hex))).start()


def _forget_that_an_action_started():
    patch("retinue.domain.request.Request.action_key", property(lambda request: uuid4().hex)).start()


def _wait_for_a_dead_worker():
    patch("retinue.workflows.ticket.SILENCE_LIMIT", timedelta(days=1)).start()


def _resend_without_looking():
    async def find_nothing(*arguments, **options):
        return None

    patch("retinue.adapters.channels.github.channel.GitHub._read_back", find_nothing).start()


SAFEGUARDS = {
    "store-first": ("lost", _acknowledge_before_storing),
    "trigger-ids": ("doubled", _forget_the_platforms_ids),
    "action-record": ("action", _forget_that_an_action_started),
    "heartbeat": ("stuck", _wait_for_a_dead_worker),
    "read-back": ("duplicate", _resend_without_looking),
}
"""By name: the check that must fail without it, and what removes it."""
