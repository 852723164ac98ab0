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

    def __str__(self) -> str:
        refs = f" ({', '.join(self.refs)})" if self.refs else ""
        return f"{self.at:%m-%d %H:%M}  {self.kind} from {self.sender} to {self.recipient}{refs}: {self.body}"
