"""Finding old Tickets, and deleting what only further work on them would need."""

from sqlalchemy import delete, exists, select, tuple_

from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import artifacts, bundles, calls, checkpoints, edits, events, files, inputs, tickets
from retinue.domain.ticket import ENDED

Position = tuple[float, str]
"""When a Ticket last changed, and its id."""

_parents = tickets.alias()
_parent_pruned_at = select(_parents.c.pruned_at).where(_parents.c.id == tickets.c.parent).scalar_subquery()


class Pruning(Rows):
    def next_tree(self, before: float, after: Position) -> Position | None:
        """The next Ticket that ended before a time and is not pruned: a root, or a child of one that is pruned.

        Reopening a child's own pull request wakes it without its parent.
        """
        order = tickets.c.changed_at, tickets.c.id
        old = tickets.c.pruned_at.is_(None), tickets.c.changed_at < before, tuple_(*order) > after
        # Written so that the walk is along the Tickets that are not pruned, and not through the index of parents.
        topmost = (tickets.c.parent + "").is_(None) | _parent_pruned_at.is_not(None)
        ended = (tickets.c.state + "").in_(ENDED)
        row = self.sql.execute(select(*order).where(*old, topmost, ended).order_by(*order).limit(1)).first()
        return (row.changed_at, row.id) if row else None

    def strip(self, root: str, ticket: str, *, keep_input: bool) -> None:
        """Delete a Ticket's conversation, commits and files. With `keep_input`, its latest Input stays."""
        for table in checkpoints, calls, bundles, edits:
            self._delete(table, ticket=ticket)
        self._delete(events, root=root, ticket=ticket, kind="tool")
        its = inputs.c.ticket == ticket
        latest = self.sql.scalar(select(inputs.c.seq).where(its).order_by(inputs.c.seq.desc()).limit(1))
        self.sql.execute(delete(inputs).where(its, inputs.c.seq != latest) if keep_input else delete(inputs).where(its))
        handles = set(self.sql.scalars(select(artifacts.c.handle).where(artifacts.c.ticket == ticket)))
        self._delete(artifacts, ticket=ticket)
        if handles:
            held = exists().where(artifacts.c.handle == files.c.handle)
            self.sql.execute(delete(files).where(files.c.handle.in_(handles), ~held))
