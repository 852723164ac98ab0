"""Safeguards, and how to take each out of a process of Retinue's, to show that a check can fail."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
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

    patch("retinue.adapters.channels.forge.channel.ForgeChannel._read_back", find_nothing).start()


def _take_the_agents_word():
    check = import_module("retinue.activities.check")

    examine = check.examine

    async def lenient(*arguments):
        return replace(await examine(*arguments), fault=None, is_change=True)

    check.examine = lenient


def _push_whatever_is_stored():
    patch("retinue.operations.tickets.pushes.is_stopped", lambda tx, ticket: False).start()


def _count_no_slots():
    patch("retinue.adapters.store.slots.Slots.taken", lambda *arguments, **options: 0).start()


def _check_no_spending():
    patch("retinue.operations.tickets.budgets.check_spending", lambda *arguments: None).start()


def _lock_no_tree():
    from retinue.adapters.store.locks import AdvisoryLocks, Kind

    take = AdvisoryLocks._take

    def all_but_trees(locks, kind, name):
        if kind != Kind.TREE:
            return take(locks, kind, name)
        locks.share()
        return False

    AdvisoryLocks._take = all_but_trees


SAFEGUARDS = {
    "store-first": ("lost", _acknowledge_before_storing),
    "trigger-ids": ("doubled", _forget_the_platforms_ids),
    "action-record": ("action", _forget_that_an_action_started),
    "heartbeat": ("stuck", _wait_for_a_dead_worker),
    "read-back": ("duplicate", _resend_without_looking),
    "checks": ("done", _take_the_agents_word),
    "push-fence": ("stop", _push_whatever_is_stored),
    "slot-count": ("slots", _count_no_slots),
    "spending": ("budget", _check_no_spending),
    "tree-lock": ("budget", _lock_no_tree),
}
"""By name: the check that must fail without it, and what removes it."""
