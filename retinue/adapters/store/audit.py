"""The audit: who did what, appended with the change itself."""

from collections.abc import Callable
from datetime import UTC, datetime

from sqlalchemy import select

from retinue.adapters.store.locks import shared
from retinue.adapters.store.rows import Rows, stored
from retinue.adapters.store.schema import audit
from retinue.domain.audit import AuditRow
from retinue.domain.values import clip


class Audit(Rows):
    @shared
    def add(self, op: str, by: str, position: str | None, note: str, private_to: str | None = None) -> None:
        at = datetime.fromtimestamp(self.now, UTC)
        row = AuditRow(op=op, at=at, by=by, position=position, note=clip(note, 300), private_to=private_to)
        self._insert(audit, position=position, data=stored(row))

    def latest(self, limit: int, visible: Callable[[str | None], bool]) -> list[AuditRow]:
        positions = [found for found in self.sql.scalars(select(audit.c.position).distinct()) if visible(found)]
        mine = audit.c.position.in_([found for found in positions if found])
        wanted = mine | audit.c.position.is_(None) if None in positions else mine
        return self._all(AuditRow, select(audit.c.data).where(wanted).order_by(audit.c.seq.desc()).limit(limit))
