"""One repository on a forge: all that the shared code asks of a platform.

Answers are raw JSON under GitHub's field names, which other forges mostly copy. A subclass translates what differs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import Any, ClassVar, NamedTuple

from retinue.adapters.channels.forge.checks import Check
from retinue.adapters.channels.forge.client import Client, Json
from retinue.domain.forge import LineComment


class Changes(NamedTuple):
    """What was written or edited since some time. Any item may be malformed."""

    comments: list[Any]
    inline: list[Any]
    """May be empty where an inline comment counts as a change to its pull request."""
    issues: list[Any]
    """With the pull requests, which have a `pull_request`."""


class Repository(ABC):
    applies_suggestions: ClassVar[bool]
    """Whether a comment can span lines and hold a suggestion that one click commits."""
    lists_reviewed_pulls: ClassVar[bool]
    """Whether `changes` is sure to list a pull request after a review or reply. If not, owned ones are always read."""

    def __init__(self, client: Client, peer: str) -> None:
        self.client = client
        self.options = client.options
        self.peer = peer

    @abstractmethod
    async def missing(self) -> list[str]:
        """One sentence for each missing permission. It writes nothing."""

    @abstractmethod
    def is_person(self, user: Json) -> bool: ...

    async def info(self) -> Json:
        return await self.client.get(self.peer)

    @abstractmethod
    async def tip(self, branch: str) -> str | None:
        """A branch's latest commit, or None if there is no such branch."""

    # Conversations

    @abstractmethod
    async def changes(self, since: datetime) -> Changes:
        """Reads the issues last, so that no comment is heard before the issue that it is on."""

    async def issue(self, number: int) -> Json:
        return await self.client.get(self.peer, f"/issues/{number}")

    async def comments(self, number: int) -> list[Any]:
        return await self.client.list(self.peer, f"/issues/{number}/comments")

    async def add_comment(self, number: int, body: str) -> Json:
        return await self.client.write("POST", self.peer, f"/issues/{number}/comments", body=body)

    @abstractmethod
    async def comment(self, number: int, id: int, *, inline: bool) -> Json: ...

    @abstractmethod
    async def edit_comment(self, id: int, body: str, *, inline: bool) -> None: ...

    # Pull requests

    async def pull(self, number: int) -> Json:
        return await self.client.get(self.peer, f"/pulls/{number}")

    @abstractmethod
    async def pulls_from(self, branch: str, *, ended: bool) -> list[Json]:
        """The open pull requests from a branch, and with `ended` the others too. The caller filters out any extra."""

    @abstractmethod
    async def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Json: ...

    @abstractmethod
    async def edit_pull(self, pull: Json, body: str, title: str | None, draft: bool | None) -> None:
        """Writes whatever differs from `pull`. None leaves a field as it is."""

    @abstractmethod
    async def events(self, number: int) -> list[Json]:
        """A pull request's history, oldest first. Only the events `closed` and `reopened` are used."""

    async def _patch_pull(self, pull: Json, **wanted: str) -> None:
        if changes := {name: value for name, value in wanted.items() if pull[name] != value}:
            await self.client.write("PATCH", self.peer, f"/pulls/{pull['number']}", **changes)

    # Reviews

    @abstractmethod
    async def reviews(self, number: int) -> list[Any]:
        """A pending one has no `submitted_at`."""

    @abstractmethod
    async def inline_comments(self, number: int) -> list[Any]:
        """All but the first of a thread have that one's id as `in_reply_to_id`."""

    @abstractmethod
    async def add_review(
        self, number: int, body: str, commit: str | None = None, comments: Sequence[tuple[LineComment, str]] = ()
    ) -> Json:
        """Posts one review that only comments, each comment with its body. Raises `Invalid` if one has no place."""

    @abstractmethod
    async def add_reply(self, number: int, thread: int, body: str) -> Json:
        """Answers in the thread that the inline comment `thread` opened. Raises `Gone` or `Invalid` if it cannot."""

    # Checks

    @abstractmethod
    async def checks(self, commit: str) -> list[Check]:
        """Leaves out what the credentials may not read, which `missing` reports."""
