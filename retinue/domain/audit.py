"""One row of the audit."""

from datetime import datetime

from retinue.domain.values import Value

PRIVATE = "(private)"


class AuditRow(Value):
    op: str
    at: datetime
    by: str
    position: str | None
    """The position whose superiors may read this row. With none, only the owners may."""
    note: str
    private_to: str | None = None
    """The person whose direct chat it comes from. Nobody else may read the note."""
