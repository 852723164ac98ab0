"""Takes a pushed event in whichever process it lands. It only saves time: polling would find the same Trigger."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from urllib.parse import parse_qs

from retinue.adapters.channels.base import ChannelError, Inlet, Rejected
from retinue.adapters.channels.forge.client import Client, Json, moment
from retinue.adapters.channels.forge.errors import MALFORMED, Unreadable
from retinue.adapters.channels.forge.inbound import Kind, Post, Reader
from retinue.adapters.channels.forge.repository import Repository
from retinue.adapters.channels.forge.watching import Watcher, owned

logger = logging.getLogger(__name__)

STALE_AFTER = timedelta(minutes=30)

# By event and action: the kind of post, where the payload has it, and where it has its conversation.
_POSTS: dict[tuple[str, str | None], tuple[Kind, str, str]] = {
    ("issues", "opened"): ("issue", "issue", "issue"),
    ("pull_request", "opened"): ("pull", "pull_request", "pull_request"),
    ("issue_comment", "created"): ("comment", "comment", "issue"),
    ("pull_request_review_comment", "created"): ("inline", "comment", "pull_request"),
    ("pull_request_review", "submitted"): ("review", "review", "pull_request"),
}
_STATE_CHANGES = {("pull_request", "closed"), ("pull_request", "reopened")}
_CHECKS = {("check_run", "created"), ("check_run", "completed"), ("check_suite", "completed"), ("status", None)}
_SUBJECTS = ("comment", "review", "issue", "pull_request", "check_run", "check_suite")


async def take(client: Client, repositories: Mapping[str, Repository], name: str, body: bytes, inlet: Inlet) -> None:
    try:
        with client.reading("a webhook"):
            # The form encoding is the default on GitHub's page for adding a webhook.
            payload = json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
            event = name, payload.get("action")
            if event not in {*_POSTS, *_STATE_CHANGES, *_CHECKS}:
                return
            peer, latest = client.options.peer(payload["repository"]["full_name"]), _latest(payload)
    except Unreadable as error:
        await inlet.skip(str(error))
        return
    if latest and await client.now() - latest > STALE_AFTER:
        raise Rejected("This event is too old to be taken from a webhook. Polling finds whatever was missed.")
    if peer is None:
        return
    try:
        await (_post if event in _POSTS else _refresh)(Reader(repositories[peer]), event, payload, inlet)
    except Unreadable as error:
        await inlet.skip(f"{peer}: {error}")
    except ChannelError as error:
        logger.info("An event in %s is left for the next poll. %s", peer, error)


def _latest(payload: Json) -> datetime | None:
    """The latest date in a payload. It stands in for the time of delivery, which GitHub does not sign."""
    times = []
    for subject in (payload, *map(payload.get, _SUBJECTS)):
        for field in ("created_at", "updated_at", "submitted_at", "completed_at"):
            with suppress(*MALFORMED):
                times.append(moment((subject or {})[field]))
    return max(times, default=None)


async def _post(reader: Reader, event: tuple[str, str | None], payload: Json, inlet: Inlet) -> None:
    kind, post_at, conversation_at = _POSTS[event]
    with reader.client.reading("a webhook"):
        raw, conversation = payload[post_at], payload[conversation_at]
        at = moment(raw["submitted_at" if kind == "review" else "created_at"])
        trigger = await reader.read(Post(kind, int(conversation["number"]), raw, at), conversation)
    if trigger:
        await inlet.receive(trigger)


async def _refresh(reader: Reader, event: tuple[str, str | None], payload: Json, inlet: Inlet) -> None:
    """Reads again the pull requests or branch that an event concerns.

    These events come in any order, so they only say where to look.
    """
    cursors, mine = await inlet.cursors(), await owned(inlet, reader.peer)
    watcher = Watcher(reader, inlet, cursors)
    with reader.client.reading("a webhook"):
        subject = payload.get(event[0], payload)
        named = [
            pull["number"] for pull in ([subject] if event in _STATE_CHANGES else subject.get("pull_requests", ()))
        ]
        outcome = subject.get("conclusion") or subject.get("state")
    if outcome in (None, "pending"):
        return
    # A status never names its pull request, and a check that began before the pull request did may not.
    anywhere = not named and outcome != "success"
    for number in mine:
        if number in named or (anywhere and watcher.state(number) == "open"):
            await watcher.pull(number)
    if event in _CHECKS and reader.client.options.watch_default_branch and f"{reader.peer} start" in cursors:
        await watcher.default_branch(moment(cursors[f"{reader.peer} start"]))
