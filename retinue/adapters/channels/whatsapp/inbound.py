"""Reads a webhook's batch. Each message and status is read alone, so that a malformed one costs no other."""

import mimetypes
import re
from collections.abc import Iterator
from typing import Annotated, Any, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, Field, ValidationError, model_validator

from retinue.domain.chat import Address, Attachment, Part, Trigger

Model = TypeVar("Model", bound=BaseModel)
Id = Annotated[str, Field(min_length=1)]


class _Media(BaseModel):
    id: str = Field(pattern=r"^\w+$")
    mime_type: str = "application/octet-stream"
    filename: str = ""
    caption: str = ""
    voice: bool = True
    """For audio: whether it was recorded in the chat."""


class _Text(BaseModel):
    body: str


class _Context(BaseModel):
    id: str | None = None
    author: str = Field("", alias="from")
    forwarded: bool = False
    frequently_forwarded: bool = False


class _Choice(BaseModel):
    id: str


class _Interactive(BaseModel):
    button_reply: _Choice | None = None
    list_reply: _Choice | None = None


class Said(BaseModel):
    id: Id
    timestamp: AwareDatetime
    phone: str = Field("", alias="from")
    from_user_id: str = ""
    """The sender's business-scoped id: all that is known of someone who hides their number behind a user name."""
    group_id: str = ""
    context: _Context = _Context.model_validate({})
    text: _Text | None = None
    interactive: _Interactive = _Interactive()
    image: _Media | None = None
    document: _Media | None = None
    video: _Media | None = None
    audio: _Media | None = None

    @model_validator(mode="after")
    def _has_a_sender(self) -> Self:
        if not self.user:
            raise ValueError("no sender")
        return self

    @property
    def user(self) -> str:
        return self.phone or self.from_user_id

    @property
    def token(self) -> str | None:
        choice = self.interactive.button_reply or self.interactive.list_reply
        return choice.id if choice else None

    def address(self, channel: str) -> Address:
        return Address(channel=channel, peer=self.group_id or self.user, reply_to=self.id, direct=not self.group_id)


class _Error(BaseModel):
    code: int = 0
    title: str = "no reason given"


class Status(BaseModel):
    id: Id
    status: str
    timestamp: AwareDatetime
    recipient_id: str = ""
    recipient_user_id: str = ""
    recipient_type: str = "individual"
    recipient_participant_id: str = ""
    tracker: str = Field("", alias="biz_opaque_callback_data")
    errors: list[_Error] = []

    @property
    def error(self) -> _Error:
        return self.errors[0] if self.errors else _Error()


class _Contact(BaseModel):
    wa_id: str = ""
    user_id: str = ""
    profile: dict[str, Any] = {}


class _Metadata(BaseModel):
    phone_number_id: str
    display_phone_number: Id


class Batch(BaseModel):
    metadata: _Metadata
    contacts: list[_Contact] = []
    messages: list[Any] = []
    statuses: list[Any] = []


class _Change(BaseModel):
    field: str
    value: Any


class _Entry(BaseModel):
    changes: list[Any]


class _Envelope(BaseModel):
    entry: list[Any]


def events(body: bytes, phone_id: str) -> Iterator[tuple[Batch, Said | Status] | None]:
    """The messages and statuses for this phone number, with None for each that cannot be read.

    One app's webhook also gets the events of its other numbers.
    """
    for batch in _batches(body):
        if batch is None:
            yield None
        elif batch.metadata.phone_number_id == phone_id:
            statuses = [_read(Status, raw) for raw in batch.statuses]
            for event in (*statuses, *(_read(Said, raw) for raw in batch.messages)):
                yield (batch, event) if event else None


def _batches(body: bytes) -> Iterator[Batch | None]:
    try:
        entries = _Envelope.model_validate_json(body).entry
    except ValidationError:
        entries = [None]
    for entry in (_read(_Entry, raw) for raw in entries):
        for change in [_read(_Change, raw) for raw in entry.changes] if entry else [None]:
            if change is None or change.field == "messages":
                yield _read(Batch, change.value) if change else None


def _read(model: type[Model], raw: Any) -> Model | None:
    try:
        return model.model_validate(raw)
    except ValidationError:
        return None


def sender_name(batch: Batch, said: Said) -> str:
    names = (contact.profile.get("name") for contact in batch.contacts if said.user in (contact.wa_id, contact.user_id))
    return str(next(names, None) or "")


def to_trigger(channel: str, batch: Batch, said: Said, parent: Trigger | None) -> Trigger | None:
    """Reads a message as a Trigger.

    None if it has neither text nor a file, as with a reaction or a press of an invitation's button.
    """
    media = said.image or said.document or said.video or said.audio
    words = said.text.body if said.text else media.caption if media else ""
    if not (words or media):
        return None
    me = re.sub(r"\D", "", batch.metadata.display_phone_number)
    text, mentions = re.subn(rf"(?<!\w)@\+?{me}\b ?", "", words)
    quoted = (parent.text or parent.quoted) if parent else ""
    own, others = [_attachment(media, said)] if media else [], list(parent.attachments[:1] if parent else ())
    if forwarded := said.context.forwarded or said.context.frequently_forwarded:
        # Someone else's words: they must not run a command or pass for the sender's own.
        text, mentions, quoted = "", 0, words
        own, others = [], [*own, *others]
    aside = bool(said.group_id and not mentions and text.startswith("@"))
    for_me = bool(not said.group_id or mentions or said.context.author == me or text.startswith("/"))
    return Trigger(
        id=f"{channel}:{said.id}",
        address=said.address(channel),
        sender=f"{channel}:{said.user}",
        sender_name=sender_name(batch, said),
        addressed=for_me and not aside,
        aside=aside,
        text=text.strip(),
        replies_to=said.context.id,
        quoted=quoted,
        attachments=(*own, *(file.as_quoted for file in others)),
        # Each picture or document of a send is a message, and nothing ties them together.
        part=Part() if forwarded or (media and not said.audio) else None,
        at=said.timestamp,
    )


def _attachment(media: _Media, said: Said) -> Attachment:
    kind = media.mime_type.partition(";")[0]
    name = media.filename or f"{kind.partition('/')[0]}-{media.id}{mimetypes.guess_extension(kind) or ''}"
    return Attachment(name=name, media_type=kind, handle=media.id, voice="own" if said.audio and media.voice else None)
