"""A Ticket whose messages go to WhatsApp, which reports on each only later."""

import pytest

from retinue.domain.text import cards
from retinue.operations.intake.listeners import ChannelInlet
from retinue.operations.messages import outbox, send
from retinue.operations.runtime import Runtime
from tests.standins.whatsapp import TEMPLATE, USER, WhatsAppStandIn


class Post:
    """A Ticket, and a person whose 24 hours have run out. The test plays the workflow and the API."""

    def __init__(self, desk, runtime, wa):
        self.desk, self.runtime, self.wa = desk, runtime, wa
        desk.configure(policy={"owners": ["telegram:1"], "allowed": [f"whatsapp:{USER}"]})
        self.id = desk.hear("work", user=USER, channel="whatsapp")
        for effect in desk.do(lambda tx: tx.effects.pending()):
            desk.do(lambda tx, effect: tx.effects.save(effect.but(state="sent")), effect)

    def say(self, *texts):
        for text in texts:
            self.desk.do(outbox.say, self.desk.ticket(self.id), cards.text(text))

    async def deliver(self):
        await send.deliver(self.runtime, self.id)

    async def push(self, entries=None):
        if entries is None:
            entries, self.wa.pending = self.wa.pending, []
        inlet = ChannelInlet(self.runtime, "whatsapp")
        await self.runtime.channel("whatsapp").webhook(*self.wa.signed(entries), inlet)
        return entries

    async def exchange(self):
        await self.deliver()
        return await self.push()

    async def write_back(self):
        self.wa.say(USER, None, direct=True, button={"text": "Show me", "payload": "Show me"})
        await self.push()
        await self.exchange()

    def hurry(self):
        for effect in self.desk.do(lambda tx: tx.effects.pending("whatsapp")):
            self.desk.do(lambda tx, effect: tx.effects.save(effect.but(not_before=None)), effect)

    @property
    def shown(self):
        return [sent.text for sent in self.wa.sent]

    @property
    def alarms(self):
        """The owner's channel is not set up, so an alarm fails once it is tried."""
        effects = self.desk.do(lambda tx: tx.effects.pending() + tx.effects.having("failed", self.id))
        return sum(effect.alarm and effect.address.thread == "telegram:1" for effect in effects)

    @property
    def undelivered(self):
        return [
            event.note for event in self.desk.do(lambda tx: tx.events.of_tree(self.id)) if event.kind == "undelivered"
        ]


@pytest.fixture
async def post(desk, either_home, monkeypatch):
    with WhatsAppStandIn() as wa:
        for variable, value in wa.secrets().items():
            either_home.set_secret(variable, value)
        either_home.set_channel("whatsapp", wa.options() | {"template": TEMPLATE})
        runtime = Runtime(either_home)
        yield Post(desk, runtime, wa)
        await runtime.close()
