"""Reads what people post as Triggers. A webhook and a poll bring the same objects, and so give the same Trigger."""

import asyncio
import re
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple

from retinue.adapters.channels.forge import rendering
from retinue.adapters.channels.forge.client import Account, Json, moment
from retinue.adapters.channels.forge.markdown import fenced
from retinue.adapters.channels.forge.options import LOGIN
from retinue.adapters.channels.forge.repository import Repository
from retinue.adapters.channels.forge.visible import Passage, legible, passages, visible
from retinue.domain.chat import Address, PullRequest, Trigger
from retinue.domain.values import clip, clip_middle

Kind = Literal["issue", "pull", "comment", "inline", "review"]

_GHOST = {"login": "ghost"}  # A forge's name for an account that is gone.
_ANSWER = re.compile(r"/(allow|deny|answer|delegate)\s+r-\w", re.IGNORECASE)
_COMMAND = re.compile(r"/[a-z]+(\s|$)", re.IGNORECASE)
_VERDICTS = {"changes_requested": "Changes requested.", "approved": "Approved.", "commented": ""}
_HUNK_LINES = 4
_RECENT_COMMENTS = 10


class Post(NamedTuple):
    kind: Kind
    number: int
    """The number of its issue or pull request."""
    raw: Json
    at: datetime

    @property
    def key(self) -> str:
        # A pull request has two ids, one of them as an issue, but only one number.
        return f"{self.kind}:{self.number if self.kind in ('issue', 'pull') else int(self.raw['id'])}"

    @property
    def message_id(self) -> str:
        return inline_id(self.raw) if self.kind == "inline" else self.key


class _Words(NamedTuple):
    text: str
    addressed: bool
    aside: bool


def inline_id(comment: Json) -> str:
    """An inline comment's message id. It includes the thread's first comment, the only one that takes replies."""
    return f"inline:{_thread(comment)}:{int(comment['id'])}"


def with_marker(me: Account, posts: list[Any], marker: str) -> Json | None:
    """The post that Retinue wrote with this marker, if it is among these."""
    return next((raw for raw in posts if is_ours(me, raw) and rendering.marker_of(raw.get("body")) == marker), None)


def _thread(comment: Json) -> str:
    return str(int(comment.get("in_reply_to_id") or comment["id"]))


def number_in(url: str) -> int:
    """The issue or pull request number that ends a URL. A listed comment names its conversation in no other way."""
    return int(url.rpartition("/")[2])


def is_ours(me: Account, raw: Any) -> bool:
    """Whether Retinue wrote this post.

    A token may be a person's, whose own comments have no marker. A marker in anyone else's post is ignored.
    """
    match raw:
        case {"user": {"login": str(login)}} if login.lower() == me.login.lower():
            return login.endswith("[bot]") or rendering.marker_of(raw.get("body")) is not None
    return False


def is_fork(pull: Json) -> bool:
    """Whether a pull request's commits are anywhere but on a branch of the repository itself."""
    return bool((pull["head"].get("repo") or {}).get("id") != pull["base"]["repo"]["id"])


def pull_request(address: Address, raw: Json) -> PullRequest:
    head, home, fork = raw["head"], raw["base"]["repo"], is_fork(raw)
    pushable = not fork and head["ref"] != home["default_branch"]
    return PullRequest(
        address=address.but(topic=str(raw["number"]), reply_to=None, review_thread=None),
        url=raw["html_url"],
        ref=f"refs/pull/{raw['number']}/head",
        branch=head["ref"] if pushable else None,
        fork=fork,
        base=raw["base"]["ref"],
        head=head["sha"],
        state="merged" if raw.get("merged_at") else raw["state"],
    )


class Reader:
    """Reads the posts of one repository as Triggers."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.client = repository.client
        self.peer = repository.peer

    def address(self, topic: int | str | None = None, reply_to: str | None = None) -> Address:
        channel = self.client.options.channel
        return Address(channel=channel, peer=self.peer, topic=str(topic) if topic else None, reply_to=reply_to)

    def trigger(self, key: str, address: Address, user: Json | None, **fields: Any) -> Trigger:
        user = user or _GHOST
        return Trigger(
            id=f"{address.channel}:{self.peer}:{key}",
            address=address,
            sender=f"{address.channel}:{user['login']}",
            sender_name=user["login"],
            human=self.repository.is_person(user),
            repository=self.client.options.clone_url(self.peer),
            **fields,
        )

    async def read(self, post: Post, conversation: Json | None = None) -> Trigger | None:
        """The post as a Trigger, or None if it is our own or empty.

        `conversation` is its issue or pull request, if already fetched.
        """
        me = await self.client.account()
        if is_ours(me, post.raw) or not (words := await asyncio.to_thread(_words, post, me.mention)):
            return None
        opening = post.kind in ("issue", "pull")
        conversation = await self._conversation(post, post.raw if opening else conversation)
        address = self.address(post.number, post.message_id)
        if post.kind == "inline":
            address = address.but(review_thread=_thread(post.raw))
        parent = post.raw.get("in_reply_to_id")
        return self.trigger(
            post.key,
            address,
            post.raw["user"],
            row=f"{post.kind}s" if opening else "comments",
            **words._asdict(),
            replies_to=inline_id({"id": parent}) if parent else None,
            quoted=await self._context(post, conversation, me) if words.addressed and not opening else "",
            pull=pull_request(address, conversation) if "head" in conversation else None,
            at=post.at,
        )

    async def _conversation(self, post: Post, known: Json | None) -> Json:
        if known is None and post.kind == "comment":
            known = await self.repository.issue(post.number)
        if known is None or (known.get("pull_request") and "head" not in known):
            return await self.repository.pull(post.number)
        return known

    async def _context(self, post: Post, conversation: Json, me: Account) -> str:
        comments = await self.repository.comments(post.number)
        if parent := post.raw.get("in_reply_to_id"):
            inline = await self.repository.inline_comments(post.number)
            comments += [each for each in inline if _in_thread(each, parent)]
        # A finding of Retinue's that opens the thread is kept: it may be another Ticket's.
        earlier = [
            each for each in comments if _precedes(each, post) and (each["id"] == parent or not is_ours(me, each))
        ]
        return await asyncio.to_thread(_transcript, conversation, earlier[-_RECENT_COMMENTS:])


def _words(post: Post, mention: str) -> _Words | None:
    said = passages(post.raw.get("body") or "")
    if post.kind in ("issue", "pull"):
        said.insert(0, Passage(post.raw["title"] + "\n\n", spoken=True))
    name = re.compile(rf"(?<![\w/@`])@{re.escape(mention)}(?:\[bot\])?(?![\w/-]|\.\w)[,:]?[ \t]*", re.I | re.ASCII)
    mentioned = any(passage.spoken and name.search(passage.text) for passage in said)
    text = legible("".join(name.sub("", each.text) if each.spoken else each.text for each in said)).strip()
    opening = next((each.text.lstrip() if each.spoken else "" for each in said if each.text.strip()), "")
    addressed = mentioned or bool(_ANSWER.match(opening))
    aside = not addressed and post.kind in ("comment", "inline") and bool(re.match(f"@{LOGIN}", opening))
    state = post.raw["state"].lower() if post.kind == "review" else "commented"
    if state not in _VERDICTS or not (text or addressed or state == "changes_requested"):
        return None
    if not (addressed and _COMMAND.match(text)):  # Anything added to a command would be taken for its argument.
        lead = _on_lines(post.raw) if post.kind == "inline" else _VERDICTS[state]
        text = "\n\n".join(filter(None, [lead, text]))
    return _Words(text, addressed, aside)


def place(comment: Json) -> str:
    """The path and lines of an inline comment."""
    last = comment.get("line") or comment.get("original_line")
    first = comment.get("start_line") or comment.get("original_start_line")
    return legible(comment["path"] + ((f":{first}-{last}" if first else f":{last}") if last else ""))


def _on_lines(comment: Json) -> str:
    hunk = "\n".join(clip(line, 300) for line in (comment.get("diff_hunk") or "").splitlines()[-_HUNK_LINES:])
    return legible(f"On {place(comment)}" + (f"\n{fenced(hunk, 'diff')}" if hunk else ""))


def _in_thread(comment: Any, first: int) -> bool:
    return isinstance(comment, dict) and first in (comment.get("id"), comment.get("in_reply_to_id"))


def _precedes(comment: Any, post: Post) -> bool:
    """Whether the comment came before the post. False if it is malformed, so that the post still gives its Trigger."""
    match comment:
        case {"id": int(id), "body": str(), "created_at": str(created), "user": {"login": str()} | None}:
            same_kind = ("path" in comment) == (post.kind == "inline") and post.kind != "review"
            with suppress(ValueError):
                return id < post.raw["id"] if same_kind else moment(created) <= post.at
    return False


def _transcript(conversation: Json, comments: list[Json]) -> str:
    return "\n\n".join([heading(conversation), said(conversation, 20_000), *(said(each, 4000) for each in comments)])


def heading(conversation: Json) -> str:
    """An issue's number and title. A pull request's also names its branches and commits."""
    text = f"#{conversation['number']} {conversation['title']}"
    if head := conversation.get("head"):
        text += f"\nA pull request from {head['ref']} into {conversation['base']['ref']}, at commit {head['sha']}."
        if conversation.get("merged_at") and (merge := conversation.get("merge_commit_sha")):
            text += f" It was merged as commit {merge}."
    return legible(text)


def said(raw: Json, limit: int, did: str = "wrote") -> str:
    """A post's author and visible text."""
    try:
        text = clip_middle(visible(rendering.DISCLOSURE.sub("", raw.get("body") or "")), limit)
    except RecursionError:
        text = "[unreadable]"
    return f"{(raw.get('user') or _GHOST)['login']} {did}:\n{text}".rstrip()
