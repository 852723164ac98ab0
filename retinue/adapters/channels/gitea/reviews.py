"""Reads and writes Gitea's reviews. It keeps inline comments by review, and has no threads but a path and a line."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from retinue.adapters.channels.base import ChannelError, OutcomeUnknown
from retinue.adapters.channels.forge import rendering
from retinue.adapters.channels.forge.client import Json, moment
from retinue.adapters.channels.forge.errors import MALFORMED, Gone, Invalid
from retinue.adapters.channels.forge.inbound import is_ours
from retinue.adapters.channels.gitea.client import GiteaClient
from retinue.domain.forge import LineComment
from retinue.domain.text.phrases import phrase

_STATES = {"APPROVED": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class Reviews:
    def __init__(self, client: GiteaClient, peer: str) -> None:
        self._client = client
        self._peer = peer
        self._writing = asyncio.Lock()
        """An account has one pending review on a pull request, which every write of its goes through."""

    async def submitted(self, number: int) -> list[Json]:
        with self._client.reading("a review"):
            return [_review(raw) for raw in await self._all(number) if raw["state"] in _STATES]

    async def comments(self, number: int) -> list[Json]:
        """The comments of the submitted reviews, in the order in which people could see them."""
        dated = []
        with self._client.reading("an inline comment"):
            for review in await self.submitted(number):
                for raw in await self._comments_of(number, review):
                    dated.append((max(moment(review["submitted_at"]), moment(raw["created_at"])), raw["id"], raw))
            comments = [raw for *_, raw in sorted(dated, key=lambda each: each[:2])]
            threads: dict[tuple[str, int, int], int] = {}
            for raw in comments:
                first = threads.setdefault((raw["path"], raw["position"], raw["original_position"]), raw["id"])
                raw["in_reply_to_id"] = None if first == raw["id"] else first
                raw["line"] = raw["position"] or raw["original_position"]
        return comments

    async def comment(self, number: int, id: int) -> Json:
        if not (found := next((raw for raw in await self.comments(number) if raw["id"] == id), None)):
            raise Gone(f"Comment {id} on #{number} in {self._peer} was deleted.")
        return found

    async def add(
        self, number: int, body: str, commit: str | None, comments: Sequence[tuple[LineComment, str]]
    ) -> Json:
        if commit:
            await self._require_unchanged(number, commit, {comment.path for comment, _ in comments})
        placed = [{"path": comment.path, "new_position": comment.line, "body": text} for comment, text in comments]
        return await self._submit(number, body=body, commit_id=commit or "", comments=placed)

    async def reply(self, number: int, thread: int, body: str) -> Json:
        """Comments on the thread's line, in a review with no words of its own.

        Only the Files Changed tab shows that in the thread, so it also links to what it answers.
        """
        first = await self.comment(number, thread)
        with self._client.reading("an inline comment"):
            marker = rendering.marker_of(body) or ""
            words = phrase(rendering.language_of(body), "in reply", url=quote(first["html_url"], safe=":/#%"))
            lead = f"{marker}\n\n{words}"
            place = {
                "path": first["path"],
                "new_position": first["position"],
                "old_position": first["original_position"],
            }
        review = await self._submit(number, comments=[place | {"body": lead + body.removeprefix(marker)}])
        return (await self._written(number, review)) | {"in_reply_to_id": thread}

    async def _written(self, number: int, review: Json) -> Json:
        """The one comment of a review that was just posted. A failure here must not look as if nothing was."""
        with suppress(ChannelError, *MALFORMED):
            return dict((await self._comments_of(number, review))[-1])
        raise OutcomeUnknown("Gitea took the reply, but did not give its id.")

    async def _require_unchanged(self, number: int, commit: str, paths: set[str]) -> None:
        """Gitea takes any line, and shows it as the latest commit has it, whichever commit was reviewed."""

        async def blob(path: str, ref: str) -> object:
            with suppress(Gone):
                return (await self._client.get(self._peer, f"/contents/{quote(path)}", ref=ref)).get("sha")
            return None

        with self._client.reading("a pull request"):
            head = (await self._client.get(self._peer, f"/pulls/{number}"))["head"]["sha"]
        for path in sorted(paths) if head != commit else ():
            if not (reviewed := await blob(path, commit)) or reviewed != await blob(path, head):
                raise Invalid(f"{path} has changed since commit {commit[:10]}.")

    async def _submit(self, number: int, **fields: Any) -> Json:
        async with self._writing:
            with self._client.reading("a review"):
                await self._discard_draft(number)
            return await self._client.write("POST", self._peer, f"/pulls/{number}/reviews", event="COMMENT", **fields)

    async def _discard_draft(self, number: int) -> None:
        """Deletes what a failed review left pending, which the next one would publish. A person's draft is kept."""
        me = await self._client.account()
        for review in await self._all(number):
            if review["state"] == "PENDING" and review["user"]["login"] == me.login:
                if not all(is_ours(me, comment) for comment in await self._comments_of(number, review)):
                    raise Invalid(f"{me.login} has a pending review on #{number}. Submit or delete it.")
                await self._client.request("DELETE", self._peer, f"/pulls/{number}/reviews/{review['id']}")

    async def _all(self, number: int) -> list[Any]:
        return await self._client.list(self._peer, f"/pulls/{number}/reviews")

    async def _comments_of(self, number: int, review: Json) -> Sequence[Any]:
        if not review["comments_count"]:
            return []
        return await self._client.page(self._peer, f"/pulls/{number}/reviews/{review['id']}/comments")


def _review(raw: Json) -> Json:
    """Gitea's `submitted_at` is when the draft was begun. It is updated when it is submitted, or dismissed.

    A reviewer's next verdict dismisses the previous one, whose words still count.
    """
    if raw["dismissed"]:
        return raw | {"state": "COMMENTED"}
    return raw | {"state": _STATES[raw["state"]], "submitted_at": raw["updated_at"]}
