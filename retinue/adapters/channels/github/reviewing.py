"""Posts a message as one review, which never approves and never blocks a merge."""

import asyncio
from contextlib import suppress

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.github import rendering
from retinue.adapters.channels.github.client import Client, Json
from retinue.adapters.channels.github.errors import Forbidden, Gone, Invalid
from retinue.adapters.channels.github.inbound import is_ours
from retinue.domain.chat import Block, Message
from retinue.domain.forge import LineComment, LineComments


async def post(
    client: Client, peer: str, number: int, message: Message, review: LineComments, key: str, in_doubt: bool
) -> str:
    marker = rendering.marker(key)

    def body(message: Message) -> str:
        channel = client.options.channel
        return rendering.body(channel, rendering.shortened(channel, message), marker)

    def on_lines() -> Json:
        comments = [_placed(each, rendering.marker(f"{key} on {index}")) for index, each in enumerate(review.comments)]
        return {"body": body(message), "commit_id": review.commit, "comments": comments}

    async def create(**fields: object) -> str:
        return (
            f"review:{(await client.write('POST', peer, f'/pulls/{number}/reviews', event='COMMENT', **fields))['id']}"
        )

    try:
        if in_doubt and (earlier := await _read_back(client, peer, number, marker)):
            return earlier
        with suppress(Invalid):  # A line is outside the diff, or the commit was force-pushed away.
            return await create(**await asyncio.to_thread(on_lines))
        return await create(body=await asyncio.to_thread(body, _with_comments(message, review)))
    except Gone:
        raise Rejected(f"{peer} has no pull request #{number} to review. Ask on a pull request.") from None
    except Forbidden as error:
        raise Rejected(f"Retinue may not review pull requests in {peer}. {error}") from None


async def _read_back(client: Client, peer: str, number: int, marker: str) -> str | None:
    me = await client.account()
    for review in await client.list(peer, f"/pulls/{number}/reviews"):
        if is_ours(me, review) and rendering.marker_of(review.get("body")) == marker and review.get("submitted_at"):
            return f"review:{review['id']}"
    return None


def _placed(comment: LineComment, marker: str) -> Json:
    placed = {"path": comment.path, "line": comment.line, "side": "RIGHT", "body": rendering.on_line(comment, marker)}
    if comment.start_line and comment.start_line < comment.line:
        placed |= {"start_line": comment.start_line, "start_side": "RIGHT"}
    return placed


def _with_comments(message: Message, review: LineComments) -> Message:
    blocks = list(message.blocks)
    for comment in review.comments:
        blocks.append(Block(kind="title", text=f"{comment.place} at {review.commit[:10]}"))
        blocks += [Block(kind="markdown", text=comment.text), *rendering.suggested(comment)]
    return message.but(blocks=tuple(blocks))
