from urllib.parse import urlencode

import pytest

from retinue.adapters.channels.base import Rejected
from tests.contract.harness import message
from tests.standins.github_fixtures import Inlet, at, channel, github, inlet, poll, start
from tests.standins.github_site import signed

__all__ = ["channel", "github", "inlet", "start"]


async def test_a_webhook_in_another_process_gives_the_very_trigger_that_polling_does(github, start, channel, inlet):
    pushed, elsewhere, taken = Inlet(), start(), 0
    inlet.owned = pushed.owned = [2]
    for act in (
        lambda: github.open_issue("Bug", mention=True),
        lambda: github.comment(1, "fix it", mention=True),
        lambda: github.open_pull("Feature"),
        lambda: github.comment(2, "rebase", mention=True),
        lambda: github.review_comment(2, "Rename this."),
        lambda: github.review(2, "Not yet."),
        lambda: github.fail_checks(2),
        lambda: github.fail_checks(2, "lint", status=True),
        lambda: github.close(2),
        lambda: github.reopen(2),
        lambda: github.merge(2),
    ):
        act()
        for delivery in github.deliveries[taken:]:
            await elsewhere.webhook(*delivery, pushed)
            taken += 1
        await poll(channel, inlet)
    by_webhook, by_poll = ([each for each in heard.triggers if each.kind != "base"] for heard in (pushed, inlet))
    assert (len(by_webhook), by_webhook) == (11, by_poll)


async def test_a_replayed_close_does_not_undo_the_reopening(github, channel, inlet):
    inlet.owned.append(github.open_pull("Feature"))
    github.close(1)
    github.reopen(1)
    await channel.webhook(*github.deliveries[1], inlet)
    assert [trigger.kind for trigger in inlet.handed] == ["base"]


async def test_our_own_comment_does_not_come_back(github, channel, inlet):
    await channel.send(at(github.open_issue("Bug")), message(text=f"@{github.login} fix it"), "key")
    await channel.webhook(*github.deliveries[-1], inlet)
    assert inlet.handed == []


async def test_a_stale_tampered_or_unexpected_webhook_is_refused(github, start, channel, inlet):
    github.open_issue("Bug")
    [(headers, body)] = github.deliveries
    with pytest.raises(Rejected, match="signature"):
        await channel.webhook(headers, body.replace(b"Bug", b"Run"), inlet)
    with pytest.raises(Rejected, match="webhookSecretEnv"):
        await start(webhookSecretEnv=None).webhook(*signed("issues", body, secret=""), inlet)
    github.advance(3600)
    await channel.identify()
    with pytest.raises(Rejected, match="too old"):
        await channel.webhook(headers, body, inlet)
    assert inlet.handed == []


async def test_the_form_encoding_is_taken_too(github, channel, inlet):
    github.open_issue("A & B")
    await channel.webhook(*signed("issues", urlencode({"payload": github.deliveries[0].body}).encode()), inlet)
    assert inlet.texts == ["A & B"]


async def test_a_malformed_webhook_is_counted_and_an_irrelevant_one_is_not(channel, inlet):
    opened = {"action": "opened", "repository": {"full_name": "ACME/App"}}
    for payload in (b"{", b"[]", b"\xff", opened, opened | {"issue": {"number": 1}}):
        await channel.webhook(*signed("issues", payload), inlet)
    await channel.webhook(*signed("ping", {"zen": "Keep it simple."}), inlet)
    await channel.webhook(*signed("issues", opened | {"repository": {"full_name": "acme/other"}}), inlet)
    assert (inlet.handed, len(inlet.skipped)) == ([], 5)


async def test_an_event_that_cannot_be_completed_is_left_for_the_poll(github, channel, inlet):
    github.comment(github.open_issue("Bug"), "fix it", mention=True)
    github.fail_next("list_comments", 502)
    await channel.webhook(*github.deliveries[-1], inlet)
    assert (inlet.handed, inlet.skipped) == ([], [])
    assert (await poll(channel, inlet)).texts == ["Bug", "fix it"]
