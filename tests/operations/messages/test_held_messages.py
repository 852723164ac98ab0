"""A platform that takes a message, and says only later what became of it."""

import pytest

from retinue.adapters.channels.base import Rejected
from retinue.domain.chat import Address
from retinue.domain.subjects import Domain
from retinue.domain.text import cards
from retinue.operations.intake.listeners import ChannelInlet
from retinue.operations.tickets import requests
from tests.standins.whatsapp import TEMPLATE, USER

CHAT = Address(channel="whatsapp", peer=USER, direct=True)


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
    assert (post.shown, post.alarms, post.undelivered) == ([], 1, [f"It was for {CHAT.thread}. No such number."])
