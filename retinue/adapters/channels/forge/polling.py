"""Reads what is new in one repository. Its cursor moves only past what the inlet has taken."""

import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, get_args

from retinue.adapters.channels.base import ChannelError, Inlet
from retinue.adapters.channels.forge.client import moment, stamp
from retinue.adapters.channels.forge.errors import Gone, RateLimited, Unauthorized, Unreadable
from retinue.adapters.channels.forge.inbound import Kind, Post, Reader, number_in
from retinue.adapters.channels.forge.watching import Watcher, owned

logger = logging.getLogger(__name__)

_OVERLAP = timedelta(seconds=60)  # A post can show in a list some time after its date.
_GIVE_UP_SECONDS = 24 * 3600


class Poller:
    def __init__(self, reader: Reader, inlet: Inlet) -> None:
        self._reader = reader
        self._repository = reader.repository
        self._client = reader.client
        self._peer = reader.peer
        self._inlet = inlet
        self._done: set[str] = set()
        """What is already handled, so the overlap repeats no request or count. The store is what deduplicates."""
        self._met: set[str] = set()
        self._failing: dict[str, float] = {}
        self._behind = False

    async def poll(self, cursors: Mapping[str, str]) -> None:
        began = await self._client.now()
        start = cursors[f"{self._peer} start"]
        cursor = cursors.get(f"{self._peer} read", start)
        since = max(moment(start), moment(cursor) - _OVERLAP)
        self._met, self._behind = set(), False

        comments, inline, issues = await self._repository.changes(since)
        posts, active = await self._sort_out(comments, inline, issues)
        watcher, mine = Watcher(self._reader, self._inlet, cursors), await owned(self._inlet, self._peer)
        watched = [number for number in mine if number in active or watcher.state(number) == "open"]
        for number in sorted(active if self._repository.lists_reviewed_pulls else {*active, *watched}):
            async with self._isolated(f"the reviews of #{number}"):
                posts += await self._reviews(number)

        for post in sorted(posts, key=lambda post: (post.at, get_args(Kind).index(post.kind))):
            if post.at >= since:  # Anything older is listed because it was edited.
                await self._hand_in(post)
        for number in watched:
            async with self._isolated(f"pull request #{number}"):
                await watcher.pull(number)
        if self._client.options.watch_default_branch:
            async with self._isolated("the default branch"):
                await watcher.default_branch(moment(start))
        await watcher.forget_all_but(mine)

        self._done &= self._met
        self._failing = {what: at for what, at in self._failing.items() if what in self._met}
        # While all is quiet the cursor rests, and so the same requests can be answered 'not modified'.
        if (comments or inline or issues) and not self._behind and stamp(began) > cursor:
            await self._inlet.remember(f"{self._peer} read", stamp(began))

    async def _sort_out(self, comments: list[Any], inline: list[Any], issues: list[Any]) -> tuple[list[Post], set[int]]:
        """The posts, and the pull requests in which something happened."""
        posts, active = [], set()
        for raw in issues:
            async with self._item("an issue", raw):
                number, is_pull = int(raw["number"]), bool(raw.get("pull_request"))
                posts.append(Post("pull" if is_pull else "issue", number, raw, moment(raw["created_at"])))
                active |= {number} if is_pull else set()
        for raw in comments:
            async with self._item("a comment", raw):
                posts.append(Post("comment", number_in(raw["issue_url"]), raw, moment(raw["created_at"])))
        for raw in inline:
            async with self._item("an inline comment", raw):
                active.add(number_in(raw["pull_request_url"]))
        return posts, active

    async def _reviews(self, number: int) -> list[Post]:
        """A pull request's reviews and inline comments.

        An inline comment that was written as a draft counts from when its review is submitted.
        """
        posts, submitted = [], {}
        for raw in await self._repository.reviews(number):
            async with self._item("a review", raw):
                if raw.get("submitted_at"):
                    submitted[raw["id"]] = at = moment(raw["submitted_at"])
                    posts.append(Post("review", number, raw, at))
        for raw in await self._repository.inline_comments(number):
            async with self._item("an inline comment", raw):
                if not (review := raw.get("pull_request_review_id")):
                    posts.append(Post("inline", number, raw, moment(raw["created_at"])))
                elif review in submitted:
                    posts.append(Post("inline", number, raw, max(submitted[review], moment(raw["created_at"]))))
        return posts

    async def _hand_in(self, post: Post) -> None:
        what = f"{post.kind} {post.raw.get('id')} of #{post.number}"
        async with self._isolated(what):
            if what in self._done:
                return
            with self._client.reading("a post"):
                trigger = await self._reader.read(post)
            if trigger:
                await self._inlet.receive(trigger)
            self._done.add(what)

    @asynccontextmanager
    async def _item(self, kind: str, raw: object) -> AsyncIterator[None]:
        try:
            with self._client.reading(kind):
                yield
        except Unreadable as error:
            await self._skip(f"{kind} {hash(repr(raw))}", f"{self._peer}: {error}")

    @asynccontextmanager
    async def _isolated(self, what: str) -> AsyncIterator[None]:
        """Isolates a failure to read `what`: it holds the cursor back for another try, and delays nothing else."""
        self._met.add(what)
        try:
            yield
        except (RateLimited, Unauthorized):
            raise
        except ChannelError as error:
            if what not in self._failing:
                logger.warning("Could not read %s in %s. %s", what, self._peer, error)
            waited = time.monotonic() - self._failing.setdefault(what, time.monotonic())
            # What was just listed may not be readable yet, so even 'not found' gets a little time.
            retry_seconds = 0 if isinstance(error, Unreadable) else 300 if isinstance(error, Gone) else _GIVE_UP_SECONDS
            if waited >= retry_seconds:
                await self._skip(what, f"{self._peer}, {what}: {error}")
            else:
                self._behind = True
        else:
            self._failing.pop(what, None)

    async def _skip(self, what: str, reason: str) -> None:
        self._met.add(what)
        if what not in self._done:
            await self._inlet.skip(reason)
            self._done.add(what)
