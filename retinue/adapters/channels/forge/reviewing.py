"""Posts a message as one review, which never approves and never blocks a merge."""

import asyncio
from contextlib import suppress

from retinue.adapters.channels.base import Rejected
from retinue.adapters.channels.forge import rendering
from retinue.adapters.channels.forge.client import Json
from retinue.adapters.channels.forge.errors import Forbidden, Gone, Invalid
from retinue.adapters.channels.forge.inbound import with_marker
from retinue.adapters.channels.forge.repository import Repository
from retinue.domain.chat import Block, Message
from retinue.domain.forge import LineComment, LineComments
from retinue.domain.text.phrases import phrase


async def post(
    repository: Repository, number: int, message: Message, review: LineComments, key: str, in_doubt: bool
) -> Json:
    channel, marker = repository.options.channel, rendering.marker(key)

    def body(message: Message) -> str:
        return rendering.body(channel, rendering.shortened(channel, message), marker)

    def comments() -> list[tuple[LineComment, str]]:
        applicable = repository.applies_suggestions
        return [
            (each, rendering.on_line(each, rendering.marker(f"{key} on {index}"), applicable, message.language))
            for index, each in enumerate(review.comments)
        ]

    try:
        if in_doubt:
            earlier = with_marker(await repository.client.account(), await repository.reviews(number), marker)
            if earlier and earlier.get("submitted_at"):
                return earlier
        summary, inline = await asyncio.to_thread(body, message), await asyncio.to_thread(comments)
        with suppress(Invalid):  # A line is outside the diff, or the commit was force-pushed away.
            return await repository.add_review(number, summary, review.commit, inline)
        return await repository.add_review(number, await asyncio.to_thread(body, _with_comments(message, review)))
    except Gone:
        raise Rejected(f"{repository.peer} has no pull request #{number} to review. Ask on a pull request.") from None
    except Forbidden as error:
        raise Rejected(f"Retinue may not review pull requests in {repository.peer}. {error}") from None


def _with_comments(message: Message, review: LineComments) -> Message:
    blocks = list(message.blocks)
    for comment in review.comments:
        where = phrase(message.language, "at commit", place=comment.place, commit=review.commit[:10])
        blocks.append(Block(kind="title", text=where))
        blocks += [Block(kind="markdown", text=comment.text), *rendering.suggested(comment, message.language)]
    return message.but(blocks=tuple(blocks))
