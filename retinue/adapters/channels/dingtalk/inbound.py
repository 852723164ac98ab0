"""Reads DingTalk's callbacks as Triggers and Presses."""

import mimetypes
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from dingtalk_stream import CardCallbackMessage, ChatbotMessage

from retinue.domain.chat import Address, Attachment, Part, Press, Trigger

# A name for each kind of file that may come without. A quoted file of unknown type has nothing to download it by.
_FILES = {
    "picture": "picture.png",
    "video": "video.mp4",
    "audio": "voice.amr",
    "file": "file",
    "unknownMsgType": "the quoted file",
}


def to_press(channel: str, data: Mapping[str, Any], organisation: str | None) -> Press:
    """Reads a card callback as a Press. `organisation` is the robot's own, once a message has told it."""
    pressed = CardCallbackMessage.from_dict(data)
    if not pressed.user_id:
        raise ValueError("Nobody pressed.")
    user = pressed.user_id if organisation in (None, pressed.corp_id) else f"{pressed.corp_id}/{pressed.user_id}"
    # Beside it, `actionIds` names a part of the template, which is the same for every button.
    return Press(sender=f"{channel}:{user}", token=pressed.content["cardPrivateData"]["params"]["id"])


def to_trigger(channel: str, data: Mapping[str, Any]) -> Trigger | None:
    """Reads a message as a Trigger. None if it has neither text nor files."""
    message = ChatbotMessage.from_dict(data)
    direct = message.conversation_type == "1"
    # A staff id is unique only inside its organisation.
    user = (message.sender_corp_id == message.chatbot_corp_id and message.sender_staff_id) or message.sender_id
    if not (user and message.message_id and message.conversation_id and message.chatbot_user_id):
        raise ValueError("An id is missing.")
    mentioned = [each.dingtalk_id for each in message.at_users]
    addressed = direct or message.chatbot_user_id in mentioned

    content = data.get("text") or data.get("content") or {}
    words, files = _read(message.message_type, content)
    # DingTalk takes its robot's name out of plain text only, and never says what that name is.
    if message.message_type == "richText" and mentioned == [message.chatbot_user_id]:
        name = next((each for each in words if re.fullmatch(r"@\S+\s*", each)), None)
        words = [each for each in words if each != name]
    parent = content.get("repliedMsg") or {}
    if not (words or files or parent):
        return None
    own = parent.get("senderId") == message.chatbot_user_id
    quoted, quoted_files = ([], []) if own else _read(parent.get("msgType"), parent.get("content") or {})

    peer = user if direct else message.conversation_id
    return Trigger(
        id=f"{channel}:{message.message_id}",
        address=Address(channel=channel, peer=peer, reply_to=message.message_id, direct=direct),
        sender=f"{channel}:{user}",
        sender_name=message.sender_nick or "",
        addressed=addressed,
        aside=not addressed,
        text="".join(words).strip(),
        # A robot's message goes by the key that sending it gave.
        replies_to=data.get("originalProcessQueryKey") or parent.get("msgId"),
        quoted="".join(quoted).strip(),
        spoken=message.message_type == "audio" and bool(words),
        attachments=(*files, *(file.as_quoted for file in quoted_files)),
        part=Part.of_bare("".join(words), files),
        at=datetime.fromtimestamp(int(message.create_at) / 1000, UTC),
    )


def _read(kind: str | None, content: Mapping[str, Any]) -> tuple[list[str], list[Attachment]]:
    """A message's text and files. The same fields have other names inside a quotation."""
    words, files = [], []
    for part in content.get("richText") or [content]:
        name = _FILES.get(form := part.get("type") or part.get("msgType") or kind or "")
        if text := part.get("text") or part.get("content") or part.get("recognition"):
            words.append(text)
        elif name:
            name = part.get("fileName") or name
            media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
            file = Attachment(name=name, media_type=media_type, handle=part.get("downloadCode", ""))
            files.append(file.but(voice="own") if form == "audio" else file)
    return words, files
