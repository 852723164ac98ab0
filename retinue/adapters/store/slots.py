"""Slots and leases, and what a running turn keeps in its Ticket's row."""

from collections.abc import Sequence

from pydantic import ConfigDict, TypeAdapter
from sqlalchemy import bindparam, func, literal, or_, select

from retinue.adapters.store.locks import in_position, in_tree, in_turn
from retinue.adapters.store.rows import Rows
from retinue.adapters.store.schema import tickets
from retinue.adapters.store.tickets import Superseded
from retinue.domain.live import Live

_holding = select(func.count()).where(
    tickets.c.state.in_([literal("dispatched"), literal("running")]),
    tickets.c.position == bindparam("position"),
    tickets.c.id != bindparam("besides"),
    or_(tickets.c.state == "dispatched", tickets.c.lease.is_not(None)),
)
_queued = (
    select(tickets.c.id)
    .filter_by(state="queued", position=bindparam("position"))
    .order_by(tickets.c.changed_at, tickets.c.id)
    .limit(bindparam("limit"))
)
_leased = select(tickets.c.id).filter_by(id=bindparam("id"), lease=bindparam("lease")).with_for_update(key_share=True)
_live = TypeAdapter(list[Live], config=ConfigDict(defer_build=True))


class Slots(Rows):
    """Each position's slots for turns. One is held from dispatch until the Ticket moves on.

    It never runs out: a turn that is only cut off from the database goes on, and Temporal notices one that has died.
    """

    @in_position
    def taken(self, position: str, besides: str = "") -> int:
        return self.sql.scalar(_holding, {"position": position, "besides": besides}) or 0

    @in_position
    def queue(self, position: str, limit: int) -> list[str]:
        return list(self.sql.scalars(_queued, {"position": position, "limit": max(limit, 0)}))

    def queued_positions(self) -> list[str]:
        return list(self.sql.scalars(select(tickets.c.position).where(tickets.c.state == "queued").distinct()))

    @in_tree
    def take(self, ticket: str, lease: str) -> None:
        self._set(tickets, {"id": ticket}, lease=lease, live=None)

    @in_turn
    def add_time(self, ticket: str, seconds: float) -> None:
        self._increase(tickets, {"id": ticket}, ran_seconds=seconds)

    @in_turn
    def fence(self, ticket: str, lease: str) -> None:
        """Lock the Ticket's row, so that the lease cannot be taken before the commit. Raises if it has been."""
        if self.sql.scalar(_leased, {"id": ticket, "lease": lease}) is None:
            raise Superseded(ticket)

    @in_tree
    def release(self, ticket: str) -> None:
        self._set(tickets, {"id": ticket}, lease=None, live=None)

    @in_turn
    def show(self, ticket: str, live: Sequence[Live]) -> None:
        """Store a turn's live text. It goes when the lease does."""
        self._set(tickets, {"id": ticket}, live=_live.dump_json(list(live)).decode() if live else None)

    @in_tree
    def live(self, ticket: str) -> list[Live]:
        return _live.validate_json(self._value(tickets.c.live, id=ticket) or "[]")

    @in_turn
    def ran(self, ticket: str) -> float:
        """Seconds that turns have run in this attempt."""
        return float(self._value(tickets.c.ran_seconds, id=ticket) or 0)

    @in_tree
    def restart_clock(self, ticket: str) -> None:
        self._set(tickets, {"id": ticket}, ran_seconds=0)
