"""One piece of mail."""

from datetime import datetime
from typing import Literal

from retinue.domain.config.team import MailKind
from retinue.domain.values import Value

LetterKind = MailKind | Literal["announcement", "heartbeat", "handover"]


class Letter(Value):
    id: str
    sender: str
    recipient: str
    kind: LetterKind
    body: str
    refs: tuple[str, ...] = ()
    at: datetime
