"""A repository on Gitea."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any
from urllib.parse import quote

from retinue.adapters.channels.base import OutcomeUnknown, TryLater
from retinue.adapters.channels.forge import rendering
from retinue.adapters.channels.forge.checks import Check, from_status
from retinue.adapters.channels.forge.client import Json, stamp
from retinue.adapters.channels.forge.errors import Forbidden, Gone
from retinue.adapters.channels.forge.inbound import is_fork
from retinue.adapters.channels.forge.repository import Changes, Repository
from retinue.adapters.channels.gitea import permissions
from retinue.adapters.channels.gitea.client import GiteaClient
from retinue.adapters.channels.gitea.reviews import Reviews
from retinue.domain.forge import LineComment
from retinue.domain.text.phrases import phrase

_DRAFT = re.compile(r"\A(?:(?:WIP:|\[WIP\])\s*)+", re.IGNORECASE)
_DUPLICATE = rendering.marker("a duplicate pull request")
_EVENTS = {"close": "closed", "reopen": "reopened"}


class GiteaRepository(Repository):
    applies_suggestions = False
    lists_reviewed_pulls = True
    client: GiteaClient

    def __init__(self, client: GiteaClient, peer: str) -> None:
        super().__init__(client, peer)
        self._reviews = Reviews(client, peer)

    async def missing(self) -> list[str]:
        return await permissions.missing(self.client, self.peer)

    def is_person(self, user: Json) -> bool:
        """Only Gitea's own accounts can be told apart, such as that of Actions: their ids are negative."""
        return bool(user.get("id", 0) > 0)

    async def tip(self, branch: str) -> str | None:
        with suppress(Gone), self.client.reading("a branch"):
            return str((await self.client.get(self.peer, f"/branches/{quote(branch)}"))["commit"]["id"])
        return None

    async def changes(self, since: datetime) -> Changes:
        comments = await self.client.list(self.peer, "/issues/comments", since=stamp(since))
        for comment in comments:
            if isinstance(comment, dict) and comment.get("pull_request_url"):
                comment["issue_url"] = comment["pull_request_url"]
        return Changes(comments, [], await self.client.list(self.peer, "/issues", since=stamp(since), state="all"))

    async def comments(self, number: int) -> list[Any]:
        async with self._unless_deleted(number):
            return await super().comments(number)

    async def add_comment(self, number: int, body: str) -> Json:
        async with self._unless_deleted(number):
            return await super().add_comment(number, body)

    async def comment(self, number: int, id: int, *, inline: bool) -> Json:
        return await (self._reviews.comment(number, id) if inline else self.client.get(self.peer, _comment_path(id)))

    async def edit_comment(self, id: int, body: str, *, inline: bool) -> None:
        await self.client.request("PATCH", self.peer, _comment_path(id), json={"body": body})

    async def pull(self, number: int) -> Json:
        with self.client.reading("a pull request"):
            return _pull(await super().pull(number))

    async def pulls_from(self, branch: str, *, ended: bool) -> list[Json]:
        """Gitea cannot filter by branch, so of the ended pull requests this reads only the latest page."""
        pulls = await self.client.list(self.peer, "/pulls", state="open")
        if ended:
            pulls += await self.client.page(self.peer, "/pulls", state="closed", sort="recentupdate", page=1)
        return [_pull(raw) for raw in pulls if rendering.marker_of(raw["body"]) != _DUPLICATE]

    async def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Json:
        """Gitea lets two requests at once both succeed, so the later pull request is closed again."""
        fields = {"head": branch, "base": base, "title": _marked(_unmarked(title), draft), "body": body}
        opened = _pull(await self.client.write("POST", self.peer, "/pulls", **fields))
        for other in await self.pulls_from(branch, ended=False):
            same = (other["head"]["ref"], other["base"]["ref"]) == (branch, base) and not is_fork(other)
            if same and other["number"] < opened["number"]:
                words = phrase(rendering.language_of(body), "duplicate", number=other["number"])
                await self._patch_pull(opened, state="closed", body=f"{_DUPLICATE}\n\n{words}")
                return other
        return opened

    async def edit_pull(self, pull: Json, body: str, title: str | None, draft: bool | None) -> None:
        was_draft = bool(_DRAFT.match(pull["title"]) or pull.get("draft"))
        if title is None and draft in (None, was_draft):
            return await self._patch_pull(pull, body=body)
        words = _unmarked(title) if title else _DRAFT.sub("", pull["title"])
        return await self._patch_pull(pull, body=body, title=_marked(words, was_draft if draft is None else draft))

    async def events(self, number: int) -> list[Json]:
        timeline = await self.client.list(self.peer, f"/issues/{number}/timeline")
        return [raw | {"event": _EVENTS.get(raw["type"]), "actor": raw["user"]} for raw in timeline]

    async def reviews(self, number: int) -> list[Any]:
        return await self._reviews.submitted(number)

    async def inline_comments(self, number: int) -> list[Any]:
        return await self._reviews.comments(number)

    async def add_review(
        self, number: int, body: str, commit: str | None = None, comments: Sequence[tuple[LineComment, str]] = ()
    ) -> Json:
        return await self._reviews.add(number, body, commit, comments)

    async def add_reply(self, number: int, thread: int, body: str) -> Json:
        return await self._reviews.reply(number, thread, body)

    async def checks(self, commit: str) -> list[Check]:
        with suppress(Forbidden, Gone):
            statuses = await self.client.list(self.peer, f"/commits/{commit}/status", "statuses")
            return [from_status(status, status["status"]) for status in statuses]
        return []

    @asynccontextmanager
    async def _unless_deleted(self, number: int) -> AsyncIterator[None]:
        """Raises `Gone` for a deleted issue, for whose comments Gitea answers with a server error."""
        try:
            yield
        except (TryLater, OutcomeUnknown):
            with suppress(TryLater):
                await self.issue(number)
            raise


def _comment_path(id: int) -> str:
    return f"/issues/comments/{id}"


def _pull(raw: Json) -> Json:
    """Names the branch also when it is deleted. A pull request pushed to refs/for/ has none, and counts as a fork's."""
    head = raw["head"]
    return raw | {"head": head | ({"ref": head["label"]} if head["label"] else {"repo": None})}


def _unmarked(title: str) -> str:
    """A title that does not make a draft, whatever it starts with."""
    return f"\u200b{title}" if _DRAFT.match(title) else title


def _marked(title: str, draft: bool) -> str:
    return f"WIP: {title}" if draft else title
