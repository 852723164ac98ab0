"""A platform that takes a message, and says only later what became of it."""

import pytest

from retinue.adapters.channels.base import Rejected
from retinue.domain.chat import Address
from retinue.domain.subjects import Domain
from retinue.domain.text import cards
from retinue.operations.intake.listeners import ChannelInlet
from retinue.operations.messages import outbox, send
from retinue.operations.runtime import Runtime
from retinue.operations.tickets import requests
from tests.standins.whatsapp import TEMPLATE, USER, WhatsAppStandIn

CHAT = Address(channel="whatsapp", peer=USER, direct=True)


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


@pytest.mark.parametrize("at_once", [False, True], ids=["by a status", "at once"])
async def test_what_is_out_of_reach_is_told_of_and_sent_once_when_the_person_writes_back(post, at_once):
    post.wa.refuses_at_once = at_once
    post.say("first", "second")
    statuses = await post.exchange()
    await post.push(statuses)
    assert (post.shown, post.alarms) == ([f"[{TEMPLATE}]"], 2)
    assert ["An invitation was sent" in note for note in post.undelivered] == [True, True]

    await post.write_back()
    await post.push(statuses)
    await post.write_back()
    assert (post.shown[1:], post.alarms) == (["first", "second"], 2)


async def test_a_long_message_is_told_of_once_and_arrives_whole_in_whatever_order_its_parts_failed(post):
    post.say(" ".join(words := [f"word{number:05}" for number in range(1000)]))
    await post.deliver()
    first, second, third = post.wa.pending
    await post.push([second, first, third])
    await post.write_back()
    assert (" ".join(post.shown[1:]).split(), post.alarms) == (words, 1)


async def test_a_card_that_expired_while_it_was_held_arrives_as_expired(post):
    def ask(tx):
        requests.open_request(
            tx, tx.tickets.get(post.id), Domain(host="a"), [f"whatsapp:{USER}"], cards.text("a.example")
        )

    post.desk.do(ask)
    await post.exchange()
    post.desk.expire(*post.desk.inbox)
    await post.exchange()
    await post.write_back()
    [card] = post.wa.sent[1:]
    assert ("a.example" in card.text, card.buttons) == (True, ["Ask again"])


async def test_a_failure_that_is_heard_after_the_person_wrote_back_is_just_tried_again(post):
    post.say("late")
    await post.deliver()
    post.wa.skew = 5
    post.wa.say(USER, "hello", direct=True)
    await post.push(post.wa.pending[::-1])
    post.hurry()
    await post.deliver()
    assert (post.shown, post.alarms) == (["late"], 0)


async def test_a_receipt_settles_a_send_in_doubt(post):
    await post.write_back()
    post.wa.faults.append("lose")
    post.say("once")
    await post.exchange()
    post.hurry()
    await post.deliver()
    assert (post.shown, post.desk.do(lambda tx: tx.effects.pending("whatsapp"))) == (["once"], [])


async def test_a_refusal_that_overtakes_the_answer_to_its_send_is_told_of_and_not_held(post):
    post.say("refused")
    [effect] = post.desk.do(lambda tx: tx.effects.pending("whatsapp"))
    await ChannelInlet(post.runtime, "whatsapp").confirm(f"{effect.key}:0", "wamid.0", Rejected("No such number."))
    await post.write_back()
    assert (post.shown, post.alarms, post.undelivered) == ([], 1, [f"{CHAT.thread}: No such number."])
