"""Delivering a Ticket's files. Each is uploaded after its message, or else becomes a link to the room."""

from collections.abc import Sequence

from retinue.adapters.channels.base import Channel, Rejected, Uploads
from retinue.adapters.server_file import room_address
from retinue.adapters.store import Transaction
from retinue.domain.artifact import Artifact
from retinue.domain.chat import ROOM, Address, Block, Message
from retinue.domain.effect import Effect
from retinue.domain.signals import WorkflowRef
from retinue.domain.text import cards
from retinue.domain.ticket import Ticket
from retinue.operations.messages.outbox import post
from retinue.operations.runtime import Runtime

MAX_UPLOADS = 10
"""How many files follow one message. Any more are linked."""
MAX_NAMED = 20


def take(tx: Transaction, ticket: Ticket) -> list[Artifact]:
    """The files to post to the requester now. A child's go to the root first, the Ticket that they may read."""
    return [tx.artifacts.add(ticket.root, file, posted=True) for file in tx.artifacts.take_unposted(ticket.id)]


def post_with(tx: Transaction, ticket: Ticket, address: Address, message: Message, files: Sequence[Artifact]) -> None:
    """Post a message, and after it one Effect for each file's upload. The room shows the files in the message."""
    performer = WorkflowRef.ticket(ticket)
    post(tx, performer, address, message, ticket=ticket.id, files=tuple(files))
    for file in files[:MAX_UPLOADS] if address.channel != ROOM else ():
        instead = Message(blocks=_links(tx, [file]))
        post(tx, performer, address.outside_review_thread, instead, ticket=ticket.id, upload=file)


def post_early(tx: Transaction, ticket: Ticket) -> None:
    """Post the files that are waiting for the result now, since the agent's question may be about them."""
    if ticket.chats.current and (files := take(tx, ticket)):
        post_with(tx, ticket, ticket.chats.current, Message(blocks=()), files)


async def completed(runtime: Runtime, channel: Channel, effect: Effect, message: Message) -> Message | None:
    """The message with a link for the files that this channel will not upload. None if there is nothing to send."""
    if effect.upload:
        return message if _takes(channel, effect.upload) else None
    if linked := [file for at, file in enumerate(effect.files) if at >= MAX_UPLOADS or not _takes(channel, file)]:
        return message.but(blocks=(*message.blocks, *await runtime.read(_links, linked)))
    return None if effect.files and not message.blocks else message


async def upload(runtime: Runtime, channel: Channel, address: Address, file: Artifact, key: str, in_doubt: bool) -> str:
    assert isinstance(channel, Uploads)
    if (data := await runtime.read(lambda tx: tx.files.get(file.handle))) is None:
        raise Rejected("The store no longer has the file.")
    return await channel.upload(address, file, data, key, in_doubt=in_doubt)


def _takes(channel: Channel, file: Artifact) -> bool:
    return isinstance(channel, Uploads) and channel.takes(file)


def _links(tx: Transaction, files: Sequence[Artifact]) -> tuple[Block, ...]:
    more = [tx.phrase("and more", count=len(files) - MAX_NAMED)] if len(files) > MAX_NAMED else []
    names = ", ".join([*(file.label for file in files[:MAX_NAMED]), *more])
    page = f"{room_address(tx.home)}/room/tickets/{files[0].holder}#files"
    return cards.text(tx.phrase("files in room", files=names)), cards.link(page)
