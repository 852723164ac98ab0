"""Who may be in the team room, by the digests of their links and sessions."""

import hashlib
from collections.abc import Callable
from typing import Literal

from sqlalchemy import delete, select

from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import passes

Kind = Literal["link", "session", "form"]
"""A `form` is one that was sent and acted on, kept so that sending it again does nothing."""


class Passes(Rows):
    def add(self, kind: Kind, secret: str, identity: str, seconds: float) -> None:
        self.sql.execute(delete(passes).where(passes.c.until < self.now))
        self._insert(passes, digest=_digest(kind, secret), identity=identity, until=self.now + seconds)

    def holder(self, kind: Kind, secret: str) -> str | None:
        valid = (passes.c.digest == _digest(kind, secret)) & (passes.c.until > self.now)
        identity: str | None = self.sql.scalar(select(passes.c.identity).where(valid))
        return identity

    def remove(self, kind: Kind, secret: str) -> None:
        self._delete(passes, digest=_digest(kind, secret))

    def keep_only(self, admitted: Callable[[str], bool]) -> None:
        for identity in self.sql.scalars(select(passes.c.identity).distinct()).all():
            if not admitted(identity):
                self._delete(passes, identity=identity)


def _digest(kind: Kind, secret: str) -> str:
    return hashlib.sha256(f"{kind}:{secret}".encode(errors="replace")).hexdigest()
