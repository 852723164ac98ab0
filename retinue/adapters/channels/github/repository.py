"""A repository on GitHub."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import quote

from retinue.adapters.channels.forge.checks import Check
from retinue.adapters.channels.forge.client import Json, stamp
from retinue.adapters.channels.forge.errors import Gone, Invalid
from retinue.adapters.channels.forge.rendering import is_range
from retinue.adapters.channels.forge.repository import Changes, Repository
from retinue.adapters.channels.github import checks, permissions
from retinue.adapters.channels.github.client import GitHubClient
from retinue.domain.forge import LineComment


class GitHubRepository(Repository):
    applies_suggestions = True
    lists_reviewed_pulls = False
    client: GitHubClient

    async def missing(self) -> list[str]:
        return await permissions.missing(self.client, self.peer)

    def is_person(self, user: Json) -> bool:
        return user.get("type") == "User" and not user["login"].endswith("[bot]")

    async def tip(self, branch: str) -> str | None:
        with suppress(Gone), self.client.reading("a branch"):
            return str((await self.client.get(self.peer, f"/git/ref/heads/{quote(branch)}"))["object"]["sha"])
        return None

    async def changes(self, since: datetime) -> Changes:
        # In order of creation, so that an edit during paging cannot hide an item.
        query = {"since": stamp(since), "sort": "created", "direction": "asc"}
        return Changes(
            comments=await self.client.list(self.peer, "/issues/comments", **query),
            inline=await self.client.list(self.peer, "/pulls/comments", **query),
            issues=await self.client.list(self.peer, "/issues", **query, state="all"),
        )

    async def comment(self, number: int, id: int, *, inline: bool) -> Json:
        return await self.client.get(self.peer, _comment_path(id, inline))

    async def edit_comment(self, id: int, body: str, *, inline: bool) -> None:
        await self.client.write("PATCH", self.peer, _comment_path(id, inline), body=body)

    async def pulls_from(self, branch: str, *, ended: bool) -> list[Json]:
        head = f"{(await self.info())['owner']['login']}:{branch}"
        return await self.client.list(self.peer, "/pulls", state="all" if ended else "open", head=head)

    async def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Json:
        fields = {"title": title, "head": branch, "base": base, "body": body, "draft": draft}
        try:
            return await self.client.write("POST", self.peer, "/pulls", **fields)
        except Invalid as error:
            # Not every plan has drafts. The description says that the work is unchecked all the same.
            if not (draft and "draft" in str(error).lower()):
                raise
            return await self.open_pull(branch, base, title, body, draft=False)

    async def edit_pull(self, pull: Json, body: str, title: str | None, draft: bool | None) -> None:
        await self._patch_pull(pull, body=body, title=title or pull["title"])
        if draft not in (None, bool(pull.get("draft"))):
            with suppress(Invalid):  # Not every plan has drafts.
                mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
                await self.client.mutate(self.peer, mutation, pull["node_id"])

    async def events(self, number: int) -> list[Json]:
        return await self.client.list(self.peer, f"/issues/{number}/events")

    async def reviews(self, number: int) -> list[Any]:
        return await self.client.list(self.peer, f"/pulls/{number}/reviews")

    async def inline_comments(self, number: int) -> list[Any]:
        return await self.client.list(self.peer, f"/pulls/{number}/comments")

    async def add_review(
        self, number: int, body: str, commit: str | None = None, comments: Sequence[tuple[LineComment, str]] = ()
    ) -> Json:
        lines = {"commit_id": commit, "comments": [_placed(*each) for each in comments]} if commit else {}
        path = f"/pulls/{number}/reviews"
        return await self.client.write("POST", self.peer, path, event="COMMENT", body=body, **lines)

    async def add_reply(self, number: int, thread: int, body: str) -> Json:
        return await self.client.write("POST", self.peer, f"/pulls/{number}/comments/{thread}/replies", body=body)

    async def checks(self, commit: str) -> list[Check]:
        return await checks.read(self.client, self.peer, commit)


def _comment_path(id: int, inline: bool) -> str:
    return f"/{'pulls' if inline else 'issues'}/comments/{id}"


def _placed(comment: LineComment, body: str) -> Json:
    placed = {"path": comment.path, "line": comment.line, "side": "RIGHT", "body": body}
    return placed | ({"start_line": comment.start_line, "start_side": "RIGHT"} if is_range(comment) else {})
