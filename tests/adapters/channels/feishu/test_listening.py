import asyncio
import json
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from retinue.adapters.channels.base import Rejected, TryLater
from retinue.adapters.channels.feishu import members, recovery
from retinue.domain.chat import Address, Followed, Press
from tests.contract.harness import MemoryInlet, listening, message, until
from tests.standins.feishu import GROUP, USER
from tests.standins.feishu_fixtures import channel, feishu, hear, opened

__all__ = ["channel", "feishu"]

DIRECT = Address(channel="fs", peer=USER, direct=True)


async def test_a_large_event_is_put_together_from_its_parts(feishu):
    feishu.say(text := "".join(map(str, range(5000))))
    feishu.pass_time(10)
    assert (await hear(feishu)).texts == [text]


async def test_unreadable_frames_and_events_are_counted_and_other_kinds_are_only_acknowledged(feishu, channel):
    async with listening(channel, inlet := MemoryInlet()):
        feishu.events.connections[0].send(b"\xff\xff")
        for event in (b"\xff{", b"[]", feishu.envelope("card.action.trigger", {"action": 1})):
            feishu.push(event)
        feishu.push(feishu.envelope("im.message.message_read_v1", {}))
        feishu.say("fine \ud800")
        await asyncio.to_thread(feishu.wait_until_confirmed)
    assert (inlet.texts, len(inlet.skipped)) == (["fine ?"], 4)


async def test_a_quotation_that_cannot_be_fetched_yet_is_waited_for_on_the_same_connection(feishu):
    feishu.say("why?", mention=True, reply_to=feishu.say("it broke", chat=GROUP, lost=True))
    feishu.pass_time(10)
    feishu.fail_next("message", 429)
    assert [trigger.quoted for trigger in (await hear(feishu)).handed] == ["it broke"]
    assert len(feishu.calls("endpoint")) == 1


async def test_a_press_does_not_wait_behind_a_message(feishu, channel):
    class Stuck(MemoryInlet):
        async def receive(self, trigger):
            await super().receive(trigger)
            await asyncio.Event().wait()

    await channel.send(DIRECT, message("Allow", text="Deploy?"), "k")
    async with listening(channel, inlet := Stuck()):
        feishu.say("hello")
        await inlet.hears("hello")
        assert await asyncio.to_thread(feishu.press, feishu.sent[0], "Allow") == "Noted."


async def test_each_pong_is_a_sign_of_life_and_a_closed_connection_ends_listening(feishu):
    async with opened(feishu, pingSeconds="0.2") as channel, listening(channel, inlet := MemoryInlet()) as task:
        await until(lambda: inlet.pulses > 2, "more pongs")
        await asyncio.to_thread(feishu.events.connections[0].close)
        with pytest.raises(TryLater, match="closed the long connection"):
            await task


async def test_two_missed_pings_end_listening_though_the_socket_is_open(feishu):
    async with opened(feishu, pingSeconds="0.2") as channel, listening(channel, MemoryInlet()) as task:
        feishu.go_deaf()
        with pytest.raises(TryLater, match="stopped answering"):
            await task
    await until(lambda: not feishu.events.connections, "the connection to close")
    assert feishu.events.ignored_pings <= 2


async def test_recovery_begins_at_the_first_switch_on_and_reads_every_page_and_new_group(feishu):
    feishu.say("too old", chat=GROUP, mention=True, lost=True)
    feishu.pass_time(10)
    inlet = await hear(feishu)
    texts = [str(number) for number in range(120)]
    for text in texts:
        feishu.say(text, chat=GROUP, lost=True)
    feishu.recall(feishu.say("recalled", chat=GROUP, mention=True, lost=True))
    feishu.say("new group", chat="oc_new", mention=True, lost=True)
    feishu.pass_time(3 * 86400)
    assert (await hear(feishu, inlet)).texts == [*texts, "new group"]


async def test_recovery_goes_on_from_its_cursor_with_an_overlap(feishu):
    inlet = await hear(feishu)
    feishu.say("long ago", chat=GROUP, lost=True)
    feishu.pass_time(3600)
    await hear(feishu, inlet)
    feishu.pass_time(-60)
    feishu.say("listed late", chat=GROUP, lost=True)
    feishu.pass_time(60)
    assert [trigger.text for trigger in (await hear(feishu, inlet)).handed] == ["long ago", "listed late"]


async def test_replies_are_recovered_in_order_in_followed_threads_and_under_missed_requests(feishu):
    followed = feishu.say("first", chat=GROUP, mention=True)
    inlet = await hear(feishu)
    feishu.pass_time(3600)
    await hear(feishu, inlet)
    feishu.api.max_page = 1
    missed = feishu.say("second", chat=GROUP, mention=True, lost=True)
    for text, topic in (("2a", missed), ("1a", followed), ("1b", followed)):
        feishu.say(text, topic=topic, lost=True)
    feishu.say("2b", topic=missed)
    assert (await hear(feishu, inlet)).texts == ["first", "second", "2a", "2b", "1a", "1b"]


@pytest.mark.parametrize(("call", "after"), [("history", 1), ("message", 0)])
async def test_a_request_under_a_missed_message_is_found_though_reading_it_failed_at_first(feishu, call, after):
    inlet = await hear(feishu)
    feishu.say("fix it", topic=feishu.say("it broke", chat=GROUP, lost=True), mention=True, lost=True)
    feishu.say("lunch?", chat=GROUP, lost=True)
    feishu.pass_time(3600)
    feishu.fail_next(call, 500, after=after)
    async with opened(feishu, recoverSeconds="0.05") as channel, listening(channel, inlet):
        await inlet.hears("fix it")
    assert inlet.texts == ["it broke", "lunch?", "fix it"]


async def test_direct_chats_are_recovered_once_heard_from_written_to_or_named(feishu):
    feishu.say("hello")
    inlet = await hear(feishu)
    for user in (USER, "ou_1002", "ou_1003"):
        feishu.say(f"from {user}", user=user, lost=True)
    async with opened(feishu, chats=["oc_with_ou_1003"], recoverSeconds="0.05") as channel, listening(channel, inlet):
        await channel.send(DIRECT.but(peer="ou_1002"), message(text="A task"), "k")
        for user in (USER, "ou_1002", "ou_1003"):
            address = (await inlet.hears(f"from {user}")).address
            assert (address.peer, address.direct) == (user, True)


async def test_a_chat_that_may_not_be_read_blocks_no_other_and_loses_nothing(feishu, caplog):
    inlet = await hear(feishu)
    feishu.api.unreadable.add(GROUP)
    feishu.say("hidden", chat=GROUP, lost=True)
    feishu.say("open", chat="oc_open", lost=True)
    feishu.pass_time(3600)
    assert (await hear(feishu, inlet)).texts == ["open"]
    assert f"missed messages in group:{GROUP}" in caplog.text
    feishu.api.unreadable.clear()
    assert (await hear(feishu, inlet)).texts == ["open", "hidden"]


async def test_a_malformed_item_of_history_is_counted_once_and_a_group_that_was_left_is_forgotten(feishu):
    feishu.group("oc_left")
    inlet = await hear(feishu)
    del feishu.api.groups["oc_left"]
    feishu.api.messages[feishu.say("broken", chat=GROUP, lost=True)]["body"] = None
    async with opened(feishu, recoverSeconds="0.01") as channel, listening(channel, inlet):
        for text in ("one", "two"):
            feishu.say(text, chat=GROUP, lost=True)
            await inlet.hears(text)
    assert (len(inlet.skipped), len(inlet.handed), "group:oc_left" in inlet.stored) == (1, 2, False)


async def test_members_are_handed_in_whole_or_not_at_all(feishu):
    staff = {f"ou_{number}" for number in range(250)}
    feishu.group(GROUP, *staff)
    feishu.fail_next("members", 500, after=1)
    inlet = MemoryInlet()
    async with opened(feishu, syncChat=GROUP, syncSeconds="0.01") as channel, listening(channel, inlet):
        assert (await until(lambda: inlet.rosters, "the members"))[0] == staff
        feishu.group(GROUP, USER)
        await until(lambda: inlet.rosters[-1] == {USER}, "the change")
    assert (await hear(feishu)).rosters == [set()]


@pytest.mark.parametrize(("threads", "restarts"), [(0, False), (20, True), (400, True), (5000, False)])
async def test_a_month_of_recovery_keeps_to_its_share_of_3000_calls_and_reads_everything_in_turn(
    monkeypatch, threads, restarts
):
    """On a clock of its own, and so with an API that only counts."""
    month, calls, inlet = 31 * 24 * 3600, Counter(), MemoryInlet()
    api = SimpleNamespace(seconds=0, direct_chats={}, now=lambda: 10**9 + api.seconds)
    following = [Followed(address=Address(channel="fs", peer=GROUP, topic=f"om_{n}")) for n in range(threads)]

    async def answer(what, result):
        calls[what] += 1
        return result

    async def nothing_new(what):
        for item in await answer(what, []):
            yield item

    async def sleep(seconds):
        api.seconds += min(seconds, 3600) if restarts else seconds
        if restarts or api.seconds > month:
            raise TimeoutError

    api.groups, api.message = lambda: answer("groups", [GROUP]), lambda id: answer(id, [{"thread_id": f"t{id}"}])
    api.chat_since, api.newest_first = lambda chat, _: nothing_new(chat), lambda _, thread: nothing_new(thread)
    inlet.followed = AsyncMock(return_value=following)
    monkeypatch.setattr(recovery, "asyncio", SimpleNamespace(sleep=sleep, Event=asyncio.Event))
    while api.seconds <= month:
        with suppress(TimeoutError):
            await recovery.Recovery(SimpleNamespace(chats=(), recover_seconds=None), api, None, inlet).run()
    tokens, member_lists = month / 6480, month / 3600
    assert 1000 < calls.total() < 3000 - tokens - member_lists
    assert (calls[GROUP] >= 5, sum(what.startswith("tom_") for what in calls) >= min(threads, 300)) == (True, True)


async def test_reconnecting_with_the_allowance_spent_costs_no_call_and_holds_up_no_message(feishu):
    feishu.group(GROUP, USER)
    inlet = MemoryInlet()
    async with opened(feishu, syncChat=GROUP) as channel:
        for text in "first", "second", "third":
            async with listening(channel, inlet):
                await until(lambda: inlet.rosters, "the members")  # A message before that has them read again.
                feishu.say(text)
                await inlet.hears(text)
            inlet.stored["allowance"] = "9999999999"
    assert [len(feishu.calls(method)) for method in ("endpoint", "bot", "chats", "members")] == [3, 1, 1, 1]


async def test_a_message_has_an_old_list_of_members_read_again_first(feishu, monkeypatch):
    feishu.group(GROUP, "ou_gone")
    async with opened(feishu, syncChat=GROUP) as channel, listening(channel, inlet := MemoryInlet()):
        await until(lambda: inlet.rosters, "the members")
        feishu.group(GROUP, USER)
        monkeypatch.setattr(members, "_FRESH_SECONDS", 0)
        feishu.say("I am new")
        await inlet.hears("I am new")
        assert inlet.rosters[-1] == {USER}


async def test_a_spent_quota_is_named_and_stops_further_calls(feishu, channel):
    feishu.fail_next("send", 429, code=99991403)
    for key in "first", "second":
        with pytest.raises(TryLater, match="this month's API calls") as caught:
            await channel.send(DIRECT, message(text="hello"), key)
        assert caught.value.seconds > 600
    assert len(feishu.calls("send")) == 1


async def test_the_consoles_challenge_is_answered_only_with_the_right_token(feishu):
    def challenge(token):
        return feishu.webhook({"type": "url_verification", "challenge": "abc", "token": token})[1]

    async with opened(feishu, webhook="true") as channel:
        assert await channel.webhook({}, challenge(feishu.verification_token), MemoryInlet()) == {"challenge": "abc"}
        plain = json.dumps({"type": "url_verification", "challenge": "abc", "token": feishu.verification_token})
        for body in (challenge("wrong"), plain.encode(), b"\xff"):
            with pytest.raises(Rejected, match="not signed"):
                await channel.webhook({}, body, MemoryInlet())


async def test_a_webhook_must_be_recent_by_the_platforms_clock_and_unchanged(feishu, channel):
    feishu.pass_time(-3600)
    event, inlet = feishu.event_of(feishu.say("hello", lost=True)), MemoryInlet()
    async with opened(feishu, webhook="true") as hooked:
        for age in (1000, -1000):
            with pytest.raises(Rejected, match="last 15 minutes"):
                await hooked.webhook(*feishu.webhook(event, str(int(feishu.api.now() - age))), inlet)
        headers, body = feishu.webhook(event)
        with pytest.raises(Rejected, match="not signed"):
            await hooked.webhook(headers, body + b" ", inlet)
        with pytest.raises(Rejected, match="webhook: true"):
            await channel.webhook(headers, body, inlet)
        assert inlet.handed == []
        await hooked.webhook(headers, body, inlet)
        await hooked.webhook(*feishu.webhook(event, "not a number"), inlet)
        await hooked.webhook(*feishu.webhook([]), inlet)
    assert (len(inlet.handed), inlet.texts, len(inlet.skipped)) == (2, ["hello"], 1)


async def test_with_webhooks_a_press_gets_its_toast_and_history_is_still_read(feishu):
    inlet = MemoryInlet()
    async with opened(feishu, webhook="true", recoverSeconds="0.05") as channel, listening(channel, inlet):
        await channel.send(DIRECT, message("Allow", text="Deploy?"), "k")
        answer = await channel.webhook(*feishu.webhook(feishu.press_event(feishu.sent[0], "Allow")), inlet)
        feishu.say("missed", chat=GROUP, lost=True)
        await inlet.hears("missed")
    assert answer == {"toast": {"type": "info", "content": "Noted."}}
    assert (inlet.presses, feishu.calls("endpoint")) == ([Press(sender=f"fs:{USER}", token="allow")], [])
