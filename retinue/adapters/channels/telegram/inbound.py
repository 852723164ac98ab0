"""Reads Telegram's messages as Triggers."""

from collections.abc import Sequence

from telegram import Message, MessageEntity, User

from retinue.adapters.channels.dialect import units
from retinue.domain.chat import Address, Attachment, Part, Trigger

# A name and a media type for each kind of file that may come without. An animation is also a document.
_FILES = {
    "document": ("file", "application/octet-stream"),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video.mp4", "video/mp4"),
    "audio": ("audio.mp3", "audio/mpeg"),
    "voice": ("voice.ogg", "audio/ogg"),
}
# Telegram's apps split a longer text, at a break anywhere in the second half of a message.
_MAX_TEXT = 4096


def to_trigger(channel: str, me: User, message: Message) -> Trigger | None:
    """Reads a message as a Trigger. None if it has neither text nor files, as a service message does."""
    if not (message.text or message.caption or _attachments(message)):
        return None
    # Channel posts and anonymous admins speak as a chat; the user beside it is a placeholder.
    sender = message.sender_chat or message.from_user or message.chat
    direct = message.chat.type == "private"
    parent = message.reply_to_message
    if parent and parent.forum_topic_created:
        parent = None  # Every message in a topic "replies" to the one that opened it.
    answers_me = bool(parent and parent.from_user and parent.from_user.id == me.id)

    if message.forward_origin:
        # Someone else's words: they must not run a command or pass for the sender's own.
        text, quoted, addressed, aside = "", _text(message), direct, False
    else:
        text = _text(message, without=me)
        quoted = "" if answers_me else _quoted(message, parent)
        aside = not direct and _aside(message, me)
        addressed = not aside and _addressed(message, me, anyway=direct or answers_me)

    own, others = _attachments(message), _attachments(parent) if parent else ()
    if message.forward_origin:
        own, others = (), (*own, *others)
    return Trigger(
        id=f"{channel}:{message.chat.id}:{message.id}",
        address=Address(
            channel=channel,
            peer=str(message.chat.id),
            # Outside forums, a chain of replies has a thread id too.
            topic=str(message.message_thread_id) if message.is_topic_message else None,
            reply_to=str(message.id),
            direct=direct,
        ),
        sender=f"{channel}:{sender.id}",
        sender_name=sender.full_name if isinstance(sender, User) else sender.effective_name or "",
        human=isinstance(sender, User) and not sender.is_bot,
        addressed=addressed,
        aside=aside,
        text=text,
        replies_to=str(parent.id) if parent else None,
        quoted=quoted,
        attachments=(*own, *(file.as_quoted for file in others)),
        part=_part(message),
        at=message.date,
    )


def _part(message: Message) -> Part | None:
    length = units(message.text or "")
    bare_file = not (message.text or message.caption or message.voice or message.video_note)
    if message.media_group_id or message.forward_origin or bare_file or length >= _MAX_TEXT // 2:
        return Part(album=message.media_group_id, cut=length >= _MAX_TEXT)
    return None


def _addressed(message: Message, me: User, anyway: bool) -> bool:
    for entity, words in _entities(message):
        if entity.type == MessageEntity.BOT_COMMAND and entity.offset == 0:
            return "@" not in words or _names(entity, words, me)
        if _names(entity, words, me):
            return True
    return anyway


def _aside(message: Message, me: User) -> bool:
    """Whether it opens with someone else's name, and ours is nowhere in it."""
    named = [(entity, words) for entity, words in _entities(message) if entity.user or _is_handle(entity, words)]
    return bool(named) and named[0][0].offset == 0 and not any(_names(*each, me) for each in named)


def _is_handle(entity: MessageEntity, words: str) -> bool:
    return entity.type in (MessageEntity.MENTION, MessageEntity.BOT_COMMAND) and "@" in words


def _names(entity: MessageEntity, words: str, me: User) -> bool:
    if entity.type in (MessageEntity.MENTION, MessageEntity.BOT_COMMAND):
        return words.lower().endswith(me.name.lower())
    return entity.user is not None and entity.user.id == me.id


def _entities(message: Message) -> Sequence[tuple[MessageEntity, str]]:
    entities = message.parse_entities() if message.text else message.parse_caption_entities()
    return sorted(entities.items(), key=lambda item: item[0].offset)


def _text(message: Message, without: User | None = None) -> str:
    """The words with each hidden link spelled out, and the name of `without` taken out."""
    source = (message.text or message.caption or "").encode("utf-16-le")  # Entities count UTF-16 units.
    text, done = "", 0
    for entity, words in _entities(message):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        if without and _names(entity, words, without):
            words = words.partition("@")[0] if entity.type == MessageEntity.BOT_COMMAND else ""
        elif entity.url and entity.url != words:
            words = f"{words} ({entity.url})"
        else:
            continue
        text += source[done:start].decode("utf-16-le")
        text = text + words if words else text.removesuffix(" ")
        done = end
    return (text + source[done:].decode("utf-16-le")).strip()


def _quoted(message: Message, parent: Message | None) -> str:
    if parent:
        return _text(parent)
    return message.quote.text if message.quote else ""  # A reply to another chat brings only its quotation.


def _attachments(message: Message) -> tuple[Attachment, ...]:
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width * size.height)
        return (Attachment(name=f"photo-{message.id}.jpg", media_type="image/jpeg", handle=largest.file_id),)
    for kind, (name, media_type) in _FILES.items():
        if file := getattr(message, kind):
            name = getattr(file, "file_name", None) or f"{message.id}-{name}"
            media_type = getattr(file, "mime_type", None) or media_type
            return (
                Attachment(
                    name=name,
                    media_type=media_type,
                    handle=file.file_id,
                    voice="own" if kind in ("voice", "video_note") else None,
                ),
            )
    return ()
